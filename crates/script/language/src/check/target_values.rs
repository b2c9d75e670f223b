//! Collects the target values, which are the values of the traced program that a handler names.

use super::{Checker, INTEGER, Scope, TEXT};
use crate::error::ScriptResult;
use crate::parse::{AstKind, AstNode, Target};
use crate::program::{Callee, Node, Op, TargetValueId};
use crate::{Root, Span, TargetValue};
use rustc_hash::FxHashMap;

impl Checker<'_> {
    pub(super) fn target(
        &mut self,
        target: &Target,
        inputs: &[AstNode],
        span: Span,
    ) -> ScriptResult<Node> {
        let mut node = self.target_with(target, Vec::new(), span)?;
        node.children = self.all_typed(inputs, INTEGER)?.into();
        Ok(node)
    }

    pub(super) fn target_with(
        &mut self,
        target: &Target,
        inputs: Vec<Node>,
        span: Span,
    ) -> ScriptResult<Node> {
        let scope = &mut self.scope;
        let &Target { ref root, ref path, pretty, is_address } = target;
        let suits_functions =
            matches!(root, Root::Cast { .. } | Root::Global { .. } | Root::RawReturn);
        let is_allowed = scope.is_program_probe || (suits_functions && scope.function.is_some());
        if !is_allowed {
            return Err(
                span.error("this can only be read in the handler of a probe on the program")
            );
        }
        let at_entry = scope.is_in_entry;
        let is_optional = scope.is_guarded;
        let is_same = |target_value: &TargetValue| {
            (&target_value.root, &target_value.path, target_value.pretty) == (root, path, pretty)
                && (target_value.is_address, target_value.at_entry) == (is_address, at_entry)
        };
        let index = scope.needs.iter().position(is_same).unwrap_or_else(|| {
            let root = root.clone();
            let path = path.clone();
            let inputs = vec![Vec::new(); target.input_count()];
            scope.needs.push(TargetValue {
                root,
                path,
                inputs,
                is_address,
                pretty,
                at_entry,
                is_optional,
                span,
            });
            scope.needs.len() - 1
        });
        let id = TargetValueId { function: scope.function, index };
        scope.has_fetches |= target.input_count() > 0;
        let is_integer = pretty == 0 && !root.is_text();
        Ok(Node::new(Op::Target(id), inputs, if is_integer { INTEGER } else { TEXT }, span))
    }

    /// Checks a test and its branches. What they read is optional if the test has `@defined`.
    pub(super) fn guarded(
        &mut self,
        children: &[AstNode],
        mut branch: impl FnMut(&mut Self, &AstNode) -> ScriptResult<Node>,
    ) -> ScriptResult<Vec<Node>> {
        let was_guarded = self.scope.is_guarded;
        let tests = self.scope.defined_tests;
        let mut nodes = vec![self.typed(&children[0], INTEGER)?];
        self.scope.is_guarded |= self.scope.defined_tests > tests;
        for part in &children[1..] {
            nodes.push(branch(self, part)?);
        }
        self.scope.is_guarded = was_guarded;
        Ok(nodes)
    }

    pub(super) fn defined(&mut self, tree: &AstNode) -> ScriptResult<Node> {
        self.scope.defined_tests += 1;
        let op = match (&tree.kind, tree.children.as_slice()) {
            (AstKind::Call(name), [inner]) if name == "@entry" => {
                return self.at_entry(tree.span, |this| this.defined(inner));
            }
            (AstKind::Target(_) | AstKind::Through(_), _) => match self.expression(tree)?.op {
                Op::Target(id) => {
                    self.scope.needs[id.index].is_optional = true;
                    Op::Defined(id)
                }
                other => other,
            },
            _ => return Err(tree.span.error("expected a `$variable` or `@cast` to test")),
        };
        Ok(Node::new(op, Vec::new(), INTEGER, tree.span))
    }

    pub(super) fn choose_defined(
        &mut self,
        first: &AstNode,
        second: &AstNode,
    ) -> ScriptResult<Node> {
        let test = self.defined(first)?;
        let either = self.types.unknown();
        let was_guarded = std::mem::replace(&mut self.scope.is_guarded, true);
        let children = vec![test, self.typed(first, either)?, self.typed(second, either)?];
        self.scope.is_guarded = was_guarded;
        Ok(Node::new(Op::Ternary, children, either, first.span))
    }

    pub(super) fn at_entry(
        &mut self,
        span: Span,
        check: impl FnOnce(&mut Self) -> ScriptResult<Node>,
    ) -> ScriptResult<Node> {
        if !self.scope.is_return_probe || self.scope.is_in_entry {
            return Err(
                span.error("`@entry` is for the handler of a `.return` probe, and cannot nest")
            );
        }
        self.scope.is_in_entry = true;
        let value = check(self)?;
        self.scope.is_in_entry = false;
        self.scope.uses.entry = true;
        let node = Node::new(Op::Entry(self.scope.entries.len()), vec![], value.type_id, span);
        self.scope.entries.push(value);
        Ok(node)
    }

    /// Adds the uses and target values of each function that `scope` reaches. Returns the index at
    /// which each function's target values start.
    pub(super) fn include_callees(&self, scope: &mut Scope) -> FxHashMap<Callee, usize> {
        let mut target_value_offsets = FxHashMap::default();
        while let Some(Callee { function, at_entry }) = scope.callees.pop() {
            target_value_offsets.entry(Callee { function, at_entry }).or_insert_with(|| {
                let callee = &self.scopes[function];
                let first = scope.needs.len();
                scope.uses.include(callee.uses);
                scope.has_fetches |= callee.has_fetches;
                scope
                    .callees
                    .extend(callee.callees.iter().map(|&inner| Callee { at_entry, ..inner }));
                scope.needs.extend(
                    callee
                        .needs
                        .iter()
                        .map(|target_value| TargetValue { at_entry, ..target_value.clone() }),
                );
                first
            });
        }
        target_value_offsets
    }
}
