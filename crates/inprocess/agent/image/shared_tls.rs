//! Children that run on their parent's thread-local storage (TLS): those of `vfork`, and of `clone`
//! with shared memory.
//!
//! While a thread has such a child, it keeps off the fast paths. Whoever writes a message then asks
//! the kernel for its own id, and a child gets a [`Thread`] of its own.

use crate::arch::sysno;
use crate::process;
use crate::sys;
use crate::thread::{self, Owner, Thread};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU32};

/// The state of one such child. All zeros is an entry that no child has claimed.
pub struct Child {
    tid: AtomicU32,
    /// Its parent waits for it, so it has exited or run an exec by the time that the parent runs.
    is_vfork: AtomicBool,
    next: Option<&'static Child>,
    thread: Thread,
}

impl Child {
    fn has_exited(&self) -> bool {
        const NO_SUCH_THREAD: isize = 3;
        let Owner { pid, tid, .. } = self.thread.owner.get();
        // SAFETY: signal 0 is never sent.
        let probe = || unsafe { sys::syscall(sysno::TGKILL, [pid as usize, tid as usize, 0]) };
        self.is_vfork.load(Relaxed)
            || (self.tid.load(Relaxed) != 0 && probe() == Err(NO_SUCH_THREAD))
    }
}

fn children_of(tls_owner: &Thread) -> impl Iterator<Item = &'static Child> {
    core::iter::successors(tls_owner.children.get(), |child| child.next)
}

/// Prepares an entry for a child that is about to be made with those flags of `clone`'s. Returns
/// `None` if the child needs none or can get none.
pub fn before_clone(flags: usize) -> Option<()> {
    const MEMORY: usize = 0x100;
    const OWN_STORAGE: usize = 0x8_0000;
    (flags & (MEMORY | OWN_STORAGE) == MEMORY).then_some(())?;
    let process = process::get().filter(|process| process.is_recorded())?;
    let tls_owner =
        Some(thread::current()).filter(|&it| core::ptr::eq(it, thread::in_storage()))?;
    tls_owner.ensure_initialized(process);
    let child = children_of(tls_owner).find(|child| child.has_exited()).or_else(|| {
        // SAFETY: the memory is zeroed, large enough, and never freed.
        let child = unsafe { &mut *(sys::allocate(size_of::<Child>())? as *mut Child) };
        child.next = tls_owner.children.get();
        tls_owner.children.set(Some(child));
        tls_owner.children.get()
    })?;
    let is_vfork = flags & PARENT_WAITS != 0;
    child.is_vfork.store(is_vfork, Relaxed);
    child.tid.store(0, Release);
    tls_owner.has_concurrent_children.set(tls_owner.has_concurrent_children.get() || !is_vfork);
    tls_owner.fast_path_key.set(0);
    tls_owner.shares_tls.set(true);
    if cfg!(waits) && !is_vfork {
        process::count(|header| &header.shared_thread_storage);
    }
    Some(())
}

const PARENT_WAITS: usize = 0x4000;
/// The flags that `vfork` stands for.
pub const VFORK: usize = 0x100 | PARENT_WAITS;

/// Returns the state of whoever is running on the TLS of `tls_owner`: that thread, or a child.
#[cold]
#[inline(never)]
pub fn thread_of_caller(tls_owner: &'static Thread) -> &'static Thread {
    let Some((process, tid)) = process::get().zip(sys::tid()) else { return tls_owner };
    let parent = tls_owner.owner.get();
    // A `fork` wipes the identity, and its child has the storage to itself.
    if process.identity.pid.load(Relaxed) != parent.pid {
        tls_owner.children.set(None);
        tls_owner.has_concurrent_children.set(false);
        tls_owner.shares_tls.set(false);
        return tls_owner;
    } else if tid == parent.tid {
        if !tls_owner.has_concurrent_children.get() {
            tls_owner.shares_tls.set(false);
            tls_owner.enable_fast_paths(process);
        }
        return tls_owner;
    } else if let Some(known) = children_of(tls_owner).find(|child| child.tid.load(Relaxed) == tid)
    {
        return &known.thread;
    }
    let claim = |child: &&Child| child.tid.compare_exchange(0, tid, Acquire, Relaxed).is_ok();
    let Some(Child { thread, .. }) = children_of(tls_owner).find(claim) else { return tls_owner };
    let pid = sys::pid().unwrap_or(tid);
    thread.initialize_as_child_of(tls_owner, Owner { pid, tid, ..parent });
    if pid != parent.pid {
        thread.announce_fork(process, parent.pid);
    }
    thread
}
