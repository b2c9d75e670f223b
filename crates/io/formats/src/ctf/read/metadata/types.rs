//! The types of fields. Sizes and alignments are in bits.

use std::rc::Rc;
use tracewright_schema::Label;

pub struct Type {
    pub kind: TypeKind,
    pub alignment: u64,
    /// How many types are nested here, itself included.
    pub depth: usize,
    /// How many fields it expands to. A type that is used several times counts each time.
    pub parts: usize,
}

#[derive(Clone)]
pub enum TypeKind {
    Integer(Integer),
    /// A floating-point number, whose bits are laid out as this integer's.
    Float(Integer),
    Enum(Integer, Vec<Label>),
    String,
    Struct(Vec<Member>),
    Variant {
        tag: Option<String>,
        options: Vec<Member>,
    },
    Array(Rc<Type>, u32),
    /// An array of variable length, with the path of the field that holds the length.
    Sequence(Rc<Type>, String),
}

#[derive(Clone)]
pub struct Member {
    pub name: String,
    pub declared: Rc<Type>,
}

#[derive(Clone, Copy, Default)]
pub struct Integer {
    pub size: u8,
    pub is_signed: bool,
    /// `None` means the trace's byte order.
    pub is_big_endian: Option<bool>,
    pub is_hex: bool,
    pub is_character: bool,
    pub is_clock: bool,
}

impl Type {
    pub fn new(kind: TypeKind, min_alignment: u64) -> Self {
        let (alignment, depth) = match &kind {
            TypeKind::Struct(members) | TypeKind::Variant { options: members, .. } => {
                let types = members.iter().map(|member| &member.declared);
                let alignment = types.clone().map(|inner| inner.alignment).max();
                // A variant is aligned only as its chosen option is.
                let alignment = alignment.filter(|_| matches!(kind, TypeKind::Struct(_)));
                (alignment.unwrap_or(1), types.map(|inner| inner.depth).max().unwrap_or(0))
            }
            TypeKind::Array(inner, _) | TypeKind::Sequence(inner, _) => {
                (inner.alignment, inner.depth)
            }
            _ => (1, 0),
        };
        let parts = match &kind {
            TypeKind::Struct(members) | TypeKind::Variant { options: members, .. } => {
                members.iter().map(|member| member.declared.parts).fold(1, usize::saturating_add)
            }
            TypeKind::Array(inner, _) | TypeKind::Sequence(inner, _) => inner.parts,
            _ => 1,
        };
        Self { kind, alignment: alignment.max(min_alignment), depth: depth + 1, parts }
    }
}

impl Member {
    /// The name without the underscore that writers put first, to avoid keywords.
    pub fn display_name(&self) -> &str {
        self.name.strip_prefix('_').unwrap_or(&self.name)
    }
}
