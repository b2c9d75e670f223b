//! Follows branches and loops.

use super::Analyzer;
use super::frame::Locals;
use super::values::Values;
use crate::limits;
use crate::parse::Flow;
use crate::program::{Node, Op};
use std::mem::{replace, take};

/// A local that still changes after this many iterations of a loop is taken as unknown.
const ITERATIONS_BEFORE_WIDENING: usize = 3;

impl Analyzer<'_> {
    pub(super) fn statement(&mut self, node: &Node) {
        self.steps += 1;
        self.depth += 1;
        let children = &*node.children;
        match &node.op {
            Op::Block => children.iter().for_each(|part| self.statement(part)),
            Op::If => {
                self.value(&children[0]);
                let otherwise =
                    |this: &mut Self| children[2..].iter().for_each(|part| this.statement(part));
                self.either(|this| this.statement(&children[1]), otherwise);
            }
            Op::Loop => self.repeat(
                |this| this.value(&children[0]).is_true(),
                &children[2],
                Some(&children[1]),
            ),
            Op::Foreach(foreach) => {
                let (head, body) = children.split_at(children.len() - 1);
                self.values(head);
                let bind = |this: &mut Self| {
                    for &lvalue in foreach.keys.iter().chain(&foreach.value) {
                        this.frame.set(lvalue, Values::Unknown);
                    }
                    None
                };
                self.repeat(bind, &body[0], None);
            }
            Op::Try(message) => {
                let start = self.fork();
                self.frame.tried.push(start);
                self.statement(&children[0]);
                let failed = self.frame.tried.pop().unwrap_or_default();
                let succeeded = replace(&mut self.frame.locals, failed);
                message.iter().for_each(|&lvalue| self.frame.set(lvalue, Values::Unknown));
                self.statement(&children[1]);
                self.frame.locals.merge(succeeded);
            }
            Op::Delete(lvalue) => {
                self.values(children);
                self.frame.set(*lvalue, Values::constant(0));
            }
            Op::Return | Op::Jump(Flow::Exit) => {
                let result = self.values(children).pop();
                self.frame.leave(&result.unwrap_or_else(|| Values::constant(0)));
            }
            Op::Jump(Flow::Break) => self.frame.broken.merge(take(&mut self.frame.locals)),
            Op::Jump(Flow::Continue) => self.frame.continued.merge(take(&mut self.frame.locals)),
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
        self.frame.locals.merge(after_first);
        (one, other)
    }

    /// Unrolls a loop while its condition is known, and then iterates until the locals reach a
    /// fixed point.
    fn repeat(
        &mut self,
        test: impl Fn(&mut Self) -> Option<bool>,
        body: &Node,
        step: Option<&Node>,
    ) {
        let outer_broken = take(&mut self.frame.broken);
        let outer_continued = take(&mut self.frame.continued);
        let mut unrolled = 0;
        let mut settling = 0;
        while self.frame.locals.0.is_some() {
            if self.is_over_budget() {
                self.frame.locals.forget_all();
                unrolled = limits::UNROLLED_ITERATIONS;
            }
            let before = self.fork();
            let goes_on = test(self);
            if goes_on != Some(true) {
                let leaving = self.fork();
                self.frame.broken.merge(leaving);
            }
            if goes_on == Some(false) {
                break;
            }
            self.statement(body);
            self.frame.locals.merge(take(&mut self.frame.continued));
            step.iter().for_each(|step| self.statement(step));
            if goes_on == Some(true) && unrolled < limits::UNROLLED_ITERATIONS {
                unrolled += 1;
                continue;
            }
            let after = replace(&mut self.frame.locals, before.clone());
            self.frame.locals.merge(after);
            if self.frame.locals == before {
                break;
            }
            settling += 1;
            if settling >= ITERATIONS_BEFORE_WIDENING {
                self.frame.locals.forget_changes(&before);
            }
        }
        self.frame.locals = take(&mut self.frame.broken);
        self.frame.broken = outer_broken;
        self.frame.continued = outer_continued;
    }
}
