//! Each thread's state. A signal handler may interrupt a message, so there is a writer for each
//! level of nesting.

use crate::process::{self, Process};
use crate::sandbox::Seccomp;
use crate::shared_tls::{self, Child};
use crate::stack::Stack;
use crate::writer::{ChunkWriter, Message, WhenFull};
use crate::{arch, stack, sys};
use core::cell::Cell;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, compiler_fence};
use tracewright_channel::Setting;
use tracewright_channel::body::Fork;
use tracewright_channel::counters::Page;
use tracewright_channel::message::{HEADER_SIZE, Head, kind};

/// The bytes of thread-local storage for a [`Thread`]. It is part of the ABI of static programs.
pub const STORAGE_SIZE: usize = if cfg!(attached) { 304 } else { 512 };
/// The bytes of thread-local storage after those, for the locks that the thread holds.
pub const EXTRA_STORAGE: usize = match (cfg!(waits), cfg!(attached)) {
    (false, _) => 0,
    (true, false) => 832,
    // glibc has some 1,600 bytes for all the libraries that come late, the program's plugins too.
    (true, true) => 240,
};
/// The bytes after those in turn, for the hooks of allocators. A static program has neither.
pub const HEAP_STORAGE: usize = 40;
/// The offset of LTTng's `lttng_ust_urcu_reader`, which is the last word of the storage.
pub const READER_OFFSET: usize = STORAGE_SIZE - 8;
const MAX_WRITERS: usize = if cfg!(attached) { 3 } else { 6 };

/// Some thread has been forbidden to read the cycle counter, and its new threads inherit that.
static FORBIDS_CYCLES: AtomicBool = AtomicBool::new(false);

/// The ids and the name of a thread, as its own pid namespace has them.
#[derive(Clone, Copy)]
pub struct Owner {
    pub pid: u32,
    pub tid: u32,
    pub comm: [u8; 16],
}

/// All zeros is a thread that has written nothing.
#[repr(C)]
pub struct Thread {
    /// The complement of the process's epoch if the fast paths may be taken. So one comparison
    /// checks that the thread is initialised and that there has been no fork since.
    pub fast_path_key: Cell<u64>,
    /// One for each level of nesting, with the outermost first.
    pub writers: [ChunkWriter; MAX_WRITERS],
    /// The process's epoch when this thread was initialised.
    epoch: Cell<u64>,
    pub owner: Cell<Owner>,
    /// Under strict seccomp, reading the cycle counter is fatal.
    has_no_clock: Cell<bool>,
    /// Whether a child of `vfork` or `clone` may be running on this storage too.
    pub shares_tls: Cell<bool>,
    /// Whether such a child may run at the same time as its parent.
    pub has_concurrent_children: Cell<bool>,
    /// The list of such children.
    pub children: Cell<Option<&'static Child>>,
    /// The alternate signal stack that the agent has given it, once the program has asked for one.
    pub signal_stack: Cell<usize>,
    /// From here to its top, the thread's stack is known to be mapped.
    pub mapped_stack: Cell<usize>,
    /// The address of memory for a copy of the environment, or 0 until one is needed.
    pub environment: Cell<usize>,
    /// A page with the addresses of the pages in which this thread counts its calls.
    pub counters: Cell<Option<&'static Page>>,
    /// Nanoseconds that a deep stack's next sample will stand for too, and that have to pass before
    /// it.
    pub skipped: Cell<SkippedTime>,
    /// The traced system calls that it is in, innermost first. Only signals' handlers make them nest.
    pub open_syscalls: Cell<[OpenSyscall; 3]>,
}

/// What the return of a system call has to know of its entry. All zeros is no call.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct OpenSyscall {
    /// The stack pointer, above 16 bits that say which plan the call has.
    pub key: u64,
    /// The call's result takes its place.
    #[cfg(target_arch = "aarch64")]
    pub first_argument: u64,
}

/// CPU time whose samples were skipped, because the stack is too deep to copy each time.
#[derive(Clone, Copy)]
pub struct SkippedTime {
    /// Nanoseconds that the next sample will stand for too.
    pub so_far: u64,
    /// The next sample is taken when `so_far` reaches this.
    pub due_at: u64,
}

const _: () = assert!(size_of::<Thread>() <= READER_OFFSET);

/// Returns the calling thread's state.
#[inline(always)]
pub fn current() -> &'static Thread {
    let thread = in_storage();
    if thread.shares_tls.get() { shared_tls::thread_of_caller(thread) } else { thread }
}

/// Returns the state in thread-local storage, which may be a parent's. A fast path may use it,
/// since a thread that shares its storage takes none.
#[inline(always)]
pub fn in_storage() -> &'static Thread {
    // SAFETY: the storage is large enough and starts as zeros. Children that share it only read it.
    unsafe { &*(arch::thread_storage() as *const Thread) }
}

/// Does now what would need system calls later.
pub fn prepare_for_sandbox(mode: Seccomp) {
    if let Some(process) = process::get() {
        let thread = current();
        thread.ensure_initialized(process);
        if mode == Seccomp::Strict {
            thread.stop_reading_clock();
        }
    }
}

/// The program is about to make reading the cycle counter fatal, as the vDSO also does.
pub fn forbid_cycles() {
    if let Some(process) = process::get() {
        current().ensure_initialized(process);
        current().stop_reading_clock();
        if !FORBIDS_CYCLES.swap(true, Relaxed) {
            process::count(|header| &header.without_clock);
        }
    }
}

/// What the calling thread learns about itself on its first message in a process.
pub struct Caller {
    pub owner: Owner,
    epoch: u64,
    /// The parent's pid, for the first thread to notice a fork. `None` for any other.
    forked_from: Option<u32>,
}

impl Caller {
    pub fn identify(process: &Process) -> Self {
        let identity = process.identity;
        let fresh = process.last_epoch.load(Relaxed) + 1;
        let (epoch, is_first) = match identity.epoch.compare_exchange(0, fresh, SeqCst, SeqCst) {
            Ok(_) => (fresh, true),
            Err(epoch) => (epoch, false),
        };
        let libc_tid = process.libc_tid();
        let known_pid = identity.pid.load(Relaxed);
        let asked_pid = sys::pid();
        // The child of vfork is using its parent's thread, and must leave it as the parent's.
        let is_vfork_child = known_pid != 0 && asked_pid != Some(known_pid);
        let tid = if is_vfork_child { libc_tid } else { sys::tid().or(libc_tid) };
        let pid = if is_vfork_child { known_pid } else { asked_pid.or(tid).unwrap_or(0) };
        let forked_from = is_first.then(|| {
            identity.pid.store(pid, Relaxed);
            process.last_epoch.store(epoch, Relaxed);
            process.check_namespace();
            process.last_pid.swap(pid, Relaxed)
        });
        let comm = sys::thread_name().unwrap_or_default();
        Self { owner: Owner { pid, tid: tid.unwrap_or(pid), comm }, epoch, forked_from }
    }
}

impl Thread {
    /// Makes sure that `owner` and the writers belong to this process, and not to its parent.
    #[inline]
    pub fn ensure_initialized(&self, process: &'static Process) {
        if !self.is_initialized(process) {
            self.initialize(process);
        }
    }

    #[inline]
    pub fn is_initialized(&self, process: &Process) -> bool {
        let epoch = process.identity.epoch.load(Relaxed);
        epoch != 0 && epoch == self.epoch.get()
    }

    #[cold]
    fn initialize(&self, process: &'static Process) {
        let Caller { owner, epoch, forked_from } = Caller::identify(process);
        self.set_owner(owner);
        self.epoch.set(epoch);
        if FORBIDS_CYCLES.load(Relaxed) {
            self.stop_reading_clock();
        }
        self.enable_fast_paths(process);
        if let Some(parent_pid) = forked_from {
            self.announce_fork(process, parent_pid);
        }
    }

    pub fn announce_fork(&self, process: &'static Process, parent_pid: u32) {
        let words = Fork { parent_pid }.encode();
        self.announce(process, kind::FORK, Fork::SIZE, |message| message.put_words(words));
    }

    pub fn enable_fast_paths(&self, process: &Process) {
        if process.has_membarrier && !self.has_no_clock.get() {
            self.fast_path_key.set(!self.epoch.get());
        }
    }

    /// Initialises a child that shares the memory of `tls_owner`, and so its epoch.
    pub fn initialize_as_child_of(&self, tls_owner: &Self, owner: Owner) {
        self.set_owner(owner);
        self.has_no_clock.set(tls_owner.has_no_clock.get());
        self.epoch.set(tls_owner.epoch.get());
    }

    fn set_owner(&self, owner: Owner) {
        // If a signal handler gets here first, we only drop writers that it has finished with.
        self.owner.set(owner);
        self.writers.iter().for_each(ChunkWriter::forget);
        self.counters.set(None);
        self.open_syscalls.take();
        compiler_fence(SeqCst);
    }

    fn stop_reading_clock(&self) {
        self.has_no_clock.set(true);
        self.fast_path_key.set(0);
    }

    /// Returns the current timestamp, or a recent one if the thread may not read the clock.
    #[inline]
    pub fn stamp(&self, process: &Process) -> u64 {
        match self.has_no_clock.get() {
            true => process.channel.header().recent_stamp.load(Relaxed),
            false => process.clock.stamp(),
        }
    }

    /// Writes an event, or counts it as lost. Returns its timestamp either way.
    #[inline(always)]
    pub fn write(
        &self,
        process: &'static Process,
        head: Head,
        body: impl FnOnce(&mut Message),
    ) -> u64 {
        self.write_with_stack(process, head, None, |message, _| body(message))
    }

    /// As [`Self::write`]. The size in `head` leaves out the stack, which `body` has to write.
    #[inline(always)]
    pub fn write_with_stack(
        &self,
        process: &'static Process,
        head: Head,
        mut stack: Option<&mut Stack>,
        body: impl FnOnce(&mut Message, Option<&mut Stack>),
    ) -> u64 {
        match self.open(process, head, stack.as_deref_mut(), arch::stack_pointer()) {
            Ok((mut message, stamp)) => {
                body(&mut message, stack);
                self.close(process, message);
                stamp
            }
            Err(stamp) => stamp,
        }
    }

    /// Starts an event with room for `stack`, or counts it as lost. Returns its timestamp either way.
    /// `used_by` is an address in the caller's frame, by which an abandoned message is recognised.
    #[inline(always)]
    pub fn open(
        &self,
        process: &'static Process,
        head: Head,
        stack: Option<&mut Stack>,
        used_by: usize,
    ) -> Result<(Message<'_>, u64), u64> {
        let waits = process.channel.header().has(Setting::WaitWhenFull);
        let when_full = if waits { WhenFull::Wait } else { WhenFull::Drop };
        self.open_in_free_writer(process, head, stack, when_full, used_by).map_err(|writer| {
            let stamp = self.stamp(process);
            writer.count_loss(process, stamp);
            stamp
        })
    }

    /// Ends an event that [`Self::open`] has started.
    #[inline(always)]
    pub fn close(&self, process: &Process, message: Message) {
        let writer = message.writer();
        if !commit(message) {
            writer.count_loss(process, self.stamp(process));
        }
    }

    /// Writes a message about the process, which is worth a short wait.
    pub fn announce(
        &self,
        process: &'static Process,
        kind: u8,
        size: usize,
        body: impl FnOnce(&mut Message),
    ) {
        if !self.try_write(process, kind, size, WhenFull::WaitBriefly, body) {
            process.channel.header().lost_announcements.fetch_add(1, Relaxed);
        }
    }

    /// Writes a message whose body has `size` bytes, and returns whether there was room. Its loss
    /// is not counted as that of an event.
    pub fn try_write(
        &self,
        process: &'static Process,
        kind: u8,
        size: usize,
        when_full: WhenFull,
        body: impl FnOnce(&mut Message),
    ) -> bool {
        let head = Head::new(kind, 0, HEADER_SIZE + size.next_multiple_of(8));
        let opened =
            self.open_in_free_writer(process, head, None, when_full, arch::stack_pointer());
        opened.is_ok_and(|(mut message, _)| {
            body(&mut message);
            commit(message)
        })
    }

    /// Frees the writers of messages that a signal handler interrupted and then left by
    /// `siglongjmp`.
    #[cold]
    fn free_abandoned_writers(&self, process: &Process, here: usize) {
        for writer in &self.writers {
            let used_by = writer.used_by.get();
            // A handler may have freed the writer while we looked.
            if used_by != 0
                && stack::has_left(process, &self.owner.get(), used_by, here)
                && writer.used_by.get() == used_by
            {
                writer.used_by.set(here);
                compiler_fence(SeqCst);
                writer.close();
                writer.walker.set(0);
                writer.count_loss(process, self.stamp(process));
                compiler_fence(SeqCst);
                writer.used_by.set(0);
            }
        }
    }

    #[inline(always)]
    fn open_in_free_writer(
        &self,
        process: &'static Process,
        head: Head,
        mut stack: Option<&mut Stack>,
        when_full: WhenFull,
        here: usize,
    ) -> Result<(Message<'_>, u64), &ChunkWriter> {
        if self.writers[0].used_by.get() != 0 {
            self.free_abandoned_writers(process, here);
        }
        let depth = self.writers.iter().position(|writer| writer.used_by.get() == 0);
        let Some(depth) = depth else { return Err(&self.writers[MAX_WRITERS - 1]) };
        let writer = &self.writers[depth];
        writer.used_by.set(here);
        compiler_fence(SeqCst);
        // The writers that this handler interrupted hold chunks, which cannot be freed until it
        // returns.
        let when_full = if depth > 0 && when_full == WhenFull::Wait {
            WhenFull::WaitBriefly
        } else {
            when_full
        };
        let slot = writer.take_slot(process, &self.owner.get());
        stack.iter_mut().for_each(|stack| stack.take(process, self, writer));
        let head = head.grown_by(stack.as_deref().map_or(0, Stack::size));
        let Some(mut message) =
            slot.and_then(|slot| writer.begin(process, slot, head.size()?, when_full))
        else {
            stack.into_iter().for_each(Stack::release);
            writer.walker.set(0);
            compiler_fence(SeqCst);
            writer.used_by.set(0);
            return Err(writer);
        };
        let stamp = self.stamp(process);
        message.put_header(head, stamp);
        Ok((message, stamp))
    }
}

/// Frees the message's writer, and returns whether all of it was written.
#[inline(always)]
fn commit(message: Message) -> bool {
    let writer = message.writer();
    let was_written = message.commit();
    if !was_written {
        writer.walker.set(0);
    }
    compiler_fence(SeqCst);
    writer.used_by.set(0);
    was_written
}
