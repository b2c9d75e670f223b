//! From places in the source to the addresses where probes go.

mod entries;
mod load;
mod rows;
mod scopes;
mod search;
mod statements;
mod unit;

pub(crate) use entries::Entries;
pub(super) use unit::UnitCode;

use super::ScopeId;
use crate::{Lines, SourcePattern, Symbolizer};
use search::Search;
use std::sync::Arc;
use tracewright_abi::ElfAddress;
use tracewright_sort::SharedSort;

/// How many lines are offered in place of one that has no code.
const NEAR_LINES: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourcePlace {
    pub address: ElfAddress,
    pub function: Arc<str>,
    pub file: Option<Arc<str>>,
    pub line: Option<u32>,
    pub scope: ScopeId,
}

impl Symbolizer {
    /// Where each inlined call begins, in order of address, with its function's declaration.
    pub fn inlined_copies(&mut self, pattern: &SourcePattern) -> Vec<SourcePlace> {
        self.search_source(|search| search.beginnings(pattern, false)).unwrap_or_default()
    }

    /// One place for each line in each function or inlined copy, in order of address. A pattern
    /// with no lines gives the place after each prologue, and where each inlined call begins.
    pub fn statements(&mut self, pattern: &SourcePattern) -> Vec<SourcePlace> {
        let found = self.search_source(|search| match &pattern.lines {
            None => search.beginnings(pattern, true),
            Some(lines) => search.statements(pattern, lines).into_iter().map(|it| it.0).collect(),
        });
        found.unwrap_or_default()
    }

    /// The few lines with code that are nearest to the pattern's, in order.
    pub fn statement_lines_near(&mut self, pattern: &SourcePattern) -> Vec<u32> {
        let wanted = pattern.lines.as_ref().unwrap_or(&Lines::All);
        let all = self.search_source(|search| search.statements(pattern, &Lines::All));
        let ranked = all.into_iter().flatten().filter_map(|(place, declared)| {
            place.line.map(|line| (wanted.distance(line..=line, declared), line))
        });
        let mut ranked: Vec<_> = ranked.collect();
        ranked.shared_sort();
        ranked.dedup();
        let mut lines: Vec<_> = ranked.iter().take(NEAR_LINES).map(|&(_, line)| line).collect();
        lines.shared_sort();
        lines.dedup();
        lines
    }

    /// Of the function that starts there. The address is its entry point.
    pub fn declaration(&mut self, start: ElfAddress) -> Option<SourcePlace> {
        self.search_source(|search| search.declaration(start.0))?
    }

    /// Whether the function that starts there is in the pattern's file, around one of its lines.
    pub fn is_in_source(&mut self, start: ElfAddress, pattern: &SourcePattern) -> bool {
        if pattern.file.is_none() && pattern.lines.is_none() {
            return true;
        }
        let declared = self.search_source(|search| search.is_in_source(start.0, pattern));
        // Assembly can have lines but no declarations.
        declared.flatten().unwrap_or_else(|| {
            let outermost = self.resolve(start).pop().unwrap_or_default();
            let file = outermost.file.or(outermost.declaration.and_then(|it| it.file));
            matches!(pattern.lines, None | Some(Lines::All))
                && pattern.file_glob().matches(file.as_deref())
        })
    }

    /// Where the function that starts there has put its parameters in their places.
    pub fn after_prologue(&mut self, start: ElfAddress) -> Option<SourcePlace> {
        self.search_source(|search| search.after_prologue(start.0))?
    }

    fn search_source<T>(&mut self, find: impl FnOnce(&mut Search) -> T) -> Option<T> {
        let debug_info = self.debug_info.as_mut()?;
        let problems = self.problems.get_mut();
        let entries = &*self
            .entries
            .get_or_insert_with(|| Entries::read(&self.binary, &self.search, problems));
        Some(
            debug_info
                .with_dependent_mut(|_, index| find(&mut Search { index, entries, problems })),
        )
    }
}
