//! Which generated function was at which address, and when.

use super::names::name_of;
use rustc_hash::FxHashMap;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;
use tracewright_recording::{Name, Unnamed};

/// Functions are found through the pieces of this many bits that they overlap.
const PIECE_BITS: u32 = 14;
/// One that overlaps more pieces is kept in a list of its own.
const MAX_PIECES: u64 = 64;
/// Further functions stay unnamed, so that no file can take all memory.
const MAX_LOADS: usize = 1 << 23;
const MAX_LARGE_LOADS: usize = 1 << 10;

/// From this offset in a function on, the code is from this line.
pub struct SourceLine {
    pub offset: u64,
    pub file: Arc<str>,
    pub line: u32,
}

/// One function, from when it was put at its address.
#[derive(Clone)]
pub struct Load {
    pub addresses: Range<u64>,
    /// As the runtime spells it.
    pub name: Arc<str>,
    /// In order.
    pub lines: Arc<[SourceLine]>,
    /// It was announced at some moment in this range.
    pub announced: RangeInclusive<u64>,
    /// Whether it may have run before that.
    pub may_be_late: bool,
}

/// What was at an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Unknown,
    /// It may have been any of several functions.
    Reused,
    /// The load with this index.
    Load(u32),
}

impl Verdict {
    /// Each has its own.
    pub fn number(self) -> u32 {
        match self {
            Self::Unknown => 0,
            Self::Reused => 1,
            Self::Load(index) => index + 2,
        }
    }
}

#[derive(Default)]
pub struct Loads {
    all: Vec<Load>,
    by_piece: FxHashMap<u64, Vec<u32>>,
    large: Vec<u32>,
}

impl Loads {
    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn get(&self, index: u32) -> &Load {
        &self.all[index as usize]
    }

    /// Returns its index, unless it is empty or there are too many.
    pub fn add(&mut self, load: Load) -> Option<u32> {
        (!load.addresses.is_empty() && self.all.len() < MAX_LOADS).then_some(())?;
        let index = self.all.len() as u32;
        let pieces = load.addresses.start >> PIECE_BITS..=(load.addresses.end - 1) >> PIECE_BITS;
        if pieces.end() - pieces.start() < MAX_PIECES {
            pieces.for_each(|piece| self.by_piece.entry(piece).or_default().push(index));
        } else {
            (self.large.len() < MAX_LARGE_LOADS).then(|| self.large.push(index))?;
        }
        self.all.push(load);
        Some(index)
    }

    /// What was at `address` throughout those times.
    pub fn at(&self, address: u64, times: RangeInclusive<u64>) -> Verdict {
        let near = self.by_piece.get(&(address >> PIECE_BITS)).into_iter().flatten();
        let covers = |index: &u32| self.get(*index).addresses.contains(&address);
        let mut loads: Vec<_> = near.chain(&self.large).copied().filter(covers).collect();
        loads.sort_unstable_by_key(|&index| (*self.get(index).announced.start(), index));
        let begun =
            loads.partition_point(|&index| self.get(index).announced.start() <= times.end());
        // The last that was surely there from the start has replaced all before it.
        let is_in_place = |&index: &u32| self.get(index).announced.end() <= times.start();
        let first = loads[..begun].iter().rposition(is_in_place).unwrap_or(0);
        match loads[first..begun] {
            [] => {
                let late = loads.first().filter(|&&index| self.get(index).may_be_late);
                late.map_or(Verdict::Unknown, |&index| Verdict::Load(index))
            }
            [ref earlier @ .., last] => {
                let agree =
                    earlier.iter().all(|&index| self.get(index).name == self.get(last).name);
                if agree { Verdict::Load(last) } else { Verdict::Reused }
            }
        }
    }

    /// The name of the code at `address`, by that verdict on it.
    pub fn name(&self, verdict: Verdict, address: u64) -> Name {
        let unnamed =
            |reason| Name { function: "[jit]".into(), unnamed: Some(reason), ..<_>::default() };
        let load = match verdict {
            Verdict::Unknown => return unnamed(Unnamed::NoJitMap),
            Verdict::Reused => return unnamed(Unnamed::ReusedAddress),
            Verdict::Load(index) => self.get(index),
        };
        let name = name_of(&load.name);
        let passed = load.lines.partition_point(|it| it.offset <= address - load.addresses.start);
        match load.lines[..passed].last() {
            Some(at) => Name { file: Some(at.file.clone()), line: Some(at.line), ..name },
            None => name,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each load covers 0x100 to 0x200. The verdicts are for 0x180 at each of those times.
    fn verdicts(loads: &[(&str, RangeInclusive<u64>)], times: &[RangeInclusive<u64>]) -> String {
        let mut all = Loads::default();
        for (name, announced) in loads.iter().cloned() {
            let may_be_late = announced.start() != announced.end();
            let lines = Arc::default();
            all.add(Load {
                addresses: 0x100..0x200,
                name: name.into(),
                lines,
                announced,
                may_be_late,
            });
        }
        let verdict = |times: &RangeInclusive<u64>| match all.at(0x180, times.clone()) {
            Verdict::Unknown => "-",
            Verdict::Reused => "?",
            Verdict::Load(index) => &all.get(index).name,
        };
        times.iter().map(verdict).collect()
    }

    #[test]
    fn exact_times_choose_among_functions_in_any_order() {
        let loads = [("b", 20..=20), ("a", 10..=10)];
        assert_eq!(verdicts(&loads, &[5..=5, 10..=19, 20..=99, 19..=20]), "-ab?");
    }

    #[test]
    fn while_a_replacement_may_have_come_nothing_is_named() {
        let loads = [("a", 10..=20), ("b", 30..=40), ("b", 50..=60)];
        assert_eq!(verdicts(&loads, &[5..=5, 25..=25, 35..=35, 45..=45, 55..=55]), "aa?bb");
    }
}
