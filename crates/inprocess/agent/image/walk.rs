//! Walks the calling thread's stack, with the rules that the recorder has taught.
//!
//! A walker remembers the last stack that it has sent. The next one mostly has the same outer frames,
//! which are then only checked, by the words that led through them. They are not sent again.

use crate::process::Process;
use crate::stack::StackMemory;
use crate::writer::{ChunkWriter, Message};
use crate::{arch, hooks, loader, sys};
use core::cell::{Cell, UnsafeCell};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU32, AtomicUsize};
use tracewright_channel::Setting;
use tracewright_channel::body::{MissingRule, WalkChange};
use tracewright_channel::message::MAX_WALKED_FRAMES;
use tracewright_channel::rules::{Key, KnownFrame, Rule};
use tracewright_channel::step::Cursor;

/// Writers take turns if there are more of them, so threads that end leave nothing to be freed.
const WALKER_COUNT: usize = 32;
/// In a walker's `owner`, it marks a walk that is under way.
const BUSY: usize = 1;

/// The address of the walkers, or 0 if stacks are not walked.
static WALKERS: AtomicUsize = AtomicUsize::new(0);
static NEXT_WALKER: AtomicUsize = AtomicUsize::new(0);
/// The process's layout, or 0 while its modules are changing.
static LAYOUT: AtomicU32 = AtomicU32::new(0);

#[derive(Clone, Copy)]
struct Frame {
    key: Key,
    sp: u64,
    fp: u64,
    /// Whether the way from here outwards depends on `fp`.
    needs_fp: bool,
    /// Where the caller's program counter is. It is 0 in the outermost frame.
    return_slot: u64,
    /// Where the caller's frame pointer is, or 0 if that need not be read.
    fp_slot: u64,
    known: [u64; KnownFrame::SIZE / 8],
}

/// All zeros is a walker that has not been used.
struct Walker {
    /// The address of the writer that has used it last.
    owner: AtomicUsize,
    layout: Cell<u32>,
    /// How many frames the last stack has.
    depth: Cell<usize>,
    /// That stack, outermost first. A walk collects its new frames from the other end.
    frames: UnsafeCell<[Frame; MAX_WALKED_FRAMES]>,
}

/// A walked stack. Its walker is busy until this is dropped.
pub struct Walk {
    walker: &'static Walker,
    pub change: WalkChange,
}

/// Why a stack has not been walked: for want of a rule, or else for a reason that no rule mends.
pub type Failure = Option<MissingRule>;

/// Allocates the walkers, if the recorder wants stacks.
pub fn prepare(process: &Process) {
    let header = process.channel.header();
    let has_stacks = [Setting::WithStacks, Setting::Waits, Setting::Heap, Setting::Tasks]
        .iter()
        .any(|&it| header.has(it));
    if arch::WALKS_STACKS && has_stacks && WALKERS.load(Relaxed) == 0 {
        let walkers = sys::allocate_wiped_on_fork(size_of::<[Walker; WALKER_COUNT]>());
        WALKERS.store(walkers.unwrap_or(0), Relaxed);
    }
    note_modules(process, true);
}

/// The list of modules has changed, or is changing if not `is_settled`. No earlier rule holds.
pub fn note_modules(process: &Process, is_settled: bool) {
    let is_wanted = is_settled && WALKERS.load(Relaxed) != 0;
    LAYOUT.store(if is_wanted { process.channel.rules().new_layout() } else { 0 }, Release);
}

/// Takes the walker that `writer` has used last, or else another.
#[inline(always)]
fn take_walker(writer: &ChunkWriter) -> Option<&'static Walker> {
    // SAFETY: it is null, or zeroed memory of that size which is never freed.
    let walkers = unsafe { (WALKERS.load(Relaxed) as *const [Walker; WALKER_COUNT]).as_ref() }?;
    let own = core::ptr::from_ref(writer).addr();
    let take = |walker: &Walker, seen| {
        walker.owner.compare_exchange(seen, own | BUSY, Acquire, Relaxed).is_ok()
    };
    let last = walkers.get(usize::from(writer.walker.get()).wrapping_sub(1));
    if let Some(walker) = last.filter(|walker| take(walker, own)) {
        return Some(walker);
    }
    let index = NEXT_WALKER.fetch_add(1, Relaxed) % WALKER_COUNT;
    let walker = &walkers[index];
    let seen = walker.owner.load(Relaxed);
    // A walk of this writer's can be under way only if a signal handler has jumped out of it.
    ((seen & BUSY == 0 || seen == own | BUSY) && take(walker, seen)).then_some(())?;
    walker.depth.set(0);
    writer.walker.set(index as u8 + 1);
    Some(walker)
}

/// The stack has reached the innermost frame of `last`. Returns `None` if it also has all the others,
/// and otherwise how many of the outermost it may still have.
#[inline(always)]
fn first_difference(last: &[Frame], memory: &StackMemory) -> Option<usize> {
    let [outermost, .., _] = last else { return None };
    if !memory.reaches(outermost.sp) {
        return Some(0);
    }
    // SAFETY: each slot is between the stack pointers of its frame and of the outermost one.
    let word = |slot: u64| unsafe { (slot as usize as *const u64).read_unaligned() };
    let differs = |[outer, inner]: &[Frame; 2]| {
        Key::new(word(inner.return_slot), true) != outer.key
            || (inner.fp_slot != 0 && word(inner.fp_slot) != outer.fp)
    };
    last.array_windows().rposition(differs).map(|outer| outer + 1)
}

impl Walk {
    /// Walks the stack from `cursor`. The caller is using `writer`, and is to send the walk through it.
    #[inline(always)]
    pub fn new(
        process: &Process,
        writer: &ChunkWriter,
        cursor: Cursor,
        is_return_address: bool,
        memory: &StackMemory,
    ) -> Result<Self, Failure> {
        let layout = Some(LAYOUT.load(Acquire)).filter(|&layout| layout != 0).ok_or(None)?;
        let walker = take_walker(writer).ok_or(None)?;
        let mut walk = Self { walker, change: WalkChange::default() };
        if walker.layout.replace(layout) != layout {
            walker.depth.set(0);
        }
        let find = |found: Key| {
            // Forks share a layout, but each hands out its own thunks. No other key is a thunk's.
            let key = Key(hooks::real_return_address(found.0 as usize) as u64);
            // Only the loader's modules are sure to last as long as the layout.
            let accepts = |address| loader::will_announce_unload_of(address as usize);
            let rule = process.channel.rules().find(layout, key, accepts);
            rule.ok_or(Some(MissingRule { layout, key }))
        };
        walk.run(cursor, Key::new(cursor.pc, is_return_address), memory, find)?;
        Ok(walk)
    }

    #[inline(always)]
    fn run(
        &mut self,
        mut cursor: Cursor,
        mut key: Key,
        memory: &StackMemory,
        find: impl Fn(Key) -> Result<Rule, Failure>,
    ) -> Result<(), Failure> {
        // SAFETY: the walker is ours until this walk is dropped.
        let frames = unsafe { &mut *self.walker.frames.get() };
        let depth = self.walker.depth.get();
        let (last, room) = frames.split_at_mut_checked(depth).ok_or(None)?;
        let mut places = room.iter_mut().rev();
        let mut outer = &*last;
        let kept = loop {
            while let [rest @ .., inner] = outer
                && inner.sp < cursor.sp
            {
                outer = rest;
            }
            let fp = cursor.fp.ok_or(None)?;
            if let Some(inner) = outer.last()
                && (inner.key, inner.sp) == (key, cursor.sp)
                && (!inner.needs_fp || inner.fp == fp)
            {
                let Some(left) = first_difference(outer, memory) else { break outer.len() };
                outer = outer.get(..left).ok_or(None)?;
            }
            let Rule { frame, step } = find(key)?;
            // Without the last stack, the next walk has all the room.
            let place = places.next().ok_or(None).inspect_err(|_| self.walker.depth.set(0))?;
            let known = frame.encode();
            let sp = cursor.sp;
            *place = Frame { key, sp, fp, needs_fp: false, return_slot: 0, fp_slot: 0, known };
            let Some(step) = step else { break 0 };
            let slots = step.slots(cursor).ok_or(None)?;
            let is_in_frame = |slot: u64| slot >= sp && slot.saturating_add(8) <= slots.cfa;
            (is_in_frame(slots.return_address) && slots.fp.is_none_or(is_in_frame))
                .then_some(())
                .ok_or(None)?;
            place.needs_fp = step.cfa_from_fp;
            place.return_slot = slots.return_address;
            place.fp_slot = slots.fp.unwrap_or(0);
            cursor = step.apply(cursor, |at| memory.read(at)).ok_or(None)?;
            key = Key::new(cursor.pc, true);
        };
        let first_added = depth + places.len();
        let added = MAX_WALKED_FRAMES - first_added;
        let mut caller_needs_fp = frames.get(kept.wrapping_sub(1)).is_some_and(|it| it.needs_fp);
        for index in 0..added {
            let mut frame = frames[(first_added + index) % MAX_WALKED_FRAMES];
            frame.needs_fp |= caller_needs_fp && frame.fp_slot == 0;
            if !caller_needs_fp {
                frame.fp_slot = 0;
            }
            caller_needs_fp = frame.needs_fp;
            frames[(kept + index) % MAX_WALKED_FRAMES] = frame;
        }
        self.walker.depth.set(kept + added);
        self.change = WalkChange { kept: kept as u16, added: added as u16, skipped: 0 };
        Ok(())
    }

    /// Returns the stack, outermost first.
    fn frames(&self) -> &[Frame] {
        // SAFETY: the walker is ours until this walk is dropped.
        let frames = unsafe { &*self.walker.frames.get() };
        frames.get(..self.walker.depth.get()).unwrap_or_default()
    }

    /// Makes the stack start with the frame at that return address, if it has one.
    pub fn start_at(&mut self, call_site: u64) {
        let is_there = |frame: &Frame| {
            KnownFrame::decode(&mut frame.known.into_iter())
                .is_some_and(|it| it.address == call_site)
        };
        self.change.skipped = self.frames().iter().rev().position(is_there).unwrap_or(0) as u16;
    }

    /// Writes the frames that the recorder does not have.
    #[inline(always)]
    pub fn write(&self, message: &mut Message) {
        for frame in self.frames().iter().skip(self.change.kept.into()) {
            message.put_words(frame.known);
        }
    }
}

impl Drop for Walk {
    #[inline(always)]
    fn drop(&mut self) {
        self.walker.owner.store(self.walker.owner.load(Relaxed) & !BUSY, Release);
    }
}
