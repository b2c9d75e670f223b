//! Samples without perf events: each thread has a timer on its own CPU time, which signals it.
//!
//! The signal is one that glibc and musl keep for themselves. So a program cannot block it, wait
//! for it or reset it through libc, and libc's own handlers ignore a timer's.

pub mod own_stack;
mod sample;
mod signal;
pub mod threads;

pub use signal::{SIGNAL, install_handler};

use crate::arch::sysno;
use crate::process::{self, Process};
use crate::sys;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};

const MAX_THREADS: usize = 1 << 16;

/// The process's timers. The table is empty again in the child of a fork, which inherits none.
struct Timers {
    used: AtomicUsize,
    next_to_check: AtomicUsize,
    /// A tid in the high half and its timer in the low, or 0.
    all: [AtomicU64; MAX_THREADS],
    /// For each entry, a signal stack or 0. The next thread that gets the entry reuses it.
    stacks: [AtomicUsize; MAX_THREADS],
}

static TIMERS: AtomicPtr<Timers> = AtomicPtr::new(core::ptr::null_mut());
static IS_DISABLED: AtomicBool = AtomicBool::new(false);

fn timers() -> Option<&'static Timers> {
    // SAFETY: it is null or zeroed memory that is never freed, and is all atomics.
    unsafe { TIMERS.load(Relaxed).as_ref() }
}

/// Returns `None` unless samples are wanted.
fn sampled_process() -> Option<&'static Process> {
    let is_sampled = |it: &&Process| it.channel.header().sample_period.load(Relaxed) != 0;
    process::get().filter(is_sampled).filter(|it| it.is_recorded() && !IS_DISABLED.load(SeqCst))
}

/// Returns whether threads are to get timers.
pub fn prepare() -> bool {
    // Valgrind has uses of its own for the signal, and a stack that it simulates.
    if sys::is_under_valgrind() && sampled_process().is_some() {
        process::count(|header| &header.under_valgrind);
        IS_DISABLED.store(true, SeqCst);
    }
    if sampled_process().is_some() && timers().is_none() {
        TIMERS.store(sys::allocate_wiped_on_fork(size_of::<Timers>()).unwrap_or(0) as _, Relaxed);
    }
    sampled_process().is_some()
}

pub extern "C" fn start_for_caller() {
    sampled_process().and_then(|_| sys::tid()).into_iter().for_each(start_for);
}

pub fn start_for(tid: u32) {
    let Some(process) = sampled_process() else { return };
    let header = process.channel.header();
    let period = header.sample_period.load(Relaxed);
    let first_period = header.first_period.load(Relaxed);
    let started = timers().filter(|_| install_handler()).and_then(|timers| {
        // Nothing tells us that a thread has ended, so each new one looks at two of the old.
        timers.check_next();
        timers.check_next();
        let timer = create(tid)?;
        let Some(place) = timers.keep(u64::from(tid) << 32 | u64::from(timer)) else {
            delete(timer.into());
            return None;
        };
        // In a running process, one thread starts the timers of all, and a later recorder reuses
        // places.
        if !cfg!(attached) {
            own_stack::provide(&timers.stacks[place % MAX_THREADS]);
        }
        set(timer, period, first_period);
        Some(())
    });
    if started.is_none() && is_alive(tid) {
        header.untimed_threads.fetch_add(1, Relaxed);
    }
    if IS_DISABLED.load(SeqCst) {
        stop_all();
    }
}

/// Stops the calling thread's timer. The thread keeps its entry, and with it its signal stack.
fn stop_for_caller() {
    let entries = timers().into_iter().flat_map(Timers::used).map(|entry| entry.load(Relaxed));
    let tid = sys::tid();
    entries.filter(|&entry| Some((entry >> 32) as u32) == tid).for_each(|it| set(it as u32, 0, 0));
}

pub fn stop_all() {
    for entry in timers().into_iter().flat_map(Timers::used) {
        if let found @ 1.. = entry.swap(0, SeqCst) {
            delete(found);
        }
    }
}

/// Stops sampling for good, since the program is about to make the signal fatal.
pub fn disable() {
    let process = sampled_process();
    IS_DISABLED.store(true, SeqCst);
    stop_all();
    process
        .into_iter()
        .for_each(|it| _ = it.channel.header().sampling_disabled.fetch_add(1, Relaxed));
}

impl Timers {
    fn used(&self) -> impl Iterator<Item = &AtomicU64> {
        self.all.iter().take(self.used.load(SeqCst))
    }

    fn drop_if(entry: &AtomicU64, is_over: impl Fn(u32) -> bool) {
        let found = entry.load(Relaxed);
        if found != 0
            && is_over((found >> 32) as u32)
            && entry.compare_exchange(found, 0, Relaxed, Relaxed).is_ok()
        {
            delete(found);
        }
    }

    fn check_next(&self) {
        let index = self.next_to_check.fetch_add(1, Relaxed) % self.used.load(Relaxed).max(1);
        Self::drop_if(&self.all[index % MAX_THREADS], |tid| !is_alive(tid));
    }

    /// Stores a new entry and returns its index. It replaces any that has the same thread id.
    fn keep(&self, new: u64) -> Option<usize> {
        self.used().for_each(|entry| Self::drop_if(entry, |tid| tid == (new >> 32) as u32));
        let take = |entry: &AtomicU64| {
            entry.load(Relaxed) == 0 && entry.compare_exchange(0, new, SeqCst, Relaxed).is_ok()
        };
        let index = self.all.iter().position(take);
        index.inspect(|index| _ = self.used.fetch_max(index + 1, SeqCst))
    }
}

fn is_alive(tid: u32) -> bool {
    const NO_SUCH_THREAD: isize = 3;
    // SAFETY: signal 0 is never sent.
    let probe = |pid: u32| unsafe { sys::syscall(sysno::TGKILL, [pid as usize, tid as usize, 0]) };
    sys::pid().map(probe) != Some(Err(NO_SUCH_THREAD))
}

fn create(tid: u32) -> Option<u32> {
    const TO_THREAD: u32 = 4;
    #[repr(C)]
    struct Event(usize, [u32; 3], [u32; 12]);
    let event = Event(0, [SIGNAL, TO_THREAD, tid], [0; 12]);
    let mut timer = 0u32;
    let cpu_time_of_thread = !(tid as usize) << 3 | 6;
    let arguments = [cpu_time_of_thread, &raw const event as usize, &raw mut timer as usize];
    // SAFETY: the kernel reads a sigevent, and writes an id.
    unsafe { sys::syscall(sysno::TIMER_CREATE, arguments) }.ok().map(|_| timer)
}

fn set(timer: u32, period: u64, first_period: u64) {
    // A period is at most a second, and some machines have no wider division.
    let times = [period, first_period]
        .map(|it| [it as u32 / 1_000_000_000, it as u32 % 1_000_000_000].map(|it| it as usize));
    // SAFETY: the kernel reads an itimerspec.
    let _ =
        unsafe { sys::syscall(sysno::TIMER_SETTIME, [timer as usize, 0, times.as_ptr() as usize]) };
}

fn delete(entry: u64) {
    // SAFETY: the timer is ours.
    let _ = unsafe { sys::syscall(sysno::TIMER_DELETE, [entry as u32 as usize]) };
}
