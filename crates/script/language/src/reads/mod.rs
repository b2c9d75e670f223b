//! Works out before the start what a handler reads, by running it on formulas in place of numbers.

mod expressions;
mod findings;
mod frame;
mod statements;
mod values;

use crate::program::{Body, Handler};
use crate::{Probe, limits};
use findings::Findings;
use frame::Frame;
use rustc_hash::FxHashSet;
use values::Values;

struct Walker<'a> {
    handler: &'a Handler,
    functions: &'a [Body],
    findings: Findings,
    frame: Frame,
    at_entry: bool,
    /// The functions that are being followed.
    callers: Vec<usize>,
    /// Functions with a call that was not followed, and whether it was in `@entry()`.
    skipped: Vec<(usize, bool)>,
    depth: usize,
    steps: usize,
}

/// Fills in the probe's reads, arguments, registers and inputs. Gives the steps that it took.
pub fn foresee(probe: &mut Probe, handler: &Handler, functions: &[Body]) -> usize {
    let mut walker = Walker {
        handler,
        functions,
        findings: Findings::new(&probe.needs),
        frame: Frame::new(Vec::new(), 0),
        at_entry: true,
        callers: Vec::new(),
        skipped: Vec::new(),
        depth: 0,
        steps: 0,
    };
    for entry in &handler.entries {
        walker.value(entry);
    }
    walker.at_entry = false;
    walker.body(&handler.body, Vec::new());
    let mut walked = FxHashSet::default();
    while let Some((function, at_entry)) = walker.skipped.pop() {
        if walked.insert((function, at_entry)) {
            (walker.at_entry, walker.callers) = (at_entry, vec![function]);
            let body = &functions[function];
            walker.body(body, vec![Values::Unknown; body.locals]);
        }
    }
    walker.findings.report(probe);
    walker.steps
}

impl Walker<'_> {
    /// From here on, each function and loop is walked only once, with nothing known.
    fn is_hurried(&self) -> bool {
        self.steps > limits::FOLLOWED_STEPS
    }

    fn body(&mut self, body: &Body, arguments: Vec<Values>) -> Values {
        let caller = std::mem::replace(&mut self.frame, Frame::new(arguments, body.locals));
        body.statements.iter().for_each(|statement| self.statement(statement));
        self.frame.leave(&Values::constant(0));
        std::mem::replace(&mut self.frame, caller).result
    }

    fn call(&mut self, function: usize, arguments: Vec<Values>) -> Values {
        let is_deep = self.callers.len() >= limits::FOLLOWED_CALLS || self.depth > limits::NESTING;
        if is_deep || self.is_hurried() || self.callers.contains(&function) {
            self.skipped.push((function, self.at_entry));
            return Values::Unknown;
        }
        self.callers.push(function);
        let result = self.body(&self.functions[function], arguments);
        self.callers.pop();
        result
    }
}
