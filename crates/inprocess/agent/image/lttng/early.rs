//! Registers a module's tracepoints and providers before its first constructor runs. They are taken
//! from where the recorder found them in its file, without waiting for the module to register them.
//!
//! That needs a call between the module's relocation and its constructors. glibc finds a module's
//! `DT_INIT` through a pointer in its link map, so that is made to name a thunk of ours.
//!
//! Everything here runs under the loader's lock, or among the constructors that start the program.

use super::abi::{ProbeDesc, Tracepoint};
use super::registry::Registry;
use super::{pointers, text};
use crate::elf::Module;
use crate::process::Process;
use crate::{arch, tracepoints};
use core::ops::Range;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};
use tracewright_channel::lttng::{PLAN, PlanStep};

/// How many modules with LTTng tracepoints can be loaded in one go.
pub const THUNKS: usize = 256;
const DT_INIT: usize = 12;

/// A module that has been mapped, and whose constructors have yet to run.
struct PendingModule {
    /// An address in the module, or 0 if this entry is free.
    address: AtomicUsize,
    bias: AtomicUsize,
    /// The id of its plan in the catalog.
    plan: AtomicUsize,
    has_tracepoints_to_register: AtomicBool,
    has_constructors_to_run: AtomicBool,
    /// The address of the link map's pointer to the `DT_INIT` entry.
    pointer: AtomicUsize,
    /// What that pointer held.
    original: AtomicUsize,
    /// A dynamic entry that names the thunk.
    entry: [AtomicUsize; 2],
}

impl PendingModule {
    fn runtime_address(&self, elf_address: u64) -> usize {
        (elf_address as usize).wrapping_add(self.bias.load(Relaxed))
    }
}

// SAFETY: all zeros is valid for atomics.
static PENDING: [PendingModule; THUNKS] = unsafe { core::mem::zeroed() };
static USED: AtomicUsize = AtomicUsize::new(0);

fn used() -> impl Iterator<Item = &'static PendingModule> {
    PENDING.iter().take(USED.load(Relaxed)).filter(|pending| pending.address.load(Relaxed) != 0)
}

/// Returns the plan's id in the catalog, or `None` if it has no steps.
fn request_plan(process: &Process, module: Module, path: [&[u8]; 3]) -> Option<u16> {
    let catalog = process.channel.catalog();
    let id = catalog.describe(&|put| {
        path.into_iter().chain([b"\0", PLAN, b"\0"]).for_each(&mut *put);
        module.identify(put);
    });
    id.filter(|&id| tracepoints::await_answer(process, id) && !catalog.filter(id).is_empty())
}

/// For a module that has been mapped, but perhaps not relocated. `path` is in pieces.
pub fn prepare(process: &Process, module: Module, link_map: usize, path: [&[u8]; 3]) {
    // An injected agent does not replace LTTng, but needs that call to redirect imports.
    let plan = if cfg!(attached) { Some(0) } else { request_plan(process, module, path) };
    let Some(id) = plan else { return };
    let Some((index, pending)) =
        PENDING.iter().enumerate().find(|(_, it)| it.address.load(Relaxed) == 0)
    else {
        process.channel.header().uncatalogued.fetch_add(1, Relaxed);
        return;
    };
    USED.fetch_max(index + 1, Relaxed);
    pending.bias.store(module.bias, Relaxed);
    pending.plan.store(id.into(), Relaxed);
    pending.has_tracepoints_to_register.store(true, Relaxed);
    pending.has_constructors_to_run.store(true, Relaxed);
    pending.address.store(module.extent().start.max(1), SeqCst);
    if let Some(pointer) = init_pointer(module, link_map) {
        pending.entry[0].store(DT_INIT, Relaxed);
        pending.entry[1].store(arch::init_thunk(index).wrapping_sub(module.bias), Relaxed);
        pending.pointer.store(pointer.as_ptr() as usize, Relaxed);
        pending.original.store(pointer.swap(pending.entry.as_ptr() as usize, Relaxed), Relaxed);
    }
}

/// glibc keeps a pointer to each dynamic entry, indexed by tag, near the start of a link map.
fn init_pointer(module: Module, link_map: usize) -> Option<&'static AtomicUsize> {
    const DT_STRTAB: usize = 5;
    const DT_SYMTAB: usize = 6;
    let known = [module.dynamic_entry(DT_STRTAB)?, module.dynamic_entry(DT_SYMTAB)?];
    // SAFETY: any loader's record of a module is longer than this.
    let words = unsafe { (link_map as *const [AtomicUsize; 32]).as_ref() }?;
    let found =
        words.windows(2).position(|pair| pair.iter().map(|word| word.load(Relaxed)).eq(known))?;
    words.get(found + DT_INIT - DT_STRTAB)
}

/// Frees the entry of an unmapped module. One that failed to load has never run its thunk.
pub fn forget(module: Range<usize>) {
    used()
        .filter(|it| module.contains(&it.address.load(Relaxed)))
        .for_each(|it| it.address.store(0, Relaxed));
}

/// What thunk number `index` jumps to, with the arguments of `DT_INIT`.
pub extern "C" fn before_constructors(
    count: usize,
    arguments: usize,
    environment: usize,
    index: usize,
) {
    let Some(pending) = PENDING.get(index) else { return };
    let bias = pending.bias.load(Relaxed);
    let original = pending.original.load(Relaxed);
    #[cfg(attached)]
    crate::attached::journal::while_busy(|| {
        // SAFETY: the module that starts there is being loaded.
        let module = unsafe { Module::starting_at(pending.address.load(Relaxed)) }?;
        crate::attached::after_exec::redirect_imports(module)
    });
    #[cfg(not(attached))]
    start_pending_modules();
    // SAFETY: the pointer is in the link map of the module that is starting. What it held is null,
    // or the module's own entry.
    unsafe {
        *(pending.pointer.load(Relaxed) as *mut usize) = original;
        pending.address.store(0, Relaxed);
        if let Some([_, offset]) = (original as *const [usize; 2]).as_ref() {
            let init = core::mem::transmute::<usize, extern "C" fn(usize, usize, usize)>(
                bias.wrapping_add(*offset),
            );
            init(count, arguments, environment);
        }
    }
}

/// Reads the module's plan from the catalog.
fn steps(pending: &PendingModule) -> impl Iterator<Item = PlanStep> {
    let id = pending.plan.load(Relaxed) as u16;
    let plan =
        crate::process::get().map_or(&[][..], |process| process.channel.catalog().filter(id));
    let word =
        |bytes: &[AtomicU8; 8]| u64::from_ne_bytes(bytes.each_ref().map(|byte| byte.load(Relaxed)));
    let steps = plan.as_chunks::<8>().0.as_chunks::<3>().0.iter();
    steps.filter_map(move |step| PlanStep::decode(step.each_ref().map(word)))
}

/// Carries out the plans. Whenever any constructor is running, all pending modules are relocated.
pub fn register_pending_modules() {
    for pending in used().filter(|it| it.has_tracepoints_to_register.swap(false, SeqCst)) {
        for step in steps(pending) {
            // SAFETY: the recorder found that table, or that provider, in this very file.
            Registry::with(|registry| unsafe {
                match step {
                    PlanStep::Tracepoints { address, count } => {
                        let table = pending.runtime_address(address);
                        registry
                            .add_tracepoints(table, pointers::<Tracepoint>(table, count as usize))
                    }
                    PlanStep::Provider { address } => {
                        let provider = pending.runtime_address(address) as *const ProbeDesc;
                        registry.add_provider(&*provider);
                    }
                    PlanStep::TextEvents => text::register(registry),
                    PlanStep::Constructor { .. } => {}
                }
            });
        }
    }
}

/// LTTng's constructors count their calls, so an early one does the work and the usual one does
/// none.
#[cfg(not(attached))]
pub fn start_pending_modules() {
    register_pending_modules();
    for pending in used().filter(|it| it.has_constructors_to_run.swap(false, SeqCst)) {
        for step in steps(pending) {
            let PlanStep::Constructor { address } = step else { continue };
            let constructor = pending.runtime_address(address);
            // SAFETY: the recorder found one of LTTng's constructors there.
            unsafe { core::mem::transmute::<usize, extern "C" fn()>(constructor)() };
        }
    }
}
