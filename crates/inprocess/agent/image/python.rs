//! Takes the calling thread's Python frames, for a message that has a stack.
//!
//! The frames may be half made, and another thread frees them at shutdown. So the kernel copies them, and
//! no read can fault. Only an allocation under the GIL reads them directly, as CPython's tracemalloc does.

use crate::elf::Module;
use crate::process::Process;
use crate::writer::Message;
use crate::{arch, sys};
use core::cell::UnsafeCell;
use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use tracewright_channel::Setting;
use tracewright_channel::python::{
    Image, LOOP_SYMBOL, Layout, Memory, RUNTIME_SYMBOL, SEEN_KEYS, ThreadIdentity, Version, Walk,
};

/// So many threads can take frames at once. Only the pages that are used take memory.
const WALKER_COUNT: usize = 64;
const ROOM: usize = 256 << 10;
/// Memory is copied in aligned pieces of this size, which lie in one page.
const PIECE: usize = 1024;
/// How many pages a walk remembers to be readable.
const KNOWN_PAGES: usize = 16;
const SMALLEST_PAGE: u64 = 4096;

/// The address of `_PyRuntime`, or 0 if there is no interpreter whose frames are wanted.
static RUNTIME: AtomicUsize = AtomicUsize::new(0);
static LAYOUT: AtomicUsize = AtomicUsize::new(0);
static WALKERS: AtomicUsize = AtomicUsize::new(0);
/// It changes when the recorder may lack what has been defined so far.
static EPOCH: AtomicU32 = AtomicU32::new(0);

/// All zeros is a walker that has not been used.
struct Walker {
    is_busy: AtomicBool,
    state: UnsafeCell<WalkerState>,
}

struct WalkerState {
    epoch: u32,
    hint: u64,
    piece: [u8; PIECE],
    seen: [u64; SEEN_KEYS],
    room: [u8; ROOM],
}

impl Image for Module {
    fn symbol(&self, name: &str) -> Option<u64> {
        self.export(name.as_bytes()).map(|address| address as u64)
    }

    fn read(&self, address: u64, into: &mut [u8]) -> bool {
        let start = address as usize;
        let is_inside = self.extent().contains(&start.wrapping_add(into.len()));
        // SAFETY: it is one of the module's own variables.
        is_inside
            .then(|| unsafe {
                into.as_mut_ptr().copy_from_nonoverlapping(start as *const u8, into.len())
            })
            .is_some()
    }
}

/// Looks for an interpreter in a module. The first one counts, as the loader binds all else to it.
pub fn register_module(process: &Process, module: Module) {
    let header = process.channel.header();
    let is_wanted = header.has(Setting::CanReadItself) && usize::BITS == 64;
    let Some(runtime) = is_wanted.then(|| module.symbol(RUNTIME_SYMBOL)).flatten() else { return };
    // A later recorder registers each module again.
    EPOCH.fetch_add(1, Relaxed);
    if RUNTIME.load(Relaxed) != 0 || module.symbol(LOOP_SYMBOL).is_none() {
        return;
    }
    let layout = Version::of(&module).and_then(|version| Layout::of(version, &module, runtime));
    let Some(layout) = layout else { return };
    if WALKERS.load(Relaxed) == 0 {
        let walkers = sys::allocate_wiped_on_fork(size_of::<[Walker; WALKER_COUNT]>());
        WALKERS.store(walkers.unwrap_or(0), Relaxed);
    }
    // A walk may still be reading the layout of an interpreter that has been unloaded.
    let Some(place) = sys::allocate_table(size_of::<Layout>()) else { return };
    // SAFETY: the memory is new, aligned and large enough.
    unsafe { (place as *mut Layout).write(layout) };
    LAYOUT.store(place, Release);
    RUNTIME.store(runtime as usize, Release);
}

/// The module with those addresses has been unloaded.
pub fn forget(module: Range<usize>) {
    if module.contains(&RUNTIME.load(Relaxed)) {
        RUNTIME.store(0, Relaxed);
    }
}

struct OwnMemory<'a> {
    pid: u32,
    /// The address of what `piece` holds.
    piece_start: Option<u64>,
    piece: &'a mut [u8; PIECE],
    readable_pages: [u64; KNOWN_PAGES],
    is_allocating: bool,
    /// The frames are whole, and no other thread can change them.
    is_settled: bool,
}

impl OwnMemory<'_> {
    /// Returns whether it could read without asking the kernel.
    fn read_settled(&self, address: u64, into: &mut [u8]) -> bool {
        let may_read = self.is_settled && address >= SMALLEST_PAGE;
        if may_read {
            let from = address as usize as *const u8;
            // SAFETY: CPython keeps a thread's frames and their objects valid whenever it allocates, and
            // shutting down takes the GIL, which this thread holds.
            unsafe { into.as_mut_ptr().copy_from_nonoverlapping(from, into.len()) };
        }
        may_read
    }
}

impl Memory for OwnMemory<'_> {
    fn set_gil_held(&mut self, is_held: bool) {
        self.is_settled = is_held && self.is_allocating;
    }

    fn read(&mut self, address: u64, into: &mut [u8]) -> bool {
        if self.read_settled(address, into) {
            return true;
        }
        let offset = address as usize % PIECE;
        let start = address - offset as u64;
        if offset + into.len() > PIECE {
            return sys::copy_mapped(self.pid, address as usize, into) == into.len();
        }
        // A frame's callers mostly lie just before it.
        if self.piece_start != Some(start) {
            let was_read = sys::copy_mapped(self.pid, start as usize, self.piece) == PIECE;
            self.piece_start = was_read.then_some(start);
        }
        let bytes = self.piece.get(offset..offset + into.len());
        bytes.filter(|_| self.piece_start.is_some()).map(|it| into.copy_from_slice(it)).is_some()
    }

    fn read_held(&mut self, address: u64, into: &mut [u8]) -> bool {
        if self.read_settled(address, into) {
            return true;
        }
        let Some(end) = address.checked_add(into.len() as u64).filter(|_| !into.is_empty()) else {
            return into.is_empty();
        };
        for page in address / SMALLEST_PAGE..end.div_ceil(SMALLEST_PAGE) {
            let known = &mut self.readable_pages[page as usize % KNOWN_PAGES];
            if *known != page && sys::is_readable((page * SMALLEST_PAGE) as usize) != Some(true) {
                return false;
            }
            *known = page;
        }
        // SAFETY: its pages were found readable, and only this thread can let go of the object.
        unsafe {
            into.as_mut_ptr().copy_from_nonoverlapping(address as usize as *const u8, into.len())
        };
        true
    }
}

/// A thread's Python frames. Their walker is busy until this is dropped.
pub struct Frames {
    walker: &'static Walker,
    size: usize,
    is_written: bool,
}

impl Frames {
    /// Returns `None` if the calling thread has none.
    #[inline(always)]
    pub fn take(is_allocating: bool) -> Option<Self> {
        match RUNTIME.load(Acquire) {
            0 => None,
            runtime => Self::walk(runtime as u64, is_allocating),
        }
    }

    #[inline(never)]
    fn walk(runtime: u64, is_allocating: bool) -> Option<Self> {
        // SAFETY: each is null or memory of that type which is never freed.
        let (layout, walkers) = unsafe {
            let walkers = WALKERS.load(Relaxed) as *const [Walker; WALKER_COUNT];
            ((LAYOUT.load(Acquire) as *const Layout).as_ref()?, walkers.as_ref()?)
        };
        let pid = sys::pid()?;
        let near = arch::above_thread_record() as u64;
        // A thread that keeps to one walker finds its own state at once.
        let preferred = (near.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize;
        let mut candidates =
            (0..WALKER_COUNT).map(|it| &walkers[preferred.wrapping_add(it) % WALKER_COUNT]);
        let walker = candidates.find(|walker| !walker.is_busy.swap(true, Acquire))?;
        // SAFETY: the walker is ours until it is no longer busy.
        let WalkerState { epoch, hint, piece, seen, room } = unsafe { &mut *walker.state.get() };
        let current = EPOCH.load(Relaxed);
        if core::mem::replace(epoch, current) != current {
            seen.fill(0);
        }
        let memory = OwnMemory {
            pid,
            piece_start: None,
            piece,
            readable_pages: [u64::MAX; _],
            is_allocating,
            is_settled: false,
        };
        let mut walk = Walk { layout, memory, pid, seen, hint, room, used: 0 };
        walk.run(runtime, ThreadIdentity::Near(near));
        let frames = Self { walker, size: walk.used, is_written: walk.used == 0 };
        (frames.size > 0).then_some(frames)
    }

    /// Their size in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn write(mut self, message: &mut Message) {
        // SAFETY: the walker is ours until this is dropped.
        let room = unsafe { &(*self.walker.state.get()).room };
        message.put(room.get(..self.size).unwrap_or_default());
        self.is_written = true;
    }
}

impl Drop for Frames {
    fn drop(&mut self) {
        if !self.is_written {
            // Their definitions have to be sent again.
            // SAFETY: the walker is still ours.
            unsafe { (*self.walker.state.get()).epoch = 0 };
        }
        self.walker.is_busy.store(false, Release);
    }
}
