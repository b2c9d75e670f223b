//! Every thread's stack now, with no agent and no perf events.
//!
//! For a thread that sleeps, `/proc` gives two registers, which are mostly enough to unwind it. It is
//! then not disturbed at all. Any other is stopped, by itself, for as long as a copy takes.

mod copy;
mod python;
#[cfg_attr(not(target_arch = "x86_64"), path = "stop_elsewhere.rs")]
mod stop;

pub use copy::{ProcessMemory, ThreadCopy};

use crate::live_host::THIS_MACHINE;
use crate::machine::architecture;
use crate::running::{allow_more_descriptors, find_processes};
use crate::watcher::Watcher;
use crate::{Error, clock, procfs};
use std::convert::Infallible;
use std::sync::mpsc;
use tracewright_abi::RuntimeAddress;
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::{Converter, KernelSymbols};
use tracewright_kernel::procfs::SystemCall;
use tracewright_recording::{
    Ending, Follower, FrameId, Recording, StackEnd, StackId, Thread, Writer,
};

/// The futex that a thread sleeps on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct LockWait {
    /// Its address in the process.
    pub address: u64,
    /// A frame that is named after the global variable which holds it, if it is in a module.
    pub variable: Option<FrameId>,
    /// The thread that has it, if it is a pthread mutex.
    pub holder: Option<u32>,
}

/// What one thread was doing.
pub struct ThreadSnapshot {
    /// Which thread it is.
    pub thread: Thread,
    /// Its name.
    pub comm: String,
    /// `running`, `sleeping`, `uninterruptible` or `stopped`.
    pub state: &'static str,
    /// The name of the system call that it was blocked in.
    pub system_call: Option<String>,
    /// `None` unless that call waits for a futex.
    pub lock: Option<LockWait>,
    /// Its stack, among the recording's.
    pub stack: StackId,
}

/// The threads of some processes, each at a moment of its own.
pub struct Snapshot {
    /// The threads, by process and then oldest first.
    pub threads: Vec<ThreadSnapshot>,
    /// The stacks and their names, and the warnings. It has no records.
    pub recording: Recording,
}

impl Snapshot {
    /// Looks at the processes with those ids.
    pub fn take(ids: &[u32]) -> Result<Self, Error> {
        let (pids, _handles) = find_processes(ids)?;
        allow_more_descriptors();
        let (sender, messages) = mpsc::channel();
        let writer = Writer::without_file(Box::new(move |message| drop(sender.send(message))))?;
        let mut converter = Converter::new(writer, architecture()?.0, KernelSymbols::OtherKernel);
        converter.go_live(THIS_MACHINE);
        let mut watcher = Watcher::new();
        let mut threads = Vec::new();
        for pid in pids {
            let memory = ProcessMemory::open(pid, &mut watcher.files)?;
            watcher.records_so_far(pid, 0)?.into_iter().for_each(|record| converter.take(record));
            let all = procfs::threads(pid).into_iter().map(|tid| Thread { pid, tid });
            threads.extend(all.filter_map(|thread| look_at(thread, &memory, &mut converter)));
        }
        converter.finish(None).finish(&Ending::default())?;
        let mut follower = Follower::default();
        for message in messages.try_iter() {
            let Ok(()) = follower.take(message, |_, _| Ok::<_, Infallible>(()));
        }
        let recording = follower.into_recording();
        for thread in &mut threads {
            let is_mutex = recording.locations(thread.stack).any(|(_, at)| {
                recording.names.function_name(at.function).contains("pthread_mutex_")
            });
            if let Some(lock) = thread.lock.as_mut().filter(|_| !is_mutex) {
                lock.holder = None;
            }
        }
        Ok(Self { threads, recording })
    }
}

/// Returns `None` if the thread has ended.
fn look_at(
    thread: Thread,
    memory: &ProcessMemory,
    converter: &mut Converter,
) -> Option<ThreadSnapshot> {
    let Thread { pid, tid } = thread;
    let comm = procfs::comm(tid)?;
    let mut copy = memory.copy_sleeper(tid);
    let state = match (procfs::state(tid)?, &copy) {
        ('Z' | 'X', _) => return None,
        ('T' | 't', _) => "stopped",
        ('D', _) => "uninterruptible",
        (_, Some(_)) => "sleeping",
        (_, None) => "running",
    };
    if copy.as_ref().is_none_or(|copy| copy.needs_registers(pid, converter)) {
        match memory.copy_stopped(tid) {
            Ok(Some(whole)) => {
                // It may have gone on to something else meanwhile.
                let call = copy.filter(|copy| copy.place == whole.place).and_then(|copy| copy.call);
                copy = Some(whole);
                copy.iter_mut().for_each(|copy| copy.call = call);
            }
            Ok(None) if !procfs::is_running(tid) => return None,
            Ok(None) => converter.writer().warn(Diagnostic::new(
                "some stacks are incomplete, as their threads are in calls that a stop would cut short or wait for",
                "their inner frames are right; try again when those calls have returned",
            )),
            Err(Error::Refused(cause)) => {
                converter.writer().warn(cause.prefixed("some stacks are incomplete, as "))
            }
            Err(cause) => converter.writer().warn(Diagnostic::new(cause.to_string(), "try again")),
        }
    }
    converter.set_time(clock::now());
    let stack = match &copy {
        Some(copy) => converter.stack(pid, &copy.user, false, |_| {}),
        None => StackId::empty(StackEnd::NotRecorded),
    };
    let call = copy.and_then(|copy| copy.call).filter(|_| memory.is_native());
    let system_call = call.map(|call| call.name());
    let is_futex = matches!(system_call.as_deref(), Some("futex" | "futex_time64"));
    let lock = call.filter(|_| is_futex).map(|SystemCall { arguments: [address, ..], .. }| {
        // In glibc's mutex, the owner's id comes after the futex and a count.
        const OWNER_OFFSET: u64 = 8;
        let holder = memory.read_u32(address.wrapping_add(OWNER_OFFSET)).filter(|&tid| tid != 0);
        let holder = holder.map(|inner| outer_tid(pid, inner));
        LockWait { address, variable: converter.variable_at(pid, RuntimeAddress(address)), holder }
    });
    Some(ThreadSnapshot { thread, comm, state, system_call, lock, stack })
}

/// Our id for a thread that the process knows by that one, which differs in a container.
fn outer_tid(pid: u32, inner: u32) -> u32 {
    let is_in_container = procfs::id_in_own_namespace(pid).is_some();
    let threads = if is_in_container { procfs::threads(pid) } else { Vec::new() };
    threads
        .into_iter()
        .find(|&tid| procfs::id_in_own_namespace(tid) == Some(inner))
        .unwrap_or(inner)
}
