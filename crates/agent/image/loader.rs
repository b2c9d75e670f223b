//! Follows the loader's list of modules, as a debugger does: the loader calls an empty function
//! whenever the list changes, and the agent puts a jump there.
//!
//! Everything here runs under the loader's own lock, or before there are threads.

use crate::elf::{Module, PT_LOAD, Segment, c_text};
use crate::lane::{Lane, Message, Patience};
use crate::process::{self, Process};
use crate::thread::{self, Owner};
use crate::{arch, sandbox, sys, tracepoints};
use core::cell::Cell;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;
use tracewright_channel::Setting;
use tracewright_channel::message::{HEADER_SIZE, Head, kind};

const MOST_MODULES: usize = 1 << 14;
const LONGEST_ARGUMENTS: usize = 256 << 10;
const LONGEST_PATH: usize = 4096;

#[repr(C)]
struct LinkMap {
    bias: usize,
    name: usize,
    dynamic: usize,
    next: Option<&'static LinkMap>,
}

#[repr(C)]
struct Namespace {
    version: i32,
    first: Option<&'static LinkMap>,
    on_change: usize,
    state: i32,
    loader_base: usize,
    /// There only from version 2 on.
    next: core::mem::MaybeUninit<Option<&'static Namespace>>,
}

struct Known {
    dynamic: Cell<usize>,
    code: Cell<usize>,
    is_listed: Cell<bool>,
}

/// All zeros to begin with.
struct State {
    count: Cell<usize>,
    known: [Known; MOST_MODULES],
}

static FIRST_NAMESPACE: AtomicUsize = AtomicUsize::new(0);
static STATE: AtomicUsize = AtomicUsize::new(0);

fn namespaces() -> impl Iterator<Item = &'static Namespace> {
    // SAFETY: it is null or the loader's own, and `next` is read only where it exists.
    unsafe {
        let first = (FIRST_NAMESPACE.load(Relaxed) as *const Namespace).as_ref();
        let is_linked = first.is_some_and(|first| first.version >= 2);
        core::iter::successors(first, move |it| is_linked.then(|| it.next.assume_init()).flatten())
    }
}

/// All but the main program.
fn libraries() -> impl Iterator<Item = &'static LinkMap> {
    let all = namespaces().flat_map(|it| core::iter::successors(it.first, |map| map.next));
    all.skip(1).filter(|map| map.dynamic != 0)
}

impl LinkMap {
    fn module(&self) -> Option<Module> {
        // SAFETY: the loader's lock keeps the library loaded.
        unsafe { Module::library(self.bias, self.dynamic) }
    }
}

/// Finds the functions that [`sandbox`] stands in front of.
pub fn find_libc(program: Module) {
    unsafe extern "C" {
        static tracewright_data: u8;
    }
    FIRST_NAMESPACE.store(program.debug_interface().unwrap_or(arch::address_of_r_debug()), Relaxed);
    // The agent's data starts with its dynamic section.
    let after_us = || {
        libraries().skip_while(|map| map.dynamic != &raw const tracewright_data as usize).skip(1)
    };
    for (name, next) in
        [(&b"prctl"[..], &sandbox::NEXT_PRCTL), (b"syscall", &sandbox::NEXT_SYSCALL)]
    {
        let later = after_us().find_map(|map| map.module()?.function(name));
        next.store(later.unwrap_or(0), Relaxed);
    }
}

pub fn start(
    process: &'static Process,
    program: Module,
    parent: u32,
    arguments: impl Iterator<Item = &'static [u8]> + Clone,
) {
    // The main program's path has to outlast this call.
    let Some(memory) = sys::allocate(LONGEST_PATH + size_of::<State>()) else { return };
    // SAFETY: the memory is zeroed, large enough, and never freed.
    let path = unsafe { core::slice::from_raw_parts_mut(memory as *mut u8, LONGEST_PATH - 1) };
    let path =
        sys::read_link(c"/proc/self/exe", path).or(arguments.clone().next()).unwrap_or_default();
    STATE.store(memory + LONGEST_PATH, Relaxed);
    let is_watching = namespaces().next().is_none_or(|first| redirect(process, first.on_change));

    // Thread-local storage is not ready this early.
    // SAFETY: all zeros is an unused lane.
    let lane: Lane = unsafe { core::mem::zeroed() };
    let Some(slot) = lane.take_slot(process, &Owner::of_caller(process).0) else { return };
    let announce: Announce = &|kind, size, body| {
        let size = HEADER_SIZE + size.next_multiple_of(8);
        let written =
            lane.begin(process, slot, size, Patience::Brief).is_some_and(|mut message| {
                message.put_header(Head::new(kind, 0, size), process.clock.stamp());
                body(&mut message);
                message.commit()
            });
        process.channel.header().lost_announcements.fetch_add((!written).into(), Relaxed);
    };
    let length = arguments.clone().map(|word| word.len() + 1).sum::<usize>();
    let length = if length > LONGEST_ARGUMENTS { 0 } else { length };
    announce(kind::EXEC, 24 + length, &|message| {
        [parent.into(), is_watching.into(), length as u64]
            .into_iter()
            .for_each(|word| message.put_word(word));
        arguments
            .clone()
            .filter(|_| length > 0)
            .flat_map(|word| [word, b"\0"])
            .for_each(|part| message.put(part));
    });
    take_in(process, program, path, announce);
    catch_up(process, announce);
    lane.close();
}

fn redirect(process: &Process, function: usize) -> bool {
    // SAFETY: it is the address of a function in the loader, which is not the last.
    let code = unsafe { &*(function as *const [u8; 16]) };
    let hook = arch::tracewright_loader_hook as *const () as usize;
    let Some((place, jump)) = arch::jump_from_empty_function(function, code, hook) else {
        return false;
    };
    let page = place & !(process.page_size - 1);
    let size = place + jump.len() - page;
    // SAFETY: the page stays executable throughout, and no other thread can be running in it.
    unsafe {
        if !sys::protect(page, size, sys::READ | sys::WRITE | sys::EXECUTE) {
            return false;
        }
        (place as *mut u8).copy_from_nonoverlapping(jump.as_ptr(), jump.len());
        sys::protect(page, size, sys::READ | sys::EXECUTE);
    }
    true
}

/// Writes a message of a kind, with a body of a size.
type Announce<'a> = &'a dyn Fn(u8, usize, &dyn Fn(&mut Message));

pub extern "C" fn modules_changed() {
    const CONSISTENT: i32 = 0;
    if let Some(process) = process::get().filter(|process| process.is_recorded())
        && namespaces().all(|namespace| namespace.state == CONSISTENT)
    {
        catch_up(process, &|kind, size, body| {
            let thread = thread::current();
            thread.introduce(process);
            thread.announce(process, kind, size, body);
        });
    }
}

fn catch_up(process: &Process, announce: Announce) {
    // SAFETY: `start` allocated it, and the loader's lock makes us its only user.
    let Some(State { count, known }) = (unsafe { (STATE.load(Relaxed) as *const State).as_ref() })
    else {
        return;
    };
    let mut likely = 0;
    for map in libraries() {
        // The list keeps its order, so the next is nearly always the one after the last.
        let mut places = (likely..count.get()).chain(0..likely);
        if let Some(index) =
            places.find(|&index| known.get(index).is_some_and(|it| it.dynamic.get() == map.dynamic))
        {
            known[index % MOST_MODULES].is_listed.set(true);
            likely = index + 1;
        } else if let Some((module, entry)) = map.module().zip(known.get(count.get())) {
            // SAFETY: the loader keeps the name for as long as the module.
            take_in(process, module, unsafe { c_text(map.name) }, announce);
            let code = code_segments(module)
                .next()
                .map(|segment| module.bias.wrapping_add(segment.address));
            entry.dynamic.set(map.dynamic);
            entry.code.set(code.unwrap_or(0));
            entry.is_listed.set(true);
            count.set(count.get() + 1);
        } else {
            process.channel.header().uncatalogued.fetch_add(1, Relaxed);
        }
    }
    for entry in known.iter().take(count.replace(0)) {
        if !entry.is_listed.replace(false) {
            announce(kind::UNLOAD, 8, &|message| message.put_word(entry.code.get() as u64));
        } else if let Some(kept) = known.get(count.replace(count.get() + 1)) {
            kept.dynamic.set(entry.dynamic.get());
            kept.code.set(entry.code.get());
        }
    }
}

fn code_segments(module: Module) -> impl Iterator<Item = &'static Segment> {
    module.segments.iter().filter(|segment| segment.kind == PT_LOAD && segment.flags & 1 == 1)
}

fn take_in(process: &Process, module: Module, path: &'static [u8], announce: Announce) {
    if process.channel.header().has(Setting::AnnounceLoads) {
        announce_load(process, module, path, announce);
    }
    tracepoints::link_module(process, module, path);
}

#[inline(never)]
fn announce_load(process: &Process, module: Module, path: &[u8], announce: Announce) {
    const BUILD_ID: u32 = 3;
    let build_id = module
        .notes(b"GNU\0")
        .find(|note| note.kind == BUILD_ID)
        .map_or(&[][..], |note| note.contents);
    let mut buffer = [0; 1024];
    let parts = match path {
        [b'/', ..] => [build_id, b"", b"", path, b"\0"],
        _ if !path.contains(&b'/') && path.starts_with(b"linux-") => {
            [build_id, b"", b"", b"[vdso]", b"\0"]
        }
        _ => [build_id, sys::current_directory(&mut buffer).unwrap_or(b"."), b"/", path, b"\0"],
    };
    for segment in code_segments(module) {
        let slack = segment.address & (process.page_size - 1);
        let start = module.bias.wrapping_add(segment.address - slack);
        let length = (slack + segment.file_size).next_multiple_of(process.page_size);
        let words = [start, length, segment.offset.wrapping_sub(slack), build_id.len()];
        announce(kind::LOAD, 32 + parts.iter().map(|part| part.len()).sum::<usize>(), &|message| {
            words.iter().for_each(|&word| message.put_word(word as u64));
            parts.iter().for_each(|part| message.put(part));
        });
    }
}
