//! The values that the locals of one handler or function can hold, as control flow splits and
//! merges.

use super::values::Values;
use crate::program::Lvalue;

/// The locals at one point in the code, or `None` if that point is unreachable.
#[derive(Clone, Default, PartialEq)]
pub struct Locals(pub Option<Vec<Values>>);

impl Locals {
    pub fn merge(&mut self, other: Locals) {
        match (&mut self.0, other.0) {
            (Some(own), Some(other)) => {
                own.iter_mut().zip(other).for_each(|(own, other)| *own = own.union(&other));
            }
            (own @ None, other) => *own = other,
            (_, None) => {}
        }
    }

    pub fn count(&self) -> usize {
        self.0.as_ref().map_or(0, Vec::len)
    }

    pub fn forget_all(&mut self) {
        self.0.iter_mut().for_each(|locals| locals.fill(Values::Unknown));
    }

    /// Makes each local that differs from `before` unknown, so that a loop's analysis ends.
    pub fn forget_changes(&mut self, before: &Locals) {
        for (now, before) in self.0.iter_mut().flatten().zip(before.0.iter().flatten()) {
            if now != before {
                *now = Values::Unknown;
            }
        }
    }
}

pub struct Frame {
    pub locals: Locals,
    /// The locals at the innermost loop's `break` statements, merged.
    pub broken: Locals,
    /// The locals at the innermost loop's `continue` statements, merged.
    pub continued: Locals,
    /// For each open `try`, every value that the locals have held in it, since an error can happen
    /// anywhere.
    pub tried: Vec<Locals>,
    pub result: Values,
}

impl Frame {
    pub fn new(mut arguments: Vec<Values>, locals: usize) -> Self {
        arguments.resize(locals, Values::constant(0));
        Self {
            locals: Locals(Some(arguments)),
            broken: Locals(None),
            continued: Locals(None),
            tried: Vec::new(),
            result: Values::none(),
        }
    }

    pub fn get(&self, lvalue: Lvalue) -> Values {
        match (lvalue, &self.locals.0) {
            (Lvalue::Global(_), _) => Values::Unknown,
            (Lvalue::Local(slot), Some(locals)) => locals[slot].clone(),
            (Lvalue::Local(_), None) => Values::none(),
        }
    }

    pub fn set(&mut self, lvalue: Lvalue, values: Values) {
        let (Lvalue::Local(slot), Some(locals)) = (lvalue, &mut self.locals.0) else { return };
        for tried in self.tried.iter_mut().filter_map(|tried| tried.0.as_mut()) {
            tried[slot] = tried[slot].union(&values);
        }
        locals[slot] = values;
    }

    pub fn leave(&mut self, result: &Values) {
        if self.locals.0.take().is_some() {
            self.result = self.result.union(result);
        }
    }
}
