//! Event types. Recordings hold them as JSON, so the names here are part of the file format.

use crate::Level;
use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct EventType {
    /// `provider:event`, or a function's name.
    pub name: String,
    pub kind: EventKind,
    pub level: Level,
    /// The file name of the module that holds the tracepoint.
    pub module: Option<String>,
    pub fields: Vec<Field>,
    /// What a call returns, if that is recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<Field>,
}

impl EventType {
    /// A call's first field, which is the number of its pair. Its arguments follow.
    pub fn pair_field() -> Field {
        let kind = FieldKind::Scalar(Scalar::Unsigned(32));
        Field { name: "pair".into(), kind, labels: Vec::new(), extent: Extent::Own }
    }

    /// Without a call's pair.
    pub fn own_fields(&self) -> &[Field] {
        self.fields.get(self.is_call().into()..).unwrap_or_default()
    }

    #[inline]
    pub fn is_call(&self) -> bool {
        matches!(self.kind, EventKind::Call | EventKind::Entry)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    Event,
    /// Its fields come when it is entered, and its duration when it is left.
    Span,
    /// A function that is timed, as a span is.
    Call,
    /// A function whose returns are not seen.
    Entry,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub kind: FieldKind,
    /// For an enum.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<Label>,
    #[serde(default, skip_serializing_if = "Extent::is_own")]
    pub extent: Extent,
}

/// Where text or an array gets its length in LTTng's layout. Text is stored up to its first zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Extent {
    /// From nowhere but the value.
    #[default]
    Own,
    /// It always has this many elements.
    Fixed(u32),
    /// The field before it, such as `_items_length`, counts its elements.
    PreviousField,
}

impl Extent {
    fn is_own(&self) -> bool {
        *self == Self::Own
    }
}

/// The name of the values from `first` to `last`, which are read as their field's are.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Label {
    pub name: String,
    pub first: u64,
    pub last: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FieldKind {
    Scalar(Scalar),
    /// Meant as text, but not always valid UTF-8.
    Text,
    Bytes,
    Array(Scalar),
}

/// The numbers are widths in bits: 8, 16, 32 or 64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scalar {
    Signed(u8),
    Unsigned(u8),
    /// Unsigned, and shown in hexadecimal.
    Hex(u8),
    Float(u8),
    Bool,
    Pointer,
}

impl Scalar {
    /// In bytes, as an element of an array.
    pub fn size(self) -> usize {
        match self {
            Self::Signed(bits) | Self::Unsigned(bits) | Self::Hex(bits) | Self::Float(bits) => {
                usize::from(bits / 8).clamp(1, 8)
            }
            Self::Bool => 1,
            Self::Pointer => 8,
        }
    }
}

impl FieldKind {
    pub fn is_scalar(self) -> bool {
        matches!(self, Self::Scalar(_))
    }
}

impl Field {
    /// The label of an enum's value.
    pub fn label(&self, bits: u64) -> Option<&str> {
        let is_signed = matches!(self.kind, FieldKind::Scalar(Scalar::Signed(_)));
        let order = |bits: u64| bits ^ (u64::from(is_signed) << 63);
        let holds =
            |label: &&Label| (order(label.first)..=order(label.last)).contains(&order(bits));
        self.labels.iter().find(holds).map(|label| label.name.as_str())
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Signed(bits) => write!(f, "i{bits}"),
            Self::Unsigned(bits) => write!(f, "u{bits}"),
            Self::Hex(bits) => write!(f, "x{bits}"),
            Self::Float(bits) => write!(f, "f{bits}"),
            Self::Bool => f.write_str("bool"),
            Self::Pointer => f.write_str("ptr"),
        }
    }
}

/// As in `id: i64`.
impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.name)?;
        match self.kind {
            _ if !self.labels.is_empty() => f.write_str("enum"),
            FieldKind::Scalar(scalar) => scalar.fmt(f),
            FieldKind::Text => f.write_str("str"),
            FieldKind::Bytes => f.write_str("bytes"),
            FieldKind::Array(scalar) => write!(f, "[{scalar}]"),
        }
    }
}
