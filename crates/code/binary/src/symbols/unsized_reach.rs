//! How far a symbol that states no size may reach without naming someone else's code.
//!
//! The next symbol is no safe limit: stripped functions may lie between. Their unwind records
//! survive stripping, and give them away.

use crate::Binary;
use crate::range_map::RangeMap;
use std::cell::OnceCell;
use std::ops::Range;

pub(super) struct UnsizedReach {
    has_local_symbols: bool,
    unwind_records: OnceCell<RangeMap<()>>,
}

impl UnsizedReach {
    pub fn new(has_local_symbols: bool) -> Self {
        Self { has_local_symbols, unwind_records: OnceCell::new() }
    }

    /// The end of the symbol at the start of `limit`, if there is evidence for one.
    pub fn end(&self, limit: &Range<u64>, binary: &Binary) -> Option<u64> {
        let records = self.unwind_records.get_or_init(|| unwind_records(binary));
        if let Some((record, ())) = records.find(limit.start) {
            return Some(record.end.min(limit.end));
        }
        let fills_section = [".init", ".fini"]
            .into_iter()
            .any(|name| binary.section(name).is_some_and(|section| section.address == limit.start));
        let end = records.next_start(limit.start).map_or(limit.end, |next| next.min(limit.end));
        (self.has_local_symbols || fills_section).then_some(end)
    }
}

fn unwind_records(binary: &Binary) -> RangeMap<()> {
    binary.eh_frame_ranges().into_iter().map(|range| (range, ())).collect()
}
