//! What one unit names outside its functions, and where its functions are.

use super::Context;
use crate::dwarf::entry::Placement;
use crate::dwarf::file::{EntryId, UnitId};
use crate::dwarf::prototype::{MAX_STEPS, Types};
use crate::range_map::RangeMap;
use gimli::{DwTag, UnitOffset};
use std::ops::Range;
use tracewright_sort::SharedSort;

/// An index of one unit's globals, types and functions.
pub(in crate::dwarf) struct Catalogue<'data> {
    pub(super) variables: Vec<Item<'data>>,
    /// The variables that have a simple location, those inside functions too.
    placed: Vec<UnitOffset>,
    /// The types that the unit defines, without those that it only declares.
    pub(super) types: Vec<Item<'data>>,
    pub(super) functions: RangeMap<UnitOffset>,
    /// The units to which dwz has moved some of this one's DIEs.
    pub(super) imports: Vec<UnitId>,
    /// Named namespaces and structures, each by the offsets of the entries inside it.
    scopes: RangeMap<&'data [u8]>,
}

pub(super) struct Item<'data> {
    pub name: &'data [u8],
    pub tag: DwTag,
    pub offset: UnitOffset,
}

#[derive(Default)]
struct Gathered<'data> {
    variables: Vec<Item<'data>>,
    placed: Vec<UnitOffset>,
    types: Vec<Item<'data>>,
    functions: Vec<(Range<u64>, UnitOffset)>,
    imports: Vec<UnitId>,
    scopes: Vec<(Range<u64>, &'data [u8])>,
}

pub(super) fn is_structure(tag: DwTag) -> bool {
    [gimli::DW_TAG_structure_type, gimli::DW_TAG_class_type, gimli::DW_TAG_union_type]
        .contains(&tag)
}

impl Catalogue<'_> {
    pub(super) fn placed_variables(&self, unit: UnitId) -> impl Iterator<Item = EntryId> {
        self.placed.iter().map(move |&offset| EntryId { unit, offset })
    }
}

impl<'a, 'data> Context<'a, 'data> {
    /// A unit's catalogue, which is built at first use. For a corrupt unit, it has what comes
    /// before the damage.
    pub(super) fn catalogue(&self, unit: UnitId) -> &'a Catalogue<'data> {
        self.types.files.get(unit.file).units[unit.index].catalogue.get_or_init(|| {
            let mut all = Gathered::default();
            all.gather(&self.types, unit).ok();
            let Gathered { variables, placed, types, functions, imports, scopes } = all;
            let functions = RangeMap::new(functions);
            let scopes = RangeMap::new(scopes);
            Catalogue { variables, placed, types, functions, imports, scopes }
        })
    }

    /// The entry that first declares what this one completes.
    pub(super) fn declaration(&self, id: EntryId) -> EntryId {
        let earlier = |&id: &EntryId| {
            let ways = [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification];
            ways.into_iter().find_map(|way| self.types.referred(id, way))
        };
        std::iter::successors(Some(id), earlier).take(MAX_STEPS as usize).last().unwrap_or(id)
    }

    /// The namespaces and structures around an entry's declaration, each followed by `::`.
    pub(super) fn qualifiers(&self, id: EntryId) -> String {
        let id = self.declaration(id);
        let mut around: Vec<_> =
            self.catalogue(id.unit).scopes.covering(id.offset.0 as u64).collect();
        around.shared_sort_by_key(|(range, _)| range.start);
        around.iter().map(|(_, name)| String::from_utf8_lossy(name) + "::").collect()
    }
}

impl<'data> Gathered<'data> {
    fn gather(&mut self, types: &Types<'_, 'data>, id: UnitId) -> gimli::Result<()> {
        let unit = types.files.unit(id)?;
        let mut entries = unit.entries_raw(None)?;
        let mut open: Vec<(isize, usize)> = Vec::new();
        let mut function_depth = None;
        while !entries.is_empty() {
            let depth = entries.next_depth();
            let offset = entries.next_offset();
            let Some(abbreviation) = entries.read_abbreviation()? else { continue };
            while let Some((_, scope)) = open.pop_if(|(open, _)| *open >= depth) {
                self.scopes[scope].0.end = offset.0 as u64;
            }
            function_depth = function_depth.filter(|&function| depth > function);
            let tag = abbreviation.tag();
            let here = EntryId { unit: id, offset };
            if tag == gimli::DW_TAG_subprogram {
                function_depth.get_or_insert(depth);
                Placement::read(&mut entries, abbreviation)?.for_each_range(unit, |range| {
                    self.functions.extend((range.start != 0).then_some((range, offset)));
                })?;
                continue;
            }
            entries.skip_attributes(abbreviation.attributes())?;
            let has = |name| abbreviation.attributes().iter().any(|it| it.name() == name);
            let name = || {
                let (holder, name) = types.inherited(here, gimli::DW_AT_name)?;
                Some(types.files.unit(holder.unit).ok()?.attr_string(name).ok()?.slice())
            };
            let item = || Some(Item { name: name()?, tag, offset });
            let is_declaration = has(gimli::DW_AT_declaration);
            let is_simple = |it: &gimli::AttributeSpecification| {
                it.name() == gimli::DW_AT_location
                    && matches!(it.form(), gimli::DW_FORM_exprloc | gimli::DW_FORM_block1)
            };
            if tag == gimli::DW_TAG_variable && abbreviation.attributes().iter().any(is_simple) {
                self.placed.push(offset);
            }
            match tag {
                gimli::DW_TAG_variable if function_depth.is_none() || is_declaration => {
                    self.variables.extend(item());
                }
                gimli::DW_TAG_member if is_declaration => self.variables.extend(item()),
                gimli::DW_TAG_imported_unit => {
                    self.imports
                        .extend(types.referred(here, gimli::DW_AT_import).map(|it| it.unit));
                }
                gimli::DW_TAG_typedef
                | gimli::DW_TAG_base_type
                | gimli::DW_TAG_enumeration_type => {
                    self.types.extend(item());
                }
                _ if is_structure(tag) && !is_declaration => self.types.extend(item()),
                _ => {}
            }
            if (is_structure(tag) || tag == gimli::DW_TAG_namespace)
                && abbreviation.has_children()
                && let Some(name) = name()
            {
                open.push((depth, self.scopes.len()));
                self.scopes.push((offset.0 as u64 + 1..u64::MAX, name));
            }
        }
        Ok(())
    }
}
