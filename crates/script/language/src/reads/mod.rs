//! Works out before the run what a handler will read. This is abstract interpretation: the handler
//! is run on sets of formulas in place of numbers.

mod expressions;
mod frame;
mod read_set;
mod statements;
mod values;

use crate::program::{Body, Callee, Handler};
use crate::{Formula, Probe, limits};
use frame::Frame;
use read_set::ReadSet;
use rustc_hash::FxHashSet;
use values::Values;

struct Analyzer<'a> {
    handler: &'a Handler,
    functions: &'a [Body],
    read_set: ReadSet,
    frame: Frame,
    at_entry: bool,
    /// The value of each `@entry()`, where the arguments alone settle it.
    entries: Vec<Values>,
    /// The stack of functions whose calls are being followed.
    callers: Vec<usize>,
    /// The calls that were not followed. Each such function is analyzed once at the end, with
    /// unknown arguments.
    skipped: Vec<Callee>,
    depth: usize,
    steps: usize,
}

/// Fills in the probe's reads, arguments and registers, and the inputs of its target values.
/// Returns the number of steps that this took.
pub fn analyze(probe: &mut Probe, handler: &Handler, functions: &[Body]) -> usize {
    let mut analyzer = Analyzer {
        handler,
        functions,
        read_set: ReadSet::new(&probe.needs),
        frame: Frame::new(Vec::new(), 0),
        at_entry: true,
        entries: Vec::new(),
        callers: Vec::new(),
        skipped: Vec::new(),
        depth: 0,
        steps: 0,
    };
    for entry in &handler.entries {
        let values = analyzer.value(entry);
        analyzer.entries.push(values.map(|it| is_of_arguments(it).then(|| it.clone())));
    }
    analyzer.at_entry = false;
    analyzer.body(&handler.body, Vec::new());
    let mut walked = FxHashSet::default();
    while let Some(Callee { function, at_entry }) = analyzer.skipped.pop() {
        if walked.insert(Callee { function, at_entry }) {
            analyzer.at_entry = at_entry;
            analyzer.callers = vec![function];
            let body = &functions[function];
            analyzer.body(body, vec![Values::Unknown; body.locals]);
        }
    }
    analyzer.read_set.report(probe);
    analyzer.steps
}

fn is_of_arguments(formula: &Formula) -> bool {
    match formula {
        Formula::Constant(_) | Formula::Argument(_) => true,
        Formula::Binary(_, a, b) => is_of_arguments(a) && is_of_arguments(b),
        _ => false,
    }
}

impl Analyzer<'_> {
    /// Once this holds, each function and loop is analyzed only once, with all its locals unknown.
    fn is_over_budget(&self) -> bool {
        self.steps > limits::ANALYSIS_STEPS_PER_HANDLER
    }

    fn body(&mut self, body: &Body, arguments: Vec<Values>) -> Values {
        let caller = std::mem::replace(&mut self.frame, Frame::new(arguments, body.locals));
        body.statements.iter().for_each(|statement| self.statement(statement));
        self.frame.leave(&Values::constant(0));
        std::mem::replace(&mut self.frame, caller).result
    }

    fn call(&mut self, function: usize, arguments: Vec<Values>) -> Values {
        let is_deep =
            self.callers.len() >= limits::ANALYSIS_CALL_DEPTH || self.depth > limits::NESTING;
        if is_deep || self.is_over_budget() || self.callers.contains(&function) {
            self.skipped.push(Callee { function, at_entry: self.at_entry });
            return Values::Unknown;
        }
        self.callers.push(function);
        let result = self.body(&self.functions[function], arguments);
        self.callers.pop();
        result
    }
}
