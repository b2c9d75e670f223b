//! Infers types by unification.

use crate::Span;
use crate::error::ScriptResult;
use crate::parse::Type;
use crate::program::TypeId;

pub const INTEGER: TypeId = 0;
pub const TEXT: TypeId = 1;

/// A union-find forest whose roots are the lowest ids, so a known type is always a root.
pub struct Types {
    parents: Vec<TypeId>,
}

pub fn known(of: Type) -> TypeId {
    if of == Type::Text { TEXT } else { INTEGER }
}

impl Types {
    pub fn new() -> Self {
        Self { parents: vec![INTEGER, TEXT] }
    }

    pub fn unknown(&mut self) -> TypeId {
        self.parents.push(self.parents.len());
        self.parents.len() - 1
    }

    fn root(&mut self, mut id: TypeId) -> TypeId {
        while self.parents[id] != id {
            self.parents[id] = self.parents[self.parents[id]];
            id = self.parents[id];
        }
        id
    }

    pub fn unify(&mut self, expected: TypeId, found: TypeId, span: Span) -> ScriptResult<()> {
        match (self.root(expected), self.root(found)) {
            (INTEGER, TEXT) => Err(span.error("expected an integer, found a string")),
            (TEXT, INTEGER) => Err(span.error("expected a string, found an integer")),
            (one, other) => {
                self.parents[one.max(other)] = one.min(other);
                Ok(())
            }
        }
    }

    /// Returns the type of each id. A type that nothing has decided is an integer.
    pub fn resolve(mut self) -> Vec<Type> {
        let ids = 0..self.parents.len();
        ids.map(|id| if self.root(id) == TEXT { Type::Text } else { Type::Integer }).collect()
    }
}
