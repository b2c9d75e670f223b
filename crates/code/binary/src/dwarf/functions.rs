//! The functions of one unit, and what was inlined into each.

use super::entry::Placement;
use super::file::{EntryId, Files, Unit, UnitId};
use super::index::LiveCode;

use crate::range_map::RangeMap;
use gimli::UnitOffset;
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;

pub(super) struct Functions {
    ranges: RangeMap<UnitOffset>,
    bodies: FxHashMap<usize, Body>,
    /// Maps the DIE offset of each inlined function to the start of its out-of-line copy, if it has
    /// one.
    out_of_line_copies: FxHashMap<usize, u64>,
}

struct Body {
    calls: Vec<InlinedCall>,
    /// Indices into `calls`, where a callee comes after its caller.
    ranges: RangeMap<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct InlinedCall {
    pub callee: EntryId,
    pub file: Option<u64>,
    pub line: Option<u32>,
    /// The lowest address of its code.
    pub start: u64,
    caller: Option<usize>,
}

impl Functions {
    pub fn parse(unit: Unit, live: &LiveCode) -> gimli::Result<Self> {
        let mut ranges = Vec::new();
        let mut out_of_line_copies = FxHashMap::default();
        let mut entries = unit.entries_raw(None)?;
        while !entries.is_empty() {
            let offset = entries.next_offset();
            let Some(abbreviation) = entries.read_abbreviation()? else { continue };
            if abbreviation.tag() == gimli::DW_TAG_subprogram {
                let placement = Placement::read(&mut entries, abbreviation)?;
                placement.for_each_range(unit, |range| {
                    if live.starts_at(range.start) {
                        if let Some(gimli::AttributeValue::UnitRef(origin)) = placement.origin {
                            out_of_line_copies.insert(origin.0, range.start);
                        }
                        ranges.push((range, offset));
                    }
                })?;
            } else {
                entries.skip_attributes(abbreviation.attributes())?;
            }
        }
        Ok(Self { ranges: RangeMap::new(ranges), bodies: FxHashMap::default(), out_of_line_copies })
    }

    pub fn out_of_line_copy_of(&self, origin: UnitOffset) -> Option<u64> {
        self.out_of_line_copies.get(&origin.0).copied()
    }

    pub fn starting_at(&self, address: u64) -> Option<UnitOffset> {
        let mut around = self.ranges.covering(address);
        around.find(|(range, _)| range.start == address).map(|&(_, offset)| offset)
    }

    /// The function at `address`, and the calls inlined there, innermost first.
    pub fn find<'data>(
        &mut self,
        address: u64,
        unit: Unit<'_, 'data>,
        unit_id: UnitId,
        files: &Files<'data>,
    ) -> gimli::Result<Option<(EntryId, Vec<InlinedCall>)>> {
        let Some(&(_, offset)) = self.ranges.find(address) else { return Ok(None) };
        let function = EntryId { unit: unit_id, offset };
        let body = match self.bodies.entry(offset.0) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Body::parse(unit, function, files)?),
        };
        let innermost = body.ranges.covering(address).map(|&(_, index)| index).max();
        let call = |index: Option<usize>| index.map(|index| &body.calls[index]);
        let calls = std::iter::successors(call(innermost), move |inner| call(inner.caller));
        Ok(Some((function, calls.copied().collect())))
    }
}

/// The abstract origin of each inlined call in a unit.
pub(super) fn inlined_origins(files: &Files, id: UnitId) -> gimli::Result<Vec<EntryId>> {
    let unit = files.unit(id)?;
    let mut origins = Vec::new();
    let mut entries = unit.entries_raw(None)?;
    while !entries.is_empty() {
        let offset = entries.next_offset();
        let Some(abbreviation) = entries.read_abbreviation()? else { continue };
        if abbreviation.tag() == gimli::DW_TAG_inlined_subroutine {
            let origin = Placement::read(&mut entries, abbreviation)?.origin;
            origins.extend(origin.and_then(|to| files.follow(EntryId { unit: id, offset }, to)));
        } else {
            entries.skip_attributes(abbreviation.attributes())?;
        }
    }
    Ok(origins)
}

impl Body {
    fn parse<'data>(
        unit: Unit<'_, 'data>,
        function: EntryId,
        files: &Files<'data>,
    ) -> gimli::Result<Self> {
        let mut calls = Vec::new();
        let mut ranges = Vec::new();
        let mut open_calls: Vec<(isize, usize)> = Vec::new();
        let mut nested_function_depth = None;
        let mut entries = unit.entries_raw(Some(function.offset))?;
        loop {
            let depth = entries.next_depth();
            let offset = entries.next_offset();
            if entries.is_empty() || (depth <= 0 && offset != function.offset) {
                return Ok(Self { calls, ranges: RangeMap::new(ranges) });
            }
            let Some(abbreviation) = entries.read_abbreviation()? else { continue };
            nested_function_depth = nested_function_depth.filter(|&nested| depth > nested);
            if depth > 0 && abbreviation.tag() == gimli::DW_TAG_subprogram {
                nested_function_depth.get_or_insert(depth);
            }
            while open_calls.pop_if(|(open, _)| *open >= depth).is_some() {}
            if abbreviation.tag() != gimli::DW_TAG_inlined_subroutine
                || nested_function_depth.is_some()
            {
                entries.skip_attributes(abbreviation.attributes())?;
                continue;
            }
            let placement = Placement::read(&mut entries, abbreviation)?;
            let index = calls.len();
            let mut start = u64::MAX;
            placement.for_each_range(unit, |range| {
                start = start.min(range.start);
                ranges.push((range, index));
            })?;
            // Naming by the origin lets all copies of a function share one cached name.
            let origin = placement.origin.and_then(|origin| files.follow(function, origin));
            calls.push(InlinedCall {
                callee: origin.unwrap_or(EntryId { offset, ..function }),
                file: placement.call_file,
                line: placement.call_line,
                start,
                caller: open_calls.last().map(|&(_, caller)| caller),
            });
            open_calls.push((depth, index));
        }
    }
}
