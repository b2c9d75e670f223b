//! The texts of a tracepoint's notes, built at compile time.

use crate::field::Type;
use crate::site::MAX_FIELDS;

/// The part of a signature that is written in the source.
pub trait Names {
    const KIND: &'static str;
    const LEVEL: Level;
    const PROVIDER: &'static str;
    const EVENT: &'static str;
    const FIELDS: &'static [&'static str];
}

pub trait Enumerator {
    const TYPE: Type;
    const LABEL: &'static str;
    const VALUE: i64;
}

/// A type for each text, since `asm!` takes constants only from types.
pub trait HasText {
    const TEXT: &'static Text;
}

pub struct Level(&'static str);

macro_rules! levels {
    ($($name:ident)*) => {
        impl Level {
            $(pub const $name: Self = Self(stringify!($name));)*
        }
    };
}
levels!(EMERG ALERT CRIT ERROR WARNING NOTICE INFO DEBUG);

/// The types of a tracepoint's fields, as a linked list.
pub type Types = Option<&'static TypeList>;
pub struct TypeList(pub Type, pub Types);

const CAPACITY: usize = 768;

pub struct Text {
    bytes: [u8; CAPACITY],
    pub length: usize,
}

impl Text {
    pub const fn new() -> Self {
        Self { bytes: [0; CAPACITY], length: 0 }
    }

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

    pub const fn part(self, name: &str) -> Self {
        self.name(".").name(name)
    }

    pub const fn type_token(self, described: Type) -> Self {
        match described.key {
            Some(key) => self.name(described.token).hex(key),
            None => self.name(described.token),
        }
    }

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

    /// Sixteen bytes as a little-endian number.
    pub const fn chunk(&self, index: usize) -> u128 {
        let chunks = self.bytes.as_chunks().0;
        if index < chunks.len() { u128::from_le_bytes(chunks[index]) } else { 0 }
    }

    /// The bytes after the last whole chunk.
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
