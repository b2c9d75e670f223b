//! One unit's scopes and rows put together: which function each line belongs to.

use super::rows::{Row, Rows};
use super::scopes::Scope;
use crate::dwarf::declarations::Position;
use crate::range_map::RangeMap;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::sync::OnceLock;

pub(in crate::dwarf) struct UnitCode {
    pub(super) scopes: Vec<Scope>,
    /// Maps addresses to indices in `scopes`.
    ranges: RangeMap<usize>,
    /// The line table, which is read when it is first needed.
    pub(super) rows: OnceLock<Rows>,
    last_lines: OnceLock<FxHashMap<Position, u32>>,
}

impl UnitCode {
    pub(super) fn new(scopes: Vec<Scope>) -> Self {
        let ranges = scopes.iter().enumerate().flat_map(|(index, scope)| {
            // An inlined copy can begin outside its ranges.
            let entry = scope.entry..scope.entry.saturating_add(1);
            scope.ranges.iter().cloned().chain([entry]).map(move |range| (range, index))
        });
        let ranges = ranges.collect();
        Self { scopes, ranges, rows: OnceLock::new(), last_lines: OnceLock::new() }
    }

    pub(super) fn function_at(&self, start: u64) -> Option<usize> {
        let around = self.ranges.covering(start).map(|&(_, index)| index);
        around.filter(|&it| self.scopes[it].call.is_none() && self.scopes[it].entry == start).min()
    }

    /// The scope whose source has the row's line. That need not be the innermost at its address:
    /// in optimised code, one instruction begins statements of callers and callees alike.
    pub(super) fn owner(&self, row: &Row) -> Option<usize> {
        let around = || self.ranges.covering(row.address).map(|&(_, index)| index);
        let declared = |index: usize| &self.scopes[index].declared;
        let may_hold =
            |&index: &usize| declared(index).line <= row.line && declared(index).file == row.file;
        let is_its_call = |index: usize| {
            let Scope { call, entry, declared, .. } = &self.scopes[index];
            let line = call.as_ref().and_then(|call| call.line);
            *entry == row.address && line == row.line && line != declared.line
        };
        let innermost = around().max()?;
        let holders = around().filter(may_hold).filter(|&index| !is_its_call(index));
        let holder = holders.max_by_key(|&index| (declared(index).line, index));

        // gcc leaves some of a copy's statements outside its ranges. One declared inside the holder
        // is a closure, and the lines after it are the holder's.
        let is_beyond_holder = |index: usize| {
            let (Some(holder), Some(call)) = (holder, &self.scopes[index].call) else {
                return true;
            };
            call.caller == holder && call.line < declared(index).line
        };
        let distance = |index: usize| {
            let Scope { ranges, entry, .. } = &self.scopes[index];
            let edges = ranges.iter().flat_map(|range| [range.start, range.end]).chain([*entry]);
            edges.map(|edge| edge.abs_diff(row.address)).min()
        };
        let outliers =
            self.copies_beside(innermost).filter(|&it| is_beyond_holder(it)).filter(may_hold);
        let outliers =
            outliers.filter(|&it| holder.is_none_or(|to| declared(it).line > declared(to).line));
        let outlier =
            outliers.max_by_key(|&index| (declared(index).line, Reverse(distance(index))));
        Some(outlier.or(holder).unwrap_or(innermost))
    }

    /// The indices of all copies that were inlined into the function that contains this scope.
    fn copies_beside(&self, scope: usize) -> impl Iterator<Item = usize> {
        let function = self.scopes[scope].call.as_ref().map_or(scope, |call| call.function);
        let is_inside = move |&it: &usize| {
            self.scopes[it].call.as_ref().is_some_and(|it| it.function == function)
        };
        (function + 1..self.scopes.len()).take_while(is_inside)
    }

    /// The scope that stands for one call in the source. That is this one, unless it is the second
    /// half of a split function.
    pub(super) fn head(&self, mut scope: usize) -> usize {
        while let Some(call) = self.scopes[scope].call.as_ref().filter(|call| call.is_second_half) {
            scope = call.caller;
        }
        scope
    }

    /// The last line that has code in any copy of the function declared there.
    pub(super) fn last_line(&self, rows: &Rows, declared: &Position) -> Option<u32> {
        let read = || {
            let mut last = FxHashMap::<Position, u32>::default();
            for row in &rows.0 {
                let Some((owner, line)) = self.owner(row).zip(row.line) else { continue };
                let declared = &self.scopes[owner].declared;
                if declared.file == row.file {
                    let known = last.entry(declared.clone()).or_default();
                    *known = line.max(*known);
                }
            }
            last
        };
        self.last_lines.get_or_init(read).get(declared).copied()
    }
}
