//! Where the code of each line begins.

use super::SourcePlace;
use super::load::Code;
use super::rows::Row;
use super::scopes::Scope;
use super::search::Search;
use crate::{Lines, SourcePattern};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;
use tracewright_pattern::Glob;

impl Search<'_, '_> {
    /// Finds the statements on the wanted lines, each with the line that declares its function.
    pub fn statements(
        &mut self,
        pattern: &SourcePattern,
        lines: &Lines,
    ) -> Vec<(SourcePlace, Option<u32>)> {
        let glob = Glob::from(&*pattern.function);
        let mut found = Vec::new();
        let mut seen = FxHashSet::default();
        for code in self.units_for(pattern) {
            let names: Vec<_> =
                code.unit.scopes.iter().map(|scope| self.name(scope, &glob)).collect();
            if names.iter().all(Option::is_none) {
                continue;
            }
            let earlier = found.len();
            for (owner, row) in self.first_rows(&code, pattern, lines) {
                let scope = &code.unit.scopes[owner];
                let Some(name) = names[owner].clone() else { continue };
                let mut place = self.place(scope, name, Some(&row));
                if scope.call.is_none()
                    && let Some(body) = self.prologue_end(&code, scope)
                    && (scope.entry..body.address).contains(&row.address)
                {
                    place.address = self.entries.probe_address(body.address);
                }
                let call = scope.call.as_ref().map(|call| (call.depth, call.line, call.column));
                if seen.insert((place.address, place.function.clone(), place.line, call)) {
                    found.push((place, scope.declared.line));
                }
            }
            let placed: FxHashSet<_> = found[earlier..].iter().map(|it| it.0.address).collect();
            for (scope, name) in code.unit.scopes.iter().zip(names) {
                let place = name.and_then(|name| self.opening(&code, scope, name, pattern, lines));
                if let Some(place) = place.filter(|place| !placed.contains(&place.address))
                    && seen.insert((place.address, place.function.clone(), place.line, None))
                {
                    found.push((place, scope.declared.line));
                }
            }
        }
        found.sort_by_cached_key(|(place, _)| (place.address, place.line, place.function.clone()));
        found
    }

    /// The place for the line that names a function, which has no row if the brace is on the next
    /// line.
    fn opening(
        &mut self,
        code: &Code,
        scope: &Scope,
        name: Arc<str>,
        pattern: &SourcePattern,
        lines: &Lines,
    ) -> Option<SourcePlace> {
        let line = scope.declared.line.filter(|&it| lines.distance(it..=it, Some(it)) == 0)?;
        let is_wanted = scope.call.is_none()
            && !self.entries.is_part(scope.entry)
            && pattern.file_glob().matches(scope.declared.file.as_deref());
        let body = is_wanted.then(|| self.prologue_end(code, scope))??;
        let address = self.entries.probe_address(body.address);
        Some(SourcePlace { address, line: Some(line), ..self.place(scope, name, None) })
    }

    /// The first row of each wanted line in each call, with its scope.
    fn first_rows(
        &mut self,
        code: &Code,
        pattern: &SourcePattern,
        lines: &Lines,
    ) -> Vec<(usize, Row)> {
        let unit = &code.unit;
        let file = pattern.file_glob();
        let mut first = FxHashMap::default();
        for row in self.rows(code).0.iter().filter(|row| row.is_statement) {
            let Some(line) = row.line else { continue };
            let is_wanted = |declared| lines.distance(line..=line, declared) == 0;
            let may_be_wanted = matches!(lines, Lines::Relative(_)) || is_wanted(None);
            if !may_be_wanted || !file.matches(row.file.as_deref()) {
                continue;
            }
            let Some(owner) = unit.owner(row) else { continue };
            let Scope { declared, call, entry, .. } = &unit.scopes[owner];
            let is_second_half =
                call.as_ref().map_or_else(|| self.entries.is_part(*entry), |it| it.is_second_half);
            let repeats_opening = is_second_half && row.line == declared.line;
            if repeats_opening || !is_wanted(declared.line.filter(|_| declared.file == row.file)) {
                continue;
            }
            // Rarely run code is placed ahead of its function, and is the last resort.
            let function = &unit.scopes[call.as_ref().map_or(owner, |call| call.function)];
            let known = first.entry((unit.head(owner), &row.file, line)).or_insert((owner, row));
            if known.1.address < function.entry && function.entry <= row.address {
                *known = (owner, row);
            }
        }
        let mut found: Vec<_> = first.values().map(|&(owner, row)| (owner, row.clone())).collect();
        let mut has_row: FxHashSet<_> = first.into_keys().collect();

        // A line that only calls an inlined function may have no row. It begins with the copy.
        for copy in &unit.scopes {
            let Some(call) = copy.call.as_ref().filter(|call| !call.is_second_half) else {
                continue;
            };
            let declared = &unit.scopes[call.caller].declared;
            if let Some(line) = call.line
                && declared.line.is_some()
                && lines.distance(line..=line, declared.line.filter(|_| declared.file == call.file))
                    == 0
                && file.matches(call.file.as_deref())
                && has_row.insert((unit.head(call.caller), &call.file, line))
            {
                found.push((call.caller, Row::statement(copy.entry, call.file.clone(), line)));
            }
        }
        found
    }
}
