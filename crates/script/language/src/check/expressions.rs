//! Checks expressions.

use super::variables::Access;
use super::{Checker, INTEGER, TEXT};
use crate::error::ScriptResult;
use crate::parse::{AstKind, AstNode, Operator};
use crate::program::{Lvalue, Node, Op, TypeId};
use crate::{Root, Span, Value, limits};

impl Node {
    pub(super) fn new(op: Op, children: Vec<Node>, type_id: TypeId, span: Span) -> Self {
        Self { op, children: children.into(), type_id, span, is_text: false, code: None }
    }

    /// An assignment to a variable that has no keys.
    pub(super) fn assign(lvalue: Lvalue, operator: Option<Operator>, value: Node) -> Self {
        let Node { type_id, span, .. } = value;
        Self::new(Op::Assign { lvalue, operator, returns_old: false }, vec![value], type_id, span)
    }
}

fn operand_type(operator: Operator) -> TypeId {
    if operator == Operator::Concatenate { TEXT } else { INTEGER }
}

impl Checker<'_> {
    pub(super) fn count_node(&mut self, span: Span) -> ScriptResult<()> {
        self.nodes += 1;
        if self.nodes > limits::NODES {
            return Err(span.error(format!("the script has over {} operations", limits::NODES)));
        }
        Ok(())
    }

    pub(super) fn typed(&mut self, tree: &AstNode, expected: TypeId) -> ScriptResult<Node> {
        let node = self.expression(tree)?;
        self.types.unify(expected, node.type_id, node.span)?;
        Ok(node)
    }

    pub(super) fn all_typed(
        &mut self,
        trees: &[AstNode],
        expected: TypeId,
    ) -> ScriptResult<Vec<Node>> {
        trees.iter().map(|tree| self.typed(tree, expected)).collect()
    }

    pub(super) fn expression(&mut self, tree: &AstNode) -> ScriptResult<Node> {
        self.count_node(tree.span)?;
        let children = tree.children.as_slice();
        let span = tree.span;
        let (op, children, type_id) = match &tree.kind {
            AstKind::Literal(Value::Integer(number)) => (Op::Integer(*number), vec![], INTEGER),
            AstKind::Literal(Value::Text(text)) => (Op::Text(text.as_str().into()), vec![], TEXT),
            // SystemTap's library sets this in return probes.
            AstKind::Variable(name)
                if name == "retval"
                    && self.scope.is_return_probe
                    && !self.is_known(name)
                    && children.is_empty() =>
            {
                return self.target(&Root::RawReturn.into(), &[], span);
            }
            AstKind::Variable(_) => {
                let (lvalue, keys, type_id) = self.lvalue(tree, Access::Read)?;
                (Op::Read(lvalue), keys, type_id)
            }
            AstKind::Target(target) => return self.target(target, children, span),
            AstKind::Through(steps) => return self.through(steps, tree),
            AstKind::Bucket => {
                let number = self.typed(&children[1], INTEGER)?;
                return self.bucket(&children[0], number);
            }
            AstKind::Call(name) => return self.call(name, children, span),
            AstKind::Not => (Op::Not, self.all_typed(children, INTEGER)?, INTEGER),
            AstKind::And | AstKind::Or => {
                let op = if matches!(tree.kind, AstKind::And) { Op::And } else { Op::Or };
                (op, self.guarded(children, |this, part| this.typed(part, INTEGER))?, INTEGER)
            }
            AstKind::Binary(operator) => {
                let type_id = operand_type(*operator);
                (Op::Binary(*operator), self.all_typed(children, type_id)?, type_id)
            }
            AstKind::Compare(comparison) => {
                let either = self.types.unknown();
                (Op::Compare(*comparison), self.all_typed(children, either)?, INTEGER)
            }
            AstKind::Match(pattern) => {
                let regex = regex_lite::Regex::new(pattern)
                    .map_err(|error| span.error(format!("bad regular expression: {error}")))?;
                (Op::Match(regex), self.all_typed(children, TEXT)?, INTEGER)
            }
            AstKind::In(name) => {
                let slot = self.global(name, span)?;
                self.globals[slot].is_read = true;
                (Op::In(slot), self.slice(slot, children, span)?, INTEGER)
            }
            AstKind::Ternary => {
                let either = self.types.unknown();
                (
                    Op::Ternary,
                    self.guarded(children, |this, part| this.typed(part, either))?,
                    either,
                )
            }
            AstKind::Assign(_) | AstKind::PostIncrement(_) => {
                let node = self.assignment(tree)?;
                if let Op::Assign { lvalue: Lvalue::Global(slot), .. } = node.op {
                    self.globals[slot].is_read = true;
                }
                return Ok(node);
            }
            AstKind::Accumulate => {
                let (slot, mut nodes) = self.aggregate(&children[0], Access::Write)?;
                nodes.push(self.typed(&children[1], INTEGER)?);
                (Op::Accumulate(slot), nodes, INTEGER)
            }
            // The parser puts no statement here, so this is a wildcard.
            _ => return Err(span.error("`*` is a key only in `foreach`, `delete` and `in`")),
        };
        Ok(Node::new(op, children, type_id, span))
    }

    pub(super) fn assignment(&mut self, tree: &AstNode) -> ScriptResult<Node> {
        let (value, operator, returns_old) = match tree.kind {
            AstKind::PostIncrement(step) => {
                let step = Node::new(Op::Integer(step), vec![], INTEGER, tree.span);
                (step, Some(Operator::Add), true)
            }
            AstKind::Assign(operator) => (self.expression(&tree.children[1])?, operator, false),
            _ => return self.expression(tree),
        };
        let (lvalue, mut children, type_id) = self.lvalue(&tree.children[0], Access::Write)?;
        if let Some(operator) = operator {
            self.types.unify(operand_type(operator), type_id, tree.children[0].span)?;
        }
        self.types.unify(type_id, value.type_id, value.span)?;
        children.push(value);
        Ok(Node::new(Op::Assign { lvalue, operator, returns_old }, children, type_id, tree.span))
    }
}
