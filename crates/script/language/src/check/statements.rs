//! Checks statements.

use super::variables::Access;
use super::{Checker, INTEGER, TEXT};
use crate::error::ScriptResult;
use crate::parse::{AstKind, AstNode, Flow, Name, Sort, SortBy};
use crate::program::{Foreach, Lvalue, Node, Op};

type Checked = ScriptResult<(Op, Vec<Node>)>;

impl Checker<'_> {
    pub(super) fn statement(&mut self, tree: &AstNode) -> ScriptResult<Node> {
        self.count_node(tree.span)?;
        let children = tree.children.as_slice();
        let span = tree.span;
        let (op, children) = match &tree.kind {
            AstKind::Block => (Op::Block, self.statements(children)?),
            AstKind::If => (Op::If, self.guarded(children, Self::statement)?),
            AstKind::Loop => {
                let test = self.typed(&children[0], INTEGER)?;
                let step = self.statement(&children[1])?;
                (Op::Loop, vec![test, step, self.loop_body(&children[2])?])
            }
            AstKind::Foreach { keys, value, sort }
                if matches!(children[0].kind, AstKind::Call(_)) =>
            {
                let ([key], None) = (&keys[..], sort) else {
                    return Err(span.error("a histogram has one key, and cannot be sorted"));
                };
                (Op::Block, self.foreach_bucket(children, key, value.as_ref())?)
            }
            AstKind::Foreach { keys, value, sort } => self.foreach(children, keys, value, *sort)?,
            AstKind::Try(message) => {
                let lvalue = message.as_ref().map(|name| self.bind(name, TEXT)).transpose()?;
                let was_in_try = std::mem::replace(&mut self.scope.is_in_try, true);
                let body = self.statement(&children[0])?;
                self.scope.is_in_try = was_in_try;
                (Op::Try(lvalue), vec![body, self.statement(&children[1])?])
            }
            AstKind::Delete => self.delete(&children[0])?,
            AstKind::Return => {
                let outside = || span.error("`return` is for functions").advise("use `next`");
                let result = self.signatures[self.scope.function.ok_or_else(outside)?].result;
                (Op::Return, self.all_typed(children, result)?)
            }
            AstKind::Jump(Flow::Exit) if let Some(function) = self.scope.function => {
                (Op::Return, vec![self.next_overload(function, span)?])
            }
            AstKind::Jump(Flow::Break | Flow::Continue) if !self.scope.is_in_loop => {
                return Err(span.error("this is not inside a loop"));
            }
            AstKind::Jump(flow) => (Op::Jump(*flow), Vec::new()),
            AstKind::Assign(_) | AstKind::PostIncrement(_) => return self.assignment(tree),
            _ => return self.expression(tree),
        };
        Ok(Node::new(op, children, INTEGER, span))
    }

    fn statements(&mut self, trees: &[AstNode]) -> ScriptResult<Vec<Node>> {
        trees.iter().map(|tree| self.statement(tree)).collect()
    }

    pub(super) fn loop_body(&mut self, tree: &AstNode) -> ScriptResult<Node> {
        let was_in_loop = std::mem::replace(&mut self.scope.is_in_loop, true);
        let body = self.statement(tree);
        self.scope.is_in_loop = was_in_loop;
        body
    }

    fn delete(&mut self, tree: &AstNode) -> Checked {
        match self.global(self.variable_name(tree)?, tree.span) {
            Ok(slot) if tree.children.is_empty() => Ok((Op::Delete(Lvalue::Global(slot)), vec![])),
            Ok(slot) => {
                Ok((Op::Delete(Lvalue::Global(slot)), self.slice(slot, &tree.children, tree.span)?))
            }
            Err(_) => Ok((Op::Delete(self.lvalue(tree, Access::Read)?.0), Vec::new())),
        }
    }

    fn foreach(
        &mut self,
        children: &[AstNode],
        names: &[Name],
        value: &Option<Name>,
        sort: Option<Sort>,
    ) -> Checked {
        let source = &children[0];
        let span = children[0].span;
        let array = self.global(self.variable_name(source)?, span)?;
        self.globals[array].is_read = true;
        self.globals[array].is_aggregate |=
            matches!(sort, Some(Sort { by: SortBy::Extractor(_), .. }));
        let types = self.key_types(array, names.len(), span)?;
        let keys = names.iter().zip(types).map(|(name, type_id)| self.bind(name, type_id));
        let keys = keys.collect::<ScriptResult<_>>()?;
        if let Some(name) = value {
            self.plain_uses[array].get_or_insert(name.span);
        }
        let value = value.as_ref().map(|name| self.bind(name, self.globals[array].value));
        let foreach = Foreach { array, keys, value: value.transpose()?, sort };
        let mut nodes = match source.children.as_slice() {
            [] => Vec::new(),
            slice => self.slice(array, slice, span)?,
        };
        nodes.extend([self.typed(&children[1], INTEGER)?, self.loop_body(&children[2])?]);
        Ok((Op::Foreach(Box::new(foreach)), nodes))
    }
}
