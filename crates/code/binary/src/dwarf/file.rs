//! The DWARF sections of one file, and its units.

use super::names::Scopes;
use super::split::PackagedTypes;
use super::values::{Catalogue, Module};
use super::{Arena, Reader};
use crate::{Binary, Error};
use gimli::{AttributeValue, DebugInfoOffset, DebugTypeSignature, SectionId, UnitOffset};
use rustc_hash::FxHashMap;
use std::cell::OnceCell;
use std::path::PathBuf;

/// The sections that names and lines need. Location lists and macros are large, and are left
/// unread.
const NEEDED: [SectionId; 11] = [
    SectionId::DebugAbbrev,
    SectionId::DebugAddr,
    SectionId::DebugAranges,
    SectionId::DebugInfo,
    SectionId::DebugLine,
    SectionId::DebugLineStr,
    SectionId::DebugRanges,
    SectionId::DebugRngLists,
    SectionId::DebugStr,
    SectionId::DebugStrOffsets,
    SectionId::DebugTypes,
];

/// Reads the needed sections. `name_of` gives a section's name in this kind of file, or `None` if
/// it cannot have that section.
pub(super) fn load_sections<'data>(
    arena: &'data Arena,
    file: &Binary,
    name_of: fn(SectionId) -> Option<&'static str>,
) -> Result<gimli::Dwarf<Reader<'data>>, Error> {
    let names: Vec<_> = NEEDED.into_iter().filter_map(name_of).collect();
    let contents: &[_] = arena.alloc_extend(file.read_sections(&names)?);
    gimli::Dwarf::load(|id| {
        let index = names.iter().position(|&name| Some(name) == name_of(id));
        Ok(Reader::new(index.map_or(&[], |index| &contents[index]), file.endian()))
    })
}

pub(super) struct DwarfFile<'data> {
    pub dwarf: gimli::Dwarf<Reader<'data>>,
    /// The units of `.debug_info`, and then those of `.debug_types`.
    pub units: Vec<LazyUnit<'data>>,
    /// Maps each type signature to the index of its unit, and the type's offset there.
    types: FxHashMap<DebugTypeSignature, (usize, UnitOffset)>,
    /// The error that ended the list of units early, if any.
    pub damage: Option<gimli::Error>,
    /// `.debug_loc` and `.debug_loclists`, once a variable has been asked for.
    pub location_lists: Option<[Reader<'data>; 2]>,
    /// The path of a `.dwo` file, so that it can be opened again. There are too many to keep open.
    pub loose_path: Option<PathBuf>,
    /// What reading variables needs of the ELF file. Only the main file fills it in.
    pub module: OnceCell<Module>,
}

pub(super) struct LazyUnit<'data> {
    pub header: gimli::UnitHeader<Reader<'data>>,
    parsed: OnceCell<gimli::Result<Box<gimli::Unit<Reader<'data>>>>>,
    pub scopes: OnceCell<gimli::Result<Scopes>>,
    pub catalogue: OnceCell<Catalogue<'data>>,
}

pub(super) type Unit<'file, 'data> = gimli::UnitRef<'file, Reader<'data>>;

impl<'data> DwarfFile<'data> {
    pub fn new(mut dwarf: gimli::Dwarf<Reader<'data>>) -> Self {
        dwarf.populate_abbreviations_cache(gimli::AbbreviationsCacheStrategy::Duplicates);
        let mut of_code = dwarf.units();
        let mut of_types = dwarf.type_units();
        let of_code = std::iter::from_fn(|| of_code.next().transpose());
        let headers = of_code.chain(std::iter::from_fn(|| of_types.next().transpose()));
        let mut units = Vec::new();
        let mut types = FxHashMap::default();
        let mut damage = None;
        for header in headers.map_while(|it| it.inspect_err(|&error| damage = Some(error)).ok()) {
            if let gimli::UnitType::Type { type_signature, type_offset }
            | gimli::UnitType::SplitType { type_signature, type_offset } = header.type_()
            {
                types.insert(type_signature, (units.len(), type_offset));
            }
            units.push(LazyUnit {
                header,
                parsed: OnceCell::new(),
                scopes: OnceCell::new(),
                catalogue: OnceCell::new(),
            });
        }
        Self {
            dwarf,
            units,
            types,
            damage,
            location_lists: None,
            loose_path: None,
            module: OnceCell::new(),
        }
    }

    pub fn load_location_lists(
        &mut self,
        arena: &'data Arena,
        file: &Binary,
        names: [&str; 2],
    ) -> Result<(), Error> {
        let contents: &[_] = arena.alloc_extend(file.read_sections(&names)?);
        let [old, new] = [0, 1].map(|index| Reader::new(&contents[index], file.endian()));
        self.dwarf.locations = gimli::LocationLists::new(old.into(), new.into());
        self.location_lists = Some([old, new]);
        Ok(())
    }

    pub fn unit(&self, index: usize) -> gimli::Result<Unit<'_, 'data>> {
        let unit = &self.units[index];
        let parsed = unit.parsed.get_or_init(|| self.dwarf.unit(unit.header).map(Box::new));
        Ok(parsed.as_ref().map_err(|error| *error)?.unit_ref(&self.dwarf))
    }

    /// Finds the unit that continues `skeleton`, and gives it the skeleton's base addresses.
    pub fn adopt(&mut self, skeleton: &gimli::Unit<Reader<'data>>) -> gimli::Result<Option<usize>> {
        for (index, unit) in self.units.iter_mut().enumerate() {
            let mut parsed = self.dwarf.unit(unit.header)?;
            if parsed.dwo_id == skeleton.dwo_id {
                parsed.copy_relocated_attributes(skeleton);
                unit.parsed = OnceCell::from(Ok(Box::new(parsed)));
                return Ok(Some(index));
            }
        }
        self.damage.map_or(Ok(None), Err)
    }

    /// The last unit that starts at or before `offset`.
    pub fn unit_index(&self, offset: DebugInfoOffset) -> Option<usize> {
        let started =
            |unit: &LazyUnit| unit.header.debug_info_offset().is_some_and(|it| it <= offset);
        self.units.partition_point(started).checked_sub(1)
    }

    fn locate(&self, offset: DebugInfoOffset) -> Option<(usize, UnitOffset)> {
        let index = self.unit_index(offset)?;
        Some((index, offset.to_unit_offset(&self.units[index].header)?))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum FileId {
    Main,
    Supplement,
    Split(usize),
    /// A type unit, by its row in a `.dwp` package's index.
    PackagedType(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct UnitId {
    pub file: FileId,
    pub index: usize,
}

/// Identifies a debugging information entry (DIE) among all of a binary's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct EntryId {
    pub unit: UnitId,
    pub offset: UnitOffset,
}

/// All the files that a binary's DWARF is spread over.
pub(super) struct Files<'data> {
    pub main: DwarfFile<'data>,
    /// The file into which dwz moved shared DWARF. It has no units unless dwz was used.
    pub supplement: DwarfFile<'data>,
    pub split: Vec<DwarfFile<'data>>,
    pub packaged_types: Option<PackagedTypes<'data>>,
}

impl<'data> Files<'data> {
    pub fn get(&self, id: FileId) -> &DwarfFile<'data> {
        match id {
            FileId::Main => &self.main,
            FileId::Supplement => &self.supplement,
            FileId::Split(index) => &self.split[index],
            FileId::PackagedType(row) => self
                .packaged_types
                .as_ref()
                .expect("a package gave the row")
                .at(row, &self.main.dwarf),
        }
    }

    pub fn unit(&self, id: UnitId) -> gimli::Result<Unit<'_, 'data>> {
        self.get(id.file).unit(id.index)
    }

    /// The entry that an attribute of `from` refers to.
    pub fn follow(&self, from: EntryId, reference: AttributeValue<Reader>) -> Option<EntryId> {
        let (file, offset) = match reference {
            AttributeValue::UnitRef(offset) => return Some(EntryId { offset, ..from }),
            AttributeValue::DebugInfoRef(offset) => (from.unit.file, offset),
            AttributeValue::DebugInfoRefSup(offset) => (FileId::Supplement, offset),
            AttributeValue::DebugTypesRef(signature) => {
                let within = |file| {
                    let &(index, offset) = self.get(file).types.get(&signature)?;
                    Some(EntryId { unit: UnitId { file, index }, offset })
                };
                let packaged =
                    || self.packaged_types.as_ref()?.row_of(signature).map(FileId::PackagedType);
                return within(from.unit.file).or_else(|| within(packaged()?));
            }
            _ => return None,
        };
        let (index, offset) = self.get(file).locate(offset)?;
        Some(EntryId { unit: UnitId { file, index }, offset })
    }
}
