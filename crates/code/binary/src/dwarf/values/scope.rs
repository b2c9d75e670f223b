//! The function at a probe, and the variables that its code can name there.

use super::Context;
use crate::ProbePosition;
use crate::dwarf::file::{EntryId, UnitId};
use crate::dwarf::prototype::number;
use gimli::{AttributeValue, DwTag};
use std::ops::Range;

/// The limit on nested blocks and inlined copies. Rust opens a block for every `let`.
const MAX_DEPTH: usize = 1000;

/// The function and the scope that a probe is in.
pub(super) struct Site {
    pub address: u64,
    /// The function that has the frame, and where its code starts.
    pub function: EntryId,
    pub start: u64,
    /// The innermost scope: `function` itself, or a copy that was inlined into it.
    pub scope: EntryId,
    /// The location view of the scope's entry, or `None` if the probe is elsewhere. It tells the
    /// entry from other steps at the same address.
    pub entry_view: Option<u64>,
}

pub(super) struct Local {
    pub name: String,
    pub id: EntryId,
    pub is_parameter: bool,
}

/// An address that the function covers.
pub(super) fn address_of(probe: ProbePosition) -> u64 {
    match probe {
        ProbePosition::Entry { start, .. } | ProbePosition::Return { start } => start.0,
        ProbePosition::Inside { address, .. } => address.0,
    }
}

impl Context<'_, '_> {
    pub(super) fn find_site(&self, near: &[UnitId]) -> Option<Site> {
        let address = address_of(self.probe);
        let given = if let ProbePosition::Inside { scope, .. } = self.probe { scope } else { None };
        let given = given.map(|scope| scope.0);
        let units = given.map(|it| it.unit).into_iter().chain(near.iter().copied());
        let function = units.into_iter().find_map(|unit| {
            let covering = self.catalogue(unit).functions.covering(address);
            // The linker may have folded several functions into one.
            let fitting = covering.filter(|(range, offset)| match (self.probe, given) {
                (_, Some(scope)) => *offset <= scope.offset,
                (ProbePosition::Inside { .. }, _) => true,
                _ => range.start == address,
            });
            Some(EntryId { unit, offset: fitting.map(|&(_, offset)| offset).max()? })
        })?;
        let start = self.entry_address(function)?;
        let (address, scope) = match self.probe {
            ProbePosition::Entry { entry, .. } => (entry.0, function),
            ProbePosition::Return { .. } => (address, function),
            ProbePosition::Inside { .. } => {
                (address, given.unwrap_or_else(|| self.innermost(function)))
            }
        };
        let is_entry = matches!(self.probe, ProbePosition::Entry { .. })
            || self.entry_address(scope) == Some(address);
        let view = number(&self.types.entry(scope)?, gimli::DW_AT_GNU_entry_view).unwrap_or(0);
        Some(Site { address, function, start, scope, entry_view: is_entry.then_some(view) })
    }

    /// Whether none of the function's own instructions has run.
    pub(super) fn is_at_entry(&self) -> bool {
        match self.probe {
            ProbePosition::Entry { .. } => true,
            ProbePosition::Return { .. } => false,
            ProbePosition::Inside { address, .. } => {
                self.site.as_ref().is_some_and(|it| it.start == address.0)
            }
        }
    }

    fn ranges(&self, id: EntryId) -> Vec<Range<u64>> {
        let read = || {
            let unit = self.types.files.unit(id.unit).ok()?;
            let mut entries = unit.entries_raw(Some(id.offset)).ok()?;
            let abbreviation = entries.read_abbreviation().ok()??;
            let placement =
                crate::dwarf::entry::Placement::read(&mut entries, abbreviation).ok()?;
            let mut ranges = Vec::new();
            placement.for_each_range(unit, |range| ranges.push(range)).ok().map(|()| ranges)
        };
        read().unwrap_or_default()
    }

    fn entry_address(&self, id: EntryId) -> Option<u64> {
        let first = self.ranges(id).first().map(|range| range.start);
        match self.types.entry(id)?.attr_value(gimli::DW_AT_entry_pc) {
            None => first,
            Some(AttributeValue::Udata(offset)) => first?.checked_add(offset),
            Some(address) => self.types.files.unit(id.unit).ok()?.attr_address(address).ok()?,
        }
    }

    /// `outer`, and the entries of those tags inside it that cover the probe, outermost first.
    fn nest(&self, outer: EntryId, tags: &[DwTag]) -> Vec<EntryId> {
        let address = address_of(self.probe);
        let inner = |&outer: &EntryId| {
            let mut pending = self.types.children(outer)?;
            while let Some((id, entry)) = pending.pop() {
                let ranges = if tags.contains(&entry.tag()) { self.ranges(id) } else { continue };
                // gcc may have a copy start where it has no instruction of its own.
                let is_copy = entry.tag() == gimli::DW_TAG_inlined_subroutine;
                if ranges.iter().any(|range| range.contains(&address))
                    || (is_copy && self.entry_address(id) == Some(address))
                {
                    return Some(id);
                } else if ranges.is_empty() && entry.tag() == gimli::DW_TAG_lexical_block {
                    pending.extend(
                        self.types.children(id)?.into_iter().filter(|it| it.0.offset > id.offset),
                    );
                }
            }
            None
        };
        std::iter::successors(Some(outer), inner).take(MAX_DEPTH).collect()
    }

    fn innermost(&self, function: EntryId) -> EntryId {
        let tags = [gimli::DW_TAG_lexical_block, gimli::DW_TAG_inlined_subroutine];
        let is_copy = |id: &EntryId| self.types.entry(*id).is_some_and(|it| it.tag() == tags[1]);
        self.nest(function, &tags).into_iter().rfind(is_copy).unwrap_or(function)
    }

    /// The parameters and then the locals, outermost first, so that a later one shadows.
    pub(super) fn locals(&self) -> Vec<Local> {
        let Some(site) = &self.site else { return Vec::new() };
        let blocks = match self.probe {
            ProbePosition::Inside { .. } => self.nest(site.scope, &[gimli::DW_TAG_lexical_block]),
            _ => vec![site.scope],
        };
        let parameters = self.types.parameters(site.scope);
        let named = self.types.parameter_names(&parameters).into_iter().zip(parameters);
        let variables =
            blocks.into_iter().flat_map(|it| self.types.declared_in(it, gimli::DW_TAG_variable));
        let local = |id| Some(Local { name: self.types.name(id)?, id, is_parameter: false });
        let parameters = named.map(|(name, id)| Local { name, id, is_parameter: true });
        parameters.chain(variables.filter_map(local)).collect()
    }
}
