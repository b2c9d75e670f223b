//! Reading only as much of the units as a search needs, and only once.

use super::rows::{self, Rows};
use super::search::Search;
use super::{UnitCode, scopes};
use crate::SourcePattern;
use crate::dwarf::corrupt;
use std::sync::Arc;

/// A unit that has been read for a search.
pub(super) struct Code {
    /// The unit's index in the main file.
    index: usize,
    pub unit: Arc<UnitCode>,
}

impl Search<'_, '_> {
    /// Reads the units that may match, skipping those whose line tables name no matching file.
    pub fn units_for(&mut self, pattern: &SourcePattern) -> Vec<Code> {
        let main = &self.index.files.main;
        let file = pattern.file_glob();
        let has_file = |unit| rows::paths(unit).any(|path| file.matches(path.as_deref()));
        let may_match =
            |&index: &usize| pattern.file.is_none() || main.unit(index).map_or(true, has_file);
        let indices: Vec<_> = (0..main.units.len()).filter(may_match).collect();
        indices.into_iter().map(|index| self.code(index)).collect()
    }

    /// The unit of the function that starts at `start`, and the function's index among its scopes.
    pub fn function_at(&mut self, start: u64) -> Option<(Code, usize)> {
        let units: Vec<_> = self.index.unit_ranges.covering(start).map(|&(_, unit)| unit).collect();
        units.into_iter().find_map(|index| {
            let code = self.code(index);
            code.unit.function_at(start).map(|function| (code, function))
        })
    }

    pub fn rows<'c>(&mut self, code: &'c Code) -> &'c Rows {
        code.unit.rows.get_or_init(|| {
            let unit = self.index.files.main.unit(code.index);
            let rows = unit.and_then(|unit| Rows::read(unit, &self.index.live));
            self.or_empty(rows)
        })
    }

    fn code(&mut self, index: usize) -> Code {
        if !self.index.code.contains_key(&index) {
            let entries = self.index.entries_of(index, self.problems);
            let scopes = scopes::read(self.index, entries, index);
            let unit = UnitCode::new(self.or_empty(scopes));
            self.index.code.insert(index, unit.into());
        }
        Code { index, unit: self.index.code[&index].clone() }
    }

    fn or_empty<T: Default>(&mut self, outcome: gimli::Result<T>) -> T {
        outcome.unwrap_or_else(|error| {
            self.index.report(corrupt(&self.index.source, error), self.problems);
            T::default()
        })
    }
}
