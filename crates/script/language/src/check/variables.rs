//! Resolves variables and their keys.

use super::{Checker, Local};
use crate::Span;
use crate::mistake::Outcome;
use crate::parse::{Kind, Name, Tree};
use crate::program::{Action, Node, Place, TypeId};

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
}

impl Checker<'_> {
    fn local(&self, name: &str) -> Option<usize> {
        self.scope.locals.iter().position(|local| local.name == name)
    }

    pub(super) fn is_known(&self, name: &str) -> bool {
        self.local(name).is_some() || self.global_slots.contains_key(name)
    }

    pub(super) fn global(&self, name: &str, span: Span) -> Outcome<usize> {
        let slot = self.global_slots.get(name).filter(|_| self.local(name).is_none());
        slot.copied().ok_or_else(|| {
            span.fault(format!("`{name}` is not a global, as arrays and statistics must be"))
                .advise(&format!("declare it with `global {name}`"))
                .suggest(name, self.globals.iter().map(|global| global.name.as_str()))
        })
    }

    pub(super) fn key_types(
        &mut self,
        slot: usize,
        count: usize,
        span: Span,
    ) -> Outcome<Vec<TypeId>> {
        let global = &mut self.globals[slot];
        let fresh = || (0..count).map(|_| self.types.unknown()).collect();
        let keys = global.keys.get_or_insert_with(fresh);
        if keys.len() != count {
            let (name, elsewhere) = (&global.name, keys.len());
            let plural = if count == 1 { "" } else { "s" };
            let message =
                format!("`{name}` has {count} key{plural} here, and {elsewhere} elsewhere");
            return Err(span.fault(message));
        }
        Ok(keys.clone())
    }

    /// Keys, any of which may be `*`.
    pub(super) fn slice(&mut self, slot: usize, keys: &[Tree], span: Span) -> Outcome<Vec<Node>> {
        let types = self.key_types(slot, keys.len(), span)?;
        let check = |(key, type_id): (&Tree, TypeId)| match key.kind {
            Kind::Wildcard => Ok(Node::new(Action::Wildcard, Vec::new(), type_id, key.span)),
            _ => self.typed(key, type_id),
        };
        keys.iter().zip(types).map(check).collect()
    }

    fn keys(&mut self, slot: usize, keys: &[Tree], span: Span) -> Outcome<Vec<Node>> {
        let types = self.key_types(slot, keys.len(), span)?;
        keys.iter().zip(types).map(|(key, type_id)| self.typed(key, type_id)).collect()
    }

    fn note(&mut self, slot: usize, access: Access) {
        self.globals[slot].is_read |= access == Access::Read;
        self.globals[slot].is_written |= access == Access::Write;
    }

    pub(super) fn variable_name<'t>(&self, tree: &'t Tree) -> Outcome<&'t str> {
        match &tree.kind {
            Kind::Variable(name) => Ok(name),
            Kind::Target(_) => {
                Err(tree.span.fault("writing to the traced program's variables is not supported"))
            }
            _ => Err(tree.span.fault("expected a variable")),
        }
    }

    /// A variable or element that holds an integer or a string, with its keys and type.
    pub(super) fn place(
        &mut self,
        tree: &Tree,
        access: Access,
    ) -> Outcome<(Place, Vec<Node>, TypeId)> {
        self.named_place(self.variable_name(tree)?, &tree.parts, tree.span, access)
    }

    fn named_place(
        &mut self,
        name: &str,
        keys: &[Tree],
        span: Span,
        access: Access,
    ) -> Outcome<(Place, Vec<Node>, TypeId)> {
        if !self.is_known(name) && keys.is_empty() {
            let (name, type_id) = (name.to_owned(), self.types.unknown());
            self.scope.locals.push(Local { name, type_id, span, is_assigned: false });
        }
        if let Some(slot) = self.local(name).filter(|_| keys.is_empty()) {
            if self.scope.is_in_entry {
                return Err(
                    span.fault(format!("the local `{name}` does not exist yet in `@entry`"))
                );
            }
            let local = &mut self.scope.locals[slot];
            local.is_assigned |= access == Access::Write;
            return Ok((Place::Local(slot), Vec::new(), local.type_id));
        }
        let slot = self.global(name, span)?;
        self.note(slot, access);
        self.plain_uses[slot].get_or_insert(span);
        Ok((Place::Global(slot), self.keys(slot, keys, span)?, self.globals[slot].value))
    }

    /// A variable that `foreach` or `catch` sets.
    pub(super) fn bind(&mut self, name: &Name, type_id: TypeId) -> Outcome<Place> {
        let (place, _, found) = self.named_place(&name.text, &[], name.span, Access::Write)?;
        self.types.join(type_id, found, name.span)?;
        Ok(place)
    }

    /// A global or element that holds statistics, with its keys.
    pub(super) fn aggregate(&mut self, tree: &Tree, access: Access) -> Outcome<(usize, Vec<Node>)> {
        let slot = self.global(self.variable_name(tree)?, tree.span)?;
        self.note(slot, access);
        self.globals[slot].is_aggregate = true;
        Ok((slot, self.keys(slot, &tree.parts, tree.span)?))
    }
}
