//! From a question about a variable at a place in the code to the recipe that answers it.

mod arrival;
mod catalogue;
mod data_path;
mod globals;
mod kinds;
mod location;
mod machine;
mod members;
mod module;
mod operand;
mod path;
mod place;
mod pretty;
mod producer;
mod question;
mod rust;
mod scope;

pub(super) use catalogue::Catalogue;
pub(super) use module::Module;

use super::Arena;
use super::file::{FileId, UnitId};
use super::index::Index;
use super::prototype::Types;
use super::split::load_location_lists;
use crate::error::OrReport;
use crate::{Binary, Convention, DebugSearch, Expression, Misfit, Reading};
use crate::{Call, CodeFacts, Spot, Symbolizer, Variable};
use scope::Site;
use std::cell::Cell;
use tracewright_abi::ElfAddress;
use tracewright_diagnostic::Diagnostic;

/// All that one question is answered from.
struct Context<'a, 'data> {
    types: Types<'a, 'data>,
    binary: &'a Binary,
    search: &'a DebugSearch,
    module: &'a Module,
    convention: Convention,
    /// Of the function at the spot.
    facts: CodeFacts,
    spot: Spot,
    /// None where the code has no DWARF.
    site: Option<Site>,
    /// None on a first attempt, since listing them opens every split file.
    all_units: Option<&'a [UnitId]>,
    missed_all_units: Cell<bool>,
}

impl Symbolizer {
    pub fn read(&mut self, spot: Spot, expression: &Expression) -> Result<Reading, Misfit> {
        let answer = self.ask(spot, |context| context.read(expression));
        answer.unwrap_or_else(|| Err(misfit("the file has no DWARF")))
    }

    /// The parameters in order, and then the locals in scope, of which the entry has none.
    /// As a function returns there is only its result, named `return`.
    pub fn variables(&mut self, spot: Spot) -> Vec<Variable> {
        self.ask(spot, |context| context.variables()).unwrap_or_default()
    }

    /// Of the function that starts at `start`. None for assembly, and where there is no DWARF.
    pub fn call(&mut self, start: ElfAddress, entry: ElfAddress) -> Option<Call> {
        self.ask(Spot::Entry { start, entry }, |context| context.call())?
    }

    pub fn note_code_facts(&mut self, start: ElfAddress, facts: CodeFacts) {
        self.code_facts.insert(start.0, facts);
    }

    /// Whether a parameter can only be found in the frame, which the prologue has yet to fill.
    pub fn is_readable_only_after_prologue(&mut self, spot: Spot, name: &str) -> bool {
        matches!(spot, Spot::Entry { .. })
            && self.ask(spot, |context| context.awaits_prologue(name)) == Some(true)
    }

    fn ask<T>(&mut self, spot: Spot, question: impl Fn(&Context) -> T) -> Option<T> {
        let Self { binary, search, debug_info, problems, code_facts, .. } = self;
        let problems = problems.get_mut();
        debug_info.as_mut()?.with_dependent_mut(|arena, index| {
            let covering = index.unit_ranges.covering(scope::address_of(spot));
            let near: Vec<_> = covering.map(|&(_, unit)| unit).collect();
            let near: Vec<_> = near.into_iter().map(|it| entries_of(index, it, problems)).collect();
            let mut all_units = None;
            loop {
                load_lists(index, arena, problems);
                let mut context = Context {
                    types: Types::over(&index.files),
                    binary,
                    search,
                    module: index.files.main.module.get_or_init(Module::default),
                    convention: Convention::of(binary.arch()),
                    facts: code_facts.get(&scope::address_of(spot)).copied().unwrap_or_default(),
                    spot,
                    site: None,
                    all_units: all_units.as_deref(),
                    missed_all_units: Cell::new(false),
                };
                context.site = context.find_site(&near);
                let answer = question(&context);
                if !context.missed_all_units.get() {
                    return Some(answer);
                }
                all_units = Some(list_units(index, problems));
            }
        })
    }
}

impl Context<'_, '_> {
    /// If there are none yet, the question is asked again.
    fn all_units(&self) -> &[UnitId] {
        self.missed_all_units.set(self.all_units.is_none());
        self.all_units.unwrap_or_default()
    }
}

fn misfit(cause: impl Into<String>) -> Misfit {
    Misfit { cause: cause.into(), choices: None }
}

/// The unit itself, or its split half.
fn entries_of(index: &mut Index, unit: usize, problems: &mut Vec<Diagnostic>) -> UnitId {
    let is_split = index.files.main.unit(unit).is_ok_and(|unit| unit.dwo_id.is_some());
    let split = is_split.then(|| Some(index.parsed(unit, problems).ok()??.entries));
    split.flatten().unwrap_or(UnitId { file: FileId::Main, index: unit })
}

fn list_units(index: &mut Index, problems: &mut Vec<Diagnostic>) -> Vec<UnitId> {
    let own = index.files.main.units.len();
    let shared = index.files.supplement.units.len();
    let shared = (0..shared).map(|index| UnitId { file: FileId::Supplement, index });
    (0..own).map(|unit| entries_of(index, unit, problems)).chain(shared).collect()
}

fn load_lists<'data>(
    index: &mut Index<'data>,
    arena: &'data Arena,
    problems: &mut Vec<Diagnostic>,
) {
    let main = &mut index.files.main;
    if main.module.get().is_none() {
        let names = [".debug_loc", ".debug_loclists"];
        main.load_location_lists(arena, &index.source, names).or_report(problems);
    }
    for split in &mut index.files.split {
        load_location_lists(split, arena).or_report(problems);
    }
}
