//! Units whose entries were left in a `.dwo` file, or gathered into a `.dwp` package.

use super::file::{DwarfFile, Unit, load_sections};
use super::{Arena, Reader, corrupt};
use crate::debug_search::{folders_of, path_from_bytes, stale};
use crate::{Binary, DebugSearch, Error};
use gimli::{Section, SectionId};
use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tracewright_diagnostic::Diagnostic;

type Package<'data> = (Binary, Arc<gimli::DwarfPackage<Reader<'data>>>);

/// A package's type units, each of which has its own part of every section.
pub(super) struct PackagedTypes<'data> {
    package: Arc<gimli::DwarfPackage<Reader<'data>>>,
    /// The units, each of which is read when it is first needed. Rows count from 1.
    rows: Vec<OnceCell<Box<DwarfFile<'data>>>>,
}

impl<'data> PackagedTypes<'data> {
    pub fn row_of(&self, signature: gimli::DebugTypeSignature) -> Option<u32> {
        self.package.tu_index.find(signature.0).filter(|&row| (row as usize) < self.rows.len())
    }

    /// The type unit in a row of the index, as a file of its own. That has no units if it is
    /// corrupt.
    pub fn at(&self, row: u32, parent: &gimli::Dwarf<Reader<'data>>) -> &DwarfFile<'data> {
        let read =
            || DwarfFile::new(self.package.tu_sections(row, parent).unwrap_or_default()).into();
        self.rows[row as usize].get_or_init(read)
    }
}

pub(super) struct SplitLoader<'data> {
    arena: &'data Arena,
    binary: Arc<Binary>,
    debug_file: Arc<Binary>,
    search: DebugSearch,
    package: Option<Result<Option<Package<'data>>, Diagnostic>>,
}

impl<'data> SplitLoader<'data> {
    pub fn new(
        arena: &'data Arena,
        binary: Arc<Binary>,
        debug_file: Arc<Binary>,
        search: &DebugSearch,
    ) -> Self {
        Self { arena, binary, debug_file, search: search.clone(), package: None }
    }

    /// The file that continues `skeleton`, and the index of the unit in it.
    pub fn load(
        &mut self,
        skeleton: Unit<'_, 'data>,
        id: gimli::DwoId,
    ) -> Result<(DwarfFile<'data>, usize), Diagnostic> {
        let packaged = self.load_packaged(skeleton, id);
        if let Ok(Some(found)) = packaged {
            return Ok(found);
        }
        let name = skeleton.dwo_name().ok().flatten().and_then(|n| skeleton.attr_string(n).ok());
        let name = path_from_bytes(name.map_or(b"", |name| name.slice()));
        let built = path_from_bytes(skeleton.comp_dir.map_or(b"", |dir| dir.slice())).join(name);
        let mut candidates = vec![built.clone()];
        for folder in folders_of(&self.binary) {
            candidates.push(folder.join(name));
            candidates.extend(name.file_name().map(|name| folder.join(name)));
        }
        let loose = self.search.first_accepted(&candidates, Some(&self.binary), |file| {
            let mut dwarf = load_sections(self.arena, &file, SectionId::dwo_name)?;
            dwarf.make_dwo(skeleton.dwarf);
            let (mut split, index) = adopt(Some(dwarf), skeleton, &file, &self.binary)?;
            split.loose_path = Some(file.path().to_owned());
            Ok(Some((split, index)))
        })?;
        loose.map_or(packaged, |found| Ok(Some(found)))?.ok_or_else(|| self.missing(&built))
    }

    /// The package's type units, or `None` until a package has been opened.
    pub fn packaged_types(&self) -> Option<PackagedTypes<'data>> {
        let Some(Ok(Some((_, package)))) = &self.package else { return None };
        let rows = (0..=package.tu_index.unit_count()).map(|_| OnceCell::new()).collect();
        Some(PackagedTypes { package: package.clone(), rows })
    }

    fn missing(&self, dwo: &Path) -> Diagnostic {
        Diagnostic::new(
            self.binary
                .error(format_args!("split debug file {} is missing", dwo.display()))
                .to_string(),
            "put the .dwo files or a .dwp package beside the program, for inlined functions",
        )
    }

    fn load_packaged(
        &mut self,
        skeleton: Unit<'_, 'data>,
        id: gimli::DwoId,
    ) -> Result<Option<(DwarfFile<'data>, usize)>, Diagnostic> {
        if self.package.is_none() {
            self.package = Some(self.open_package());
        }
        match &self.package {
            Some(Ok(Some((file, package)))) => {
                let dwarf = package.find_cu(id, skeleton.dwarf).map_err(|e| corrupt(file, e))?;
                adopt(dwarf, skeleton, file, &self.binary).map(Some)
            }
            Some(Err(problem)) => Err(problem.clone()),
            _ => Ok(None),
        }
    }

    fn open_package(&self) -> Result<Option<Package<'data>>, Diagnostic> {
        let binary = self.binary.path();
        let debug_file = self.debug_file.path();
        let mut candidates: Vec<PathBuf> = [binary, debug_file]
            .into_iter()
            .flat_map(|path| [Some(path.to_owned()), path.canonicalize().ok()])
            .flatten()
            .map(|path| path.with_added_extension("dwp"))
            .collect();
        candidates.push(debug_file.with_extension("dwp"));
        self.search.first_accepted(&candidates, Some(&self.binary), |file| {
            // The index is checked against every section, so none can be left out.
            let mut failure = None;
            let read = |id: SectionId| {
                let data = id.dwo_name().map_or(Ok(None), |name| file.read_section(name));
                let data = data.map_err(|error| failure = Some(error)).ok().flatten();
                Ok(Reader::new(self.arena.alloc(data.unwrap_or_default()), file.endian()))
            };
            let package = gimli::DwarfPackage::load(read, Reader::new(&[], file.endian()));
            failure.map_or(Ok(()), Err)?;
            let package = package.map_err(|error| corrupt(&file, error))?;
            Ok(Some((file, package.into())))
        })
    }
}

/// Opens a `.dwo` file again to read its location lists. Those of a package were read with it.
pub(super) fn load_location_lists<'data>(
    split: &mut DwarfFile<'data>,
    arena: &'data Arena,
) -> Result<(), Error> {
    let Some(path) = split.loose_path.take() else { return Ok(()) };
    let file = Binary::open(&path)?;
    let entries = file.read_section(".debug_info.dwo")?.unwrap_or_default();
    if entries != split.dwarf.debug_info.reader().slice() {
        return Err(file.error("it has changed since it was first read"));
    }
    split.load_location_lists(arena, &file, [".debug_loc.dwo", ".debug_loclists.dwo"])
}

fn adopt<'data>(
    dwarf: Option<gimli::Dwarf<Reader<'data>>>,
    skeleton: Unit<'_, 'data>,
    file: &Binary,
    owner: &Binary,
) -> Result<(DwarfFile<'data>, usize), Diagnostic> {
    let mismatch = || stale(file, owner, "unit id");
    let mut split = DwarfFile::new(dwarf.ok_or_else(mismatch)?);
    let index = split.adopt(&skeleton).map_err(|error| corrupt(file, error))?;
    Ok((split, index.ok_or_else(mismatch)?))
}
