//! Event types. Recordings hold them as JSON, so the names here are part of the file format.

use crate::Level;
use serde::{Deserialize, Serialize};
use std::fmt;

/// The name and the fields that all events of one tracepoint or traced function share.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct EventType {
    /// `provider:event`, or a function's name.
    pub name: String,
    /// Whether the events are instants, spans or calls.
    pub kind: EventKind,
    /// How severe the events are.
    pub level: Level,
    /// The file name of the module that holds the tracepoint, if that is known.
    pub module: Option<String>,
    /// The fields, in the order of an event's values.
    pub fields: Vec<Field>,
    /// Describes what a call returns. It is `None` if that is not recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<Field>,
}

impl EventType {
    /// The first field of every call, which numbers its pair of call site and callee. The call's
    /// arguments follow it.
    pub fn pair_field() -> Field {
        let kind = FieldKind::Scalar(Scalar::Unsigned(32));
        Field { name: "pair".into(), kind, labels: Vec::new(), extent: Extent::Own }
    }

    /// The fields that users see, which are all but a call's [`Self::pair_field`].
    pub fn own_fields(&self) -> &[Field] {
        self.fields.get(self.is_call().into()..).unwrap_or_default()
    }

    /// Whether the events come from a hooked function, and not from a tracepoint.
    #[inline]
    pub fn is_call(&self) -> bool {
        matches!(self.kind, EventKind::Call | EventKind::Entry)
    }
}

/// What an event stands for, and whether it has a duration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    /// An instant at which a tracepoint was hit.
    Event,
    /// A timed region. Its fields are recorded when it is entered, and its duration when it is
    /// left.
    Span,
    /// A call of a function, which is timed as a span is.
    Call,
    /// The entry to a function whose returns are not recorded.
    Entry,
    /// A system call. It has no fields, and the type's `module` names its architecture.
    Syscall,
}

impl EventKind {
    /// What reports and exports call it.
    pub fn category(self) -> &'static str {
        match self {
            Self::Event => "event",
            Self::Span => "span",
            Self::Call | Self::Entry => "call",
            Self::Syscall => "syscall",
        }
    }
}

/// The name and type of one of an event's values.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Field {
    /// The name that filters and reports use.
    pub name: String,
    /// The type of the value.
    pub kind: FieldKind,
    /// The names of an enum's values. It is empty for other fields.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<Label>,
    /// How LTTng's layout gives the length of text or an array.
    #[serde(default, skip_serializing_if = "Extent::is_own")]
    pub extent: Extent,
}

/// Where text or an array gets its length in LTTng's layout. Text is stored up to its first zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Extent {
    /// The value carries its own length.
    #[default]
    Own,
    /// The value always has this many elements.
    Fixed(u32),
    /// The field before it, such as `_items_length`, counts its elements.
    PreviousField,
}

impl Extent {
    fn is_own(&self) -> bool {
        *self == Self::Own
    }
}

/// The name of a range of an enum's values. The bounds are signed if the field is.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Label {
    /// The enumerator's name, without its scope.
    pub name: String,
    /// The bits of the lowest value in the range.
    pub first: u64,
    /// The bits of the highest value in the range, which is included.
    pub last: u64,
}

/// The type of a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FieldKind {
    /// One number, boolean or pointer.
    Scalar(Scalar),
    /// Meant as text, but not always valid UTF-8.
    Text,
    /// Binary data of any length.
    Bytes,
    /// Any number of scalars of one type.
    Array(Scalar),
}

/// A type that fits in a 64-bit word. The numbers are widths in bits: 8, 16, 32 or 64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scalar {
    /// A two's complement integer.
    Signed(u8),
    /// An unsigned integer that is shown in decimal.
    Unsigned(u8),
    /// An unsigned integer that is shown in hexadecimal.
    Hex(u8),
    /// An IEEE 754 number of 32 or 64 bits.
    Float(u8),
    /// False for zero, and otherwise true.
    Bool,
    /// An address in the traced process.
    Pointer,
}

impl Scalar {
    /// The size in bytes of an array's element of this type.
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
    /// Whether the value is held in its word, and not in the event's data.
    pub fn is_scalar(self) -> bool {
        matches!(self, Self::Scalar(_))
    }
}

impl Field {
    /// The name of an enum's value, or `None` if no label covers it.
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

/// Shows the name and the type, as in `id: i64`.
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
