//! Checks expressions.

use super::variables::Access;
use super::{Checker, INTEGER, TEXT};
use crate::mistake::Outcome;
use crate::parse::{Kind, Operator, Tree};
use crate::program::{Action, Node, Place, TypeId};
use crate::{Root, Span, Value, limits};

impl Node {
    pub(super) fn new(action: Action, parts: Vec<Node>, type_id: TypeId, span: Span) -> Self {
        Self { action, parts: parts.into(), type_id, span }
    }
}

fn operand_type(operator: Operator) -> TypeId {
    if operator == Operator::Join { TEXT } else { INTEGER }
}

impl Checker<'_> {
    pub(super) fn count_node(&mut self, span: Span) -> Outcome<()> {
        self.nodes += 1;
        if self.nodes > limits::NODES {
            return Err(span.fault(format!("the script has over {} operations", limits::NODES)));
        }
        Ok(())
    }

    pub(super) fn typed(&mut self, tree: &Tree, expected: TypeId) -> Outcome<Node> {
        let node = self.expression(tree)?;
        self.types.join(expected, node.type_id, node.span)?;
        Ok(node)
    }

    pub(super) fn all_typed(&mut self, trees: &[Tree], expected: TypeId) -> Outcome<Vec<Node>> {
        trees.iter().map(|tree| self.typed(tree, expected)).collect()
    }

    pub(super) fn expression(&mut self, tree: &Tree) -> Outcome<Node> {
        self.count_node(tree.span)?;
        let (parts, span) = (tree.parts.as_slice(), tree.span);
        let (action, parts, type_id) = match &tree.kind {
            Kind::Literal(Value::Integer(number)) => (Action::Integer(*number), vec![], INTEGER),
            Kind::Literal(Value::Text(text)) => (Action::Text(text.as_str().into()), vec![], TEXT),
            // SystemTap's library sets this in return probes.
            Kind::Variable(name)
                if name == "retval"
                    && self.scope.is_return_probe
                    && !self.is_known(name)
                    && parts.is_empty() =>
            {
                return self.target(&Root::RawReturn.into(), &[], span);
            }
            Kind::Variable(_) => {
                let (place, keys, type_id) = self.place(tree, Access::Read)?;
                (Action::Read(place), keys, type_id)
            }
            Kind::Target(target) => return self.target(target, parts, span),
            Kind::Call(name) => return self.call(name, parts, span),
            Kind::Not => (Action::Not, self.all_typed(parts, INTEGER)?, INTEGER),
            Kind::And | Kind::Or => {
                let action = if matches!(tree.kind, Kind::And) { Action::And } else { Action::Or };
                (action, self.guarded(parts, |this, part| this.typed(part, INTEGER))?, INTEGER)
            }
            Kind::Binary(operator) => {
                let type_id = operand_type(*operator);
                (Action::Binary(*operator), self.all_typed(parts, type_id)?, type_id)
            }
            Kind::Compare(comparison) => {
                let either = self.types.unknown();
                (Action::Compare(*comparison), self.all_typed(parts, either)?, INTEGER)
            }
            Kind::Match(pattern) => {
                let regex = regex_lite::Regex::new(pattern)
                    .map_err(|error| span.fault(format!("bad regular expression: {error}")))?;
                (Action::Match(regex), self.all_typed(parts, TEXT)?, INTEGER)
            }
            Kind::In(name) => {
                let slot = self.global(name, span)?;
                self.globals[slot].is_read = true;
                (Action::In(slot), self.slice(slot, parts, span)?, INTEGER)
            }
            Kind::Choose => {
                let either = self.types.unknown();
                (
                    Action::Choose,
                    self.guarded(parts, |this, part| this.typed(part, either))?,
                    either,
                )
            }
            Kind::Assign(_) | Kind::AddAfter(_) => {
                let node = self.assignment(tree)?;
                if let Action::Assign { place: Place::Global(slot), .. } = node.action {
                    self.globals[slot].is_read = true;
                }
                return Ok(node);
            }
            Kind::Accumulate => {
                let (slot, mut nodes) = self.aggregate(&parts[0], Access::Write)?;
                nodes.push(self.typed(&parts[1], INTEGER)?);
                (Action::Accumulate(slot), nodes, INTEGER)
            }
            // The parser puts no statement here, so this is a wildcard.
            _ => return Err(span.fault("`*` is a key only in `foreach`, `delete` and `in`")),
        };
        Ok(Node::new(action, parts, type_id, span))
    }

    pub(super) fn assignment(&mut self, tree: &Tree) -> Outcome<Node> {
        let (value, operator, gives_old) = match tree.kind {
            Kind::AddAfter(step) => {
                let step = Node::new(Action::Integer(step), vec![], INTEGER, tree.span);
                (step, Some(Operator::Add), true)
            }
            Kind::Assign(operator) => (self.expression(&tree.parts[1])?, operator, false),
            _ => return self.expression(tree),
        };
        let (place, mut parts, type_id) = self.place(&tree.parts[0], Access::Write)?;
        if let Some(operator) = operator {
            self.types.join(operand_type(operator), type_id, tree.parts[0].span)?;
        }
        self.types.join(type_id, value.type_id, value.span)?;
        parts.push(value);
        Ok(Node::new(Action::Assign { place, operator, gives_old }, parts, type_id, tree.span))
    }
}
