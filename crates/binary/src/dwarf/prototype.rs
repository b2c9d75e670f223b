//! The types that a function takes and gives.

use super::Reader;
use super::file::{EntryId, Files};
use gimli::{AttributeValue, DebuggingInformationEntry};
use std::fmt;

/// Ends cycles of references in corrupt input.
pub(super) const MAX_STEPS: u32 = 32;

#[derive(Clone, Debug, PartialEq)]
pub struct Prototype {
    pub parameters: Vec<(String, Type)>,
    pub result: Option<Type>,
}

/// Sizes are in bytes.
#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    /// With an enum's names and values.
    Integer {
        size: u8,
        is_signed: bool,
        labels: Vec<(String, u64)>,
    },
    Bool,
    Float {
        size: u8,
    },
    Pointer,
    /// A pointer to `char`.
    Text,
    /// A structure as C has them. For each of its first two words, whether it holds only floats.
    Plain {
        size: u64,
        are_floats: [bool; 2],
    },
    /// Only the compiler knows how it is passed.
    Opaque {
        size: Option<u64>,
    },
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer { labels, .. } if !labels.is_empty() => f.write_str("enum"),
            Self::Integer { size, is_signed, .. } => {
                write!(f, "{}{}", if *is_signed { 'i' } else { 'u' }, 8 * size)
            }
            Self::Bool => f.write_str("bool"),
            Self::Float { size } => write!(f, "f{}", 8 * size),
            Self::Pointer => f.write_str("ptr"),
            Self::Text => f.write_str("str"),
            Self::Plain { .. } | Self::Opaque { .. } => f.write_str("other"),
        }
    }
}

pub(super) type Entry<'data> = DebuggingInformationEntry<Reader<'data>>;

pub(super) struct Types<'a, 'data> {
    pub files: &'a Files<'data>,
    pub is_rust: bool,
    is_c: bool,
    is_assembly: bool,
}

/// None for assembly, and where the compiler says that it has changed the convention.
pub(super) fn read(files: &Files, function: EntryId) -> Option<Prototype> {
    let types = Types::around(files, function)?;
    let convention = types.inherited(function, gimli::DW_AT_calling_convention);
    let is_usual = |(_, found)| found == AttributeValue::CallingConvention(gimli::DW_CC_normal);
    if types.is_assembly || !convention.is_none_or(is_usual) {
        return None;
    }
    // A copy may leave out the parameters that it does not use.
    let whole = types.referred(function, gimli::DW_AT_abstract_origin).unwrap_or(function);
    let is_parameter =
        |(_, entry): &(EntryId, Entry)| entry.tag() == gimli::DW_TAG_formal_parameter;
    let children = types.children(whole)?;
    let has = |tag| children.iter().any(|(_, entry)| entry.tag() == tag);
    // An old-style definition takes a `float` as a `double`.
    let promotes = types.is_c && types.inherited(function, gimli::DW_AT_prototyped).is_none();
    // On ARM, a variadic function has its floats in other registers.
    let moves_floats = has(gimli::DW_TAG_unspecified_parameters)
        && files.unit(function.unit).ok()?.encoding().address_size == 4;
    let as_passed = |kind| match kind {
        Type::Float { size } if moves_floats || (promotes && size == 4) => {
            Type::Opaque { size: Some(size.into()) }
        }
        other => other,
    };
    let before_pack = children
        .into_iter()
        .take_while(|(_, entry)| entry.tag() != gimli::DW_TAG_GNU_formal_parameter_pack);
    let parameters = before_pack.filter(is_parameter).enumerate();
    // Only some copies of a C++ constructor take the hidden ones after `this`.
    let parameters = parameters.take_while(|(index, (_, entry))| {
        *index == 0 || entry.attr(gimli::DW_AT_artificial).is_none()
    });
    let parameters = parameters.map(|(index, (id, _))| {
        let name = types.name(id).unwrap_or_else(|| format!("arg{}", index + 1));
        (name, types.type_of(id).map_or(Type::Opaque { size: None }, as_passed))
    });
    Some(Prototype {
        parameters: parameters.collect(),
        result: types.type_of(function).map(as_passed),
    })
}

impl<'a, 'data> Types<'a, 'data> {
    /// For entries whose language does not matter.
    pub(super) fn over(files: &'a Files<'data>) -> Self {
        Self { files, is_rust: false, is_c: false, is_assembly: false }
    }

    pub(super) fn around(files: &'a Files<'data>, function: EntryId) -> Option<Self> {
        let unit = files.unit(function.unit).ok()?;
        let language =
            unit.entry(unit.header.root_offset()).ok()?.attr_value(gimli::DW_AT_language);
        let is = |wanted| language == Some(AttributeValue::Language(wanted));
        Some(Self {
            files,
            is_rust: is(gimli::DW_LANG_Rust),
            is_c: [gimli::DW_LANG_C89, gimli::DW_LANG_C99, gimli::DW_LANG_C11].into_iter().any(is),
            is_assembly: is(gimli::DW_LANG_Mips_Assembler),
        })
    }

    pub(super) fn entry(&self, id: EntryId) -> Option<Entry<'data>> {
        self.files.unit(id.unit).ok()?.entry(id.offset).ok()
    }

    pub(super) fn referred(&self, id: EntryId, attribute: gimli::DwAt) -> Option<EntryId> {
        self.files.follow(id, self.entry(id)?.attr_value(attribute)?)
    }

    /// From the entry, or from the declaration that it completes. Also gives which.
    pub(super) fn inherited(
        &self,
        id: EntryId,
        attribute: gimli::DwAt,
    ) -> Option<(EntryId, AttributeValue<Reader<'data>>)> {
        let declaration = |&id: &EntryId| {
            let ways = [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification];
            ways.into_iter().find_map(|way| self.referred(id, way))
        };
        let mut chain = std::iter::successors(Some(id), declaration).take(MAX_STEPS as usize);
        chain.find_map(|id| Some((id, self.entry(id)?.attr_value(attribute)?)))
    }

    pub(super) fn name(&self, id: EntryId) -> Option<String> {
        let (id, name) = self.inherited(id, gimli::DW_AT_name)?;
        Some(self.files.unit(id.unit).ok()?.attr_string(name).ok()?.to_string_lossy().into_owned())
    }

    pub(super) fn children(&self, id: EntryId) -> Option<Vec<(EntryId, Entry<'data>)>> {
        let unit = self.files.unit(id.unit).ok()?;
        let mut tree = unit.entries_tree(Some(id.offset)).ok()?;
        let (mut nodes, mut found) = (tree.root().ok()?.children(), Vec::new());
        while let Some(node) = nodes.next().ok()? {
            found.push((EntryId { offset: node.entry().offset(), ..id }, node.entry().clone()));
        }
        Some(found)
    }

    /// The type that an entry has, past typedefs and qualifiers. None for `void`.
    pub(super) fn bare_type(&self, mut id: EntryId) -> Option<(EntryId, Entry<'data>)> {
        for _ in 0..MAX_STEPS {
            let (holder, reference) = self.inherited(id, gimli::DW_AT_type)?;
            // What cannot be followed stands for itself, and is then opaque.
            let Some(next) = self.files.follow(holder, reference) else { break };
            let entry = self.entry(next)?;
            let aliases =
                [gimli::DW_TAG_typedef, gimli::DW_TAG_const_type, gimli::DW_TAG_volatile_type];
            if ![&aliases[..], &[gimli::DW_TAG_restrict_type, gimli::DW_TAG_atomic_type]]
                .concat()
                .contains(&entry.tag())
            {
                return Some((next, entry));
            }
            id = next;
        }
        Some((id, self.entry(id)?))
    }

    pub(super) fn type_of(&self, id: EntryId) -> Option<Type> {
        let (id, entry) = self.bare_type(id)?;
        // However large, a complex number or a vector may come back in registers.
        let is_number = [gimli::DW_TAG_base_type, gimli::DW_TAG_array_type].contains(&entry.tag());
        // So may a pair of Rust's, of which one has 128 bits.
        let is_wide_pair =
            |size| self.is_rust && size == 32 && number(&entry, gimli::DW_AT_alignment) == Some(16);
        let size = number(&entry, gimli::DW_AT_byte_size);
        let size = size.filter(|&size| size <= 16 || !(is_number || is_wide_pair(size)));
        let mut are_floats = [true; 2];
        Some(self.scalar(id, &entry).unwrap_or_else(|| {
            let is_plain =
                !self.is_rust && self.classify(id, 0, &mut are_floats, MAX_STEPS).is_some();
            size.filter(|_| is_plain)
                .map_or(Type::Opaque { size }, |size| Type::Plain { size, are_floats })
        }))
    }

    pub(super) fn scalar(&self, id: EntryId, entry: &Entry) -> Option<Type> {
        let size = || {
            number(entry, gimli::DW_AT_byte_size).filter(|&size| size <= 8).map(|size| size as u8)
        };
        let integer = |is_signed, labels| {
            Some(Type::Integer {
                size: size().filter(|it| it.is_power_of_two())?,
                is_signed,
                labels,
            })
        };
        match (entry.tag(), entry.attr_value(gimli::DW_AT_encoding)) {
            (gimli::DW_TAG_pointer_type, _) => {
                let pointee = self.bare_type(id).and_then(|(id, _)| self.name(id));
                Some(if pointee.as_deref() == Some("char") && !self.is_rust {
                    Type::Text
                } else {
                    Type::Pointer
                })
            }
            (gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type, _) => {
                Some(Type::Pointer)
            }
            (gimli::DW_TAG_enumeration_type, _) => {
                let labels = self.children(id)?.into_iter().filter_map(|(id, entry)| {
                    let value = entry.attr_value(gimli::DW_AT_const_value)?;
                    let signed = || value.sdata_value().map(i64::cast_unsigned);
                    Some((self.name(id)?, value.udata_value().or_else(signed)?))
                });
                let base = self.bare_type(id).and_then(|(id, entry)| {
                    self.scalar(id, &entry).filter(|_| entry.tag() == gimli::DW_TAG_base_type)
                });
                integer(
                    !matches!(base, Some(Type::Integer { is_signed: false, .. })),
                    labels.collect(),
                )
            }
            (gimli::DW_TAG_base_type, Some(AttributeValue::Encoding(encoding))) => match encoding {
                gimli::DW_ATE_boolean => Some(Type::Bool),
                gimli::DW_ATE_float => {
                    size().filter(|&size| size >= 4).map(|size| Type::Float { size })
                }
                gimli::DW_ATE_signed | gimli::DW_ATE_signed_char => integer(true, Vec::new()),
                gimli::DW_ATE_unsigned | gimli::DW_ATE_unsigned_char | gimli::DW_ATE_UTF => {
                    integer(false, Vec::new())
                }
                _ => None,
            },
            _ => None,
        }
    }

    /// None unless the type at `offset` is made only of aligned scalars, with nothing of C++'s.
    fn classify(
        &self,
        id: EntryId,
        offset: u64,
        are_floats: &mut [bool; 2],
        steps: u32,
    ) -> Option<()> {
        let (entry, steps) = (self.entry(id)?, steps.checked_sub(4)?);
        if let Some(scalar) = self.scalar(id, &entry) {
            if let Some(word) = are_floats.get_mut((offset / 8) as usize) {
                *word &= matches!(scalar, Type::Float { .. });
            }
            return offset
                .is_multiple_of(number(&entry, gimli::DW_AT_byte_size).unwrap_or(8))
                .then_some(());
        }
        let children = self.children(id).filter(|children| !children.is_empty())?;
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
                self.classify(element, offset, are_floats, steps)?;
                (last == 0).then_some(()).or_else(|| {
                    self.classify(element, offset.checked_add(last)?, are_floats, steps)
                })
            }
            gimli::DW_TAG_structure_type | gimli::DW_TAG_union_type | gimli::DW_TAG_class_type => {
                children.iter().try_for_each(|(id, child)| match child.tag() {
                    gimli::DW_TAG_subprogram | gimli::DW_TAG_inheritance => None,
                    gimli::DW_TAG_member if child.attr(gimli::DW_AT_bit_size).is_some() => None,
                    gimli::DW_TAG_member if child.attr(gimli::DW_AT_declaration).is_none() => {
                        let at = number(child, gimli::DW_AT_data_member_location).unwrap_or(0);
                        self.classify(
                            self.bare_type(*id)?.0,
                            offset.checked_add(at)?,
                            are_floats,
                            steps,
                        )
                    }
                    _ => Some(()),
                })
            }
            _ => None,
        }
    }
}

pub(super) fn number(entry: &Entry, attribute: gimli::DwAt) -> Option<u64> {
    entry.attr_value(attribute)?.udata_value()
}
