//! The functions at an address, each with its name, its declaration and its line there.

use super::SymbolAt;
use super::declarations::{Declarations, Position};
use super::file::{EntryId, Files};
use super::functions::InlinedCall;
use super::index::{Index, ParsedUnit};
use super::names::{Names, is_c};
use crate::{Location, UNKNOWN_INLINED};
use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use tracewright_demangle::is_nameless_region;
use tracewright_diagnostic::Diagnostic;
use tracewright_pattern::plain_name;

/// What gfortran calls the main program.
const FORTRAN_MAIN: &str = "MAIN__";

fn is_nested(name: &str) -> bool {
    let scopes = plain_name(name).replace("(anonymous namespace)", "");
    scopes.contains(")::") || scopes.contains(") const::") || scopes.starts_with("main::")
}

struct Describer<'a, 'data> {
    files: &'a Files<'data>,
    names: &'a mut Names,
    /// The unit's index in the main file.
    index: usize,
    unit: &'a mut ParsedUnit,
    symbol_at: SymbolAt<'a>,
}

impl Index<'_> {
    /// The functions at `address` in one unit, innermost first. The list is empty unless the
    /// outermost has a name.
    pub fn frames_in(
        &mut self,
        index: usize,
        address: u64,
        symbol_at: SymbolAt,
        problems: &mut Vec<Diagnostic>,
    ) -> gimli::Result<Vec<Location>> {
        self.parsed(index, problems)?;
        let Self { files, names, parsed, described, .. } = self;
        let Some(Some(unit)) = parsed.get_mut(&index) else { return Ok(Vec::new()) };
        let mut describer = Describer { files, names, index, unit, symbol_at };
        let here = describer.position_of(address)?;
        let (mut file, mut line) = here.clone().map(|it| (it.file, it.line)).unwrap_or_default();
        let Some((function, calls)) = describer.functions_at(address)? else {
            let function = here.and_then(|_| symbol_at(address));
            let located = |function| Location { function, file, line, ..Location::default() };
            return Ok(Vec::from_iter(function.map(located)));
        };

        let mut frames = Vec::with_capacity(calls.len() + 1);
        for call in calls {
            if let Entry::Vacant(entry) = described.entry(call.callee) {
                entry.insert(describer.inlined(&call)?);
            }
            let unknown = || Location { function: UNKNOWN_INLINED.into(), ..Location::default() };
            let callee = described[&call.callee].clone().unwrap_or_else(unknown);
            frames.push(Location { file, line, ..callee });
            file = describer.path(call.file)?;
            line = call.line;
        }
        if let Entry::Vacant(entry) = described.entry(function) {
            entry.insert(describer.outermost(function, address)?);
        }
        let Some(outermost) = described[&function].clone() else { return Ok(Vec::new()) };
        frames.push(Location { file, line, ..outermost });
        Ok(frames)
    }
}

impl Describer<'_, '_> {
    fn functions_at(&mut self, address: u64) -> gimli::Result<Option<(EntryId, Vec<InlinedCall>)>> {
        let ParsedUnit { functions, entries, .. } = self.unit;
        functions.find(address, self.files.unit(*entries)?, *entries, self.files)
    }

    fn path(&mut self, file: Option<u64>) -> gimli::Result<Option<Arc<str>>> {
        let unit = self.files.main.unit(self.index)?;
        Ok(file.and_then(|file| self.unit.lines.path(unit, file)))
    }

    fn position_of(&mut self, address: u64) -> gimli::Result<Option<Position>> {
        let Some((file, line)) = self.unit.lines.find(address) else { return Ok(None) };
        Ok(Some(Position { file: self.path(Some(file))?, line, column: None }))
    }

    fn declared(&mut self, id: EntryId, function: Arc<str>) -> gimli::Result<Location> {
        let source = if is_nameless_region(&function) { self.source_of(id)? } else { None };
        let (id, function) = source.unwrap_or((id, function));
        let declaration = Declarations::new(self.files, self.index).declaration(id, &function)?;
        Ok(Location { function, declaration, ..Location::default() })
    }

    /// Finds the function that contains an OpenMP region, which is the last that the file defines
    /// before it.
    fn source_of(&mut self, region: EntryId) -> gimli::Result<Option<(EntryId, Arc<str>)>> {
        let mut declarations = Declarations::new(self.files, self.index);
        let place = declarations.of_function(region)?;
        let mut earlier = BTreeMap::<_, BTreeMap<_, _>>::new();
        let mut entries = self.files.unit(self.unit.entries)?.unit.entries();
        while let Some(entry) = entries.next_dfs()? {
            let is_defined = entry.attr(gimli::DW_AT_declaration).is_none();
            if entry.tag() != gimli::DW_TAG_subprogram || !is_defined {
                continue;
            }
            let id = EntryId { unit: self.unit.entries, offset: entry.offset() };
            let Position { file, line, .. } = declarations.of_function(id)?;
            // A lambda may have ended by then, but the function around it has not.
            if file == place.file
                && line.is_some_and(|line| Some(line) <= place.line)
                && let Some(name) = self.names.get(self.files, id)?
                && !is_nameless_region(&name)
                && !is_nested(&name)
            {
                earlier.entry(line).or_default().insert(name, id);
            }
        }
        let mut instances = earlier.pop_last().unwrap_or_default().1;
        let Some((name, id)) = instances.pop_first() else { return Ok(None) };
        Ok(Some((id, if instances.is_empty() { name } else { plain_name(&name).into() })))
    }

    fn outermost(&mut self, id: EntryId, address: u64) -> gimli::Result<Option<Location>> {
        let name = match (self.symbol_at)(address) {
            Some(symbol) if &*symbol != FORTRAN_MAIN => Some(symbol),
            symbol => self.names.get(self.files, id)?.or(symbol),
        };
        name.map(|name| self.declared(id, name)).transpose()
    }

    fn inlined(&mut self, call: &InlinedCall) -> gimli::Result<Option<Location>> {
        let Some(name) = self.names.get(self.files, call.callee)? else { return Ok(None) };
        let name = self.symbol_of_out_of_line_copy(call.callee, &name).unwrap_or(name);
        let mut location = self.declared(call.callee, name)?;
        // With only line tables, names are not qualified, and nothing says where they are declared.
        if location.declaration.is_none() && !is_c(self.files.unit(self.unit.entries)?)? {
            location.declaration = self.first_line_of(call)?.map(|it| it.into_declaration(true));
        }
        Ok(Some(location))
    }

    /// The symbol of an inlined function's out-of-line copy. GCC gives a local function's full name
    /// only to that symbol.
    fn symbol_of_out_of_line_copy(&self, origin: EntryId, name: &str) -> Option<Arc<str>> {
        (origin.unit == self.unit.entries).then_some(())?;
        let symbol = (self.symbol_at)(self.unit.functions.out_of_line_copy_of(origin.offset)?)?;
        // The linker may have folded that copy into another function.
        let last_part = |name: &str| plain_name(name).rsplit("::").next().map(str::to_owned);
        (last_part(&symbol) == last_part(name)).then_some(symbol)
    }

    fn first_line_of(&mut self, call: &InlinedCall) -> gimli::Result<Option<Position>> {
        let (_, calls) = self.functions_at(call.start)?.unzip();
        let inner = calls.into_iter().flatten().take_while(|it| it.callee != call.callee).last();
        match inner {
            Some(InlinedCall { file, line, .. }) => {
                Ok(Some(Position { file: self.path(file)?, line, column: None }))
            }
            None => self.position_of(call.start),
        }
    }
}
