//! Ranges of code that are never run, where jumps can go.

use super::site::{LONG_JUMP, SHORT_JUMP};
use std::collections::BTreeMap;
use std::ops::Range;

const SHORT_REACH: u64 = 128;

/// Maps the start of each range to its end.
#[derive(Clone, Default)]
pub struct Padding(pub BTreeMap<u64, u64>);

impl Padding {
    pub fn holds(&self, range: &Range<u64>) -> bool {
        self.0.range(..=range.start).next_back().is_some_and(|(_, &end)| range.end <= end)
    }

    pub fn add(&mut self, range: Range<u64>) {
        self.0.extend((!range.is_empty()).then_some((range.start, range.end)));
    }

    pub fn take(&mut self, range: Range<u64>) {
        if let Some((&start, &end)) = self.0.range(..=range.start).next_back()
            && !range.is_empty()
            && range.start < end
        {
            self.0.insert(start, range.start);
            self.add(range.end..end);
        }
    }

    /// The padding that a short jump in `code` can reach.
    pub fn around(&self, code: Range<u64>) -> Self {
        let below = self.0.range(..code.end.saturating_add(SHORT_REACH)).rev();
        let near = below.take_while(|(_, end)| end.saturating_add(SHORT_REACH) > code.start);
        Self(near.map(|(&start, &end)| (start, end)).collect())
    }

    /// Takes room for a long jump within reach of a short one at `address`, and returns where it
    /// is.
    pub fn take_island(&mut self, address: u64) -> Option<u64> {
        let from = address + SHORT_JUMP;
        let reach = from.saturating_sub(SHORT_REACH)..from + SHORT_REACH;
        let near = self.0.range(..reach.end).rev().take_while(|(_, end)| **end > reach.start);
        let places = near.map(|(&start, &end)| (start.max(reach.start), end));
        let (island, _) = places.filter(|(start, end)| start + LONG_JUMP <= *end).last()?;
        self.take(island..island + LONG_JUMP);
        Some(island)
    }
}
