//! What calling conventions ask about a structure or a class.

use super::Type;
use super::file::EntryId;
use super::prototype::{Entry, MAX_STEPS, Types, number};
use gimli::AttributeValue;

#[derive(Default)]
struct Members {
    /// Whether each of the first two words holds only floats, or `None` for a word with no member.
    are_floats: [Option<bool>; 2],
    /// The size of each scalar, and whether it is a float. Of an array, only the first and last
    /// elements are listed.
    scalars: Vec<(u8, bool)>,
    has_empty_member: bool,
}

fn holds_data(child: &Entry) -> bool {
    matches!(child.tag(), gimli::DW_TAG_member | gimli::DW_TAG_inheritance)
        && child.attr(gimli::DW_AT_declaration).is_none()
}

impl Types<'_, '_> {
    /// Describes a structure as [`Type::Plain`], or returns `None` unless it is passed as C's
    /// structures are.
    pub(super) fn as_plain(&self, id: EntryId, size: u64) -> Option<Type> {
        let mut members = Members::default();
        (!self.is_rust && !self.is_passed_by_address(id)?).then_some(())?;
        self.classify(id, 0, &mut members, MAX_STEPS)?;
        let (size, are_floats) = match (members.are_floats, size) {
            ([None, None], ..=1) => (0, [true; 2]),
            ([Some(first), None], ..=8) => (size, [first, true]),
            ([Some(first), Some(second)], _) => (size, [first, second]),
            ([Some(first), None], 17..) => (size, [first; 2]),
            // A word of padding takes no register.
            _ => return None,
        };
        let Members { scalars, has_empty_member, .. } = members;
        let float_size = match scalars.first() {
            Some(&(size, true)) if scalars.iter().all(|&it| it == (size, true)) => Some(size),
            _ => None,
        };
        // Whether such a member takes room among the floats is not certain.
        (float_size.is_none() || !has_empty_member).then_some(())?;
        let alignment = scalars.iter().map(|&(size, _)| size).max().unwrap_or(1);
        Some(Type::Plain { size, are_floats, float_size, alignment })
    }

    /// Whether C++ passes the type by its address, as it does an object that cannot be copied bit
    /// by bit. It is `None` if that is not certain.
    pub(super) fn is_passed_by_address(&self, id: EntryId) -> Option<bool> {
        self.needs_address(id, MAX_STEPS)
    }

    fn needs_address(&self, id: EntryId, steps: u32) -> Option<bool> {
        let entry = self.entry(id)?;
        let steps = steps.checked_sub(4)?;
        match (entry.tag(), entry.attr_value(gimli::DW_AT_calling_convention)) {
            (_, Some(AttributeValue::CallingConvention(stated))) => {
                return Some(stated == gimli::DW_CC_pass_by_reference);
            }
            (gimli::DW_TAG_array_type, _) => {
                return self.needs_address(self.bare_type(id)?.0, steps);
            }
            (
                gimli::DW_TAG_structure_type | gimli::DW_TAG_union_type | gimli::DW_TAG_class_type,
                _,
            ) => {}
            _ => return Some(false),
        }
        let mut answer = entry.attr(gimli::DW_AT_declaration).is_none().then_some(false);
        for (child_id, child) in self.children(id)? {
            let of_child = match child.tag() {
                _ if child.attr(gimli::DW_AT_virtuality).is_some() => Some(true),
                gimli::DW_TAG_subprogram => self.is_written_special_member(id, child_id, &child),
                _ if holds_data(&child) => self.needs_address(self.bare_type(child_id)?.0, steps),
                _ => Some(false),
            };
            match of_child {
                Some(true) => return Some(true),
                Some(false) => {}
                None => answer = None,
            }
        }
        answer
    }

    /// Whether it is a destructor, or a constructor that copies or moves, with a body in the source.
    fn is_written_special_member(
        &self,
        class: EntryId,
        id: EntryId,
        entry: &Entry,
    ) -> Option<bool> {
        const DEFAULTED_IN_CLASS: u64 = 1;
        let name = self.name(id)?;
        let class_name = self.name(class).unwrap_or_default();
        let copies = || {
            let (reference, kind) = self.bare_type(*self.parameters(id).get(1)?)?;
            let tags = [gimli::DW_TAG_reference_type, gimli::DW_TAG_rvalue_reference_type];
            Some(tags.contains(&kind.tag()) && self.bare_type(reference)?.0 == class)
        };
        let is_constructor = class_name.split('<').next() == Some(&name);
        let is_special = name.starts_with('~') || (is_constructor && copies() == Some(true));
        let is_implicit = self.is_artificial(id)
            || number(entry, gimli::DW_AT_defaulted) == Some(DEFAULTED_IN_CLASS);
        // With one that is deleted, it depends on the others.
        (!is_special || entry.attr(gimli::DW_AT_deleted).is_none())
            .then_some(is_special && !is_implicit)
    }

    /// Adds the scalars of the type at `offset` to `members`. It fails unless the type is made only
    /// of aligned scalars.
    fn classify(&self, id: EntryId, offset: u64, members: &mut Members, steps: u32) -> Option<()> {
        let entry = self.entry(id)?;
        let steps = steps.checked_sub(4)?;
        if let Some(scalar) = self.scalar(id, &entry) {
            let is_float = matches!(scalar, Type::Float { .. });
            if let Some(word) = members.are_floats.get_mut((offset / 8) as usize) {
                *word = Some(*word != Some(false) && is_float);
            }
            // A pointer need not state its size.
            let word = self.files.unit(id.unit).ok()?.encoding().address_size;
            let size = number(&entry, gimli::DW_AT_byte_size).unwrap_or(word.into());
            members.scalars.push((size.try_into().ok()?, is_float));
            return offset.is_multiple_of(size).then_some(());
        }
        let children = self.children(id)?;
        match entry.tag() {
            _ if entry.attr(gimli::DW_AT_alignment).is_some() => None,
            gimli::DW_TAG_array_type if entry.attr(gimli::DW_AT_GNU_vector).is_none() => {
                let (element, about) = self.bare_type(id)?;
                let length = |(_, range): &(EntryId, Entry)| {
                    number(range, gimli::DW_AT_count)
                        .or_else(|| number(range, gimli::DW_AT_upper_bound)?.checked_add(1))
                };
                let count =
                    children.iter().try_fold(1u64, |count, it| count.checked_mul(length(it)?))?;
                let last = count
                    .checked_sub(1)?
                    .checked_mul(number(&about, gimli::DW_AT_byte_size).unwrap_or(8))?;
                self.classify(element, offset, members, steps)?;
                (last == 0)
                    .then_some(())
                    .or_else(|| self.classify(element, offset.checked_add(last)?, members, steps))
            }
            gimli::DW_TAG_structure_type | gimli::DW_TAG_union_type | gimli::DW_TAG_class_type => {
                children.iter().try_for_each(|(id, child)| match child.tag() {
                    gimli::DW_TAG_member if child.attr(gimli::DW_AT_bit_size).is_some() => None,
                    _ if holds_data(child) => {
                        let at = number(child, gimli::DW_AT_data_member_location).unwrap_or(0);
                        let known = members.scalars.len();
                        self.classify(
                            self.bare_type(*id)?.0,
                            offset.checked_add(at)?,
                            members,
                            steps,
                        )?;
                        members.has_empty_member |=
                            child.tag() == gimli::DW_TAG_member && members.scalars.len() == known;
                        Some(())
                    }
                    _ => Some(()),
                })
            }
            _ => None,
        }
    }
}
