//! The process's connection to the recorder.

use crate::clock::Clock;
use crate::start::Environment;
use crate::{arch, memory_lock, sys, walk};
use core::cell::UnsafeCell;
use core::ptr::NonNull;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use tracewright_channel::{CHANNEL_VARIABLE, Channel, Geometry, Header, Setting};

/// The state that a fork must not inherit. It is all zeros again in the child.
pub struct Identity {
    /// A number that differs from that of each ancestor. A thread whose own copy differs has been
    /// forked or has a new recorder, and initialises itself again.
    pub epoch: AtomicU64,
    pub pid: AtomicU32,
    /// The lock of the LTTng registry, which no thread holds in the child of a fork.
    pub registry_lock: AtomicU32,
    /// It tells this process's locks from those that others have at the same addresses.
    #[cfg(waits)]
    pub lock_salt: AtomicU64,
}

/// What all threads of a traced process share.
pub struct Process {
    pub channel: Channel,
    pub identity: &'static Identity,
    pub clock: Clock,
    /// The latest epoch. It survives a fork, so that the child can choose a higher one.
    pub last_epoch: AtomicU64,
    /// The latest pid. It survives a fork, and so names the child's nearest known ancestor.
    pub last_pid: AtomicU32,
    /// Whether the process is in another pid namespace than the recorder.
    pub is_foreign: AtomicBool,
    /// Whether the recorder's `membarrier` reaches this process.
    pub has_membarrier: bool,
    /// How far from the thread pointer libc keeps a thread's id, or `None` if it was not found.
    tid_offset: Option<isize>,
    pub main_stack_top: usize,
    /// The thread pointer of the main thread, whose stack ends at `main_stack_top`.
    pub first_thread_pointer: usize,
    pub page_size: usize,
}

/// What the kernel gave the process to start with.
pub struct StartupInfo {
    pub page_size: usize,
    pub vdso: usize,
    pub main_stack_top: usize,
    pub first_thread_pointer: usize,
}

/// A recorder whose heartbeat has stood still for this long is taken to be suspended.
const SILENCE_MILLISECONDS: u32 = 1000;

/// How a wait for the recorder has ended.
#[derive(PartialEq, Eq)]
pub enum WaitResult {
    Woken,
    TimedOut,
    RecorderIsSuspended,
}

impl WaitResult {
    /// How long one wait lasts at most.
    pub const MILLISECONDS: u32 = 100;
}

struct WrittenOnce(UnsafeCell<Option<Process>>);

// SAFETY: it is written only by `join`, while no other thread is in the agent.
unsafe impl Sync for WrittenOnce {}

static PROCESS: WrittenOnce = WrittenOnce(UnsafeCell::new(None));

/// Returns `None` if the process has joined no channel.
#[inline(always)]
pub fn get() -> Option<&'static Process> {
    // SAFETY: it is not being written, and a later `join` leaves all that it points to mapped.
    unsafe { (*PROCESS.0.get()).as_ref() }
}

/// Adds one to a counter in the channel's header, if there is a channel.
pub fn count(counter: impl FnOnce(&Header) -> &AtomicU32) {
    if let Some(process) = get() {
        counter(process.channel.header()).fetch_add(1, Relaxed);
    }
}

/// Joins the channel that the environment names. Returns `None` if the agent is to stay out.
pub fn connect(environment: Environment) -> Option<&'static Process> {
    const PAGE_SIZE: usize = 6;
    const VDSO: usize = 33;
    let variable = environment.variable(CHANNEL_VARIABLE)?;
    let (id, rest) = sys::number(variable, 16);
    let (key, rest) = sys::number(rest.strip_prefix(b":")?, 16);
    let (filters, _) = sys::number(rest.strip_prefix(b":")?, 16);
    // A filter that was installed before the exec may forbid what follows.
    if seccomp_filters() > filters {
        return None;
    }
    let (address, geometry) = attach(id as usize, key)?;
    // SAFETY: `attach` has checked the segment.
    let header = unsafe { &*(address as *const Header) };
    let is_short_of_room = header.least_address_space.load(Relaxed) > sys::address_space_limit();
    let checks_races = sys::is_under_valgrind()
        && (environment.preloads(b"/vgpreload_helgrind-")
            || environment.preloads(b"/vgpreload_drd-"));
    if is_short_of_room || checks_races {
        let counter =
            if checks_races { &header.under_race_checker } else { &header.short_of_address_space };
        counter.fetch_add(1, Relaxed);
        // SAFETY: `header` is not used again.
        unsafe { sys::detach_segment(address) };
        return None;
    }
    memory_lock::exempt(address, geometry.size());
    #[cfg(attached)]
    crate::attached::note_first_channel(id as usize, header, geometry.size())?;
    let startup = StartupInfo {
        page_size: environment.auxiliary(PAGE_SIZE).max(4096),
        vdso: environment.auxiliary(VDSO),
        main_stack_top: environment.address(),
        first_thread_pointer: arch::thread_pointer(),
    };
    // SAFETY: the recorder made the segment with this geometry, it is never detached, and there are
    // no other threads yet.
    unsafe { join(Channel::new(NonNull::new(address as *mut u8)?, geometry), startup) }
}

/// Makes this the process's channel, in place of any earlier one.
///
/// # Safety
/// No other thread is running in the agent.
pub unsafe fn join(channel: Channel, startup: StartupInfo) -> Option<&'static Process> {
    let header = channel.header();
    let pid = sys::pid()?;
    let (identity, epoch) = match get() {
        Some(earlier) => (earlier.identity, earlier.last_epoch.load(Relaxed) + 1),
        // SAFETY: the memory is zeroed, large enough, and never freed.
        None => (
            unsafe { &*(sys::allocate_wiped_on_fork(size_of::<Identity>())? as *const Identity) },
            1,
        ),
    };
    identity.epoch.store(epoch, Relaxed);
    identity.pid.store(pid, Relaxed);
    let StartupInfo { page_size, vdso, main_stack_top, first_thread_pointer } = startup;
    let process = Process {
        channel,
        identity,
        clock: Clock::new(header.has(Setting::CycleStamps), vdso),
        last_epoch: AtomicU64::new(epoch),
        last_pid: AtomicU32::new(pid),
        is_foreign: AtomicBool::new(false),
        // With threads, registering takes many milliseconds. The recorder's barrier then needs
        // none.
        has_membarrier: header.has(Setting::HasMembarrier)
            && (cfg!(attached) || sys::register_for_membarrier()),
        tid_offset: find_tid_offset(sys::tid()?),
        main_stack_top,
        first_thread_pointer,
        page_size,
    };
    process.check_namespace();
    // SAFETY: the caller guarantees that no other thread is here.
    let process = unsafe { (*PROCESS.0.get()).insert(process) };
    // An earlier recorder's layout means nothing to this one.
    walk::note_modules(process, false);
    Some(process)
}

/// Searches libc's thread control block for the calling thread's id.
fn find_tid_offset(tid: u32) -> Option<isize> {
    let mut readable_page = 0;
    let mut offsets = arch::TID_SEARCH_RANGE.step_by(4).take_while(|&offset| {
        let page = arch::thread_pointer().wrapping_add_signed(offset) & !4095;
        core::mem::replace(&mut readable_page, page) == page || sys::is_readable(page) == Some(true)
    });
    // SAFETY: each is in a page that was found readable.
    offsets.find(|&offset| unsafe { thread_control_block_word(offset) } == tid)
}

unsafe fn thread_control_block_word(offset: isize) -> u32 {
    // SAFETY: the caller guarantees the offset.
    unsafe { (arch::thread_pointer().wrapping_add_signed(offset) as *const u32).read_volatile() }
}

#[inline(never)]
fn seccomp_filters() -> u64 {
    let mut buffer = [0; 4096];
    let status = sys::read_start_of(c"/proc/self/status", &mut buffer).unwrap_or_default();
    let mut lines = status.split(|&byte| byte == b'\n');
    lines
        .find_map(|line| line.strip_prefix(b"Seccomp_filters:\t"))
        .map_or(0, |n| sys::number(n, 10).0)
}

/// Maps a channel and returns its address and geometry. Returns `None` if it is not a live channel
/// with that key: once the recorder has gone, the id may belong to some other segment.
pub fn attach(id: usize, key: u64) -> Option<(usize, Geometry)> {
    let address = sys::attach_segment(id)?;
    // SAFETY: any segment has a first page, and a header is valid with any contents.
    let header = unsafe { &*(address as *const Header) };
    let chunk_count = header.chunk_count.load(Relaxed);
    let chunk_size = header.chunk_size.load(Relaxed);
    let geometry = Geometry { chunk_count, chunk_size };
    if header.key.load(Relaxed) != key || !header.is_recording() || !geometry.is_plausible() {
        // SAFETY: `header` is not used again.
        unsafe { sys::detach_segment(address) };
        return None;
    }
    Some((address, geometry))
}

impl Process {
    /// Returns the calling thread's id as libc has stored it, which takes no system call.
    pub fn libc_tid(&self) -> Option<u32> {
        // SAFETY: every thread's record has the first one's layout.
        self.tid_offset.map(|offset| unsafe { thread_control_block_word(offset) })
    }

    pub fn check_namespace(&self) {
        if let Some(namespace) = sys::pid_namespace() {
            let recorders = self.channel.header().pid_namespace.load(Relaxed);
            self.is_foreign.store(namespace != recorders, Relaxed);
        }
    }

    pub fn wake_recorder(&self) {
        let header = self.channel.header();
        if header.request_wakeup() {
            sys::wake_all(&header.recorder_sleeps);
        }
    }

    /// Waits once while `word` holds `seen`. An injected agent does not wait for a recorder that
    /// has been suspended, since that would stall a service.
    pub fn await_recorder(&self, word: &AtomicU32, seen: u32) -> WaitResult {
        static LAST_BEAT: AtomicU32 = AtomicU32::new(0);
        static TIMEOUTS_SINCE: AtomicU32 = AtomicU32::new(0);
        let beat = self.channel.header().heartbeat.load(Relaxed);
        if LAST_BEAT.swap(beat, Relaxed) != beat {
            TIMEOUTS_SINCE.store(0, Relaxed);
        }
        let timeouts = TIMEOUTS_SINCE.load(Relaxed);
        if cfg!(attached) && timeouts * WaitResult::MILLISECONDS >= SILENCE_MILLISECONDS {
            return WaitResult::RecorderIsSuspended;
        }
        self.wake_recorder();
        if sys::wait_while(word, seen, WaitResult::MILLISECONDS) {
            return WaitResult::Woken;
        }
        // Threads that wait side by side count once.
        let _ = TIMEOUTS_SINCE.compare_exchange(timeouts, timeouts + 1, Relaxed, Relaxed);
        WaitResult::TimedOut
    }

    /// Returns whether the recorder still records. If it has died, this also turns every tracepoint
    /// off, so that sites cost nothing again.
    pub fn is_recorded(&self) -> bool {
        let header = self.channel.header();
        let is_recording = header.is_recording();
        if !is_recording && header.always_on.swap(0, Relaxed) != 0 {
            self.channel.catalog().switch_all_off();
            sys::wake_all(&self.channel.pool().counters.freed);
        }
        is_recording
    }
}
