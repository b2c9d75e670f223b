//! Follows each process's live blocks through a pass.
//!
//! Whether a block is live at the peak or at the end shows only later. So those charges are made when
//! its process has ended, and still have the time and the thread of its allocation.

mod book;
mod levels;
mod places;

pub use levels::Level;
pub use places::{HeapPlace, heap_paths, heap_places};

use crate::charge::{Charge, ChargeKind};
use crate::profile::Profile;
use book::{Book, Entry};
use levels::{Grid, Levels};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ops::{AddAssign, RangeInclusive};
use tracewright_recording::{Allocation, Block, Body, Pool, Record, Recording, StackId, Thread};

/// Into how many steps of time the levels divide a recording.
const STEPS: u64 = 2000;

/// Some bytes, and how many blocks they are in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Amount {
    /// The bytes that were asked for.
    pub bytes: u64,
    /// The number of blocks.
    pub blocks: u64,
}

impl AddAssign for Amount {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.blocks = self.blocks.saturating_add(other.blocks);
    }
}

/// What became of the selected blocks of one or more stacks. If they were sampled, these are estimates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct HeapTotals {
    /// All that was allocated.
    pub allocated: Amount,
    /// How many blocks were freed before their thread's next allocation. It means nothing for samples.
    pub temporary: u64,
    /// What was live at its process's peak.
    pub peak: Amount,
    /// What was live at the selection's end, or at its process's.
    pub live: Amount,
    /// What was never freed.
    pub leaked: Amount,
    /// The own mappings that were there when the process had the most of those.
    pub mapped: Amount,
}

impl AddAssign for HeapTotals {
    fn add_assign(&mut self, other: Self) {
        self.allocated += other.allocated;
        self.temporary += other.temporary;
        self.peak += other.peak;
        self.live += other.live;
        self.leaked += other.leaked;
        self.mapped += other.mapped;
    }
}

/// The highest point of one process.
#[derive(Clone, Copy, Debug)]
pub struct HighPoint {
    /// The process.
    pub pid: u32,
    /// Its memory at that moment.
    pub level: Level,
}

/// What a pass has found out about memory.
#[derive(Default)]
pub struct HeapSummary {
    /// Each stack that has a selected block.
    pub stacks: Vec<(StackId, HeapTotals)>,
    /// The levels of each selected process over time, whatever the other selectors.
    pub levels: BTreeMap<u32, Vec<Level>>,
    /// When one of those had the largest heap.
    pub highest_heap: Option<HighPoint>,
    /// When one of those was seen with the largest resident size.
    pub highest_resident: Option<HighPoint>,
}

impl HeapSummary {
    /// The sum over all stacks.
    pub fn sum(&self) -> HeapTotals {
        let mut sum = HeapTotals::default();
        self.stacks.iter().for_each(|&(_, totals)| sum += totals);
        sum
    }

    /// The allocations at each stack, for judging how well those were unwound.
    pub(crate) fn allocations(&self) -> Profile {
        let mut profile = Profile::default();
        for (stack, HeapTotals { allocated, .. }) in &self.stacks {
            profile.add_weight(
                *stack,
                crate::Weight { value: allocated.bytes, count: allocated.blocks },
            );
        }
        profile
    }
}

#[derive(Default)]
struct Process {
    heap: Book,
    mappings: Book,
    levels: Levels,
    /// Whether any of its blocks is selected.
    is_selected: bool,
}

/// The selected totals so far.
struct Ledger<'a> {
    recording: &'a Recording,
    grid: Grid,
    /// By the id of their stack.
    totals: Vec<HeapTotals>,
    /// If not, allocations are only counted.
    follows_blocks: bool,
}

impl Ledger<'_> {
    #[inline(always)]
    fn amount(&self, pool: Pool, entry: &Entry) -> Amount {
        let info = &self.recording.info;
        let block = Block { pool, address: 0, size: entry.size };
        Amount { bytes: info.bytes_of(block), blocks: info.blocks_of(block, entry.time) }
    }

    /// The totals that a block counts for, if it is selected and from inside the window.
    #[inline(always)]
    fn totals_of(&mut self, entry: &Entry) -> Option<&mut HeapTotals> {
        let stack = entry.stack().filter(|_| entry.time >= self.grid.since)?;
        Some(&mut self.totals[stack.0 as usize])
    }

    /// Charges a block as having been there at some moment.
    fn charge(&mut self, kind: ChargeKind, pid: u32, entry: &Entry, add: &mut dyn FnMut(Charge)) {
        let pool = if kind == ChargeKind::Mapped { Pool::Mappings } else { Pool::Heap };
        let amount = self.amount(pool, entry);
        let Some(stack) = entry.stack() else { return };
        let totals = &mut self.totals[stack.0 as usize];
        match kind {
            // A peak is a level, which blocks from before the window are a part of.
            ChargeKind::Peak => totals.peak += amount,
            ChargeKind::Mapped => totals.mapped += amount,
            _ if entry.time < self.grid.since => return,
            ChargeKind::Live => totals.live += amount,
            _ => totals.leaked += amount,
        }
        let thread = Thread { pid, tid: entry.tid };
        let time = entry.time.max(self.grid.since);
        add(Charge::instant(kind, thread, Some(stack), amount.bytes, time));
    }
}

/// Takes the records of a pass, and gives the charges that have to wait.
pub(crate) struct HeapTally<'a> {
    ledger: Ledger<'a>,
    processes: FxHashMap<u32, Box<Process>>,
    summary: HeapSummary,
}

impl<'a> HeapTally<'a> {
    pub fn new(
        recording: &'a Recording,
        window: RangeInclusive<u64>,
        follows_blocks: bool,
    ) -> Self {
        let totals = vec![HeapTotals::default(); recording.definitions.stacks.count()];
        let length = recording.duration().min(*window.end()).saturating_sub(*window.start());
        let grid =
            Grid { since: *window.start(), until: *window.end(), step: (length / STEPS).max(1) };
        Self {
            ledger: Ledger { recording, grid, totals, follows_blocks },
            processes: FxHashMap::default(),
            summary: HeapSummary::default(),
        }
    }

    #[inline(always)]
    pub fn process(&mut self, pid: u32) -> ProcessTally<'_, 'a> {
        ProcessTally {
            ledger: &mut self.ledger,
            process: self.processes.entry(pid).or_default(),
            pid,
        }
    }

    /// Takes any record but an allocation.
    pub fn follow(&mut self, record: &Record, add: &mut dyn FnMut(Charge)) {
        let Record { time, thread, body } = *record;
        match body {
            Body::Free(block) => self.process(thread.pid).free(time, block, add),
            Body::Resident { anonymous, files } => {
                let levels = &mut self.processes.entry(thread.pid).or_default().levels;
                levels.note_resident(time, anonymous, files, self.ledger.grid);
            }
            // The old program's blocks go with it, and are no leaks.
            Body::Exec(_) if let Some(process) = self.processes.get_mut(&thread.pid) => {
                process.heap.forget_threads();
                let heap = process.heap.blocks(Pool::Heap);
                for block in Vec::from_iter(heap.chain(process.mappings.blocks(Pool::Mappings))) {
                    self.process(thread.pid).free(time, block, add);
                }
            }
            Body::Exit { .. } => self.settle(thread.pid, time, add),
            Body::Fork { parent } if parent.pid != thread.pid => self.settle(thread.pid, time, add),
            _ => {}
        }
    }

    /// Makes the remaining charges of a process, which has ended or is left at this time.
    fn settle(&mut self, pid: u32, time: u64, add: &mut dyn FnMut(Charge)) {
        let ledger = &mut self.ledger;
        let since = ledger.grid.since;
        let Some(mut process) = self.processes.remove(&pid).filter(|_| time >= since) else {
            return;
        };
        for (book, kind) in
            [(&mut process.heap, ChargeKind::Peak), (&mut process.mappings, ChargeKind::Mapped)]
        {
            book.consider_peak();
            book.at_peak().for_each(|entry| ledger.charge(kind, pid, entry, add));
        }
        for entry in process.heap.live() {
            ledger.charge(ChargeKind::Live, pid, entry, add);
            ledger.charge(ChargeKind::Leaked, pid, entry, add);
        }
        if !process.is_selected {
            return;
        }
        let (time_of_peak, heap) = process.heap.peak();
        let peak = Level { time: time_of_peak.max(since), heap, ..Level::default() };
        let raise = |highest: &mut Option<HighPoint>, level: Level, size: fn(&Level) -> u64| {
            if size(&level) > highest.map_or(0, |it| size(&it.level)) {
                *highest = Some(HighPoint { pid, level });
            }
        };
        raise(&mut self.summary.highest_heap, peak, |level| level.heap);
        raise(
            &mut self.summary.highest_resident,
            process.levels.at_highest_resident,
            Level::resident,
        );
        let levels = process.levels.finish(time, ledger.grid);
        self.summary.levels.entry(pid).or_default().extend(levels);
    }

    pub fn finish(mut self, add: &mut dyn FnMut(Charge)) -> HeapSummary {
        for pid in Vec::from_iter(self.processes.keys().copied()) {
            self.settle(pid, self.ledger.recording.duration(), add);
        }
        let all = (0..).map(StackId).zip(self.ledger.totals);
        let stacks = all.filter(|(_, totals)| *totals != HeapTotals::default()).collect();
        HeapSummary { stacks, ..self.summary }
    }
}

/// The tally, for records that are all of one process.
pub(crate) struct ProcessTally<'tally, 'a> {
    ledger: &'tally mut Ledger<'a>,
    process: &'tally mut Process,
    pid: u32,
}

impl ProcessTally<'_, '_> {
    /// `stack` is the allocation's as the selectors and the shaping leave it, or `None` if it is not
    /// selected. The window does not matter for that.
    #[inline(always)]
    pub fn allocate(&mut self, record: &Record, allocation: &Allocation, stack: Option<StackId>) {
        let Allocation { block, is_carried, .. } = *allocation;
        let Self { ledger, process, .. } = self;
        let is_allocators = || {
            block.pool == Pool::Mappings
                && places::is_in_allocator(ledger.recording, allocation.stack)
        };
        if record.time > ledger.grid.until || is_allocators() {
            return;
        }
        process.is_selected |= stack.is_some();
        let entry = Entry::new(record, block.size, stack);
        let amount = ledger.amount(block.pool, &entry);
        if block.pool == Pool::Heap && !is_carried {
            ledger.totals_of(&entry).into_iter().for_each(|totals| totals.allocated += amount);
        }
        if !ledger.follows_blocks {
            return;
        }
        let book = if block.pool == Pool::Heap { &mut process.heap } else { &mut process.mappings };
        book.insert(block.address, entry, amount.bytes);
        process.note_level(record.time, ledger.grid);
    }

    /// Has the effect of [`Self::allocate`] and then [`Self::free`], for a block of the heap.
    #[inline(always)]
    pub fn allocate_and_free(
        &mut self,
        record: &Record,
        allocation: &Allocation,
        stack: Option<StackId>,
    ) {
        let Self { ledger, process, .. } = self;
        let entry = Entry::new(record, allocation.block.size, stack);
        let amount = ledger.amount(Pool::Heap, &entry);
        let total = process.heap.total.saturating_add(amount.bytes);
        if total > process.heap.peak().1 || record.time > ledger.grid.until {
            self.allocate(record, allocation, stack);
            // Only a block that outlives the window is charged as it is freed.
            return self.free(record.time, allocation.block, &mut |_| {});
        }
        process.is_selected |= stack.is_some();
        if let Some(totals) = ledger.totals_of(&entry) {
            totals.allocated += amount;
            totals.temporary += 1;
        }
        process.heap.note_latest(&entry);
        process.levels.note_totals(record.time, total, process.mappings.total, ledger.grid);
        process.note_level(record.time, ledger.grid);
    }

    #[inline(always)]
    pub fn free(&mut self, time: u64, block: Block, add: &mut dyn FnMut(Charge)) {
        let Self { ledger, process, pid } = self;
        let book = if block.pool == Pool::Heap { &mut process.heap } else { &mut process.mappings };
        if time >= ledger.grid.since {
            book.consider_peak();
        }
        let Some((entry, is_temporary)) =
            book.remove(block.address, ledger.recording.info.bytes_of(block))
        else {
            return;
        };
        if block.pool == Pool::Heap {
            ledger
                .totals_of(&entry)
                .into_iter()
                .for_each(|it| it.temporary += u64::from(is_temporary));
            if time > ledger.grid.until {
                ledger.charge(ChargeKind::Live, *pid, &entry, add);
            }
        }
        process.note_level(time, ledger.grid);
    }
}

impl Process {
    #[inline(always)]
    fn note_level(&mut self, time: u64, grid: Grid) {
        self.levels.note_totals(time, self.heap.total, self.mappings.total, grid);
    }
}
