//! The types of objects, as far as reading them goes.

use super::Context;
use super::catalogue::is_structure;
use crate::Type;
use crate::dwarf::file::EntryId;
use crate::dwarf::prototype::{Entry, MAX_STEPS, Types, number};

/// Refers to a type, including those that have no DIE of their own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum TypeRef {
    Void,
    /// The type that a DIE describes, which is never a typedef or a qualifier.
    Of(EntryId),
    /// An array type without this many of its first dimensions.
    Row(EntryId, usize),
    /// A pointer to the type that a DIE describes, as `@cast` makes.
    PointerTo(EntryId),
}

/// What sort of type it is, which decides how a value is read.
pub(super) enum Shape {
    Scalar(Type),
    Pointer(TypeRef),
    Reference(TypeRef),
    Array { element: TypeRef, count: Option<u64> },
    Structure(EntryId),
    Other,
}

impl Context<'_, '_> {
    /// The type that an entry has.
    pub(super) fn kind_of(&self, id: EntryId) -> TypeRef {
        let Some((id, _)) = self.types.bare_type(id) else { return TypeRef::Void };
        TypeRef::Of(self.types.referred(id, gimli::DW_AT_signature).unwrap_or(id))
    }

    pub(super) fn shape(&self, kind: TypeRef) -> Shape {
        let (id, dimension) = match kind {
            TypeRef::Void => return Shape::Other,
            TypeRef::PointerTo(id) => return Shape::Pointer(self.named_kind(id)),
            TypeRef::Of(id) => (id, 0),
            TypeRef::Row(id, dimension) => (id, dimension),
        };
        let Some(entry) = self.types.entry(id) else { return Shape::Other };
        match entry.tag() {
            gimli::DW_TAG_pointer_type => Shape::Pointer(self.kind_of(id)),
            gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type => {
                Shape::Reference(self.kind_of(id))
            }
            gimli::DW_TAG_array_type => {
                let ranges = self.types.children(id).unwrap_or_default();
                let is_last = dimension + 1 >= ranges.len();
                let element =
                    if is_last { self.kind_of(id) } else { TypeRef::Row(id, dimension + 1) };
                Shape::Array { element, count: ranges.get(dimension).and_then(|it| count(&it.1)) }
            }
            tag if is_structure(tag) => Shape::Structure(id),
            _ => self.types.scalar(id, &entry).map_or(Shape::Other, Shape::Scalar),
        }
    }

    fn named_kind(&self, id: EntryId) -> TypeRef {
        let is_alias = self.types.entry(id).is_some_and(|it| it.tag() == gimli::DW_TAG_typedef);
        if is_alias { self.kind_of(id) } else { TypeRef::Of(id) }
    }

    /// The size of a type in bytes.
    pub(super) fn size(&self, mut kind: TypeRef) -> Option<u64> {
        let mut elements = 1u64;
        for _ in 0..MAX_STEPS {
            let stated = |id| number(&self.types.entry(id)?, gimli::DW_AT_byte_size);
            let size = match (self.shape(kind), kind) {
                (Shape::Array { element, count }, _) => {
                    kind = element;
                    elements = elements.checked_mul(count?)?;
                    continue;
                }
                (Shape::Pointer(_) | Shape::Reference(_), _) => {
                    self.binary.arch().word_size().into()
                }
                (Shape::Structure(id), _) => stated(self.definition(id).ok()?)?,
                (_, TypeRef::Of(id)) => stated(id)?,
                _ => return None,
            };
            return size.checked_mul(elements);
        }
        None
    }

    pub(super) fn is_rust(&self, id: EntryId) -> bool {
        Types::around(self.types.files, id).is_some_and(|types| types.is_rust)
    }

    /// Whether the type is C's `char`. Rust's has four bytes.
    pub(super) fn is_char(&self, kind: TypeRef) -> bool {
        matches!(kind, TypeRef::Of(id) if self.types.name(id).as_deref() == Some("char"))
            && self.size(kind) == Some(1)
    }

    /// The type of the number that a value reads as, or `None` if it does not read as one.
    pub(super) fn number_type(&self, kind: TypeRef) -> Option<Type> {
        match self.shape(kind) {
            Shape::Scalar(scalar) => Some(scalar),
            Shape::Pointer(element) | Shape::Array { element, .. } if self.is_char(element) => {
                Some(Type::Text)
            }
            Shape::Pointer(_) | Shape::Array { .. } | Shape::Reference(_) => Some(Type::Pointer),
            Shape::Structure(_) | Shape::Other => None,
        }
    }

    /// The type that reading a variable, or a function's result, gives.
    pub(super) fn type_as_read(&self, id: EntryId) -> Option<Type> {
        let kind = self.kind_of(id);
        let referred = match self.shape(kind) {
            Shape::Reference(target) => self.number_type(target),
            _ => None,
        };
        let other = || Types::around(self.types.files, id)?.type_of(id);
        referred.or_else(|| self.number_type(kind)).or_else(other)
    }
}

fn count(range: &Entry) -> Option<u64> {
    let from_bound = || Some(number(range, gimli::DW_AT_upper_bound)?.wrapping_add(1));
    number(range, gimli::DW_AT_count).or_else(from_bound)
}
