//! Where the members of a structure are.

use super::machine::Purpose;
use super::place::{CORRUPT, NOT_IN_MEMORY, Object, Place, Unavailable};
use super::type_ref::{Shape, TypeRef};
use super::{Context, expression_error};
use crate::dwarf::file::EntryId;
use crate::dwarf::prototype::{Entry, number};
use crate::{ExpressionError, Term};
use gimli::AttributeValue;

/// The limit on bases and unnamed members in one structure. Corrupt input may have cycles of them.
const MAX_NESTED_STRUCTURES: u32 = 200;

pub(super) struct Member {
    pub name: String,
    pub object: Object,
    id: EntryId,
    /// How many bases lie between it and the structure.
    depth: u32,
}

impl Context<'_, '_> {
    /// A structure's members in order, including those of its bases and unnamed members.
    pub(super) fn members(
        &self,
        object: &Object,
        structure: EntryId,
    ) -> Result<Vec<Member>, ExpressionError> {
        let mut all = Vec::new();
        self.gather_members(
            object,
            self.definition(structure)?,
            0,
            &mut { MAX_NESTED_STRUCTURES },
            &mut all,
        );
        Ok(all)
    }

    pub(super) fn member(&self, object: &Object, name: &str) -> Result<Object, ExpressionError> {
        let Shape::Structure(structure) = self.shape(object.kind) else {
            return Err(expression_error(format!("only a structure has members such as `{name}`")));
        };
        let all = self.members(object, structure)?;
        let named = || all.iter().filter(|member| member.name == name);
        match named().min_by_key(|member| member.depth) {
            Some(best) if named().any(|it| it.depth == best.depth && it.id != best.id) => {
                Err(expression_error(format!("several bases have a member `{name}`")))
            }
            Some(best) => Ok(best.object.clone()),
            None if self.variant_part(structure).is_some() => Err(expression_error(
                "what an enum holds depends on its variant: add `$` to see it",
            )),
            None => Err(ExpressionError {
                cause: format!("there is no member `{name}`"),
                choices: Some((name.into(), all.into_iter().map(|it| it.name).collect())),
            }),
        }
    }

    fn gather_members(
        &self,
        outer: &Object,
        structure: EntryId,
        depth: u32,
        budget: &mut u32,
        all: &mut Vec<Member>,
    ) {
        for (id, entry) in self.types.children(structure).unwrap_or_default() {
            let is_base = entry.tag() == gimli::DW_TAG_inheritance;
            let is_static = entry.attr(gimli::DW_AT_declaration).is_some();
            if is_static || !(is_base || entry.tag() == gimli::DW_TAG_member) {
                continue;
            }
            let object = self.member_object(outer, id);
            if let Some(name) = self.types.name(id) {
                all.push(Member { name, object, id, depth });
            } else if let Shape::Structure(inner) = self.shape(object.kind)
                && *budget > 0
            {
                *budget -= 1;
                match self.definition(inner) {
                    Ok(inner) => {
                        self.gather_members(
                            &object,
                            inner,
                            depth + u32::from(is_base),
                            budget,
                            all,
                        );
                    }
                    Err(_) => all.extend(self.types.name(inner).map(|name| {
                        let object = Object::at(
                            Err(Unavailable::Unknown("it is only declared")),
                            object.kind,
                        );
                        Member { name, object, id, depth }
                    })),
                }
            }
        }
    }

    pub(super) fn member_object(&self, outer: &Object, member: EntryId) -> Object {
        let kind = self.kind_of(member);
        self.try_member_object(outer, member, kind)
            .unwrap_or_else(|reason| Object::at(Err(reason), kind))
    }

    fn try_member_object(
        &self,
        outer: &Object,
        id: EntryId,
        kind: TypeRef,
    ) -> Result<Object, Unavailable> {
        let entry = self.types.entry(id).ok_or(CORRUPT)?;
        let bit = self.bit_offset(&entry, kind).ok_or(CORRUPT)?;
        let part = |outer: &Object, byte: u64| {
            let first = u64::try_from(8 * i128::from(byte) + bit).map_err(|_| CORRUPT)?;
            Ok(Object { bits: number(&entry, gimli::DW_AT_bit_size), ..outer.part(first, kind) })
        };
        let Some(location) = entry.attr_value(gimli::DW_AT_data_member_location) else {
            return part(outer, 0);
        };
        let Some(code) = location.exprloc_value() else {
            return part(outer, location.udata_value().ok_or(CORRUPT)?);
        };
        let run = |start| self.evaluate(code.0, id.unit, Purpose::FrameAddress, Some(start));
        if let Place::Memory(Term::Constant(byte)) = run(Term::Constant(0))? {
            return part(outer, byte);
        }
        // The object itself says where a virtual base is.
        let Place::Memory(address) = run(self.address(outer)?)? else { return Err(NOT_IN_MEMORY) };
        part(&Object::at(Ok(address), kind), 0)
    }

    fn bit_offset(&self, member: &Entry, kind: TypeRef) -> Option<i128> {
        let from_top = match member.attr_value(gimli::DW_AT_bit_offset) {
            None => return Some(number(member, gimli::DW_AT_data_bit_offset).unwrap_or(0).into()),
            Some(AttributeValue::Sdata(signed)) => i128::from(signed),
            Some(other) => other.udata_value()?.cast_signed().into(),
        };
        // The older form counts from the top of a unit of storage.
        if self.is_big_endian() {
            return Some(from_top);
        }
        let unit = number(member, gimli::DW_AT_byte_size).or_else(|| self.size(kind))?;
        Some(8 * i128::from(unit) - from_top - i128::from(number(member, gimli::DW_AT_bit_size)?))
    }
}
