//! The types of fields, which both versions of CTF are read into. Sizes and alignments are in bits.

use std::rc::Rc;
use tracewright_schema::Label;

pub const MAX_TYPE_DEPTH: usize = 64;
const MAX_ALIGNMENT: u64 = 1 << 20;

pub struct Type {
    pub kind: TypeKind,
    pub alignment: u64,
    /// How many types are nested here, itself included.
    pub depth: usize,
    /// How many fields it expands to. A type that is used several times counts each time.
    pub parts: usize,
    /// The name of the first clock that an integer in it is mapped to.
    pub clock: Option<Rc<str>>,
}

#[derive(Clone)]
pub enum TypeKind {
    Integer(Integer),
    /// A floating-point number, whose bits are laid out as this integer's.
    Float(Integer),
    Enum(Integer, Vec<Label>),
    /// UTF-8 that ends with a zero byte.
    String,
    /// UTF-16 or UTF-32. Without a length in bytes, it ends with a zero unit.
    WideString(WideEncoding, Option<Length>),
    Struct(Vec<Member>),
    Variant {
        tag: Option<Location>,
        options: Vec<Member>,
    },
    Array(Rc<Type>, Length),
    /// What stands for an optional field that is not there.
    Absent,
}

#[derive(Clone, Copy)]
pub struct WideEncoding {
    /// The bytes of a code unit.
    pub unit: u8,
    pub is_big_endian: bool,
}

#[derive(Clone)]
pub enum Length {
    Fixed(u32),
    /// An earlier integer has it.
    At(Location),
}

/// Where an earlier integer is. A path is the names of members, joined by dots.
#[derive(Clone)]
pub enum Location {
    /// The path is tried from each structure around the field, from earlier scopes, and as a whole.
    Nearest(String),
    /// The path starts with its scope.
    Whole(String),
    /// The path starts at the structure that has the field, or so many structures further out.
    Relative { outwards: usize, path: String },
}

impl Location {
    pub fn path(&self) -> &str {
        let (Self::Nearest(path) | Self::Whole(path) | Self::Relative { path, .. }) = self;
        path
    }
}

/// A member of a structure, or an option of a variant.
#[derive(Clone)]
pub struct Member {
    /// What paths call it. It is `None` for an option of CTF 2, which paths go straight through.
    pub name: Option<String>,
    /// What users see it as.
    pub shown: String,
    pub declared: Rc<Type>,
    /// The first and the last of each range of tags that select this option. Without them, it is
    /// selected by the tag's label that has its name.
    pub tags: Option<Vec<(u64, u64)>>,
}

/// What the bits of an integer stand for.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Meaning {
    #[default]
    Number,
    Boolean,
    /// An array of these is text.
    Character,
    /// An array of these is bytes.
    Byte,
}

/// How the bits of an integer are stored.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Encoding {
    #[default]
    Plain,
    /// In the opposite of the order that goes with their byte order.
    Reversed,
    /// Seven in each byte, for as many bytes as it takes.
    Leb128,
}

/// What an integer in a header or in a packet's context tells the reader.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Magic,
    StreamClass,
    StreamInstance,
    PacketSize,
    ContentSize,
    SequenceNumber,
    Discarded,
    /// The time of an event, or of a packet's beginning.
    Timestamp,
    EndTimestamp,
    EventClass,
}

#[derive(Clone, Default)]
pub struct Integer {
    pub size: u8,
    pub is_signed: bool,
    /// `None` means the trace's byte order.
    pub is_big_endian: Option<bool>,
    pub is_hex: bool,
    pub meaning: Meaning,
    pub encoding: Encoding,
    /// The name of the clock that it is mapped to.
    pub clock: Option<Rc<str>>,
    /// It is `None` in CTF 1.8, where they follow from the field's name.
    pub roles: Option<Vec<Role>>,
}

impl Type {
    /// The error says which limit the type is past.
    pub fn new(kind: TypeKind, min_alignment: u64) -> Result<Rc<Self>, String> {
        if !min_alignment.is_power_of_two() || min_alignment > MAX_ALIGNMENT {
            return Err(format!("an alignment must be a power of two up to {MAX_ALIGNMENT}"));
        }
        let inner: Vec<&Self> = match &kind {
            TypeKind::Struct(members) | TypeKind::Variant { options: members, .. } => {
                members.iter().map(|member| &*member.declared).collect()
            }
            TypeKind::Array(element, _) => vec![element],
            _ => Vec::new(),
        };
        let depth = 1 + inner.iter().map(|it| it.depth).max().unwrap_or(0);
        if depth > MAX_TYPE_DEPTH {
            return Err(too_deep());
        }
        // A variant is aligned only as its chosen option is.
        let aligning = inner.iter().filter(|_| !matches!(kind, TypeKind::Variant { .. }));
        let alignment = aligning.map(|it| it.alignment).fold(min_alignment, u64::max);
        let own_parts = usize::from(!matches!(kind, TypeKind::Array(..)));
        let parts = inner.iter().map(|it| it.parts).fold(own_parts, usize::saturating_add);
        let clock = match &kind {
            TypeKind::Integer(integer) => integer.clock.clone(),
            _ => inner.iter().find_map(|it| it.clock.clone()),
        };
        Ok(Rc::new(Self { kind, alignment, depth, parts, clock }))
    }
}

pub fn too_deep() -> String {
    format!("types are nested more than {MAX_TYPE_DEPTH} deep")
}
