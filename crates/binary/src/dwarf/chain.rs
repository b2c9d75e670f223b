//! Where an expression such as `order->lines[2]->price` leads, from a function's parameter.

use super::file::{EntryId, Files};
use super::prototype::{Entry, MAX_STEPS, Type, Types, number};
use gimli::AttributeValue;
use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub struct Chain {
    pub parameter: String,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Member(String),
    Element(i64),
}

impl fmt::Display for Chain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "${}", self.parameter)?;
        self.steps.iter().try_for_each(|step| match step {
            Step::Member(name) => write!(f, "->{name}"),
            Step::Element(index) => write!(f, "[{index}]"),
        })
    }
}

/// For a little-endian file.
pub struct Route {
    /// Each is added to a pointer. The next pointer is there, or after the last one the value.
    pub offsets: Vec<i64>,
    pub first_bit: u8,
    /// None for an array of `char`, whose value is its address.
    pub bits: Option<u8>,
    pub kind: Type,
}

/// Why there is no route.
#[derive(Debug)]
pub struct DeadEnd {
    pub cause: String,
    /// Those that could have been named.
    pub members: Vec<String>,
}

impl From<&str> for DeadEnd {
    fn from(cause: &str) -> Self {
        Self { cause: cause.into(), members: Vec::new() }
    }
}

const UNREADABLE: &str = "DWARF does not give its type";

struct Member {
    name: String,
    id: EntryId,
    /// From the start of the outermost structure.
    first_bit: i64,
    /// A bit-field's.
    bits: Option<u64>,
}

pub(super) fn route(files: &Files, function: EntryId, chain: &Chain) -> Result<Route, DeadEnd> {
    let types = Types::around(files, function).ok_or(UNREADABLE)?;
    let whole = types.referred(function, gimli::DW_AT_abstract_origin).unwrap_or(function);
    let mut children = types.children(whole).ok_or(UNREADABLE)?.into_iter();
    let is_named = |(id, entry): &(EntryId, Entry)| {
        entry.tag() == gimli::DW_TAG_formal_parameter
            && types.name(*id).as_ref() == Some(&chain.parameter)
    };
    // `holder` has the type of what has been reached.
    let (mut holder, _) = children.find(is_named).ok_or("there is no such parameter")?;
    let (mut offsets, mut field) = (Vec::new(), (0, None));
    for step in &chain.steps {
        let (id, entry) = types.bare_type(holder).ok_or(UNREADABLE)?;
        let is_pointer = [
            gimli::DW_TAG_pointer_type,
            gimli::DW_TAG_reference_type,
            gimli::DW_TAG_rvalue_reference_type,
        ]
        .contains(&entry.tag());
        offsets.extend(is_pointer.then_some(0i64));
        let offset = offsets.last_mut().ok_or("the parameter is no pointer")?;
        let (distance, reached) = match step {
            Step::Element(index) => (types.stride(id, &entry)?.wrapping_mul(*index), id),
            Step::Member(name) => {
                let structure = if is_pointer {
                    types.bare_type(id).ok_or("it points to `void`")?
                } else {
                    (id, entry)
                };
                let member = types.member(structure, name)?;
                field = ((member.first_bit % 8) as u8, member.bits);
                (member.first_bit / 8, member.id)
            }
        };
        (*offset, holder) = (offset.wrapping_add(distance), reached);
    }
    let (id, entry) = types.bare_type(holder).ok_or(UNREADABLE)?;
    let is_of_char =
        types.bare_type(id).and_then(|(id, _)| types.name(id)).as_deref() == Some("char");
    if entry.tag() == gimli::DW_TAG_array_type && is_of_char {
        return Ok(Route { offsets, first_bit: 0, bits: None, kind: Type::Text });
    }
    let kind = types.scalar(id, &entry).ok_or("it is no number, pointer or string")?;
    let (first_bit, bits) =
        (field.0, field.1.unwrap_or(8 * types.size(id, &entry).unwrap_or(0).min(8)));
    match bits.saturating_add(first_bit.into()) {
        1..=64 if bits > 0 => Ok(Route { offsets, first_bit, bits: Some(bits as u8), kind }),
        _ => Err("it does not lie within 8 bytes".into()),
    }
}

impl<'data> Types<'_, 'data> {
    fn size(&self, id: EntryId, entry: &Entry) -> Option<u64> {
        let of_pointer = || Some(self.files.unit(id.unit).ok()?.encoding().address_size.into());
        let is_pointer = matches!(self.scalar(id, entry), Some(Type::Pointer | Type::Text));
        number(entry, gimli::DW_AT_byte_size).or_else(|| of_pointer().filter(|_| is_pointer))
    }

    /// Of what a pointer points to, or of an array's element.
    fn stride(&self, id: EntryId, entry: &Entry) -> Result<i64, &'static str> {
        match entry.tag() {
            gimli::DW_TAG_array_type if self.children(id).is_some_and(|it| it.len() > 1) => {
                Err("the array has several dimensions")
            }
            gimli::DW_TAG_array_type | gimli::DW_TAG_pointer_type => {
                let size = self.bare_type(id).and_then(|(id, entry)| self.size(id, &entry));
                Ok(size.ok_or("the size of an element is not known")?.cast_signed())
            }
            _ => Err("only an array or a pointer has elements"),
        }
    }

    fn member(&self, (id, entry): (EntryId, Entry), name: &str) -> Result<Member, DeadEnd> {
        if entry.attr(gimli::DW_AT_declaration).is_some() {
            return Err("its structure is only declared in the function's source file".into());
        }
        let mut all = Vec::new();
        self.gather(id, 0, MAX_STEPS / 4, &mut all);
        match all.iter().position(|member| member.name == name) {
            Some(place) => Ok(all.swap_remove(place)),
            None => Err(DeadEnd {
                cause: format!("there is no member `{name}`"),
                members: all.into_iter().map(|it| it.name).collect(),
            }),
        }
    }

    /// A structure's own members come before those of its bases and unnamed members, which they hide.
    fn gather(&self, structure: EntryId, start: i64, steps: u32, all: &mut Vec<Member>) {
        let mut inner = Vec::new();
        for (id, entry) in self.children(structure).unwrap_or_default() {
            let is_part = [gimli::DW_TAG_member, gimli::DW_TAG_inheritance].contains(&entry.tag())
                && entry.attr(gimli::DW_AT_declaration).is_none();
            let Some(first_bit) =
                self.first_bit(id, &entry).filter(|_| is_part).and_then(|it| it.checked_add(start))
            else {
                continue;
            };
            match self.name(id) {
                Some(name) => all.push(Member {
                    name,
                    id,
                    first_bit,
                    bits: number(&entry, gimli::DW_AT_bit_size),
                }),
                None => inner.extend(self.bare_type(id).map(|(id, _)| (id, first_bit))),
            }
        }
        inner
            .into_iter()
            .filter(|_| steps > 0)
            .for_each(|(id, start)| self.gather(id, start, steps - 1, all));
    }

    /// None where only the running program knows, as for a virtual base.
    fn first_bit(&self, id: EntryId, member: &Entry) -> Option<i64> {
        let bytes = member
            .attr_value(gimli::DW_AT_data_member_location)
            .map_or(Some(0), |it| it.udata_value())?;
        let bits = match member.attr_value(gimli::DW_AT_bit_offset) {
            None => number(member, gimli::DW_AT_data_bit_offset).unwrap_or(0).into(),
            // The older form counts from the top of a unit of storage.
            Some(from_top) => {
                let from_top = match from_top {
                    AttributeValue::Sdata(signed) => signed,
                    other => other.udata_value()?.cast_signed(),
                };
                let of_type = || self.bare_type(id).and_then(|(id, entry)| self.size(id, &entry));
                let unit = number(member, gimli::DW_AT_byte_size).or_else(of_type)?;
                8 * i128::from(unit)
                    - i128::from(from_top)
                    - i128::from(number(member, gimli::DW_AT_bit_size)?)
            }
        };
        i64::try_from(8 * i128::from(bytes) + bits).ok().filter(|&bit| bit >= 0)
    }
}
