//! Children that run on their parent's thread-local storage: those of `vfork`, and of `clone` with
//! shared memory.
//!
//! While a thread has such a guest, it keeps off the hot paths. Whoever writes then asks for its id,
//! and a guest gets a [`Thread`] of its own.

use crate::arch::call;
use crate::process;
use crate::sys;
use crate::thread::{self, Owner, Thread};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU32};
use tracewright_channel::message::kind;

/// All zeros is one that no child has claimed.
pub struct Guest {
    tid: AtomicU32,
    /// Its parent waits for it, so it has left by the time that the parent runs.
    is_brief: AtomicBool,
    next: Option<&'static Guest>,
    thread: Thread,
}

impl Guest {
    fn has_left(&self) -> bool {
        const NO_SUCH_THREAD: isize = 3;
        let Owner { pid, tid, .. } = self.thread.owner.get();
        // SAFETY: signal 0 is never sent.
        let probe = || unsafe { sys::make(call::TGKILL, [pid as usize, tid as usize, 0]) };
        self.is_brief.load(Relaxed)
            || (self.tid.load(Relaxed) != 0 && probe() == Err(NO_SUCH_THREAD))
    }
}

fn guests_of(host: &Thread) -> impl Iterator<Item = &'static Guest> {
    core::iter::successors(host.guests.get(), |guest| guest.next)
}

/// Makes ready for a child that is about to be made with those flags of `clone`'s.
pub fn expect(flags: usize) -> Option<()> {
    const MEMORY: usize = 0x100;
    const OWN_STORAGE: usize = 0x8_0000;
    (flags & (MEMORY | OWN_STORAGE) == MEMORY).then_some(())?;
    let process = process::get().filter(|process| process.is_recorded())?;
    let host = Some(thread::current()).filter(|&it| core::ptr::eq(it, thread::in_storage()))?;
    host.introduce(process);
    let guest = guests_of(host).find(|guest| guest.has_left()).or_else(|| {
        // SAFETY: the memory is zeroed, large enough, and never freed.
        let guest = unsafe { &mut *(sys::allocate(size_of::<Guest>())? as *mut Guest) };
        guest.next = host.guests.get();
        host.guests.set(Some(guest));
        host.guests.get()
    })?;
    let is_brief = flags & PARENT_WAITS != 0;
    guest.is_brief.store(is_brief, Relaxed);
    guest.tid.store(0, Release);
    host.has_lasting_guests.set(host.has_lasting_guests.get() || !is_brief);
    host.hot_key.set(0);
    host.has_guests.set(true);
    if cfg!(waits) && !is_brief {
        process::count(|header| &header.shared_thread_storage);
    }
    Some(())
}

const PARENT_WAITS: usize = 0x4000;
/// The flags that `vfork` stands for.
pub const VFORK: usize = 0x100 | PARENT_WAITS;

#[cold]
#[inline(never)]
pub fn thread_of_caller(host: &'static Thread) -> &'static Thread {
    let Some((process, tid)) = process::get().zip(sys::tid()) else { return host };
    let parent = host.owner.get();
    // A `fork` wipes the identity, and its child has the storage to itself.
    if process.identity.pid.load(Relaxed) != parent.pid {
        host.guests.set(None);
        host.has_lasting_guests.set(false);
        host.has_guests.set(false);
        return host;
    } else if tid == parent.tid {
        if !host.has_lasting_guests.get() {
            host.has_guests.set(false);
            host.open_hot_paths(process);
        }
        return host;
    } else if let Some(known) = guests_of(host).find(|guest| guest.tid.load(Relaxed) == tid) {
        return &known.thread;
    }
    let claim = |guest: &&Guest| guest.tid.compare_exchange(0, tid, Acquire, Relaxed).is_ok();
    let Some(Guest { thread, .. }) = guests_of(host).find(claim) else { return host };
    let pid = sys::pid().unwrap_or(tid);
    thread.become_guest_of(host, Owner { pid, tid, ..parent });
    if pid != parent.pid {
        thread.announce(process, kind::FORK, 8, |message| message.put_word(parent.pid.into()));
    }
    thread
}
