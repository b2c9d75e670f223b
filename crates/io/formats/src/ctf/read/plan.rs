//! The steps that decode a header or an event. Each leaves its result in a numbered slot.

use tracewright_schema::{Field, Scalar};

pub type Slot = usize;

/// How a number is stored.
#[derive(Clone, Copy)]
pub struct Layout {
    /// In bits, as is `size`.
    pub alignment: u64,
    pub size: u8,
    pub is_big_endian: bool,
    pub extends_sign: bool,
}

#[derive(Clone, Copy)]
pub enum Count {
    Fixed(u32),
    In(Slot),
}

pub enum Step {
    Align(u64),
    Number(Layout, Slot),
    /// The low bits of the clock.
    Time(Layout),
    String(Slot),
    Characters(Count, Slot),
    /// Numbers of whole bytes, with nothing between them.
    PackedArray(Layout, Count, Slot),
    /// Numbers that have to be taken one by one.
    UnpackedArray(Layout, Count, Scalar, Slot),
    Variant(Slot, Vec<VariantOption>),
    /// Makes text of a value that no kind of field can hold, by way of the steps that follow here.
    Stringify(Vec<Step>, Slot),
    Repeat(Count, Vec<Step>),
    Literal(String),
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
