//! The start of the channel: its settings, the words that the two sides wait on, and counts of what
//! the agent could not do, which become the recorder's warnings.

use core::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use core::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

/// Set by the kernel in a robust futex whose owner has died.
const OWNER_DIED: u32 = 1 << 30;

/// An option that the recorder sets before any process joins. Its value is the number of its bit in
/// [`Header::settings`].
#[derive(Clone, Copy)]
pub enum Setting {
    /// When the pool is full, a thread waits for room instead of dropping its event.
    WaitWhenFull = 0,
    /// Events and hooked calls carry their stack.
    WithStacks = 1,
    /// Timestamps are readings of the cycle counter, and not nanoseconds of `CLOCK_MONOTONIC`.
    CycleStamps = 2,
    /// The recorder can issue `membarrier`, so that writers need no fence.
    HasMembarrier = 3,
    /// The agent reports each module that is loaded, since the recorder has no perf events that do.
    AnnounceLoads = 4,
    /// The agent asks for a plan of hooks for each module.
    Hooks = 5,
    /// Some hooks see returns too, so the agent prepares thunks.
    TimedHooks = 6,
    /// Only calls from chosen modules are wanted, so a call from unknown code is ignored.
    SomeCallers = 7,
    /// The agent reports waits for locks.
    Waits = 8,
    /// The agent also reports new locks, releases and signals, which show who held a lock.
    Holds = 9,
    /// The agent reports the stacks of calls that may sleep.
    Sleeps = 10,
    /// A process may call `process_vm_readv` on itself, which copies memory without risk of a
    /// fault.
    CanReadItself = 11,
    /// The agent also sends a copy of each stack that it has walked, for the recorder to compare.
    CheckWalks = 12,
    /// Allocators are hooked.
    Heap = 13,
    /// tokio's tasks are hooked.
    Tasks = 14,
}

/// The first bytes of the channel.
#[repr(C, align(64))]
pub struct Header {
    /// A random number that tells this channel from any other segment that gets the same id.
    pub key: AtomicU64,
    /// The bit of each [`Setting`] that is on.
    pub settings: AtomicU32,
    /// How many chunks the pool has.
    pub chunk_count: AtomicU32,
    /// The size of each chunk, in bytes.
    pub chunk_size: AtomicU32,
    /// The inode of the recorder's pid namespace.
    pub pid_namespace: AtomicU64,
    /// A robust futex that holds a thread id of the recorder's while it records. It becomes 0 when
    /// the recording ends, and the kernel marks it if the recorder dies.
    pub recorder: AtomicU32,
    /// It is 1 for as long as the recording lasts. It is the switch of the `define` site, through
    /// which programs make tracepoints at run time.
    pub always_on: AtomicU32,
    /// The futex that the recorder sleeps on between passes over the pool. It is [`Self::AWAKE`],
    /// [`Self::ASLEEP`] or [`Self::WAKE_REQUESTED`].
    pub recorder_sleeps: AtomicU32,
    /// The timestamp of the recorder's latest pass, for threads that may not read the clock.
    pub recent_stamp: AtomicU64,
    /// How many events were dropped because their thread could get no slot in the pool.
    pub lost_without_slot: AtomicU64,
    /// How many messages about processes, modules and thunks were dropped.
    pub lost_announcements: AtomicU32,
    /// How often a thread has waited for room in the pool.
    pub waits: AtomicU32,
    /// How often a process went on without the recorder's answer about a tracepoint or a module.
    pub unanswered: AtomicU32,
    /// How many tracepoints and modules the agent had no room for, or could not read.
    pub uncatalogued: AtomicU32,
    /// The offset of the [`crate::lttng::Directory`] from the start of the agent's image.
    pub lttng_directory: AtomicU64,
    /// Not zero while the recorder writes to LTTng tracepoints in the processes' own memory. See
    /// [`crate::lttng::Directory::is_unloading`].
    pub is_switching: AtomicU32,
    /// The paths that the recorder added to `LD_PRELOAD`, up to a zero byte. The agent puts them
    /// back into the environment of an exec that lacks them.
    pub preloads: [AtomicU8; 2048],
    /// The value of [`crate::CHANNEL_VARIABLE`] up to a zero byte, for the same purpose.
    pub variable: [AtomicU8; 80],
    /// The System V id of the [`crate::counters::Counters`], if functions are hooked.
    pub counters: AtomicU32,
    /// The System V id of the [`crate::locks::Locks`], if waits are reported.
    pub locks: AtomicU32,
    /// Nanoseconds of a thread's CPU time between samples, or 0 if the agent takes none.
    pub sample_period: AtomicU64,
    /// Nanoseconds of a thread's CPU time before its first sample.
    pub first_period: AtomicU64,
    /// The mean bytes between sampled allocations, or 0 if all are reported.
    pub heap_interval: AtomicU64,
    /// How many samples were dropped because the pool was full.
    pub lost_samples: AtomicU32,
    /// How many threads could get no sampling timer.
    pub untimed_threads: AtomicU32,
    /// How many processes stopped sampling for good, because they installed a seccomp filter or
    /// took over the timers' signal.
    pub sampling_disabled: AtomicU32,
    /// How many threads stopped sampling, because their alternate stack is too small for the
    /// signal.
    pub small_signal_stacks: AtomicU32,
    /// How many processes got no timers, because they run under Valgrind.
    pub under_valgrind: AtomicU32,
    /// How many processes the agent stayed out of, because Helgrind or DRD would report it.
    pub under_race_checker: AtomicU32,
    /// How many processes have forbidden reading the cycle counter.
    pub without_clock: AtomicU32,
    /// How many children of `clone` run beside their parent on its thread-local storage. The locks
    /// that the two hold cannot be told apart.
    pub shared_thread_storage: AtomicU32,
    /// How many hits of hooks were skipped in children of `clone` with no thread-local storage.
    pub without_thread_storage: AtomicU32,
    /// How many more copies of libc `dlmopen` has loaded. The agent does not see their locks.
    pub other_libcs: AtomicU32,
    /// How often a thread stopped waiting for the script, because the recorder was suspended.
    pub script_waits_abandoned: AtomicU32,
    /// While attached to a running process, the recorder adds to this several times a second. If it
    /// stands still, the recorder is suspended and threads stop waiting for it.
    pub heartbeat: AtomicU32,
    /// The agent stays out of a process whose address space is limited to fewer bytes than this.
    pub least_address_space: AtomicU64,
    /// How many processes the agent stayed out of because of [`Self::least_address_space`].
    pub short_of_address_space: AtomicU32,
}

impl Setting {
    /// Returns the setting's mask in [`Header::settings`].
    pub fn bit(self) -> u32 {
        1 << self as u32
    }
}

impl Header {
    /// Returns whether the recorder has turned the setting on.
    pub fn has(&self, setting: Setting) -> bool {
        self.settings.load(Relaxed) & setting.bit() != 0
    }

    /// Returns whether the recorder is alive and has not ended the recording.
    pub fn is_recording(&self) -> bool {
        Self::is_live_recorder(self.recorder.load(Acquire))
    }

    /// Does what [`Self::is_recording`] does, for a value of [`Self::recorder`] that was read
    /// elsewhere.
    pub fn is_live_recorder(recorder: u32) -> bool {
        recorder != 0 && recorder & OWNER_DIED == 0
    }

    /// Asks the recorder for another pass. If it is awake, it skips its next sleep.
    ///
    /// Returns true if it is asleep. The caller must then wake the futex [`Self::recorder_sleeps`].
    pub fn request_wakeup(&self) -> bool {
        self.recorder_sleeps.swap(Self::WAKE_REQUESTED, SeqCst) == Self::ASLEEP
    }

    /// The recorder is at work.
    pub const AWAKE: u32 = 0;
    /// The recorder is in a futex wait, or about to be.
    pub const ASLEEP: u32 = 1;
    /// Someone has asked for another pass since the recorder last looked.
    pub const WAKE_REQUESTED: u32 = 2;
}
