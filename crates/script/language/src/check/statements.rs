//! Checks statements.

use super::variables::Access;
use super::{Checker, INTEGER, TEXT};
use crate::mistake::Outcome;
use crate::parse::{Flow, Kind, Name, Sort, SortBy, Tree};
use crate::program::{Action, Foreach, Node, Place};

type Checked = Outcome<(Action, Vec<Node>)>;

impl Checker<'_> {
    pub(super) fn statement(&mut self, tree: &Tree) -> Outcome<Node> {
        self.count_node(tree.span)?;
        let (parts, span) = (tree.parts.as_slice(), tree.span);
        let (action, parts) = match &tree.kind {
            Kind::Block => (Action::Block, self.statements(parts)?),
            Kind::If => (Action::If, self.guarded(parts, Self::statement)?),
            Kind::Loop => {
                let (test, step) = (self.typed(&parts[0], INTEGER)?, self.statement(&parts[1])?);
                (Action::Loop, vec![test, step, self.loop_body(&parts[2])?])
            }
            Kind::Foreach { keys, value, sort } => self.foreach(parts, keys, value, *sort)?,
            Kind::Try(message) => {
                let place = message.as_ref().map(|name| self.bind(name, TEXT)).transpose()?;
                (Action::Try(place), self.statements(parts)?)
            }
            Kind::Delete => self.delete(&parts[0])?,
            Kind::Return => {
                let outside = || span.fault("`return` is for functions").advise("use `next`");
                let result = self.signatures[self.scope.function.ok_or_else(outside)?].result;
                (Action::Return, self.all_typed(parts, result)?)
            }
            Kind::Jump(Flow::Leave) if self.scope.function.is_some() => {
                return Err(span.fault("`next` in a function is not supported"));
            }
            Kind::Jump(Flow::Break | Flow::Continue) if !self.scope.is_in_loop => {
                return Err(span.fault("this is not inside a loop"));
            }
            Kind::Jump(flow) => (Action::Jump(*flow), Vec::new()),
            Kind::Assign(_) | Kind::AddAfter(_) => return self.assignment(tree),
            _ => return self.expression(tree),
        };
        Ok(Node::new(action, parts, INTEGER, span))
    }

    fn statements(&mut self, trees: &[Tree]) -> Outcome<Vec<Node>> {
        trees.iter().map(|tree| self.statement(tree)).collect()
    }

    fn loop_body(&mut self, tree: &Tree) -> Outcome<Node> {
        let was_in_loop = std::mem::replace(&mut self.scope.is_in_loop, true);
        let body = self.statement(tree);
        self.scope.is_in_loop = was_in_loop;
        body
    }

    fn delete(&mut self, tree: &Tree) -> Checked {
        match self.global(self.variable_name(tree)?, tree.span) {
            Ok(slot) if tree.parts.is_empty() => Ok((Action::Delete(Place::Global(slot)), vec![])),
            Ok(slot) => {
                Ok((Action::Delete(Place::Global(slot)), self.slice(slot, &tree.parts, tree.span)?))
            }
            Err(_) => Ok((Action::Delete(self.place(tree, Access::Read)?.0), Vec::new())),
        }
    }

    fn foreach(
        &mut self,
        parts: &[Tree],
        names: &[Name],
        value: &Option<Name>,
        sort: Option<Sort>,
    ) -> Checked {
        let (source, span) = (&parts[0], parts[0].span);
        let array = self.global(self.variable_name(source)?, span)?;
        self.globals[array].is_read = true;
        self.globals[array].is_aggregate |=
            matches!(sort, Some(Sort { by: SortBy::Summary(_), .. }));
        let types = self.key_types(array, names.len(), span)?;
        let keys = names.iter().zip(types).map(|(name, type_id)| self.bind(name, type_id));
        let keys = keys.collect::<Outcome<_>>()?;
        if let Some(name) = value {
            self.plain_uses[array].get_or_insert(name.span);
        }
        let value = value.as_ref().map(|name| self.bind(name, self.globals[array].value));
        let foreach = Foreach { array, keys, value: value.transpose()?, sort };
        let mut nodes = match source.parts.as_slice() {
            [] => Vec::new(),
            slice => self.slice(array, slice, span)?,
        };
        nodes.extend([self.typed(&parts[1], INTEGER)?, self.loop_body(&parts[2])?]);
        Ok((Action::Foreach(Box::new(foreach)), nodes))
    }
}
