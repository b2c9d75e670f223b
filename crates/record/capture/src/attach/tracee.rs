//! Stops a process's threads, in such a way that each goes on unharmed even if we die.
//!
//! A thread that fails to stop cannot be detached, except by the end of its tracer. So all of this
//! is done on a thread that ends soon after.
//!
//! The kernel drops an ignored SIGCHLD unless the parent thread is traced. If it is, the signal
//! wakes another thread, whose `epoll_wait` fails. So threads with children are the last to stop
//! and the first to go on.

use super::refusal::{explain_denial, process_gone};
use crate::Error;
use libc::{c_int, user_regs_struct};
use rustc_hash::FxHashSet;
use std::io;
use std::time::{Duration, Instant};
use tracewright_channel::TIMERS_SIGNAL;
use tracewright_kernel::procfs::{self, Status};
use tracewright_kernel::ptrace::x86_64::{self, SignalInfo};
use tracewright_kernel::ptrace::{self, Event, Options};
use tracewright_sort::SharedSort;

const STOP_TIMEOUT: Duration = Duration::from_secs(2);
/// What the agent's sampling timer sends.
const TIMER_SIGNAL: SignalInfo =
    SignalInfo { number: TIMERS_SIGNAL as c_int, code: libc::SI_TIMER };
/// That signal's bit in a set.
const TIMER_BIT: u64 = 1 << (TIMERS_SIGNAL - 1);

/// The kernel's internal error codes, which it leaves in `rax` for a call that it will restart.
pub mod restart {
    /// The call is restarted, unless a handler without `SA_RESTART` runs.
    pub const ERESTARTSYS: i64 = -512;
    /// The call is always restarted.
    pub const ERESTARTNOINTR: i64 = -513;
    /// The call is restarted, unless a handler runs.
    pub const ERESTARTNOHAND: i64 = -514;
    /// The call goes on where it was, through `restart_syscall`, unless a handler runs.
    pub const ERESTART_RESTARTBLOCK: i64 = -516;
}

/// These fail with EINTR after a mere stop. They have done nothing by then, so we restart them.
const UNRESTARTED_CALLS: [i64; 21] = {
    use libc::*;
    [
        SYS_epoll_wait,
        SYS_epoll_pwait,
        SYS_epoll_pwait2,
        SYS_rt_sigtimedwait,
        SYS_semop,
        SYS_semtimedop,
        SYS_accept,
        SYS_accept4,
        SYS_recvfrom,
        SYS_recvmsg,
        SYS_recvmmsg,
        SYS_sendto,
        SYS_sendmsg,
        SYS_sendmmsg,
        SYS_read,
        SYS_readv,
        SYS_write,
        SYS_writev,
        SYS_connect,
        SYS_io_getevents,
        SYS_io_uring_enter,
    ]
};

/// A thread that we trace. It is detached, and runs on, when this is dropped.
pub struct Tracee {
    pub tid: u32,
    /// Its registers at its last stop.
    pub registers: user_regs_struct,
    /// Whether its process has been stopped by SIGSTOP, or from the terminal.
    pub is_suspended: bool,
    /// Whether it has children. Only [`stop_all`] fills this in.
    pub is_parent: bool,
}

/// Calls `check` until it gives a value, or returns `None` after `timeout`. The pauses start short,
/// and grow to 2 ms.
pub fn poll_until<T>(timeout: Duration, mut check: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        let waited = start.elapsed();
        let found = check();
        if found.is_some() || waited > timeout {
            return found;
        }
        std::thread::sleep((waited / 16).min(Duration::from_millis(2)) + Duration::from_micros(1));
    }
}

/// How a request to stop has ended.
#[derive(PartialEq, Eq)]
enum StopOutcome {
    Stopped,
    Exited,
}

impl Tracee {
    /// Starts to trace a thread, without stopping it. Returns `None` if the thread has ended.
    fn seize(pid: u32, tid: u32) -> Result<Option<Self>, Error> {
        // SAFETY: all zeros is valid for integers.
        let registers = unsafe { std::mem::zeroed() };
        let tracee = Self { tid, registers, is_suspended: false, is_parent: false };
        // Without that option, our death would turn a stop at a system call into a SIGTRAP.
        match ptrace::seize(tid, Options::MARK_SYSCALLS) {
            Ok(()) => Ok(Some(tracee)),
            Err(_) if !procfs::is_running(tid) => Ok(None),
            Err(cause) => Err(explain_denial(pid, tid, &cause)),
        }
    }

    /// Why it is stopped, or `None` while it runs. One that cannot be waited for counts as dead.
    fn event(&self) -> Option<Event> {
        ptrace::peek(self.tid).unwrap_or(Some(Event::Dead))
    }

    /// Checks on a thread that we have asked to stop. Returns `None` if it has not done so yet.
    fn poll_stop(&mut self) -> Option<StopOutcome> {
        let event = self.event()?;
        if event == Event::Dead || self.read_registers().is_err() {
            return Some(StopOutcome::Exited);
        }
        let user_regs_struct { rax, orig_rax, .. } = self.registers;
        if rax as i64 == -i64::from(libc::EINTR) && UNRESTARTED_CALLS.contains(&(orig_rax as i64)) {
            let _ = self.set_registers(user_regs_struct {
                rax: restart::ERESTARTNOHAND as u64,
                ..self.registers
            });
        }
        if matches!(event, Event::Trap | Event::GroupStop) {
            self.is_suspended = event == Event::GroupStop;
            return Some(StopOutcome::Stopped);
        }
        // It takes its signal, and stops again before any handler has run.
        let _ = ptrace::interrupt(self.tid);
        let _ = ptrace::resume(self.tid, self.signal_to_deliver(event));
        None
    }

    /// The signal that it has stopped for, unless that is the agent's timer's and the thread is
    /// asleep. The timer can fire for the time that we made a sleeper run, and would end its sleep.
    fn signal_to_deliver(&self, event: Event) -> Option<c_int> {
        let Event::Signal(signal) = event else { return None };
        let is_withheld =
            self.is_asleep() && x86_64::current_signal(self.tid) == Some(TIMER_SIGNAL);
        (!is_withheld).then_some(signal)
    }

    /// Whether it would take the agent's timer's signal as soon as it ran.
    fn has_timer_signal_queued(&self) -> bool {
        !self.is_suspended
            && x86_64::first_queued_signal(self.tid) == Some(TIMER_SIGNAL)
            && x86_64::signal_mask(self.tid).is_ok_and(|mask| mask & TIMER_BIT == 0)
    }

    /// Takes the agent's timers' signals from a sleeper, whose call they would fail. Only a signal that it
    /// is about to take can be withheld, so it runs until it has taken each from its queue.
    fn discard_timer_signals(&mut self) {
        while self.is_asleep()
            && !matches!(self.event(), Some(Event::Signal(_) | Event::Syscall))
            && self.has_timer_signal_queued()
            && ptrace::resume(self.tid, None).is_ok()
        {
            // Since Linux 6.13, the signal of a timer that has been deleted goes without a stop.
            let is_queued =
                || Status::of(self.tid).is_some_and(|it| it.pending_signals & TIMER_BIT != 0);
            let taken =
                poll_until(STOP_TIMEOUT, || (self.has_stopped() || !is_queued()).then_some(()));
            if !self.interrupt() || taken.is_none() {
                return;
            }
        }
    }

    /// Stops a thread that we have resumed. Returns whether it has stopped.
    pub fn interrupt(&mut self) -> bool {
        ptrace::interrupt(self.tid).is_ok()
            && poll_until(STOP_TIMEOUT, || self.poll_stop()) == Some(StopOutcome::Stopped)
    }

    /// Whether it has stopped, or has ended.
    pub fn has_stopped(&self) -> bool {
        self.event().is_some()
    }

    /// Lets it run to the end of its next system call. It has to have its signals blocked.
    pub fn finish_next_syscall(&mut self) -> io::Result<()> {
        for _entry_and_exit in 0..2 {
            ptrace::resume_until_syscall(self.tid)?;
            if poll_until(STOP_TIMEOUT, || self.event()) != Some(Event::Syscall) {
                return Err(io::Error::other("it was stopped or killed meanwhile"));
            }
        }
        self.read_registers()
    }

    fn read_registers(&mut self) -> io::Result<()> {
        self.registers = x86_64::registers(self.tid)?;
        Ok(())
    }

    pub fn set_registers(&mut self, registers: user_regs_struct) -> io::Result<()> {
        self.registers = registers;
        x86_64::set_registers(self.tid, &registers)
    }

    /// Whether it was stopped inside a system call.
    pub fn is_in_syscall(&self) -> bool {
        self.registers.orig_rax as i64 >= 0
    }

    /// Whether it was sleeping in a system call, which it will restart.
    pub fn is_asleep(&self) -> bool {
        use restart::*;
        self.is_in_syscall()
            && matches!(
                self.registers.rax as i64,
                ERESTARTSYS | ERESTARTNOHAND | ERESTART_RESTARTBLOCK
            )
    }
}

impl Drop for Tracee {
    fn drop(&mut self) {
        self.discard_timer_signals();
        let signal = self.event().and_then(|event| self.signal_to_deliver(event));
        // This fails only for a thread that has ended or not stopped, which our own end lets go.
        let _ = ptrace::detach(self.tid, signal);
    }
}

/// Stops these threads at once. Those that have ended are left out.
fn stop_group(pid: u32, tids: Vec<u32>) -> Result<Vec<Tracee>, Error> {
    // Only a thread that has stopped can be let go, so those that were seized before a refusal stop too.
    let mut refusal = None;
    let seize = |tid| Tracee::seize(pid, tid).map_err(|error| refusal = Some(error)).ok();
    let mut waiting: Vec<_> = tids.into_iter().map_while(seize).flatten().collect();
    waiting.iter().for_each(|it| drop(ptrace::interrupt(it.tid)));
    let mut stopped = Vec::new();
    let all = poll_until(STOP_TIMEOUT, || {
        for mut tracee in std::mem::take(&mut waiting) {
            match tracee.poll_stop() {
                Some(StopOutcome::Stopped) => stopped.push(tracee),
                // A main thread's end is not reported until the others have ended.
                None if tracee.tid != pid || procfs::is_running(pid) => waiting.push(tracee),
                _ => {}
            }
        }
        waiting.is_empty().then_some(())
    });
    refusal.map_or(Ok(()), Err)?;
    all.map(|()| stopped).ok_or_else(|| {
        let message = format!("thread {} of process {pid} did not stop within 2 s", waiting[0].tid);
        Error::refused(message, "it may be frozen, or waiting for a disk; try again")
    })
}

/// Stops one thread. Returns `None` if it has ended.
pub fn stop_one(pid: u32, tid: u32) -> Result<Option<Tracee>, Error> {
    Ok(stop_group(pid, vec![tid])?.pop())
}

/// Stops every thread of the process. Those with children come first in the result, so that they
/// are the first to be dropped.
pub fn stop_all(pid: u32) -> Result<Vec<Tracee>, Error> {
    let mut seen = FxHashSet::default();
    let mut stopped = Vec::<Tracee>::new();
    // A thread that was still running may have started another.
    loop {
        let mut unseen = procfs::threads(pid);
        unseen.retain(|&tid| seen.insert(tid));
        if unseen.is_empty() {
            break;
        }
        unseen.sort_by_cached_key(|&tid| procfs::has_children(tid));
        stopped.extend(stop_group(pid, unseen)?);
    }
    stopped.iter_mut().for_each(|it| it.is_parent = procfs::has_children(it.tid));
    stopped.shared_sort_by_key(|it| !it.is_parent);
    if stopped.is_empty() { Err(process_gone(pid)) } else { Ok(stopped) }
}

/// Stops the threads `tids` a few at a time, as the iterator advances, so that each is stopped only
/// briefly. If the process has ever had children, it stops all of its threads at once instead, and
/// yields them all.
pub fn stop_in_turn(
    pid: u32,
    tids: Vec<u32>,
) -> Result<impl Iterator<Item = Result<Tracee, Error>>, Error> {
    let (all_stopped, one_by_one) = if procfs::has_had_children(pid) {
        (stop_all(pid)?, Vec::new())
    } else {
        (Vec::new(), tids)
    };
    // Waiting for a stop takes much longer than a turn, so many threads stop in small groups.
    let group_size = (1 + one_by_one.len() / 128).min(32);
    let groups: Vec<_> = one_by_one.chunks(group_size).map(<[u32]>::to_vec).collect();
    let stop = move |group| match stop_group(pid, group) {
        Ok(stopped) => stopped.into_iter().map(Ok).collect(),
        Err(error) => vec![Err(error)],
    };
    Ok(all_stopped.into_iter().map(Ok).chain(groups.into_iter().flat_map(stop)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::process::Stdio;
    use tracewright_testkit::Scratch;

    #[test]
    fn a_refusal_of_one_thread_leaves_none_of_the_others_traced() {
        let scratch = Scratch::new();
        scratch.sh("gcc -O2 -pthread $PROGRAMS/live/parent.c -o parent");
        let mut command = std::process::Command::new(scratch.path("parent"));
        let parent = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let pid = parent.id();
        let all_threads = || Some(procfs::threads(pid)).filter(|tids| tids.len() == 4);
        let mut tids = poll_until(Duration::from_secs(60), all_threads).unwrap();
        tids.retain(|&tid| tid != pid);
        let taken = stop_one(pid, pid).unwrap();
        assert!(stop_group(pid, vec![tids[0], pid]).is_err());
        assert_eq!(Status::of(tids[0]).unwrap().tracer, None);
        drop(taken);
        assert!(parent.wait_with_output().unwrap().status.success());
    }

    #[test]
    fn a_sleeper_is_let_go_without_the_signals_of_timers_that_may_be_gone() {
        let scratch = Scratch::new();
        scratch.sh("gcc -O2 $PROGRAMS/live/queued_timers.c -o sleeper");
        for arguments in [&[][..], &["both"]] {
            let mut command = std::process::Command::new(scratch.path("sleeper"));
            let command = command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped());
            let sleeper = command.spawn().unwrap();
            let pid = sleeper.id();
            let in_epoll_wait = || {
                let tracee = stop_one(pid, pid).unwrap().unwrap();
                (tracee.registers.orig_rax as i64 == libc::SYS_epoll_wait).then_some(tracee)
            };
            let tracee = poll_until(Duration::from_secs(60), in_epoll_wait).unwrap();
            x86_64::set_signal_mask(pid, 0).unwrap();
            drop(tracee);
            let status = Status::of(pid).unwrap();
            assert_eq!((status.tracer, status.pending_signals), (None, 0));
            assert_eq!(sleeper.wait_with_output().unwrap().stdout, b"ok\n");
        }
    }
}
