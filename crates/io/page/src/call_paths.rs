//! The critical paths of the slowest spans and calls, which the page draws when one of those is chosen.

use crate::budget::Budget;
use crate::lanes::Lanes;
use crate::notable::Notable;
use crate::series::{RowKey, Series};
use crate::stacks::NOWHERE;
use crate::tables::Table;
use rustc_hash::FxHashMap;
use tracewright_analysis::{Charge, CriticalPaths, Operation, Piece};
use tracewright_recording::{Recording, StackId};

/// How many spans and calls get a path at most.
const MOST_PATHS: usize = 1000;
/// No further call gets a path once those so far have this many pieces.
const MOST_PIECES: usize = 3_000_000;
/// The part of a table's rows that one path may take, as one in this many.
const PARTS_OF_TABLE: usize = 250;

pub struct CallPaths<'a> {
    recording: &'a Recording,
    paths: CriticalPaths,
    /// Their paths are numbered from 1. The whole run's is path 0, if that is what the metric is of.
    calls: Vec<Operation>,
    /// The number of each call's path, by its place among the selected entries.
    numbers: FxHashMap<u64, u32>,
}

impl<'a> CallPaths<'a> {
    /// Picks the calls, and shows `survey` the pieces of their paths.
    pub fn of(
        recording: &'a Recording,
        paths: CriticalPaths,
        notable: &Notable,
        mut survey: impl FnMut(Piece),
    ) -> Self {
        let mut calls = Vec::new();
        let mut numbers = FxHashMap::default();
        let mut pieces = 0;
        for (ordinal, operation) in notable.slowest() {
            if calls.len() == MOST_PATHS || pieces > MOST_PIECES {
                break;
            }
            numbers.entry(ordinal).or_insert_with(|| {
                paths.pieces(recording, vec![operation], |piece| {
                    pieces += 1;
                    survey(piece);
                });
                calls.push(operation);
                calls.len() as u32
            });
        }
        Self { recording, paths, calls, numbers }
    }

    /// Gives the charges of the metric `critical`.
    pub fn charges(&self, mut add: impl FnMut(&Charge)) {
        self.paths.selected_pieces(self.recording, |piece, _| add(&piece.charge()));
    }

    /// The number of an entry's path, or 0 if it has none.
    pub fn number_of(&self, ordinal: u64) -> u32 {
        self.numbers.get(&ordinal).copied().unwrap_or(0)
    }

    /// Adds the stretches that the timeline draws, and the pieces that the flame graph adds up. A row's key is
    /// its path's number, and its mark is its state.
    fn fill(
        &self,
        [stretches, pieces]: &mut [Series; 2],
        lanes: &Lanes,
        stack_rows: &FxHashMap<StackId, u32>,
        budget: Budget,
    ) {
        let most_rows = budget.records.div_ceil(PARTS_OF_TABLE);
        let calls = (1..).zip(self.calls.iter().copied());
        for (number, operation) in
            self.paths.whole_run().map(|run| (0, run)).into_iter().chain(calls)
        {
            let add = |series: &mut Series, piece: Piece, stack| {
                let lane = lanes.index_of(piece.thread);
                let key =
                    RowKey { lane, key: number, stack, mark: piece.state as u32, waiter: NOWHERE };
                series.add(key, piece.start..piece.end, piece.time);
            };
            let mut own = Series::new(
                if number == 0 { budget.records / 10 } else { most_rows },
                operation.duration(),
            );
            self.paths.stretches(operation, |piece| add(&mut own, piece, NOWHERE));
            stretches.append(own);
            if number > 0 {
                let mut own = Series::new(most_rows, operation.duration());
                self.paths.pieces(self.recording, vec![operation], |piece| {
                    add(&mut own, piece, stack_rows.get(&piece.stack).copied().unwrap_or(NOWHERE));
                });
                pieces.append(own);
            }
        }
    }
}

/// The tables of paths, by the names that the scripts know them by. They are empty without `paths`.
pub fn tables(
    paths: Option<&CallPaths>,
    lanes: &Lanes,
    stack_rows: &FxHashMap<StackId, u32>,
    budget: Budget,
) -> [(String, Table); 2] {
    let mut series = [Series::new(usize::MAX, 0), Series::new(usize::MAX, 0)];
    paths.into_iter().for_each(|paths| paths.fill(&mut series, lanes, stack_rows, budget));
    let [stretches, pieces] = series.map(|series| series.into_table("pieces of paths"));
    [("pathStretches".into(), stretches), ("pathPieces".into(), pieces)]
}
