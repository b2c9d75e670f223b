//! From an object to its members, its elements, and what it points to.

use super::place::{Object, Place, Unavailable};
use super::type_ref::{Shape, TypeRef};
use super::{Context, expression_error};
use crate::{Access, ExpressionError, Operator, Term};

/// Rust may put several references before a structure.
const MAX_INDIRECTIONS: u32 = 4;

impl Context<'_, '_> {
    pub(super) fn access(
        &self,
        object: Object,
        access: &Access,
    ) -> Result<Object, ExpressionError> {
        let is_reference = matches!(self.shape(object.kind), Shape::Reference(_));
        let mut object = self.past_reference(object);
        let name = match access {
            Access::At { address, is_own_type } => {
                let kind = match self.shape(object.kind) {
                    _ if *is_own_type => object.kind,
                    Shape::Pointer(element) | Shape::Array { element, .. } => element,
                    _ if is_reference => object.kind,
                    _ => return Err(expression_error("it was not set to a pointer")),
                };
                return Ok(Object::at(Ok(address.clone()), kind));
            }
            Access::Element(index) => return self.element(&object, index),
            Access::Member(name) => name,
        };
        for _ in 0..MAX_INDIRECTIONS {
            object = match self.shape(object.kind) {
                Shape::Pointer(TypeRef::Void) => {
                    return Err(expression_error("it points to `void`: use `@cast`"));
                }
                Shape::Pointer(target) => self.pointee(&object, target),
                Shape::Array { element, .. } => object.part(0, element),
                _ => break,
            };
            if !matches!(object.kind, TypeRef::Of(id) if self.is_rust(id)) {
                break;
            }
        }
        self.member(&object, name)
    }

    pub(super) fn past_reference(&self, object: Object) -> Object {
        match self.shape(object.kind) {
            Shape::Reference(target) => self.pointee(&object, target),
            _ => object,
        }
    }

    pub(super) fn pointee(&self, pointer: &Object, kind: TypeRef) -> Object {
        let word = self.binary.arch().word_size().into();
        let Ok((&Place::Pointer(target, offset), 0)) = pointer.within(8 * word) else {
            return Object::at(self.fetch(pointer, word, false), kind);
        };
        match offset.checked_mul(8).and_then(|bit| u64::try_from(bit).ok()) {
            Some(bit) => self.object(self.place_of(target), self.kind_of(target)).part(bit, kind),
            None => Object::at(Err(Unavailable::OptimisedOut), kind),
        }
    }

    fn element(&self, object: &Object, index: &Term) -> Result<Object, ExpressionError> {
        let first = match self.shape(object.kind) {
            // Arrays of 0 or 1 element stand for those of any length.
            Shape::Array { count: Some(count @ 2..), .. }
                if let Term::Constant(index) = *index
                    && index >= count =>
            {
                let index = index.cast_signed();
                return Err(expression_error(format!(
                    "{index} is outside an array of {count} elements"
                )));
            }
            Shape::Array { element, .. } => object.part(0, element),
            Shape::Pointer(target) => {
                let pointee = self.pointee(object, target);
                // In Rust, indexing goes through a reference.
                match (target, self.shape(target), self.sequence(&pointee)) {
                    (_, _, Some(sequence)) => sequence.first,
                    (TypeRef::Of(id), Shape::Array { element, .. }, _) if self.is_rust(id) => {
                        pointee.part(0, element)
                    }
                    _ => pointee,
                }
            }
            _ => {
                let sequence = self.sequence(object);
                sequence
                    .ok_or_else(|| expression_error("only an array or a pointer has elements"))?
                    .first
            }
        };
        self.neighbour(&first, index)
            .ok_or_else(|| expression_error("the size of an element is not known"))
    }

    /// The element that comes `index` places after `first`.
    pub(super) fn neighbour(&self, first: &Object, index: &Term) -> Option<Object> {
        let stride = self.size(first.kind)?;
        let distance = index.clone().with(Operator::Multiply, Term::Constant(stride));
        Some(match (&first.place, distance) {
            (Place::Memory(_) | Place::Missing(_), distance) => Object::at(
                self.address(first).map(|it| it.with(Operator::Add, distance)),
                first.kind,
            ),
            (_, Term::Constant(bytes @ ..0x1_0000_0000)) => first.part(8 * bytes, first.kind),
            _ => Object::at(Err(super::place::NOT_IN_MEMORY), first.kind),
        })
    }
}
