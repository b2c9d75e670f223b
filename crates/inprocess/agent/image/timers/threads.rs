//! Gives a timer to each new thread, and to the child of a fork.

use super::{sampled_process, start_for_caller};
use crate::{loader, sys};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};

type Start = extern "C" fn(usize) -> usize;

/// What the program has asked a new thread to run.
struct Starting {
    /// It is 0 while this entry is free.
    function: AtomicUsize,
    argument: AtomicUsize,
}

/// How many threads can be starting at once. An entry stays taken if its thread could not be made.
const MAX_STARTING: usize = 1 << 14;

static STARTING: AtomicPtr<[Starting; MAX_STARTING]> = AtomicPtr::new(core::ptr::null_mut());
static FOLLOWS_FORKS: AtomicBool = AtomicBool::new(false);

fn starting() -> Option<&'static [Starting; MAX_STARTING]> {
    if STARTING.load(Acquire).is_null() {
        let memory = sys::allocate_table(size_of::<[Starting; MAX_STARTING]>())?;
        let _ = STARTING.compare_exchange(core::ptr::null_mut(), memory as _, Release, Relaxed);
    }
    // SAFETY: it is zeroed memory that is never freed, and is all atomics.
    unsafe { STARTING.load(Acquire).as_ref() }
}

/// Changes the function and the argument of a new thread, so that it starts its timer first.
pub fn before_creation(function: &mut usize, argument: &mut usize) {
    let Some(process) = sampled_process() else { return };
    let take =
        |it: &&Starting| it.function.compare_exchange(0, *function, Acquire, Relaxed).is_ok();
    match starting().and_then(|all| all.iter().find(take)) {
        Some(entry) => {
            entry.argument.store(*argument, Relaxed);
            *function = begin as *const () as usize;
            *argument = core::ptr::from_ref(entry) as usize;
        }
        None => _ = process.channel.header().untimed_threads.fetch_add(1, Relaxed),
    }
}

/// Starts the timer and runs the program's function. It ends with a jump, and so leaves no frame.
extern "C" fn begin(entry: &Starting) -> usize {
    let argument = entry.argument.load(Relaxed);
    // SAFETY: the program gave it as a thread's function.
    let function = unsafe { core::mem::transmute::<usize, Start>(entry.function.swap(0, Release)) };
    start_for_caller();
    function(argument)
}

/// Makes the child of each fork start a timer. libc has to be initialised.
pub fn follow_forks() {
    type Register = extern "C" fn(usize, usize, extern "C" fn(), usize);
    if sampled_process().is_some()
        && !FOLLOWS_FORKS.swap(true, Relaxed)
        && let Some(register) = loader::next_function(b"__register_atfork")
            .or_else(|| loader::next_function(b"pthread_atfork"))
    {
        // SAFETY: that is its type, or has one argument more.
        unsafe { core::mem::transmute::<usize, Register>(register)(0, 0, start_for_caller, 0) };
    }
}
