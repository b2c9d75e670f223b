//! A function's parameters and variables, of which each copy of it may list only some.

use super::file::EntryId;
use super::prototype::{Entry, MAX_STEPS, Types};
use gimli::DwTag;
use tracewright_demangle::demangle;
use tracewright_pattern::parameter_count;

impl Types<'_, '_> {
    fn first_declaration(&self, id: EntryId) -> EntryId {
        let origin = |&id: &EntryId| self.referred(id, gimli::DW_AT_abstract_origin);
        std::iter::successors(Some(id), origin).take(MAX_STEPS as usize).last().unwrap_or(id)
    }

    /// The children of `block` that have this tag, in source order. Where a copy of the block omits
    /// one, the abstract origin's DIE stands in.
    pub(super) fn declared_in(&self, block: EntryId, tag: DwTag) -> Vec<EntryId> {
        let children = |block| self.children(block).unwrap_or_default();
        let listed = |block| -> Vec<EntryId> {
            let unpacked = children(block).into_iter().flat_map(|(id, entry)| match entry.tag() {
                gimli::DW_TAG_GNU_formal_parameter_pack => children(id),
                _ => vec![(id, entry)],
            });
            let is_wanted =
                |it: &Entry| it.tag() == tag && it.attr(gimli::DW_AT_declaration).is_none();
            unpacked.filter(|(_, entry)| is_wanted(entry)).map(|(id, _)| id).collect()
        };
        let origin = |id| self.referred(id, gimli::DW_AT_abstract_origin);
        let mut own: Vec<_> =
            listed(block).into_iter().map(|id| (id, self.first_declaration(id))).collect();
        let mut all = origin(block).map(listed).unwrap_or_default();
        for original in &mut all {
            let declaration = self.first_declaration(*original);
            if let Some(copy) = own.iter().position(|it| it.1 == declaration) {
                *original = own.remove(copy).0;
            }
        }
        all.extend(own.into_iter().map(|(id, _)| id));
        all
    }

    pub(super) fn parameters(&self, scope: EntryId) -> Vec<EntryId> {
        self.declared_in(scope, gimli::DW_TAG_formal_parameter)
    }

    /// Whether DWARF lists fewer parameters than the mangled name. clang may leave out an unused
    /// object that is passed by its address.
    pub(super) fn lacks_parameters(&self, function: EntryId) -> bool {
        let Some(symbol) = self.text(function, gimli::DW_AT_linkage_name) else { return false };
        let listed = self.parameters(function).into_iter().filter(|&id| !self.is_artificial(id));
        listed.count() < parameter_count(&demangle(&symbol))
    }

    /// Whether the compiler added it, as it does `this`.
    pub(super) fn is_artificial(&self, id: EntryId) -> bool {
        self.inherited(id, gimli::DW_AT_artificial).is_some()
    }

    /// The parameters' names. One without a unique name, as in a parameter pack, gets its position
    /// as a suffix.
    pub(super) fn parameter_names(&self, parameters: &[EntryId]) -> Vec<String> {
        let names: Vec<_> = parameters.iter().map(|&id| self.name(id)).collect();
        let own = |(name, position): (&Option<String>, usize)| match name {
            Some(name) if names.iter().flatten().filter(|it| *it == name).count() == 1 => {
                name.clone()
            }
            _ => format!("{}{position}", name.as_deref().unwrap_or("arg")),
        };
        names.iter().zip(1..).map(own).collect()
    }
}
