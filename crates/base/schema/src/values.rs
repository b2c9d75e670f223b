//! The values of one event: a word for each field, and the bytes that some words point into.

use crate::{Field, FieldKind, Scalar};
use std::slice::ChunksExact;

/// A scalar's word is its bits, extended to 64 by its sign; a 32-bit float has the low half.
/// Any other word is made by [`Values::span`], or is [`Values::NULL`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Values<'a> {
    pub words: &'a [u64],
    /// Array elements are little-endian.
    pub data: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Signed(i64),
    Unsigned(u64),
    Hex(u64),
    Float32(f32),
    Float64(f64),
    Bool(bool),
    Pointer(u64),
}

#[derive(Clone, Debug)]
pub enum Value<'a> {
    Number(Number),
    /// A null pointer was given for text, bytes or an array.
    Null,
    Text(&'a [u8]),
    Bytes(&'a [u8]),
    Array(Elements<'a>),
}

const CUT: u64 = 1;

impl<'a> Values<'a> {
    pub const NULL: u64 = 2;

    /// The word for `length` bytes at `offset` in the data.
    #[inline]
    pub fn span(offset: usize, length: usize, is_cut: bool) -> u64 {
        (offset as u64) << 32 | (length as u64) << 2 | u64::from(is_cut)
    }

    /// What the word of a field that is no scalar points to. `None` is a null pointer.
    #[inline]
    pub fn bytes(&self, word: u64) -> Option<&'a [u8]> {
        let offset = (word >> 32) as usize;
        let length = (word as u32 >> 2) as usize;
        let bytes = self.data.get(offset..).and_then(|rest| rest.get(..length));
        bytes.filter(|_| word & Self::NULL == 0)
    }

    /// Whether a field was longer than what was kept of it.
    #[inline]
    pub fn is_cut(field: &Field, word: u64) -> bool {
        !field.kind.is_scalar() && word & CUT != 0
    }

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

#[derive(Clone, Debug)]
pub struct Elements<'a>(Scalar, ChunksExact<'a, u8>);

impl Iterator for Elements<'_> {
    type Item = Number;

    fn next(&mut self) -> Option<Number> {
        let bits = self.1.next()?.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        Some(Number::from_bits(self.0, bits))
    }
}
