//! Looking through the units for what a pattern names.

use super::load::Code;
use super::rows::Row;
use super::scopes::Scope;
use super::{Entries, SourcePlace};
use crate::dwarf::ScopeId;
use crate::dwarf::index::Index;
use crate::{Lines, SourcePattern};
use rustc_hash::FxHashSet;
use std::sync::Arc;
use tracewright_diagnostic::Diagnostic;
use tracewright_pattern::Glob;
use tracewright_sort::SharedSort;

pub(super) struct Search<'a, 'data> {
    pub index: &'a mut Index<'data>,
    pub entries: &'a Entries,
    pub problems: &'a mut Vec<Diagnostic>,
}

impl Search<'_, '_> {
    /// Finds where inlined calls begin and, for out-of-line functions, where their prologues end.
    pub fn scope_entries(
        &mut self,
        pattern: &SourcePattern,
        scopes: super::ScopeFilter,
    ) -> Vec<SourcePlace> {
        let glob = Glob::from(&*pattern.function);
        let mut found = Vec::new();
        let mut seen = FxHashSet::default();
        for code in self.units_for(pattern) {
            for scope in &code.unit.scopes {
                let is_wanted = match &scope.call {
                    Some(call) => !call.is_second_half,
                    None => scopes == super::ScopeFilter::All && !self.entries.is_part(scope.entry),
                };
                let name = is_wanted.then(|| self.name(scope, &glob)).flatten();
                let Some(name) = name.filter(|_| self.fits(&code, scope, pattern)) else {
                    continue;
                };
                // Each unit that shares a template's code describes it again.
                let call = scope.call.as_ref().map(|call| (call.depth, call.line, call.column));
                if seen.insert((scope.entry, name.clone(), call)) {
                    let row = call.is_none().then(|| self.prologue_end(&code, scope)).flatten();
                    found.push(self.place(scope, name, row));
                }
            }
        }
        found.shared_sort_by_key(|place| place.address);
        found
    }

    pub fn declaration(&mut self, start: u64) -> Option<SourcePlace> {
        let (code, function) = self.function_at(start)?;
        let scope = &code.unit.scopes[function];
        Some(self.place(scope, self.name(scope, &"*".into())?, None))
    }

    pub fn after_prologue(&mut self, start: u64) -> Option<SourcePlace> {
        let (code, function) = self.function_at(start)?;
        let scope = &code.unit.scopes[function];
        let row = self.prologue_end(&code, scope)?;
        Some(self.place(scope, self.name(scope, &"*".into())?, Some(row)))
    }

    /// Whether the function is in the pattern's file and lines, or `None` if nothing says where it
    /// is declared.
    pub fn is_in_source(&mut self, start: u64, pattern: &SourcePattern) -> Option<bool> {
        let (code, function) = self.function_at(start)?;
        let scope = &code.unit.scopes[function];
        scope.declared.file.is_some().then(|| self.fits(&code, scope, pattern))
    }

    /// The best known of the scope's names that match.
    pub fn name(&self, scope: &Scope, glob: &Glob) -> Option<Arc<str>> {
        let symbols = scope.call.is_none().then(|| self.entries.names(scope.entry));
        let symbol = symbols.into_iter().flatten().find(|name| glob.matches_function(name));
        symbol.map(Arc::from).or_else(|| scope.name.clone().filter(|it| glob.matches_function(it)))
    }

    fn fits(
        &mut self,
        code: &Code,
        Scope { declared, .. }: &Scope,
        pattern: &SourcePattern,
    ) -> bool {
        pattern.file_glob().matches(declared.file.as_deref())
            && match (&pattern.lines, declared.line) {
                (None | Some(Lines::All), _) => true,
                (Some(_), None) => false,
                (Some(lines), Some(first)) => {
                    let last = code.unit.last_line(self.rows(code), declared).unwrap_or(first);
                    lines.distance(first..=last.max(first), Some(first)) == 0
                }
            }
    }

    /// Makes the place of `row`, or without one, that of the scope's entry and declaration.
    pub fn place(&self, scope: &Scope, function: Arc<str>, row: Option<&Row>) -> SourcePlace {
        let (address, file, line) = match row {
            Some(row) => (row.address, &row.file, row.line),
            None => (scope.entry, &scope.declared.file, scope.declared.line),
        };
        let address = self.entries.probe_address(address);
        SourcePlace { address, function, file: file.clone(), line, scope: ScopeId(scope.id) }
    }

    pub fn prologue_end<'c>(&mut self, code: &'c Code, function: &Scope) -> Option<&'c Row> {
        let range = function.ranges.iter().find(|range| range.contains(&function.entry))?;
        self.rows(code).after_prologue(function.entry..range.end)
    }
}
