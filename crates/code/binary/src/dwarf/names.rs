//! The qualified name of a function's entry.
//!
//! A linkage name says it all. GCC gives none to lambdas and to functions with internal linkage,
//! so their names are put together from the entries around their declarations.

use super::file::{EntryId, Files, Unit};
use crate::demangle;
use crate::range_map::RangeMap;
use gimli::UnitOffset;
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// Ends cycles of references in corrupt input.
const MAX_STEPS: u32 = 64;

#[derive(Default)]
pub(super) struct Names(FxHashMap<EntryId, Option<Arc<str>>>);

impl Names {
    pub fn get(&mut self, files: &Files, id: EntryId) -> gimli::Result<Option<Arc<str>>> {
        if let Some(known) = self.0.get(&id) {
            return Ok(known.clone());
        }
        let name = qualified(files, id, MAX_STEPS)?.map(Arc::from);
        self.0.insert(id, name.clone());
        Ok(name)
    }
}

fn qualified(files: &Files, mut id: EntryId, mut steps: u32) -> gimli::Result<Option<String>> {
    let mut name = None;
    let (unit, tag) = loop {
        let Some(fewer) = steps.checked_sub(1) else { return Ok(None) };
        steps = fewer;
        let unit = files.unit(id.unit)?;
        let entry = unit.entry(id.offset)?;
        let text = |attribute| {
            Some(unit.attr_string(entry.attr_value(attribute)?).ok()?.to_string_lossy())
        };
        // A linkage name that is not mangled is an assembler alias, such as glibc's `__GI_*`.
        let linkage =
            text(gimli::DW_AT_linkage_name).or_else(|| text(gimli::DW_AT_MIPS_linkage_name));
        if let Some(linkage) = linkage.filter(|l| l.starts_with("_Z") || l.starts_with("_R")) {
            return Ok(Some(demangle(&linkage).into_owned()));
        }
        name = name.or_else(|| text(gimli::DW_AT_name));
        let declaration = entry
            .attr_value(gimli::DW_AT_abstract_origin)
            .or_else(|| entry.attr_value(gimli::DW_AT_specification));
        match declaration.and_then(|reference| files.follow(id, reference)) {
            Some(declaration) => id = declaration,
            None => break (unit, entry.tag()),
        }
    };
    let name = match (&name, tag) {
        (Some(name), _) => name,
        (None, gimli::DW_TAG_namespace) => "(anonymous namespace)",
        (None, gimli::DW_TAG_subprogram | gimli::DW_TAG_inlined_subroutine) => return Ok(None),
        (None, _) => "{unnamed type}",
    };
    let scopes = &files.get(id.unit.file).units[id.unit.index].scopes;
    let scopes = scopes.get_or_init(|| Scopes::parse(unit)).as_ref().map_err(|error| *error)?;
    let scope = match scopes.around(id.offset) {
        Some(offset) => qualified(files, EntryId { offset, ..id }, steps)?,
        None => None,
    };
    Ok(Some(scope.map_or_else(|| name.to_owned(), |scope| format!("{scope}::{name}"))))
}

/// The namespaces, types and functions of a unit, each by the offsets of the entries inside it.
pub(super) struct Scopes(RangeMap<UnitOffset>);

impl Scopes {
    fn parse(unit: Unit) -> gimli::Result<Self> {
        let mut scopes = Vec::new();
        let mut open: Vec<(isize, UnitOffset)> = Vec::new();
        let mut entries = unit.entries_raw(None)?;
        let is_flat = is_c(unit)?;
        while !is_flat && !entries.is_empty() {
            let depth = entries.next_depth();
            let offset = entries.next_offset();
            if let Some(abbreviation) = entries.read_abbreviation()? {
                entries.skip_attributes(abbreviation.attributes())?;
                if abbreviation.has_children() && is_scope(abbreviation.tag()) {
                    open.push((depth, offset));
                }
            } else if let Some((_, scope)) = open.pop_if(|(open, _)| *open == depth - 1) {
                scopes.push((scope.0 as u64 + 1..offset.0 as u64, scope));
            }
        }
        Ok(Self(RangeMap::new(scopes)))
    }

    fn around(&self, entry: UnitOffset) -> Option<UnitOffset> {
        self.0.find(entry.0 as u64).map(|&(_, scope)| scope)
    }
}

pub(super) fn is_c(unit: Unit) -> gimli::Result<bool> {
    use gimli::{DW_LANG_C, DW_LANG_C11, DW_LANG_C17, DW_LANG_C89, DW_LANG_C99};
    Ok(matches!(
        unit.entry(unit.header.root_offset())?.attr_value(gimli::DW_AT_language),
        Some(gimli::AttributeValue::Language(
            DW_LANG_C | DW_LANG_C89 | DW_LANG_C99 | DW_LANG_C11 | DW_LANG_C17
        ))
    ))
}

fn is_scope(tag: gimli::DwTag) -> bool {
    matches!(
        tag,
        gimli::DW_TAG_namespace
            | gimli::DW_TAG_module
            | gimli::DW_TAG_class_type
            | gimli::DW_TAG_structure_type
            | gimli::DW_TAG_union_type
            | gimli::DW_TAG_enumeration_type
            | gimli::DW_TAG_subprogram
    )
}
