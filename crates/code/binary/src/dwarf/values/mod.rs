//! Works out how to read a variable at a place in the code.
//!
//! `expression` resolves what the user wrote. `location` finds the DWARF expression that holds at
//! the probe, and `machine` turns that into terms over registers and memory.

mod call_layout;
mod catalogue;
mod data_path;
mod expression;
mod globals;
mod location;
mod machine;
mod members;
mod module;
mod operand;
mod path;
mod place;
mod pretty;
mod producer;
mod rust;
mod scope;
mod type_ref;

pub(super) use catalogue::Catalogue;
pub(super) use module::Module;

use super::Arena;
use super::file::{FileId, UnitId};
use super::index::Index;
use super::prototype::Types;
use super::split::load_location_lists;
use crate::error::OrReport;
use crate::{Binary, Convention, DebugSearch, Expression, ExpressionError, ValuePlan};
use crate::{Call, CodeFacts, ProbePosition, Symbolizer, Variable};
use scope::Site;
use std::cell::Cell;
use tracewright_abi::ElfAddress;
use tracewright_diagnostic::Diagnostic;

/// Everything that is needed to resolve variables at one probe.
struct Context<'a, 'data> {
    types: Types<'a, 'data>,
    binary: &'a Binary,
    search: &'a DebugSearch,
    module: &'a Module,
    convention: Convention,
    /// What the instructions of the probed function show.
    facts: CodeFacts,
    probe: ProbePosition,
    /// The function at the probe, or `None` where the code has no DWARF.
    site: Option<Site>,
    /// All of the module's units. It is `None` on a first attempt, since listing them opens every
    /// split file.
    all_units: Option<&'a [UnitId]>,
    missed_all_units: Cell<bool>,
}

impl Symbolizer {
    /// Works out how to read an expression at a probe. A value that exists but cannot be had there
    /// is not an error: the result then says why.
    pub fn read(
        &mut self,
        probe: ProbePosition,
        expression: &Expression,
    ) -> Result<ValuePlan, ExpressionError> {
        let answer = self.with_context(probe, |context| context.read(expression));
        answer.unwrap_or_else(|| Err(expression_error("the file has no DWARF")))
    }

    /// Lists the parameters in order, and then the locals in scope, of which the entry has none. As
    /// a function returns there is only its result, named `return`.
    pub fn variables(&mut self, probe: ProbePosition) -> Vec<Variable> {
        self.with_context(probe, |context| context.variables()).unwrap_or_default()
    }

    /// The parameters and result of the function that starts at `start`, as seen from its entry
    /// point. It is `None` for assembly, and where there is no DWARF.
    pub fn call(&mut self, start: ElfAddress, entry: ElfAddress) -> Option<Call> {
        self.with_context(ProbePosition::Entry { start, entry }, |context| context.call())?
    }

    /// Records what the instructions of the function at `start` show, for later reads of its
    /// values.
    pub fn note_code_facts(&mut self, start: ElfAddress, facts: CodeFacts) {
        self.code_facts.insert(start.0, facts);
    }

    /// Whether a parameter can only be found in the frame, which the prologue has yet to fill.
    pub fn is_readable_only_after_prologue(&mut self, probe: ProbePosition, name: &str) -> bool {
        matches!(probe, ProbePosition::Entry { .. })
            && self.with_context(probe, |context| context.awaits_prologue(name)) == Some(true)
    }

    /// Runs `query` with a context for the probe, and runs it again if it needed all units. Returns
    /// `None` if there is no DWARF.
    fn with_context<T>(
        &mut self,
        probe: ProbePosition,
        query: impl Fn(&Context) -> T,
    ) -> Option<T> {
        let Self { binary, search, debug_info, problems, code_facts, .. } = self;
        let problems = problems.get_mut();
        debug_info.as_mut()?.with_dependent_mut(|arena, index| {
            let covering = index.unit_ranges.covering(scope::address_of(probe));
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
                    facts: code_facts.get(&scope::address_of(probe)).copied().unwrap_or_default(),
                    probe,
                    site: None,
                    all_units: all_units.as_deref(),
                    missed_all_units: Cell::new(false),
                };
                context.site = context.find_site(&near);
                let answer = query(&context);
                if !context.missed_all_units.get() {
                    return Some(answer);
                }
                all_units = Some(list_units(index, problems));
            }
        })
    }
}

impl Context<'_, '_> {
    /// All of the module's units. If they have not been listed yet, this returns none and has the
    /// query run again.
    fn all_units(&self) -> &[UnitId] {
        self.missed_all_units.set(self.all_units.is_none());
        self.all_units.unwrap_or_default()
    }
}

fn expression_error(cause: impl Into<String>) -> ExpressionError {
    ExpressionError { cause: cause.into(), choices: None }
}

/// The unit that holds a unit's DIEs: itself, or its split unit.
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
