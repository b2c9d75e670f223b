//! The texts of a tracepoint's notes, built at compile time.

use crate::field::Type;
use crate::site::MAX_FIELDS;

/// The part of a signature that is written in the source.
pub trait Names {
    /// `event` or `span`.
    const KIND: &'static str;
    /// How severe the event is.
    const LEVEL: Level;
    /// The name before the `::`.
    const PROVIDER: &'static str;
    /// The name after the `::`.
    const EVENT: &'static str;
    /// The names of the fields, in order.
    const FIELDS: &'static [&'static str];
}

/// One variant of an enum that was given to `enum_field!`.
pub trait Enumerator {
    /// The enum that it belongs to.
    const TYPE: Type;
    /// The variant's name.
    const LABEL: &'static str;
    /// The variant's discriminant.
    const VALUE: i64;
}

/// A type that stands for a text, since `asm!` can take a generic constant only from a type.
pub trait HasText {
    const TEXT: &'static Text;
}

/// A level of severity, by its name in a signature.
pub struct Level(&'static str);

macro_rules! levels {
    ($($name:ident)*) => {
        impl Level {
            $(
                #[doc = concat!("What `level: ", stringify!($name), "` selects in a macro.")]
                pub const $name: Self = Self(stringify!($name));
            )*
        }
    };
}
levels!(EMERG ALERT CRIT ERROR WARNING NOTICE INFO DEBUG);

/// The types of a tracepoint's fields, as a linked list.
pub type Types = Option<&'static TypeList>;
pub struct TypeList(pub Type, pub Types);

const CAPACITY: usize = 768;

/// A string of limited length that can be built in a constant.
pub struct Text {
    bytes: [u8; CAPACITY],
    pub length: usize,
}

impl Text {
    pub const fn new() -> Self {
        Self { bytes: [0; CAPACITY], length: 0 }
    }

    /// Builds `KIND.LEVEL.PROVIDER.EVENT`, followed by `.TYPE.NAME` for each field.
    pub const fn signature<N: Names>(mut types: Types) -> Self {
        assert!(N::FIELDS.len() <= MAX_FIELDS, "a tracepoint has at most 32 fields");
        let mut text = Self::new().name(N::KIND).part(N::LEVEL.0).part(N::PROVIDER).part(N::EVENT);
        let mut names = N::FIELDS;
        while let (Some(TypeList(first, later_types)), [name, later_names @ ..]) = (types, names) {
            text = text.name(".").type_token(*first).part(name);
            types = *later_types;
            names = later_names;
        }
        text
    }

    /// Adds a name, without the `r#` of a raw identifier.
    pub const fn name(self, name: &str) -> Self {
        let ([b'r', b'#', bytes @ ..] | bytes) = name.as_bytes();
        self.push(bytes)
    }

    /// Adds a dot and a name.
    pub const fn part(self, name: &str) -> Self {
        self.name(".").name(name)
    }

    pub const fn type_token(self, described: Type) -> Self {
        match described.key {
            Some(key) => self.name(described.token).hex(key),
            None => self.name(described.token),
        }
    }

    /// Adds the number's 16 hexadecimal digits, without any zeros at their end.
    pub const fn hex(mut self, mut number: u64) -> Self {
        while number != 0 {
            self = self.push(&[b"0123456789abcdef"[(number >> 60) as usize]]);
            number <<= 4;
        }
        self
    }

    const fn push(mut self, bytes: &[u8]) -> Self {
        let Some((room, _)) =
            self.bytes.split_at_mut(self.length).1.split_at_mut_checked(bytes.len())
        else {
            panic!("the names and types of a tracepoint may take 768 bytes in all");
        };
        room.copy_from_slice(bytes);
        self.length += bytes.len();
        self
    }

    /// Returns the 16 bytes at `16 * index` as a little-endian number.
    pub const fn chunk(&self, index: usize) -> u128 {
        let chunks = self.bytes.as_chunks().0;
        if index < chunks.len() { u128::from_le_bytes(chunks[index]) } else { 0 }
    }

    /// Returns the bytes after the last whole chunk.
    pub const fn tail(&self) -> u128 {
        self.chunk(self.length / 16)
    }

    /// FNV-1a, folded so that the low half depends on the high one.
    pub const fn hash(&self) -> u128 {
        let mut hash = 0x6c62_272e_07bb_0142_62b8_2175_6295_c58d_u128;
        let mut index = 0;
        while index < self.length {
            hash = (hash ^ self.bytes[index] as u128).wrapping_mul(1 << 88 | 0x13b);
            index += 1;
        }
        hash ^ hash >> 64
    }
}
