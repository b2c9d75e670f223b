//! Where the source declares a function.

use super::entry::line_number;
use super::file::{EntryId, FileId, Files, UnitId};
use super::lines::full_path;
use super::prototype::Types;
use crate::Declaration;
use rustc_hash::FxHashMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

/// Ends cycles of references in corrupt input.
const MAX_STEPS: u32 = 16;

/// A position in the source, of which DWARF may leave out any part.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Position {
    pub file: Option<Arc<str>>,
    pub line: Option<u32>,
    pub column: Option<u64>,
}

pub(super) struct Declarations<'a, 'data> {
    files: &'a Files<'data>,
    /// The unit of the main file, whose line table names the files of its split half.
    skeleton: usize,
    paths: FxHashMap<(UnitId, u64), Option<Arc<str>>>,
}

impl Position {
    /// Removes `..` from the path, since each unit may reach the same header by a different one.
    pub fn into_declaration(self, is_local: bool) -> Declaration {
        let file = self.file.map(|file| {
            let mut direct = PathBuf::new();
            for part in Path::new(&*file).components() {
                if part != Component::ParentDir || direct.file_name().is_none() {
                    direct.push(part);
                } else {
                    direct.pop();
                }
            }
            direct.to_string_lossy().into()
        });
        let column = self.column.and_then(line_number);
        Declaration { file, line: self.line, column, is_local }
    }
}

impl<'a, 'data> Declarations<'a, 'data> {
    pub fn new(files: &'a Files<'data>, skeleton: usize) -> Self {
        Self { files, skeleton, paths: FxHashMap::default() }
    }

    /// Where a function is declared, or `None` if its DIE does not say.
    pub fn declaration(&mut self, id: EntryId, name: &str) -> gimli::Result<Option<Declaration>> {
        let position = self.of_function(id)?;
        let Some(types) = Types::around(self.files, id).filter(|_| position.line.is_some()) else {
            return Ok(None);
        };
        // Rust's paths are unique, except that its older scheme does not number closures.
        let is_local = match types.is_rust {
            true => name.contains("{{closure}}"),
            false => types.inherited(id, gimli::DW_AT_external).is_none(),
        };
        Ok(Some(position.into_declaration(is_local)))
    }

    /// The position of a function's declaration. GCC gives none for a lambda, so its first
    /// parameter or variable stands in.
    pub fn of_function(&mut self, id: EntryId) -> gimli::Result<Position> {
        let own = self.of(id)?;
        if own.line.is_some() {
            return Ok(own);
        }
        let mut entries = self.files.unit(id.unit)?.unit.entries_raw(Some(id.offset))?;
        while !entries.is_empty()
            && (entries.next_depth() > 0 || entries.next_offset() == id.offset)
        {
            let depth = entries.next_depth();
            let offset = entries.next_offset();
            let Some(abbreviation) = entries.read_abbreviation()? else { continue };
            entries.skip_attributes(abbreviation.attributes())?;
            let is_variable = matches!(
                abbreviation.tag(),
                gimli::DW_TAG_formal_parameter | gimli::DW_TAG_variable
            );
            if depth == 1 && is_variable {
                let inner = self.of(EntryId { offset, ..id })?;
                if inner.line.is_some() {
                    return Ok(inner);
                }
            }
        }
        Ok(own)
    }

    /// The position of a DIE's declaration. A DIE states only what differs from the one that it
    /// refers to, so this follows the references.
    fn of(&mut self, mut id: EntryId) -> gimli::Result<Position> {
        let mut found = Position::default();
        for _ in 0..MAX_STEPS {
            let entry = self.files.unit(id.unit)?.entry(id.offset)?;
            let number = |name| entry.attr(name)?.udata_value();
            found.line = found.line.or(number(gimli::DW_AT_decl_line).and_then(line_number));
            found.column = found.column.or(number(gimli::DW_AT_decl_column));
            if let (None, Some(file)) = (&found.file, number(gimli::DW_AT_decl_file)) {
                found.file = self.path(id.unit, file)?;
            }
            let next = entry
                .attr_value(gimli::DW_AT_abstract_origin)
                .or_else(|| entry.attr_value(gimli::DW_AT_specification));
            let Some(next) = next.and_then(|next| self.files.follow(id, next)) else { break };
            id = next;
        }
        Ok(found)
    }

    pub fn path(&mut self, id: UnitId, file: u64) -> gimli::Result<Option<Arc<str>>> {
        let unit = match id.file {
            FileId::Split(_) => self.files.main.unit(self.skeleton)?,
            _ => self.files.unit(id)?,
        };
        Ok(self.paths.entry((id, file)).or_insert_with(|| full_path(unit, file)).clone())
    }
}
