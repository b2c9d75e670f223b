//! Rust's strings, slices, vectors and enums.

use super::Context;
use super::place::{CORRUPT, Object, Unavailable};
use super::type_ref::{Shape, TypeRef};
use crate::dwarf::file::EntryId;
use crate::dwarf::prototype::MAX_STEPS;
use crate::{Operator, Term};
use gimli::AttributeValue;

/// What the names of pointers start with.
const POINTERS: [&str; 5] = ["&mut ", "&", "*const ", "*mut ", "alloc::boxed::Box<"];

pub(super) struct Sequence {
    pub first: Object,
    pub length: Result<Term, Unavailable>,
    pub is_text: bool,
}

pub(super) struct Variant {
    pub test: Term,
    pub name: String,
    pub fields: Object,
}

impl Context<'_, '_> {
    pub(super) fn sequence(&self, object: &Object) -> Option<Sequence> {
        let Shape::Structure(id) = self.shape(object.kind) else { return None };
        let name = self.types.name(id).filter(|_| self.is_rust(id))?;
        if let Some(target) = POINTERS.iter().find_map(|prefix| name.strip_prefix(prefix)) {
            let is_text = target == "str" || target.starts_with("str,");
            let pointer = self.member(object, "data_ptr").ok()?;
            let Shape::Pointer(element) = self.shape(pointer.kind) else { return None };
            let first = self.pointee(&pointer, element);
            let length = self.length(object, "length")?;
            return (is_text || target.starts_with('[')).then_some(Sequence {
                first,
                length,
                is_text,
            });
        }
        match (self.qualifiers(id).as_str(), name.split('<').next()?) {
            ("alloc::string::", "String") => {
                Some(Sequence { is_text: true, ..self.vector(&self.member(object, "vec").ok()?)? })
            }
            ("alloc::vec::", "Vec") => self.vector(object),
            _ => None,
        }
    }

    fn vector(&self, object: &Object) -> Option<Sequence> {
        let TypeRef::Of(id) = object.kind else { return None };
        let mut children = self.types.children(id)?.into_iter();
        let (element, _) =
            children.find(|it| it.1.tag() == gimli::DW_TAG_template_type_parameter)?;
        // How many wrappers the pointer has differs between versions of the library.
        let unwrap = |outer: &Object| {
            let mut names = ["buf", "inner", "ptr", "pointer"].into_iter();
            names.find_map(|name| self.member(outer, name).ok())
        };
        let mut layers = std::iter::successors(unwrap(object), unwrap).take(MAX_STEPS as usize);
        let pointer = layers.find(|it| matches!(self.shape(it.kind), Shape::Pointer(_)))?;
        let first = self.pointee(&pointer, self.kind_of(element));
        Some(Sequence { first, length: self.length(object, "len")?, is_text: false })
    }

    fn length(&self, object: &Object, member: &str) -> Option<Result<Term, Unavailable>> {
        let length = self.member(object, member).ok()?;
        Some(self.fetch(&length, self.size(length.kind)?, false))
    }

    pub(super) fn variant_part(&self, structure: EntryId) -> Option<EntryId> {
        let mut children = self.types.children(structure)?.into_iter();
        children.find(|(_, entry)| entry.tag() == gimli::DW_TAG_variant_part).map(|(id, _)| id)
    }

    /// The variants of an enum. The default, which has no discriminant value, comes last.
    pub(super) fn variants(
        &self,
        object: &Object,
        part: EntryId,
    ) -> Result<Vec<Variant>, Unavailable> {
        let is_tag = |value: AttributeValue<_>| {
            let tag = self.types.referred(part, gimli::DW_AT_discr).ok_or(CORRUPT)?;
            let tag = self.member_object(object, tag);
            let size = self.size(tag.kind).ok_or(CORRUPT)?;
            let found = self.fetch(&tag, size, false)?;
            let value = value.udata_value().or_else(|| value.sdata_value().map(i64::cast_unsigned));
            let value = Term::Constant(value.ok_or(CORRUPT)?).bits(0, 8 * size.min(8) as u8, false);
            Ok::<_, Unavailable>(found.with(Operator::Equal, value))
        };
        let mut all = Vec::new();
        let mut others = Vec::new();
        for (id, entry) in self.types.children(part).ok_or(CORRUPT)? {
            if entry.tag() != gimli::DW_TAG_variant {
                continue;
            } else if entry.attr(gimli::DW_AT_discr_list).is_some() {
                return Err(Unavailable::Unknown("a variant has a list of values"));
            }
            let member =
                self.types.children(id).and_then(|it| Some(it.first()?.0)).ok_or(CORRUPT)?;
            let name = self.types.name(member).ok_or(CORRUPT)?;
            let fields = self.member_object(object, member);
            match entry.attr_value(gimli::DW_AT_discr_value) {
                Some(value) => all.push(Variant { test: is_tag(value)?, name, fields }),
                None => others.push(Variant { test: Term::Constant(1), name, fields }),
            }
        }
        if others.len() > 1 {
            return Err(Unavailable::Unknown("DWARF does not tell its variants apart"));
        }
        all.extend(others);
        Ok(all)
    }
}
