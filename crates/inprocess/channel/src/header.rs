//! The start of the channel: its settings, and the words that the two sides wait on.

use core::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use core::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

/// Set by the kernel in a robust futex whose owner has died.
const OWNER_DIED: u32 = 1 << 30;

#[derive(Clone, Copy)]
pub enum Setting {
    /// A thread with no room waits for some, and does not drop its event.
    WaitWhenFull = 0,
    WithStacks = 1,
    /// Stamps are cycle counts, and not nanoseconds.
    CycleStamps = 2,
    /// The recorder can issue `membarrier`, so that writers need no fence.
    HasMembarrier = 3,
    /// The recorder has no other way to learn of modules as they load.
    AnnounceLoads = 4,
    /// Some functions are to be hooked.
    Hooks = 5,
    /// Some of them are to be timed.
    TimedHooks = 6,
    /// Only calls from some modules are wanted.
    SomeCallers = 7,
    /// Waits for locks are wanted.
    Waits = 8,
    /// So is how often each lock is taken, and who holds it.
    Holds = 9,
    /// So are the stacks of calls that may sleep.
    Sleeps = 10,
    /// A process may read its own memory through the kernel, which cannot fault.
    CanReadItself = 11,
}

#[repr(C, align(64))]
pub struct Header {
    pub key: AtomicU64,
    pub settings: AtomicU32,
    pub chunk_count: AtomicU32,
    pub chunk_size: AtomicU32,
    /// The inode of the recorder's pid namespace.
    pub pid_namespace: AtomicU64,
    /// The recorder's robust futex: a thread id while it records.
    pub recorder: AtomicU32,
    /// The switch of the sites that are on for as long as anything is recorded.
    pub always_on: AtomicU32,
    /// Not zero while the recorder sleeps, which it does on this word.
    pub recorder_sleeps: AtomicU32,
    /// A recent stamp, for threads that may not read the clock.
    pub recent_stamp: AtomicU64,
    /// Events that were dropped because their thread could get no slot.
    pub lost_without_slot: AtomicU64,
    /// Messages about processes and modules that were dropped.
    pub lost_announcements: AtomicU32,
    /// How often a thread has waited for room.
    pub waits: AtomicU32,
    /// Modules that went ahead without the recorder's answer.
    pub unanswered: AtomicU32,
    /// Tracepoints and modules that the agent had no room for, or could not read.
    pub uncatalogued: AtomicU32,
    /// How far into the agent its [`crate::lttng::Directory`] is.
    pub lttng_directory: AtomicU64,
    pub is_switching: AtomicU32,
    /// What the recorder added to `LD_PRELOAD`, up to a zero byte.
    pub preloads: [AtomicU8; 2048],
    /// The value of [`crate::CHANNEL_VARIABLE`], likewise.
    pub variable: [AtomicU8; 80],
    /// The System V id of the [`crate::counters::Counters`], if functions are hooked.
    pub counters: AtomicU32,
    /// That of the [`crate::locks::Locks`], if waits are watched.
    pub locks: AtomicU32,
    /// Nanoseconds of a thread's CPU time between samples, or 0 if the agent takes none.
    pub sample_period: AtomicU64,
    /// The same, before its first.
    pub first_period: AtomicU64,
    pub lost_samples: AtomicU32,
    /// Threads that could get no timer.
    pub untimed_threads: AtomicU32,
    /// Processes whose timers had to stop for good.
    pub silenced: AtomicU32,
    /// Threads whose timers were stopped, since their alternate stack has no room for the signal.
    pub small_signal_stacks: AtomicU32,
    /// Processes that got no timers, since they run under Valgrind.
    pub under_valgrind: AtomicU32,
    /// Processes that the agent has stayed out of, since Helgrind or DRD would report its accesses.
    pub under_race_checker: AtomicU32,
    /// Processes that have forbidden reading the cycle counter.
    pub without_clock: AtomicU32,
    /// Children of `clone` whose held locks are mixed up with their parent's.
    pub shared_thread_storage: AtomicU32,
    /// Hooks that were passed by children of `clone` that have no thread-local storage.
    pub without_thread_storage: AtomicU32,
    /// Copies of libc that `dlmopen` has loaded, whose locks the agent does not stand in front of.
    pub other_libcs: AtomicU32,
    /// Hits whose thread did not wait for the script, since the recorder was suspended.
    pub turns_given_up: AtomicU32,
    /// Goes up several times a second, for as long as the recorder is not suspended.
    pub heartbeat: AtomicU32,
    /// The agent stays out of a process whose address space is limited to fewer bytes than this.
    pub least_address_space: AtomicU64,
    /// Processes that it has stayed out of for that reason.
    pub short_of_address_space: AtomicU32,
}

impl Setting {
    pub fn bit(self) -> u32 {
        1 << self as u32
    }
}

impl Header {
    pub fn has(&self, setting: Setting) -> bool {
        self.settings.load(Relaxed) & setting.bit() != 0
    }

    pub fn is_recording(&self) -> bool {
        Self::shows_life(self.recorder.load(Acquire))
    }

    pub fn shows_life(recorder: u32) -> bool {
        recorder != 0 && recorder & OWNER_DIED == 0
    }

    /// Says whether the recorder needs a futex wake on `recorder_sleeps`. If it is awake, this
    /// keeps it from its next sleep.
    pub fn ring_bell(&self) -> bool {
        self.recorder_sleeps.swap(Self::WAKE_REQUESTED, SeqCst) == Self::ASLEEP
    }

    pub const AWAKE: u32 = 0;
    pub const ASLEEP: u32 = 1;
    pub const WAKE_REQUESTED: u32 = 2;
}
