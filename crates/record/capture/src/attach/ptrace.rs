//! Stops a process's threads, in such a way that each goes on unharmed even if we die.
//!
//! A thread that fails to stop cannot be let go, except by its tracer's end. So all this is done on
//! a thread that soon ends.
//!
//! The kernel drops an ignored SIGCHLD unless the parent thread is traced. Then it wakes another
//! thread with it, whose `epoll_wait` fails. So parents are the last to stop and the first to go on.

use super::barred::{denial, gone};
use crate::{Error, procfs};
use libc::{c_int, c_uint, user_regs_struct};
use rustc_hash::FxHashSet;
use std::io;
use std::time::{Duration, Instant};
use tracewright_channel::TIMERS_SIGNAL;
use tracewright_sort::SharedSort;

const PATIENCE: Duration = Duration::from_secs(2);
const SYSTEM_CALL_STOP: c_int = libc::SIGTRAP | 0x80;
const EXTENDED_STATE: usize = 0x202;

/// What the kernel leaves in `rax` for a sleep that it will take up again.
pub mod restart {
    pub const IF_HANDLER_AGREES: i64 = -512;
    pub const ALWAYS: i64 = -513;
    pub const IF_NO_HANDLER: i64 = -514;
    /// Through `restart_syscall`.
    pub const WHERE_IT_WAS: i64 = -516;
}

/// These fail with EINTR after a mere stop, and have done nothing by then.
const IMPATIENT_CALLS: [i64; 21] = {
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

/// A thread that we trace. It goes on when this is dropped.
pub struct Tracee {
    pub tid: u32,
    /// As of its last stop.
    pub registers: user_regs_struct,
    /// By SIGSTOP or the terminal.
    pub is_suspended: bool,
    /// Known only in a process that [`stop_all`] has stopped.
    pub is_parent: bool,
}

/// Polls, at first without giving up the CPU for long.
pub fn await_some<T>(patience: Duration, mut look: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        let (waited, found) = (start.elapsed(), look());
        if found.is_some() || waited > patience {
            return found;
        }
        std::thread::sleep((waited / 16).min(Duration::from_millis(2)) + Duration::from_micros(1));
    }
}

impl Tracee {
    /// # Safety
    /// `address` and `data` are what the request takes.
    unsafe fn request(&self, request: c_uint, address: usize, data: usize) -> io::Result<()> {
        // SAFETY: the caller vouches for them.
        match unsafe { libc::ptrace(request as _, self.tid, address, data) } {
            0.. => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    fn steer(&self, request: c_uint, number: c_int) -> io::Result<()> {
        // SAFETY: every caller's request takes a plain number.
        unsafe { self.request(request, 0, number as usize) }
    }

    /// None if the thread has ended.
    fn seize(pid: u32, tid: u32) -> Result<Option<Self>, Error> {
        // SAFETY: all zeros is valid for integers.
        let registers = unsafe { std::mem::zeroed() };
        let tracee = Self { tid, registers, is_suspended: false, is_parent: false };
        // Without that option, our death would turn a stop at a system call into a SIGTRAP.
        match tracee.steer(libc::PTRACE_SEIZE as _, libc::PTRACE_O_TRACESYSGOOD) {
            Ok(()) => Ok(Some(tracee)),
            Err(_) if !procfs::is_running(tid) => Ok(None),
            Err(cause) => Err(denial(pid, tid, &cause)),
        }
    }

    /// The signal and the event of its stop, or else none if it has ended.
    fn peek(&self) -> Option<Option<(c_int, c_int)>> {
        // The stop is left in place: a signal that had been taken would be lost if we died.
        let flags =
            libc::WEXITED | libc::WNOWAIT | libc::WNOHANG | libc::__WALL | libc::__WNOTHREAD;
        // SAFETY: all zeros is a valid siginfo, which the call fills in as for SIGCHLD.
        unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            match libc::waitid(libc::P_PID, self.tid, &mut info, flags) {
                0 if info.si_pid() == 0 => None,
                0 if info.si_code == libc::CLD_TRAPPED => {
                    Some(Some((info.si_status() & 0xff, info.si_status() >> 8)))
                }
                _ => Some(None),
            }
        }
    }

    /// Says whether it is stopped as we asked, or else has ended. None if it is neither yet.
    fn settle(&mut self) -> Option<bool> {
        let Some((signal, event)) = self.peek()? else { return Some(false) };
        if self.read_registers().is_err() {
            return Some(false);
        }
        let user_regs_struct { rax, orig_rax, .. } = self.registers;
        if rax as i64 == -i64::from(libc::EINTR) && IMPATIENT_CALLS.contains(&(orig_rax as i64)) {
            let _ = self.set_registers(user_regs_struct {
                rax: restart::IF_NO_HANDLER as u64,
                ..self.registers
            });
        }
        if event == libc::PTRACE_EVENT_STOP {
            self.is_suspended = signal != libc::SIGTRAP;
            return Some(true);
        }
        // It takes its signal, and stops again before any handler has run.
        let _ = self.steer(libc::PTRACE_INTERRUPT as _, 0);
        let _ = self.steer(libc::PTRACE_CONT as _, self.passed_on(signal));
        None
    }

    /// The agent's timer can fire for the time that we made a sleeper run, and would end its sleep.
    fn passed_on(&self, signal: c_int) -> c_int {
        let is_withheld = || self.is_asleep() && self.is_tick(libc::PTRACE_GETSIGINFO as _);
        if signal == SYSTEM_CALL_STOP || is_withheld() { 0 } else { signal }
    }

    fn has_tick_queued(&self) -> bool {
        !self.is_suspended
            && self.is_tick(libc::PTRACE_PEEKSIGINFO as _)
            && self.blocked_signals().is_ok_and(|mask| mask >> (TIMERS_SIGNAL - 1) & 1 == 0)
    }

    /// Whether the signal that it is about to take, or the first that is queued for it, is a timer's.
    fn is_tick(&self, request: c_uint) -> bool {
        // An offset, flags and a count, which only the queue takes.
        let first = [0u32, 0, 0, 1];
        // SAFETY: all zeros is a valid siginfo, and both requests write at most one.
        unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            let place = (&raw mut info).expose_provenance();
            self.request(request, first.as_ptr().expose_provenance(), place).is_ok()
                && (info.si_signo, info.si_code) == (TIMERS_SIGNAL as c_int, libc::SI_TIMER)
        }
    }

    /// Says whether it is stopped.
    pub fn interrupt(&mut self) -> bool {
        self.steer(libc::PTRACE_INTERRUPT as _, 0).is_ok()
            && await_some(PATIENCE, || self.settle()) == Some(true)
    }

    /// Or has ended.
    pub fn has_stopped(&self) -> bool {
        self.peek().is_some()
    }

    pub fn resume(&self) -> io::Result<()> {
        self.steer(libc::PTRACE_CONT as _, 0)
    }

    /// Lets it run to the end of its next system call. It has to have its signals blocked.
    pub fn finish_next_call(&mut self) -> io::Result<()> {
        for _entry_and_exit in 0..2 {
            self.steer(libc::PTRACE_SYSCALL as _, 0)?;
            if await_some(PATIENCE, || self.peek()) != Some(Some((SYSTEM_CALL_STOP, 0))) {
                return Err(io::Error::other("it was stopped or killed meanwhile"));
            }
        }
        self.read_registers()
    }

    fn read_registers(&mut self) -> io::Result<()> {
        let place = (&raw mut self.registers).expose_provenance();
        // SAFETY: the request writes that structure.
        unsafe { self.request(libc::PTRACE_GETREGS as _, 0, place) }
    }

    pub fn set_registers(&mut self, registers: user_regs_struct) -> io::Result<()> {
        self.registers = registers;
        // SAFETY: the request reads that structure.
        unsafe {
            self.request(libc::PTRACE_SETREGS as _, 0, (&raw const registers).expose_provenance())
        }
    }

    /// As `xsave` lays it out.
    pub fn extended_state(&self) -> io::Result<Vec<u8>> {
        let mut state = vec![0; 32 << 10];
        let length = self.move_extended_state(libc::PTRACE_GETREGSET as _, &mut state)?;
        state.truncate(length);
        Ok(state)
    }

    pub fn set_extended_state(&self, state: &mut [u8]) -> io::Result<()> {
        self.move_extended_state(libc::PTRACE_SETREGSET as _, state).map(drop)
    }

    fn move_extended_state(&self, request: c_uint, state: &mut [u8]) -> io::Result<usize> {
        let mut vector = libc::iovec { iov_base: state.as_mut_ptr().cast(), iov_len: state.len() };
        // SAFETY: both requests stay within the vector, and say there how much they used.
        unsafe { self.request(request, EXTENDED_STATE, (&raw mut vector).expose_provenance()) }?;
        Ok(vector.iov_len)
    }

    pub fn blocked_signals(&self) -> io::Result<u64> {
        const GET_MASK: c_uint = 0x420a;
        let mut mask = 0u64;
        // SAFETY: the request writes that many bytes.
        unsafe { self.request(GET_MASK, 8, (&raw mut mask).expose_provenance()) }.map(|()| mask)
    }

    pub fn block_signals(&self, mask: u64) -> io::Result<()> {
        const SET_MASK: c_uint = 0x420b;
        // SAFETY: the request reads that many bytes.
        unsafe { self.request(SET_MASK, 8, (&raw const mask).expose_provenance()) }
    }

    /// The address of its `struct rseq`, if it has one.
    pub fn restartable_sequences(&self) -> Option<u64> {
        const GET_CONFIGURATION: c_uint = 0x420f;
        let mut words = [0u64; 3];
        // SAFETY: the request writes at most that many bytes.
        unsafe { self.request(GET_CONFIGURATION, 24, words.as_mut_ptr().expose_provenance()) }
            .ok()?;
        Some(words[0]).filter(|&it| it != 0)
    }

    pub fn is_in_call(&self) -> bool {
        self.registers.orig_rax as i64 >= 0
    }

    /// In a system call that it will take up again.
    pub fn is_asleep(&self) -> bool {
        use restart::*;
        self.is_in_call()
            && matches!(self.registers.rax as i64, IF_HANDLER_AGREES | IF_NO_HANDLER | WHERE_IT_WAS)
    }
}

impl Drop for Tracee {
    fn drop(&mut self) {
        let due = || self.peek().flatten().filter(|&(_, event)| event == 0);
        // Only a signal that it is about to take can be withheld.
        if self.is_asleep() && due().is_none() && self.has_tick_queued() && self.resume().is_ok() {
            await_some(PATIENCE, || self.peek());
        }
        // It fails only for a thread that has ended or not stopped, which our own end lets go.
        let _ = self.steer(libc::PTRACE_DETACH as _, due().map_or(0, |it| self.passed_on(it.0)));
    }
}

fn stop_these(pid: u32, tids: Vec<u32>) -> Result<Vec<Tracee>, Error> {
    let seized = tids.into_iter().filter_map(|tid| Tracee::seize(pid, tid).transpose());
    let mut waiting: Vec<_> = seized.collect::<Result<_, _>>()?;
    waiting.iter().for_each(|it| drop(it.steer(libc::PTRACE_INTERRUPT as _, 0)));
    let mut stopped = Vec::new();
    let all = await_some(PATIENCE, || {
        for mut tracee in std::mem::take(&mut waiting) {
            match tracee.settle() {
                Some(true) => stopped.push(tracee),
                // A main thread's end is not reported until the others have ended.
                None if tracee.tid != pid || procfs::is_running(pid) => waiting.push(tracee),
                _ => {}
            }
        }
        waiting.is_empty().then_some(())
    });
    all.map(|()| stopped).ok_or_else(|| {
        let message = format!("thread {} of process {pid} did not stop within 2 s", waiting[0].tid);
        Error::refused(message, "it may be frozen, or waiting for a disk; try again")
    })
}

pub fn stop_all(pid: u32) -> Result<Vec<Tracee>, Error> {
    let (mut seen, mut stopped) = (FxHashSet::default(), Vec::<Tracee>::new());
    // One that was still running may have started another.
    loop {
        let mut fresh = procfs::threads(pid);
        fresh.retain(|&tid| seen.insert(tid));
        if fresh.is_empty() {
            break;
        }
        fresh.sort_by_cached_key(|&tid| procfs::is_parent(tid));
        stopped.extend(stop_these(pid, fresh)?);
    }
    stopped.iter_mut().for_each(|it| it.is_parent = procfs::is_parent(it.tid));
    stopped.shared_sort_by_key(|it| !it.is_parent);
    if stopped.is_empty() { Err(gone(pid)) } else { Ok(stopped) }
}

/// Each of these stands still only for its own turn, unless any thread may be a parent by then. In
/// that case all the process's threads are stopped at once, and all are given.
pub fn stop_in_turn(
    pid: u32,
    tids: Vec<u32>,
) -> Result<impl Iterator<Item = Result<Tracee, Error>>, Error> {
    let (together, apart) = if procfs::has_had_children(pid) {
        (stop_all(pid)?, Vec::new())
    } else {
        (Vec::new(), tids)
    };
    // Waiting for a stop takes much longer than a turn, so many threads stop in small groups.
    let group_size = (1 + apart.len() / 128).min(32);
    let groups: Vec<_> = apart.chunks(group_size).map(<[u32]>::to_vec).collect();
    let stop = move |group| match stop_these(pid, group) {
        Ok(stopped) => stopped.into_iter().map(Ok).collect(),
        Err(error) => vec![Err(error)],
    };
    Ok(together.into_iter().map(Ok).chain(groups.into_iter().flat_map(stop)))
}
