//! Call sites mark when they are inside a probe, so that its module is not unmapped under them.

use crate::{arch, process, sys};
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize, compiler_fence};

const MAX_READERS: usize = 1 << 16;
const NESTING: usize = usize::MAX >> (usize::BITS / 2);
/// A thread that never leaves, having been cancelled or jumped out, holds up `dlclose` this long.
const TIMEOUT_MILLISECONDS: u32 = 2000;

/// One thread's read-side state. Code built with `_LGPL_SOURCE` changes `depth` itself.
#[repr(C, align(64))]
pub struct Reader {
    depth: AtomicUsize,
    /// The thread pointer of its owner. A later thread with the same pointer takes the record over.
    thread: AtomicUsize,
}

/// Wiped on fork, since only the thread that forked lives on.
pub struct Readers {
    all: [Reader; MAX_READERS],
}

pub static READERS: AtomicPtr<Readers> = AtomicPtr::new(core::ptr::null_mut());
static COUNT: AtomicUsize = AtomicUsize::new(0);
/// The record of the threads that could get none of their own. Nothing waits for it.
static SPARE: Reader = Reader { depth: AtomicUsize::new(0), thread: AtomicUsize::new(0) };

#[repr(C, align(128))]
struct GracePeriod(AtomicUsize);

/// What an outermost lock stores as its depth.
#[unsafe(export_name = "lttng_ust_urcu_gp")]
static GRACE_PERIOD: GracePeriod = GracePeriod(AtomicUsize::new(1));
#[unsafe(export_name = "lttng_ust_urcu_has_sys_membarrier")]
static HAS_MEMBARRIER: AtomicU32 = AtomicU32::new(1);

fn readers() -> &'static [Reader] {
    // SAFETY: it is null, or zeroed memory of that size which is never freed.
    unsafe { READERS.load(SeqCst).as_ref() }.map_or(&[], |readers| &readers.all)
}

fn used() -> impl Iterator<Item = &'static Reader> {
    readers().iter().take(COUNT.load(SeqCst))
}

#[inline(always)]
fn own() -> &'static mut Option<&'static Reader> {
    // SAFETY: it is this thread's `lttng_ust_urcu_reader`, which starts as null.
    unsafe { &mut *((arch::thread_storage() + crate::thread::READER_OFFSET) as *mut _) }
}

#[cold]
#[unsafe(no_mangle)]
extern "C" fn lttng_ust_urcu_register() -> &'static Reader {
    let thread = arch::thread_pointer();
    let inherited = used().find(|reader| reader.thread.load(Relaxed) == thread);
    let reader = inherited.or_else(|| readers().get(COUNT.fetch_add(1, SeqCst))).unwrap_or(&SPARE);
    reader.thread.store(thread, Relaxed);
    reader.depth.store(0, Relaxed);
    own().insert(reader)
}

#[inline(always)]
fn reader() -> &'static Reader {
    own().unwrap_or_else(|| lttng_ust_urcu_register())
}

macro_rules! export {
    ($($name:ident)+ => $parameters:tt $(-> $result:ty)? $body:block) => {
        export!(@each [$parameters $(-> $result)? $body] $($name)+);
    };
    (@each [$($rest:tt)+] $name:ident $($others:ident)*) => {
        #[unsafe(no_mangle)]
        extern "C" fn $name $($rest)+
        export!(@each [$($rest)+] $($others)*);
    };
    (@each $rest:tt) => {};
}

export!(lttng_ust_tp_rcu_read_lock lttng_ust_urcu_read_lock => () {
    let depth = &reader().depth;
    depth.store(depth.load(Relaxed).wrapping_add(1), Relaxed);
    compiler_fence(SeqCst);
});

export!(lttng_ust_tp_rcu_read_unlock lttng_ust_urcu_read_unlock => () {
    let depth = &reader().depth;
    compiler_fence(SeqCst);
    // A fork between lock and unlock has wiped it.
    depth.store(depth.load(Relaxed).saturating_sub(1), Relaxed);
});

export!(lttng_ust_tp_rcu_dereference_sym lttng_ust_rcu_dereference_sym => (pointer: usize) -> usize {
    pointer
});

export!(lttng_ust_urcu_register_thread => () {
    reader();
});

export!(lttng_ust_urcu_read_ongoing => () -> i32 {
    (reader().depth.load(Relaxed) & NESTING) as i32
});

export!(lttng_ust_rcu_set_pointer_sym => (place: &AtomicUsize, new: usize) -> usize {
    place.store(new, SeqCst);
    new
});

export!(lttng_ust_rcu_xchg_pointer_sym => (place: &AtomicUsize, new: usize) -> usize {
    place.swap(new, SeqCst)
});

export!(lttng_ust_rcu_cmpxchg_pointer_sym => (place: &AtomicUsize, old: usize, new: usize) -> usize {
    place.compare_exchange(old, new, SeqCst, SeqCst).unwrap_or_else(|found| found)
});

/// Returns when each other thread has been seen outside all probes.
#[unsafe(export_name = "lttng_ust_urcu_synchronize_rcu")]
pub extern "C" fn synchronize() {
    const POLLS_PER_SLEEP: u32 = 1000;
    let thread = arch::thread_pointer();
    let mut timeouts = 0;
    let mut others = used().filter(|reader| reader.thread.load(Relaxed) != thread).peekable();
    let sleep = || sys::wait_while(&AtomicU32::new(0), 0, 1);
    // Without the barrier, a millisecond is ample for their stores to become visible.
    if others.peek().is_some()
        && !(process::get().is_some_and(|it| it.has_membarrier) && sys::membarrier())
    {
        sleep();
    }
    for reader in others {
        while timeouts < TIMEOUT_MILLISECONDS
            && (0..POLLS_PER_SLEEP).all(|_| reader.depth.load(SeqCst) & NESTING != 0)
        {
            sleep();
            timeouts += 1;
        }
    }
}
