//! Finds the type of the pointer before a `->`, from the target value that the pointer came from.

use super::{Checker, INTEGER};
use crate::error::ScriptResult;
use crate::parse::{AstKind, AstNode, Target};
use crate::program::{Node, Op};
use crate::{Step, Value};

/// How many locals and calls a pointer is followed through.
const DEPTH: usize = 8;

/// `steps`, taken from a pointer that came from `origin`.
fn joined(origin: Target, steps: &Target) -> Target {
    let at = Step::At { is_own_type: origin.is_address };
    Target { root: origin.root, path: [&origin.path[..], &[at], &steps.path].concat(), ..*steps }
}

impl<'a> Checker<'a> {
    /// `children` are the pointer and the indexes.
    pub(super) fn through(&mut self, steps: &Target, tree: &AstNode) -> ScriptResult<Node> {
        let pointer = &tree.children[0];
        let body = self.trees.clone();
        let Some(origin) = self.origin(pointer, &body, DEPTH) else {
            let error = pointer.span.error("the type that this points to is not known");
            return Err(error.advise("use `@cast`, or set it to one `$variable` or `@cast` only"));
        };
        // Only the origin's type matters, so its own inputs are not evaluated again.
        let unused = origin.input_count();
        let zero = || Node::new(Op::Integer(0), Vec::new(), INTEGER, tree.span);
        let mut inputs: Vec<_> = std::iter::repeat_with(zero).take(unused).collect();
        inputs.extend(self.all_typed(&tree.children, INTEGER)?);
        self.target_with(&joined(origin, steps), inputs, tree.span)
    }

    /// The one target value that `tree` can have the type of. `body` has the assignments to its locals.
    fn origin(&mut self, tree: &AstNode, body: &[&'a AstNode], depth: usize) -> Option<Target> {
        let depth = depth.checked_sub(1)?;
        let origin = match &tree.kind {
            AstKind::Target(target) => target.clone(),
            AstKind::Through(steps) => joined(self.origin(&tree.children[0], body, depth)?, steps),
            AstKind::Ternary => {
                self.common_origin(tree.children[1..].iter().collect(), body, depth)?
            }
            AstKind::Call(name) if name == "@entry" => {
                self.origin(tree.children.first()?, body, depth)?
            }
            AstKind::Call(name) => {
                let function = &self.file.functions[self.overload(name, tree.children.len())?];
                let is_alone = self.chain(name, tree.children.len()).count() == 1;
                let results =
                    self.find(&[&function.body], |node| matches!(node.kind, AstKind::Return))?;
                let results = results.iter().flat_map(|node| &node.children).collect();
                let is_parameter =
                    |name: &str| function.parameters.iter().any(|it| it.0.text == name);
                let sets_parameter =
                    |node: &AstNode| node.assigned_name().is_some_and(is_parameter);
                let is_clear = is_alone && self.find(&[&function.body], sets_parameter)?.is_empty();
                self.common_origin(results, &[&function.body], depth).filter(|_| is_clear)?
            }
            AstKind::Variable(name) if !self.is_set_elsewhere(name) => {
                let sets_it = |node: &AstNode| match &node.kind {
                    AstKind::Foreach { keys, value, .. } => {
                        keys.iter().chain(value).any(|it| it.text == *name)
                    }
                    _ => node.assigned_name() == Some(name),
                };
                let value = |node: &'a AstNode| {
                    matches!(node.kind, AstKind::Assign(None)).then(|| &node.children[1])
                };
                let values =
                    self.find(body, sets_it)?.into_iter().map(value).collect::<Option<_>>()?;
                self.common_origin(values, body, depth)?
            }
            _ => return None,
        };
        (origin.pretty == 0 && !origin.root.is_text()).then_some(origin)
    }

    /// Whether this is a global or a parameter, whose values may come from anywhere.
    fn is_set_elsewhere(&self, name: &str) -> bool {
        let parameters =
            self.scope.function.map_or(&[][..], |it| &self.file.functions[it].parameters);
        self.global_slots.contains_key(name) || parameters.iter().any(|it| it.0.text == name)
    }

    /// The origin that all of `values` have, other than null pointers.
    fn common_origin(
        &mut self,
        mut values: Vec<&AstNode>,
        body: &[&'a AstNode],
        depth: usize,
    ) -> Option<Target> {
        values.retain(|value| !matches!(value.kind, AstKind::Literal(Value::Integer(0))));
        let first = self.origin(values.first()?, body, depth)?;
        let mut others = values[1..].iter();
        others
            .all(|value| self.origin(value, body, depth).as_ref() == Some(&first))
            .then_some(first)
    }

    /// The nodes that pass `test`. The search counts towards the limit on a script's size.
    fn find(
        &mut self,
        body: &[&'a AstNode],
        test: impl Fn(&AstNode) -> bool,
    ) -> Option<Vec<&'a AstNode>> {
        let mut found = Vec::new();
        for tree in body {
            self.count_node(tree.span).ok()?;
            tree.walk(&mut |node| {
                self.nodes += 1;
                found.extend(test(node).then_some(node));
            });
        }
        Some(found)
    }
}
