//! The agent as a recorder injects it into a running process, by making a stopped thread call it.
//!
//! It is loaded once and stays. A later recorder's channel takes the place of the last one's, since
//! a thread that fell asleep under one recorder may wake under another.

pub mod after_exec;
mod entry;
pub mod imports;
pub mod journal;
pub mod segments;

use crate::arch::{self, sysno};
use crate::elf::Module;
use crate::process::{self, Process, StartupInfo};
use crate::{hooks, loader, sys, timers, tracepoints, waits};
use core::ptr::NonNull;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};
use tracewright_channel::attach::{InjectedCall, outcome, task};
use tracewright_channel::{Channel, Header};

/// How far attaching has got, which decides what registering a module does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// Modules are registered as they load, before their code runs.
    Running,
    /// The same, but the program is only starting, after an exec.
    Starting,
    /// Modules are only described to the recorder, without waiting for its answers.
    Requesting,
    /// The answers are acted on, while other threads may be anywhere in the modules' code.
    Installing,
}

static STAGE: AtomicU32 = AtomicU32::new(Stage::Running as u32);
/// The process's id in the recorder's pid namespace, or 0 if no recorder has attached to it.
static OUTER_PID: AtomicU32 = AtomicU32::new(0);
static PROGRAM_HEADERS: AtomicUsize = AtomicUsize::new(0);
static PROGRAM_HEADER_COUNT: AtomicUsize = AtomicUsize::new(0);
/// The timestamp at which the latest recorder attached.
pub static JOINED_AT: AtomicU64 = AtomicU64::new(0);

pub fn is_at(stage: Stage) -> bool {
    STAGE.load(Relaxed) == stage as u32
}

/// Returns a pid by which the recorder can reach this process's files, or `None` if no recorder has
/// attached to it.
pub fn pid_for_recorder(process: &Process) -> Option<u32> {
    match OUTER_PID.load(Relaxed) {
        0 => None,
        outer if process.is_foreign.load(Relaxed) => Some(outer),
        _ => sys::pid(),
    }
}

/// Remembers the channel that a program has joined as it started, for a later recorder to replace.
pub fn note_first_channel(id: usize, header: &Header, size: usize) -> Option<()> {
    journal::set_recorder(header.recorder.as_ptr());
    segments::CHANNEL.replace(id, core::ptr::from_ref(header).addr(), size).map(drop)
}

pub fn program() -> Module {
    // SAFETY: the recorder took them from the auxiliary vector.
    unsafe { Module::program(PROGRAM_HEADERS.load(Relaxed), PROGRAM_HEADER_COUNT.load(Relaxed)) }
}

/// Does what the recorder asks, under the loader's lock, and returns an [`outcome`].
fn run_task(visit: &InjectedCall) -> u64 {
    let ended = journal::while_busy(|| match (visit.task, process::get()) {
        (task::CONNECT, Some(process)) if process.is_recorded() => outcome::HAS_RECORDER,
        (task::CONNECT, _) => connect(visit).map_or(outcome::NO_CHANNEL, |()| outcome::DONE),
        (_, Some(process)) => begin(process, visit),
        (_, None) => outcome::NO_CHANNEL,
    });
    STAGE.store(Stage::Running as u32, Relaxed);
    ended
}

fn connect(visit: &InjectedCall) -> Option<()> {
    OUTER_PID.store(visit.pid as u32, Relaxed);
    let [headers, header_count] = visit.segments;
    PROGRAM_HEADERS.store(headers as usize, Relaxed);
    PROGRAM_HEADER_COUNT.store(header_count as usize, Relaxed);
    loader::find_libc(program());
    timers::stop_all();
    waits::stop();
    hooks::retire();
    loader::each_module(program(), tracepoints::unlink_module);

    let (fresh, geometry) = process::attach(visit.segment as usize, visit.key)?;
    let startup = || {
        Some(StartupInfo {
            page_size: visit.page_size as usize,
            vdso: visit.vdso as usize,
            // SAFETY: it is null or glibc's variable.
            main_stack_top: unsafe { arch::libc().stack_end.as_ref() }?.addr(),
            first_thread_pointer: visit.first_thread_pointer as usize,
        })
    };
    // Whatever threads hold of the last channel is void before the new one is in its place.
    if let Some(earlier) = process::get() {
        earlier.identity.epoch.store(earlier.last_epoch.fetch_add(1, Relaxed) + 1, Relaxed);
        earlier.identity.lock_salt.store(0, Relaxed);
    }
    let address = segments::CHANNEL.replace(visit.segment as usize, fresh, geometry.size())?;
    // SAFETY: the segment has that geometry, and its addresses stay mapped. The recorder has undone
    // all that leads to the agent, and has seen each thread outside it.
    let process = unsafe {
        process::join(Channel::new(NonNull::new(address as *mut u8)?, geometry), startup()?)?
    };
    journal::set_recorder(process.channel.header().recorder.as_ptr());
    JOINED_AT.store(process.clock.stamp(), Relaxed);
    STAGE.store(Stage::Requesting as u32, Relaxed);
    hooks::start(process);
    loader::register_all_modules(process, program());
    Some(())
}

fn begin(process: &'static Process, visit: &InjectedCall) -> u64 {
    if let [start @ (1..), size] = visit.copy {
        // SAFETY: the thread that ran in the copy has been put back.
        unsafe { sys::release(start as usize, size as usize) };
    }
    STAGE.store(Stage::Installing as u32, Relaxed);
    let is_sampled = timers::prepare();
    let is_watching = loader::watch(process);
    loader::register_all_modules(process, program());
    hooks::announce_thunks(process);
    // Only now, so that no lock is seen to be taken whose release will not be.
    waits::start(process);
    if is_sampled {
        timers::threads::follow_forks();
        sys::with_file(c"/proc/self/task", |folder| each_thread(folder, timers::start_for));
    }
    if is_watching { outcome::DONE } else { outcome::DONE_WITHOUT_LOADER_HOOK }
}

fn each_thread(folder: usize, visit: impl Fn(u32)) {
    let mut buffer = [0u8; 4096];
    // SAFETY: the kernel writes only within the buffer.
    let read = |buffer: &mut [u8]| unsafe {
        sys::syscall(sysno::GETDENTS, [folder, buffer.as_mut_ptr() as usize, buffer.len()])
    };
    while let Ok(length @ 1..) = read(&mut buffer) {
        let mut rest = buffer.get(..length).unwrap_or_default();
        // An entry has its size at 16, and its name at 19.
        while let Some(&[low, high, _, ref name @ ..]) = rest.get(16..) {
            if let tid @ 1.. = sys::number(name, 10).0 {
                visit(tid as u32);
            }
            rest =
                rest.get(usize::from(u16::from_ne_bytes([low, high])).max(1)..).unwrap_or_default();
        }
    }
}
