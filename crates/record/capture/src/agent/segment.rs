//! The channel's memory. It is a System V segment, so that a process finds it again after exec
//! without holding a descriptor, and it vanishes with its last user.

use crate::{Error, procfs};
use rustix::thread::{MembarrierCommand, Timespec, futex, membarrier, membarrier_query};
use std::hash::{BuildHasher, RandomState};
use std::ptr::NonNull;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{LazyLock, mpsc};
use std::time::Duration;
use std::{io, thread};
use tracewright_channel::{Channel, Geometry, Header};

pub struct Segment {
    pub id: i32,
    pub shared: Shared,
    pub key: u64,
    pub channel: Channel,
    settings: u32,
}

/// A System V segment. It starts as zeros, and is never detached.
#[derive(Clone, Copy)]
pub struct Shared {
    pub id: i32,
    pub base: NonNull<libc::c_void>,
    pub size: usize,
}

// SAFETY: what it points to is only used as atomics.
unsafe impl Send for Shared {}

impl Shared {
    /// It stays private: to that user, and to us.
    pub fn give_to(&self, user: u32) -> io::Result<()> {
        // SAFETY: all zeros is a valid shmid_ds, which one call fills in and the other reads.
        let is_done = unsafe {
            let mut status: libc::shmid_ds = std::mem::zeroed();
            libc::shmctl(self.id, libc::IPC_STAT, &mut status) == 0 && {
                status.shm_perm.uid = user;
                libc::shmctl(self.id, libc::IPC_SET, &mut status) == 0
            }
        };
        if is_done { Ok(()) } else { Err(io::Error::last_os_error()) }
    }

    /// Frees its memory in every process. It reads as zeros again.
    pub fn discard(&self) {
        // SAFETY: the addresses stay mapped, and zeros are as valid there as anything else.
        unsafe { libc::madvise(self.base.as_ptr(), self.size, libc::MADV_REMOVE) };
    }
}

/// The System V key of our segments, which is free again as soon as each has been removed. It shows
/// in a process's maps. An id alone would not do there, since each IPC namespace has the same ones.
static NAME: LazyLock<i32> = LazyLock::new(|| (RandomState::new().hash_one(0) >> 33) as i32 | 1);

/// Whether the process has mapped that segment of ours.
pub fn has_our_segment(pid: u32, id: i32) -> bool {
    procfs::has_shm_segment(pid, *NAME, id)
}

pub fn share(size: usize) -> Result<Shared, Error> {
    const NO_RESERVE: i32 = 0o10000;
    // SAFETY: these calls touch no existing memory. Linux lets a removed segment be attached.
    let attached = unsafe {
        let id = libc::shmget(*NAME, size, libc::IPC_CREAT | libc::IPC_EXCL | 0o600 | NO_RESERVE);
        let base = if id < 0 { libc::MAP_FAILED } else { libc::shmat(id, std::ptr::null(), 0) };
        let cause = io::Error::last_os_error();
        libc::shmctl(id, libc::IPC_RMID, std::ptr::null_mut());
        NonNull::new(base)
            .filter(|_| base != libc::MAP_FAILED)
            .map(|base| Shared { id, base, size })
            .ok_or(cause)
    };
    attached.map_err(|cause| {
        let advice =
            "give a smaller --buffer, or raise the sysctls kernel.shmmax and kernel.shmall";
        Error::refused(format!("cannot make shared memory: {cause}"), advice)
    })
}

impl Segment {
    pub fn create(geometry: Geometry, settings: u32) -> Result<Self, Error> {
        let shared @ Shared { id, base, .. } = share(geometry.size())?;
        // SAFETY: the segment has that size, and is never detached.
        let channel = unsafe { Channel::new(base.cast(), geometry) };
        let header = channel.header();
        let key = RandomState::new().hash_one(id);
        header.key.store(key, Relaxed);
        header.settings.store(settings, Relaxed);
        header.chunk_count.store(geometry.chunk_count, Relaxed);
        header.chunk_size.store(geometry.chunk_size, Relaxed);
        header.pid_namespace.store(
            procfs::Namespace::of(procfs::Task::OwnProcess, procfs::NamespaceKind::Pid)
                .map(|it| it.inode)?,
            Relaxed,
        );
        header.always_on.store(1, Relaxed);
        // That takes a thread for good, and a fuzzer makes thousands of channels.
        if !cfg!(fuzzing) {
            show_life(channel)?;
        }
        Ok(Self { id, shared, key, channel, settings })
    }

    /// By this a service learns that we have been suspended, and waits for us no longer.
    pub fn start_heartbeat(&self) -> io::Result<()> {
        let channel = self.channel;
        let beat = move || {
            while channel.header().is_recording() {
                channel.header().heartbeat.fetch_add(1, Relaxed);
                thread::sleep(Duration::from_millis(100));
            }
        };
        thread::Builder::new().name("heartbeat".into()).spawn(beat).map(drop)
    }

    pub fn is_intact(&self) -> bool {
        let header = self.channel.header();
        (header.key.load(Relaxed), header.settings.load(Relaxed)) == (self.key, self.settings)
    }

    /// How many processes have it mapped, this one included.
    pub fn users(&self) -> u64 {
        // SAFETY: all zeros is a valid shmid_ds, which the call fills in.
        unsafe {
            let mut status: libc::shmid_ds = std::mem::zeroed();
            libc::shmctl(self.id, libc::IPC_STAT, &mut status);
            status.shm_nattch as _
        }
    }

    pub fn close(&self) {
        self.channel.header().recorder.store(0, SeqCst);
        self.channel.header().always_on.store(0, SeqCst);
        self.channel.catalog().switch_all_off();
        announce(&self.channel.pool().counters.freed, usize::MAX);
        announce(&self.channel.catalog().answers, usize::MAX);
    }
}

/// Makes the header's `recorder` a robust futex, which the kernel marks however we die. A thread
/// has only one list of them, so this takes a thread of its own.
fn show_life(channel: Channel) -> io::Result<()> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().name("alive".into()).spawn(move || {
        let word = &channel.header().recorder;
        // The list's head (first entry, offset to each futex, pending entry), and its one entry.
        let list: &mut [usize; 4] = Box::leak(Box::default());
        let head = list.as_ptr().addr();
        let entry = list[3..].as_ptr().addr();
        *list = [entry, word.as_ptr().addr().wrapping_sub(entry), 0, head];
        word.store(rustix::thread::gettid().as_raw_pid() as u32, SeqCst);
        // SAFETY: the list is never freed, and this thread uses no robust mutex of libc's.
        let failed = unsafe {
            libc::syscall(libc::SYS_set_robust_list, list.as_ptr(), 3 * size_of::<usize>())
        } != 0;
        let _ = sender.send(if failed { Err(io::Error::last_os_error()) } else { Ok(()) });
        loop {
            thread::park();
        }
    })?;
    receiver.recv().map_err(io::Error::other)?
}

/// Changes a word that processes wait on, and wakes some of them.
pub fn announce(word: &AtomicU32, waiters: usize) {
    word.fetch_add(1, SeqCst);
    wake(word, waiters);
}

pub fn wake(word: &AtomicU32, waiters: usize) {
    // Waking cannot fail on mapped memory.
    let _ = futex::wake(word, futex::Flags::empty(), waiters.min(i32::MAX as usize) as u32);
}

/// What stands for a fence in every writer.
#[derive(Clone, Copy)]
pub struct Barrier(MembarrierCommand);

impl Barrier {
    /// The quick kind reaches only a process that has registered, which stalls one with threads.
    pub fn new(is_for_running: bool) -> Self {
        Self(if is_for_running {
            MembarrierCommand::Global
        } else {
            MembarrierCommand::GlobalExpedited
        })
    }

    /// If it does not, writers are told so, and use a fence of their own.
    pub fn works(self) -> bool {
        membarrier_query().contains_command(self.0)
    }

    pub fn issue(self) {
        std::sync::atomic::fence(SeqCst);
        let _ = membarrier(self.0);
    }
}

/// What the recorder sleeps on, so that programs and its own threads can both wake it.
#[derive(Clone, Copy)]
pub struct Waker(pub(super) Channel);

impl Waker {
    pub fn wake(&self) {
        if self.0.header().request_wakeup() {
            let _ = futex::wake(&self.0.header().recorder_sleeps, futex::Flags::empty(), 1);
        }
    }

    pub fn wait(&self, timeout: Duration) {
        let word = &self.0.header().recorder_sleeps;
        if word.compare_exchange(Header::AWAKE, Header::ASLEEP, SeqCst, SeqCst).is_ok() {
            let limit = Timespec::try_from(timeout).ok();
            // However the wait ended, the next step is to look.
            let _ = futex::wait(word, futex::Flags::empty(), Header::ASLEEP, limit.as_ref());
        }
        word.store(Header::AWAKE, SeqCst);
    }
}

/// A container's filter may forbid the call, and the program will run under the same.
pub fn can_read_ourselves() -> bool {
    let from = [1u8];
    let mut to = [0u8];
    let [local, remote] = [to.as_mut_ptr(), from.as_ptr().cast_mut()]
        .map(|it| libc::iovec { iov_base: it.cast(), iov_len: 1 });
    // SAFETY: it copies one of those bytes to the other.
    unsafe { libc::process_vm_readv(libc::getpid(), &local, 1, &remote, 1, 0) == 1 }
}
