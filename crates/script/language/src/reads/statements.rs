//! Follows branches and loops.

use super::Walker;
use super::frame::Locals;
use super::values::Values;
use crate::limits;
use crate::parse::Flow;
use crate::program::{Action, Node};
use std::mem::{replace, take};

/// A local that still changes after this many turns of a loop is taken as unknown.
const SETTLING_TURNS: usize = 3;

impl Walker<'_> {
    pub(super) fn statement(&mut self, node: &Node) {
        self.steps += 1;
        self.depth += 1;
        let parts = &*node.parts;
        match &node.action {
            Action::Block => parts.iter().for_each(|part| self.statement(part)),
            Action::If => {
                self.value(&parts[0]);
                let otherwise =
                    |this: &mut Self| parts[2..].iter().for_each(|part| this.statement(part));
                self.either(|this| this.statement(&parts[1]), otherwise);
            }
            Action::Loop => {
                self.repeat(|this| this.value(&parts[0]).is_true(), &parts[2], Some(&parts[1]))
            }
            Action::Foreach(foreach) => {
                let (head, body) = parts.split_at(parts.len() - 1);
                self.values(head);
                let bind = |this: &mut Self| {
                    for &place in foreach.keys.iter().chain(&foreach.value) {
                        this.frame.set(place, Values::Unknown);
                    }
                    None
                };
                self.repeat(bind, &body[0], None);
            }
            Action::Try(message) => {
                let start = self.fork();
                self.frame.tried.push(start);
                self.statement(&parts[0]);
                let failed = self.frame.tried.pop().unwrap_or_default();
                let succeeded = replace(&mut self.frame.locals, failed);
                message.iter().for_each(|&place| self.frame.set(place, Values::Unknown));
                self.statement(&parts[1]);
                self.frame.locals.meet(succeeded);
            }
            Action::Delete(place) => {
                self.values(parts);
                self.frame.set(*place, Values::constant(0));
            }
            Action::Return | Action::Jump(Flow::Leave) => {
                let result = self.values(parts).pop();
                self.frame.leave(&result.unwrap_or_else(|| Values::constant(0)));
            }
            Action::Jump(Flow::Break) => self.frame.broken.meet(take(&mut self.frame.locals)),
            Action::Jump(Flow::Continue) => self.frame.continued.meet(take(&mut self.frame.locals)),
            _ => drop(self.value(node)),
        }
        self.depth -= 1;
    }

    fn fork(&mut self) -> Locals {
        self.steps += self.frame.locals.count();
        self.frame.locals.clone()
    }

    /// Follows two paths from here, of which a run takes one.
    pub(super) fn either<A, B>(
        &mut self,
        first: impl FnOnce(&mut Self) -> A,
        second: impl FnOnce(&mut Self) -> B,
    ) -> (A, B) {
        let start = self.fork();
        let one = first(self);
        let after_first = replace(&mut self.frame.locals, start);
        let other = second(self);
        self.frame.locals.meet(after_first);
        (one, other)
    }

    /// Unrolls a loop while its test is known, and then turns it until the locals settle.
    fn repeat(
        &mut self,
        test: impl Fn(&mut Self) -> Option<bool>,
        body: &Node,
        step: Option<&Node>,
    ) {
        let outer = (take(&mut self.frame.broken), take(&mut self.frame.continued));
        let (mut unrolled, mut settling) = (0, 0);
        while self.frame.locals.0.is_some() {
            if self.is_hurried() {
                self.frame.locals.forget_all();
                unrolled = limits::UNROLLED_TURNS;
            }
            let before = self.fork();
            let goes_on = test(self);
            if goes_on != Some(true) {
                let leaving = self.fork();
                self.frame.broken.meet(leaving);
            }
            if goes_on == Some(false) {
                break;
            }
            self.statement(body);
            self.frame.locals.meet(take(&mut self.frame.continued));
            step.iter().for_each(|step| self.statement(step));
            if goes_on == Some(true) && unrolled < limits::UNROLLED_TURNS {
                unrolled += 1;
                continue;
            }
            let after = replace(&mut self.frame.locals, before.clone());
            self.frame.locals.meet(after);
            if self.frame.locals == before {
                break;
            }
            settling += 1;
            if settling >= SETTLING_TURNS {
                self.frame.locals.forget_changes(&before);
            }
        }
        self.frame.locals = take(&mut self.frame.broken);
        (self.frame.broken, self.frame.continued) = outer;
    }
}
