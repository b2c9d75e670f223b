//! Stops a thread for its registers, on architectures where we cannot restart a system call.

use crate::Error;
use crate::attach::explain_denial;
use crate::machine::architecture;
use std::time::{Duration, Instant};
use tracewright_kernel::procfs::{self, Blocked};
use tracewright_kernel::ptrace::{self, Event, Options};
use tracewright_recording::Thread;

const STOP_TIMEOUT: Duration = Duration::from_secs(2);
/// The kernel restarts these by itself after a stop. Others, such as `epoll_wait`, may fail.
const RESTARTED: &[&str] = &[
    "futex",
    "nanosleep",
    "poll",
    "select",
    "wait4",
    "waitid",
    "pause",
    "sigsuspend",
    "restart_syscall",
];

/// Calls `read` with the mask and the values that a sample's registers would have, while the thread
/// is stopped. Returns `None` if it has ended, or could not bear a stop.
pub fn while_stopped<T>(
    Thread { pid, tid }: Thread,
    read: impl FnOnce(u64, Vec<u64>) -> T,
) -> Result<Option<T>, Error> {
    let (_, mask) = architecture()?;
    if let Some(call) = Blocked::of(tid).ok().flatten().and_then(|blocked| blocked.call) {
        let name = call.name();
        if name.starts_with("epoll") || !RESTARTED.iter().any(|known| name.contains(known)) {
            return Ok(None);
        }
    }
    match ptrace::seize(tid, Options::MARK_SYSCALLS).and_then(|()| ptrace::interrupt(tid)) {
        Ok(()) => {}
        Err(_) if !procfs::is_running(tid) => return Ok(None),
        Err(cause) => return Err(explain_denial(pid, tid, &cause)),
    }
    let start = Instant::now();
    let event = loop {
        match ptrace::peek(tid) {
            Ok(Some(event)) => break event,
            Ok(None) if start.elapsed() < STOP_TIMEOUT => {
                std::thread::sleep(Duration::from_micros(1))
            }
            // The end of the calling thread lets it go.
            _ => return Ok(None),
        }
    };
    // On these architectures, perf numbers the registers by their places here.
    let words = ptrace::register_words(tid).unwrap_or_default();
    let wanted = (0..u64::BITS as usize).filter(|number| mask >> number & 1 == 1);
    let values: Option<Vec<_>> = wanted.map(|number| Some(*words.get(number)? as u64)).collect();
    let result = values.map(|values| read(mask, values));
    let signal = if let Event::Signal(signal) = event { Some(signal) } else { None };
    // This fails only for a thread that has ended.
    let _ = ptrace::detach(tid, signal);
    Ok(result)
}
