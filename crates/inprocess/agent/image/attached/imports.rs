//! Interposes on libc's functions by changing the modules' own pointers to them, since the loader
//! has bound those already.

use super::journal;
use crate::elf::{Module, Version, c_text};
use crate::process::Process;
use crate::{loader, sys, waits};
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Relaxed, Release};
use tracewright_channel::attach::change;
use tracewright_channel::{Header, Setting};

const DT_PLTRELSZ: usize = 2;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;
const DT_RELACOUNT: usize = 0x6fff_fff9;
const DT_VERNEED: usize = 0x6fff_fffe;
const PT_GNU_RELRO: u32 = 0x6474_e552;
const POINTER: u32 = 6;
const JUMP_SLOT: u32 = 7;

#[repr(C)]
struct Relocation {
    address: usize,
    kind: u32,
    symbol: u32,
    addend: usize,
}

fn is_wanted(name: &[u8], header: &Header) -> bool {
    match name {
        b"prctl" | b"syscall" | b"vfork" | b"clone" => true,
        _ if name.starts_with(b"exec") || name.starts_with(b"posix_spawn") => true,
        b"pthread_create" | b"thrd_create" => header.sample_period.load(Relaxed) != 0,
        _ if name.ends_with(b"longjmp") || name == b"__longjmp_chk" => {
            header.has(Setting::TimedHooks)
        }
        _ if [&b"pthread_"[..], b"sem_", b"mtx_", b"cnd_"]
            .iter()
            .any(|it| name.starts_with(it))
            && name != b"pthread_join" =>
        {
            header.has(Setting::Waits)
        }
        _ => header.has(Setting::Sleeps) && waits::may_sleep(name),
    }
}

fn relocations(module: Module) -> impl Iterator<Item = &'static Relocation> {
    let table = move |(address, size, skipped): (usize, usize, Option<usize>)| {
        let count = module.dynamic_value(size)? / size_of::<Relocation>();
        let first = module.dynamic_address(address)? as *const Relocation;
        // SAFETY: the loader has just read that table.
        unsafe { core::slice::from_raw_parts(first, count) }.get(skipped.unwrap_or(0)..)
    };
    let relative = module.dynamic_value(DT_RELACOUNT);
    [(DT_RELA, DT_RELASZ, relative), (DT_JMPREL, DT_PLTRELSZ, None)]
        .into_iter()
        .filter_map(table)
        .flatten()
}

/// Returns whether the module imports the condition variables of glibc 2.3.2. The older ones have
/// another layout. `None` means that the import has no version.
fn asks_for_new_version(module: Module, symbol: u32) -> Option<bool> {
    const HASH_OF_FIRST_VERSION: u32 = 0x0969_1a75;
    let wanted = module.version_of(symbol)?;
    // SAFETY: each offset is that of a field of an entry, as its predecessor has linked it.
    let field = |entry: usize, offset: usize| unsafe { *((entry + offset) as *const u32) };
    let chain = move |first| {
        let next =
            move |&entry: &usize| Some(entry + field(entry, 12) as usize).filter(|&it| it != entry);
        core::iter::successors(Some(first), next)
    };
    let files = chain(module.dynamic_address(DT_VERNEED)?);
    let mut versions = files.flat_map(|file| chain(file + field(file, 8) as usize));
    let version = versions.find(|&version| field(version, 4) >> 16 == wanted.into())?;
    Some(field(version, 0) != HASH_OF_FIRST_VERSION)
}

/// Points a relocated module's imports at the agent's interposers.
pub fn redirect(process: &Process, module: Module) -> Option<()> {
    // SAFETY: the agent stays loaded.
    let agent = unsafe { Module::starting_at(loader::agent_start()) }?;
    let name_of = module.names_of_imports()?;
    let page = |address: usize| module.bias.wrapping_add(address) & !(process.page_size - 1);
    let sealed = module.segments.iter().find(|segment| segment.kind == PT_GNU_RELRO);
    let sealed = sealed.map_or(0..0, |it| page(it.address)..page(it.address + it.memory_size));
    let mut is_open = false;
    for relocation in relocations(module).filter(|it| matches!(it.kind, POINTER | JUMP_SLOT)) {
        // SAFETY: it is a name in the module's own table.
        let name = unsafe { c_text(name_of(relocation.symbol)) };
        let is_ours = is_wanted(name, process.channel.header())
            && (!name.starts_with(b"pthread_cond_")
                || asks_for_new_version(module, relocation.symbol) == Some(true));
        let ours = is_ours.then(|| {
            agent
                .function_in_version(name, Version::Default)
                .or_else(|| agent.function_in_version(name, Version::Old))
        });
        let Some(ours) = ours.flatten() else { continue };
        let place = module.bias.wrapping_add(relocation.address);
        // SAFETY: the loader has written that aligned word. Any thread may call through it
        // meanwhile, and gets either function.
        unsafe {
            let pointer = AtomicUsize::from_ptr(place as *mut usize);
            if sealed.contains(&place) && !is_open {
                is_open = sys::protect(sealed.start, sealed.len(), sys::READ | sys::WRITE);
            }
            // A weak reference to nothing stays that way.
            if ![0, ours].contains(&pointer.load(Relaxed))
                && (is_open || !sealed.contains(&place))
                && journal::note(change::MADE, place, &ours.to_ne_bytes())
            {
                pointer.store(ours, Release);
            }
        }
    }
    // SAFETY: that is how the loader left it.
    is_open.then(|| _ = unsafe { sys::protect(sealed.start, sealed.len(), sys::READ) })
}
