//! The steps that decode a header or an event. Each leaves its result in a numbered slot.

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
    String(Slot),
    Characters(Count, Slot),
    /// An array of whole-byte numbers with nothing between them, which is used where it lies.
    PackedArray(Layout, Count, Slot),
    /// An array whose numbers have to be copied out one by one.
    UnpackedArray(Layout, Count, Scalar, Slot),
    /// Runs the steps of the option that the tag in the slot selects.
    Variant(Slot, Vec<VariantOption>),
    /// Turns a value that no kind of field can hold into text. The three steps below occur only
    /// among its steps.
    Stringify(Vec<Step>, Slot),
    /// Appends an array to the text, by running the steps once for each element.
    Repeat(Count, Vec<Step>),
    /// Appends punctuation or a member's name to the text.
    Literal(String),
    /// Appends the value in the slot to the text.
    FormatField(Box<Field>, Slot),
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
