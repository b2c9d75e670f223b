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

/// Which scopes a search for entries considers.
#[derive(Clone, Copy, PartialEq)]
enum ScopeFilter {
    /// Only inlined copies of functions.
    Inlined,
    /// Inlined copies, and out-of-line functions too.
    All,
}

use super::ScopeId;
use crate::{Lines, SourcePattern, Symbolizer};
use search::Search;
use std::sync::Arc;
use tracewright_abi::ElfAddress;
use tracewright_sort::SharedSort;

/// How many lines are offered in place of one that has no code.
const NEAR_LINES: usize = 4;

/// An instruction that stands for a place in the source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourcePlace {
    /// Where a probe for this place goes.
    pub address: ElfAddress,
    /// The demangled name of the function, which may be an inlined one.
    pub function: Arc<str>,
    /// The path of the source file, or `None` if DWARF does not say.
    pub file: Option<Arc<str>>,
    /// The line, counted from 1, or `None` if DWARF does not say.
    pub line: Option<u32>,
    /// The function or inlined copy whose variables are in scope.
    pub scope: ScopeId,
}

impl Symbolizer {
    /// Finds where each matching inlined call begins, in order of address. The file and line are
    /// those of the function's declaration.
    pub fn inlined_copies(&mut self, pattern: &SourcePattern) -> Vec<SourcePlace> {
        self.search_source(|search| search.scope_entries(pattern, ScopeFilter::Inlined))
            .unwrap_or_default()
    }

    /// Finds one place for each line in each function or inlined copy, in order of address. A
    /// pattern with no lines gives the place after each prologue, and where each inlined call
    /// begins.
    pub fn statements(&mut self, pattern: &SourcePattern) -> Vec<SourcePlace> {
        let found = self.search_source(|search| match &pattern.lines {
            None => search.scope_entries(pattern, ScopeFilter::All),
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

    /// Where the function that starts at `start` is declared. The result's address is its entry
    /// point.
    pub fn declaration(&mut self, start: ElfAddress) -> Option<SourcePlace> {
        self.search_source(|search| search.declaration(start.0))?
    }

    /// Whether the function that starts at `start` is in the pattern's file, and spans one of its
    /// lines.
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

    /// The end of the prologue of the function that starts at `start`. From there on, its
    /// parameters are where DWARF says.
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
