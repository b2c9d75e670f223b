//! The types of a function's parameters and result.

use super::Reader;
use super::file::{EntryId, Files};
use gimli::{AttributeValue, DebuggingInformationEntry};
use std::fmt;

/// Ends cycles of references in corrupt input.
pub(super) const MAX_STEPS: u32 = 32;

const FORTRAN: [gimli::DwLang; 5] = [
    gimli::DW_LANG_Fortran77,
    gimli::DW_LANG_Fortran90,
    gimli::DW_LANG_Fortran95,
    gimli::DW_LANG_Fortran03,
    gimli::DW_LANG_Fortran08,
];

/// A function's parameters and result, as the source declares them.
#[derive(Clone, Debug, PartialEq)]
pub struct Prototype {
    /// The name and type of each parameter, in order.
    pub parameters: Vec<(String, Type)>,
    /// The type of the result, or `None` for `void`.
    pub result: Option<Type>,
}

/// A type, in as much detail as it takes to find and show a value. Sizes are in bytes.
#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    /// An integer, a character or an enum.
    Integer {
        /// Its size: 1, 2, 4 or 8.
        size: u8,
        /// Whether it is extended by its sign.
        is_signed: bool,
        /// An enum's names and their values. It is empty for other integers.
        labels: Vec<(String, u64)>,
    },
    /// A truth value of one byte.
    Bool,
    /// An IEEE 754 number.
    Float {
        /// Its size: 4 or 8.
        size: u8,
    },
    /// A reference, or a pointer to anything but `char`.
    Pointer,
    /// A pointer to `char`, which is taken for a C string.
    Text,
    /// A structure that is passed as C's structures are.
    Plain {
        /// Its size, which is 0 for an empty class.
        size: u64,
        /// For each of its first two 8-byte words, whether that holds only floats.
        are_floats: [bool; 2],
        /// The size of its members, if all are floats of one size.
        float_size: Option<u8>,
        /// The size of its widest member.
        alignment: u8,
    },
    /// Any other type. Only the compiler knows how it is passed.
    Opaque {
        /// Its size, or `None` if that is unknown or would mislead about how it is returned.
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

/// Reads DIEs and their types, by the rules of one source language.
pub(super) struct Types<'a, 'data> {
    pub files: &'a Files<'data>,
    pub is_rust: bool,
    pub is_c: bool,
    pub is_fortran: bool,
    pub is_assembly: bool,
}

/// What clang calls `ms_abi`.
pub(super) const MICROSOFT_CONVENTION: gimli::DwCc = gimli::DwCc(0xc1);

/// A function's prototype as the source declares it, or `None` for assembly.
pub(super) fn read(files: &Files, function: EntryId) -> Option<Prototype> {
    let types = Types::around(files, function).filter(|types| !types.is_assembly)?;
    let declared = types.parameters(function).into_iter().enumerate();
    let shown = declared.filter(|&(index, id)| index == 0 || !types.is_artificial(id));
    let ids: Vec<_> = shown.map(|(_, id)| id).collect();
    let kinds = ids.iter().map(|&id| types.type_of(id).unwrap_or(Type::Opaque { size: None }));
    let parameters = types.parameter_names(&ids).into_iter().zip(kinds).collect();
    Some(Prototype { parameters, result: types.type_of(function) })
}

impl<'a, 'data> Types<'a, 'data> {
    /// Makes a reader for DIEs whose language does not matter.
    pub(super) fn over(files: &'a Files<'data>) -> Self {
        Self { files, is_rust: false, is_c: false, is_fortran: false, is_assembly: false }
    }

    /// Makes a reader for the language of the unit that holds `function`.
    pub(super) fn around(files: &'a Files<'data>, function: EntryId) -> Option<Self> {
        let unit = files.unit(function.unit).ok()?;
        let language =
            unit.entry(unit.header.root_offset()).ok()?.attr_value(gimli::DW_AT_language);
        let is = |wanted| language == Some(AttributeValue::Language(wanted));
        Some(Self {
            files,
            is_rust: is(gimli::DW_LANG_Rust),
            is_c: [gimli::DW_LANG_C89, gimli::DW_LANG_C99, gimli::DW_LANG_C11].into_iter().any(is),
            is_fortran: FORTRAN.into_iter().any(is),
            is_assembly: is(gimli::DW_LANG_Mips_Assembler),
        })
    }

    pub(super) fn entry(&self, id: EntryId) -> Option<Entry<'data>> {
        self.files.unit(id.unit).ok()?.entry(id.offset).ok()
    }

    pub(super) fn referred(&self, id: EntryId, attribute: gimli::DwAt) -> Option<EntryId> {
        self.files.follow(id, self.entry(id)?.attr_value(attribute)?)
    }

    /// An attribute of the DIE, or of the declaration that it completes, with the DIE that has it.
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
        self.text(id, gimli::DW_AT_name)
    }

    pub(super) fn text(&self, id: EntryId, attribute: gimli::DwAt) -> Option<String> {
        let (id, name) = self.inherited(id, attribute)?;
        Some(self.files.unit(id.unit).ok()?.attr_string(name).ok()?.to_string_lossy().into_owned())
    }

    pub(super) fn children(&self, id: EntryId) -> Option<Vec<(EntryId, Entry<'data>)>> {
        let unit = self.files.unit(id.unit).ok()?;
        let mut tree = unit.entries_tree(Some(id.offset)).ok()?;
        let mut nodes = tree.root().ok()?.children();
        let mut found = Vec::new();
        while let Some(node) = nodes.next().ok()? {
            found.push((EntryId { offset: node.entry().offset(), ..id }, node.entry().clone()));
        }
        Some(found)
    }

    /// The type of a DIE, without typedefs and qualifiers. It is `None` for `void`.
    pub(super) fn bare_type(&self, mut id: EntryId) -> Option<(EntryId, Entry<'data>)> {
        for _ in 0..MAX_STEPS {
            let (holder, reference) = self.inherited(id, gimli::DW_AT_type)?;
            // What cannot be followed stands for itself, and is then opaque.
            let Some(next) = self.files.follow(holder, reference) else { break };
            // A type that has a unit of its own leaves a stub in the others.
            let next = self.referred(next, gimli::DW_AT_signature).unwrap_or(next);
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
        Some(self.scalar(id, &entry).unwrap_or_else(|| {
            size.and_then(|size| self.as_plain(id, size)).unwrap_or(Type::Opaque { size })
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
}

pub(super) fn number(entry: &Entry, attribute: gimli::DwAt) -> Option<u64> {
    entry.attr_value(attribute)?.udata_value()
}
