//! The values of one event: a word for each field, and the bytes that some words point into.

use crate::{Field, FieldKind, Scalar};
use std::slice::ChunksExact;

/// The encoded values of one event.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Values<'a> {
    /// A word for each field. A scalar's word is its bits, extended to 64 by its sign; a 32-bit
    /// float has the low half. Any other word is made by [`Values::span`], or is [`Values::NULL`].
    pub words: &'a [u64],
    /// The contents of text, bytes and arrays. Array elements are little-endian.
    pub data: &'a [u8],
}

/// A decoded [`Scalar`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// A signed integer, extended to 64 bits.
    Signed(i64),
    /// An unsigned integer that is shown in decimal.
    Unsigned(u64),
    /// An unsigned integer that is shown in hexadecimal.
    Hex(u64),
    /// A C `float`.
    Float32(f32),
    /// A C `double`.
    Float64(f64),
    /// A truth value.
    Bool(bool),
    /// An address in the traced process.
    Pointer(u64),
}

/// The decoded value of one field.
#[derive(Clone, Debug)]
pub enum Value<'a> {
    /// The value of a scalar field.
    Number(Number),
    /// A null pointer was given for text, bytes or an array.
    Null,
    /// Text without its terminating zero. It may not be valid UTF-8.
    Text(&'a [u8]),
    /// Binary data.
    Bytes(&'a [u8]),
    /// The elements of an array.
    Array(Elements<'a>),
}

/// The bit of a word which says that the value was truncated.
const TRUNCATED: u64 = 1;

impl<'a> Values<'a> {
    /// The word of text, bytes or an array for which the program gave a null pointer.
    pub const NULL: u64 = 2;

    /// Makes the word for `length` bytes at `offset` in the data. `is_cut` marks them as truncated.
    #[inline]
    pub fn span(offset: usize, length: usize, is_cut: bool) -> u64 {
        (offset as u64) << 32 | (length as u64) << 2 | u64::from(is_cut)
    }

    /// Where in the data the bytes of such a word begin.
    #[inline]
    pub fn offset(word: u64) -> usize {
        (word >> 32) as usize
    }

    /// The bytes that the word of text, bytes or an array refers to. It is `None` for a null
    /// pointer, and for a range outside the data.
    #[inline]
    pub fn bytes(&self, word: u64) -> Option<&'a [u8]> {
        let offset = Self::offset(word);
        let length = (word as u32 >> 2) as usize;
        let bytes = self.data.get(offset..).and_then(|rest| rest.get(..length));
        bytes.filter(|_| word & Self::NULL == 0)
    }

    /// Whether a field was longer than what was kept of it.
    #[inline]
    pub fn is_cut(field: &Field, word: u64) -> bool {
        !field.kind.is_scalar() && word & TRUNCATED != 0
    }

    /// Decodes a field's word.
    #[inline]
    pub fn value(&self, field: &Field, word: u64) -> Value<'a> {
        let pointed =
            |make: &dyn Fn(&'a [u8]) -> Value<'a>| self.bytes(word).map_or(Value::Null, make);
        match field.kind {
            FieldKind::Scalar(scalar) => Value::Number(Number::from_bits(scalar, word)),
            FieldKind::Text => pointed(&Value::Text),
            FieldKind::Bytes => pointed(&Value::Bytes),
            FieldKind::Array(scalar) => {
                pointed(&|bytes| Value::Array(Elements(scalar, bytes.chunks_exact(scalar.size()))))
            }
        }
    }
}

impl Number {
    /// Interprets a word, or an array's element, as the given type.
    #[inline]
    pub fn from_bits(scalar: Scalar, bits: u64) -> Self {
        match scalar {
            Scalar::Signed(_) => {
                let unused = 64 - 8 * scalar.size();
                Self::Signed((bits << unused) as i64 >> unused)
            }
            Scalar::Unsigned(_) => Self::Unsigned(bits),
            Scalar::Hex(_) => Self::Hex(bits),
            Scalar::Float(32) => Self::Float32(f32::from_bits(bits as u32)),
            Scalar::Float(_) => Self::Float64(f64::from_bits(bits)),
            Scalar::Bool => Self::Bool(bits != 0),
            Scalar::Pointer => Self::Pointer(bits),
        }
    }
}

/// An iterator that decodes the elements of an array.
#[derive(Clone, Debug)]
pub struct Elements<'a>(Scalar, ChunksExact<'a, u8>);

impl Iterator for Elements<'_> {
    type Item = Number;

    fn next(&mut self) -> Option<Number> {
        let bits = self.1.next()?.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        Some(Number::from_bits(self.0, bits))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_gives_its_bytes_unless_it_is_null_or_out_of_range() {
        let values = Values { words: &[], data: b"abcdef" };
        assert_eq!(values.bytes(Values::span(2, 3, true)), Some(&b"cde"[..]));
        assert_eq!(values.bytes(Values::span(4, 3, false)), None);
        assert_eq!(values.bytes(Values::NULL), None);
    }

    #[test]
    fn narrow_signed_numbers_are_extended_by_their_sign() {
        assert!(matches!(Number::from_bits(Scalar::Signed(16), 0xfffe), Number::Signed(-2)));
        assert!(matches!(Number::from_bits(Scalar::Signed(32), 0xfffe), Number::Signed(0xfffe)));
    }
}
