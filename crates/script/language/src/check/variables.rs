//! Resolves variables and their keys.

use super::{Checker, Local};
use crate::error::ScriptResult;
use crate::parse::{AstKind, AstNode, Name, Target};
use crate::program::{Lvalue, Node, Op, TypeId};
use crate::{Root, Span};

const METRICS_TEXT: &str = "__value";

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
}

impl Checker<'_> {
    fn local(&self, name: &str) -> Option<usize> {
        self.scope.locals.iter().position(|local| local.name == name)
    }

    fn global_slot(&self, name: &str) -> Option<usize> {
        let is_embedded = self.scope.function.is_some_and(|it| self.file.functions[it].is_embedded);
        let slot = self.global_slots.get(name).copied();
        slot.filter(|&slot| !is_embedded || self.file.globals[slot].is_embedded)
    }

    pub(super) fn is_known(&self, name: &str) -> bool {
        self.local(name).is_some() || self.global_slot(name).is_some()
    }

    /// Whether this is `$value` in a handler whose alias gathers metrics in `__value`.
    pub(super) fn is_metrics_text(&self, tree: &AstNode) -> bool {
        let is_value = |it: &Target| matches!(&it.root, Root::Variable(name) if name == "value");
        matches!(&tree.kind, AstKind::Target(target) if is_value(target))
            && self.local(METRICS_TEXT).is_some()
    }

    pub(super) fn global(&self, name: &str, span: Span) -> ScriptResult<usize> {
        let slot = self.global_slot(name).filter(|_| self.local(name).is_none());
        slot.ok_or_else(|| {
            span.error(format!("`{name}` is not a global, as arrays and statistics must be"))
                .advise(&format!("declare it with `global {name}`"))
                .suggest(name, self.globals.iter().map(|global| global.name.as_str()))
        })
    }

    pub(super) fn key_types(
        &mut self,
        slot: usize,
        count: usize,
        span: Span,
    ) -> ScriptResult<Vec<TypeId>> {
        let global = &mut self.globals[slot];
        let fresh = || (0..count).map(|_| self.types.unknown()).collect();
        let keys = global.keys.get_or_insert_with(fresh);
        if keys.len() != count {
            let name = &global.name;
            let elsewhere = keys.len();
            let plural = if count == 1 { "" } else { "s" };
            let message =
                format!("`{name}` has {count} key{plural} here, and {elsewhere} elsewhere");
            return Err(span.error(message));
        }
        Ok(keys.clone())
    }

    /// Checks the keys of an array slice, any of which may be `*`.
    pub(super) fn slice(
        &mut self,
        slot: usize,
        keys: &[AstNode],
        span: Span,
    ) -> ScriptResult<Vec<Node>> {
        let types = self.key_types(slot, keys.len(), span)?;
        let check = |(key, type_id): (&AstNode, TypeId)| match key.kind {
            AstKind::Wildcard => Ok(Node::new(Op::Wildcard, Vec::new(), type_id, key.span)),
            _ => self.typed(key, type_id),
        };
        keys.iter().zip(types).map(check).collect()
    }

    fn keys(&mut self, slot: usize, keys: &[AstNode], span: Span) -> ScriptResult<Vec<Node>> {
        let types = self.key_types(slot, keys.len(), span)?;
        keys.iter().zip(types).map(|(key, type_id)| self.typed(key, type_id)).collect()
    }

    fn record_access(&mut self, slot: usize, access: Access) {
        self.globals[slot].is_read |= access == Access::Read;
        self.globals[slot].is_written |= access == Access::Write;
    }

    pub(super) fn variable_name<'t>(&self, tree: &'t AstNode) -> ScriptResult<&'t str> {
        match &tree.kind {
            AstKind::Variable(name) => Ok(name),
            _ if self.is_metrics_text(tree) => Ok(METRICS_TEXT),
            AstKind::Target(_) | AstKind::Through(_) => {
                Err(tree.span.error("writing to the traced program's variables is not supported"))
            }
            _ => Err(tree.span.error("expected a variable")),
        }
    }

    /// Resolves a variable or element that holds an integer or a string. Returns it, its keys and
    /// its type.
    pub(super) fn lvalue(
        &mut self,
        tree: &AstNode,
        access: Access,
    ) -> ScriptResult<(Lvalue, Vec<Node>, TypeId)> {
        self.named_lvalue(self.variable_name(tree)?, &tree.children, tree.span, access)
    }

    fn named_lvalue(
        &mut self,
        name: &str,
        keys: &[AstNode],
        span: Span,
        access: Access,
    ) -> ScriptResult<(Lvalue, Vec<Node>, TypeId)> {
        if !self.is_known(name) && keys.is_empty() {
            let name = name.to_owned();
            let type_id = self.types.unknown();
            self.scope.locals.push(Local { name, type_id, span, is_assigned: false });
        }
        if let Some(slot) = self.local(name).filter(|_| keys.is_empty()) {
            if self.scope.is_in_entry {
                return Err(
                    span.error(format!("the local `{name}` does not exist yet in `@entry`"))
                );
            }
            let local = &mut self.scope.locals[slot];
            local.is_assigned |= access == Access::Write;
            return Ok((Lvalue::Local(slot), Vec::new(), local.type_id));
        }
        let slot = self.global(name, span)?;
        self.record_access(slot, access);
        self.plain_uses[slot].get_or_insert(span);
        Ok((Lvalue::Global(slot), self.keys(slot, keys, span)?, self.globals[slot].value))
    }

    /// Resolves a variable that `foreach` or `catch` sets.
    pub(super) fn bind(&mut self, name: &Name, type_id: TypeId) -> ScriptResult<Lvalue> {
        let (lvalue, _, found) = self.named_lvalue(&name.text, &[], name.span, Access::Write)?;
        self.types.unify(type_id, found, name.span)?;
        Ok(lvalue)
    }

    /// Resolves a global or element that holds statistics. Returns the global's slot and the keys.
    pub(super) fn aggregate(
        &mut self,
        tree: &AstNode,
        access: Access,
    ) -> ScriptResult<(usize, Vec<Node>)> {
        let slot = self.global(self.variable_name(tree)?, tree.span)?;
        self.record_access(slot, access);
        self.globals[slot].is_aggregate = true;
        Ok((slot, self.keys(slot, &tree.children, tree.span)?))
    }
}
