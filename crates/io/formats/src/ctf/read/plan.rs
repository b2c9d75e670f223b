//! The steps that decode a header or an event. Each leaves its result in a numbered slot.

use super::metadata::{Encoding, WideEncoding};
use tracewright_schema::{Field, Scalar};

pub type Slot = usize;

/// How a number is stored.
#[derive(Clone, Copy)]
pub struct Layout {
    /// The alignment in bits. `size` is in bits too.
    pub alignment: u64,
    pub size: u8,
    pub is_big_endian: bool,
    pub extends_sign: bool,
}

/// The length of an array: a constant, or the value in a slot.
#[derive(Clone, Copy)]
pub enum Count {
    Fixed(u32),
    In(Slot),
}

pub enum Step {
    Align(u64),
    Number(Layout, Slot),
    /// Reads the low bits of the clock.
    Time(Layout),
    /// Reads a number whose encoding is not plain, into a slot or else into the clock.
    Encoded(Encoding, Layout, Option<Slot>),
    /// Copies the first slot into the second.
    Copy(Slot, Slot),
    String(Slot),
    /// Converts text to UTF-8. The count is of bytes; without one, the text ends with a zero unit.
    WideString(WideEncoding, Option<Count>, Slot),
    Characters(Count, Slot),
    /// An array of whole-byte numbers with nothing between them, which is used where it lies.
    PackedArray(Layout, Count, Slot),
    /// An array whose numbers have to be copied out one by one.
    UnpackedArray(Layout, Count, Scalar, Slot),
    /// Runs the steps of the option that the tag in the slot selects.
    Variant(Slot, Vec<VariantOption>),
    /// Turns a value that no kind of field can hold into text. The steps below occur only
    /// among its steps.
    Stringify(Vec<Step>, Slot),
    /// Appends an array to the text, by running the steps once for each element.
    Repeat(Count, Vec<Step>),
    /// Appends punctuation or a member's name to the text.
    Literal(String),
    /// Appends the value in the slot to the text.
    FormatField(Box<Field>, Slot),
    /// Makes the value in the slot the whole result, as when a variant has chosen a string.
    Become(Slot),
    /// Makes the whole result null.
    BecomeNull,
}

/// An option of a variant.
pub struct VariantOption {
    /// The values of the variant's tag that select this option.
    pub tags: Vec<TagRange>,
    pub steps: Vec<Step>,
}

/// A range of tags, in a form that serves signed and unsigned ones alike.
pub struct TagRange {
    pub first: u64,
    /// The last tag minus the first.
    pub width: u64,
}
