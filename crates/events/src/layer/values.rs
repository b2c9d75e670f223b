//! The fields of one event or span. `tracing` shows their types only by passing their values.

use super::sites;
use crate::Span;
use crate::site::{MAX_FIELDS, Value};
use std::cell::Cell;
use std::fmt::{Debug, Write};
use std::mem::MaybeUninit;
use tracing_core::Metadata;
use tracing_core::field::{Field, Visit};

#[derive(Clone, Copy)]
enum Kind {
    Signed = 1,
    Unsigned = 2,
    Float = 3,
    Bool = 4,
    Text = 5,
    Bytes = 6,
}

/// The types of a callsite's values: a `Kind` in four bits for each field, or 0 if it has no value.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Shape(u128);

impl Shape {
    fn set(&mut self, index: usize, kind: Kind) {
        if index < MAX_FIELDS {
            self.0 = self.0 & !(15 << (4 * index)) | (kind as u128) << (4 * index);
        }
    }

    /// Returns a field's type as a signature names it, or `None` if the field has no value.
    pub fn token(self, index: usize) -> Option<&'static str> {
        let kind = self.0.checked_shr(4 * index as u32)? as usize & 15;
        Some(["i64", "u64", "f64", "bool", "text", "bytes"][kind.checked_sub(1)?])
    }
}

#[derive(Clone)]
enum FieldValue {
    Scalar(Kind, u64),
    Text(String),
    Bytes(Vec<u8>),
}

/// Copies of the values of an event or a span. A field without a value is `None`.
pub struct FieldValues {
    callsite: &'static Metadata<'static>,
    fields: Vec<Option<FieldValue>>,
}

thread_local! {
    /// The empty list of the last values that were dropped, which spares the next an allocation.
    static SPARE: Cell<Vec<Option<FieldValue>>> = const { Cell::new(Vec::new()) };
}

impl Drop for FieldValues {
    fn drop(&mut self) {
        self.fields.clear();
        // In a thread's last destructors there is nowhere to keep it.
        let _ = SPARE.try_with(|spare| spare.set(std::mem::take(&mut self.fields)));
    }
}

impl FieldValues {
    pub fn new(callsite: &'static Metadata<'static>) -> Self {
        let mut fields = SPARE.try_with(Cell::take).unwrap_or_default();
        fields.resize_with(callsite.fields().len().min(MAX_FIELDS), || None);
        Self { callsite, fields }
    }

    /// Takes over the values that have been recorded later.
    pub fn update(&mut self, later: &Self) {
        for (field, later) in self.fields.iter_mut().zip(&later.fields) {
            if later.is_some() {
                field.clone_from(later);
            }
        }
    }

    pub fn emit(&self) -> Span {
        let mut shape = Shape::default();
        let mut values = [MaybeUninit::<Value>::uninit(); MAX_FIELDS];
        let field =
            self.fields.iter().enumerate().filter_map(|(i, field)| Some((i, field.as_ref()?)));
        for ((index, field), slot) in field.zip(&mut values) {
            let (kind, value) = match field {
                FieldValue::Scalar(kind, bits) => (*kind, Value::scalar(*bits)),
                FieldValue::Text(text) => (Kind::Text, Value::slice(text.as_bytes())),
                FieldValue::Bytes(bytes) => (Kind::Bytes, Value::slice(bytes)),
            };
            shape.set(index, kind);
            slot.write(value);
        }
        let site = sites::find(self.callsite, shape);
        if !site.is_on() {
            return Span::none();
        }
        // SAFETY: the site was defined from the shape of these values, and the token is its own.
        unsafe {
            let token = site.emit(values.as_ptr().cast());
            Span::entered(site, if self.callsite.is_span() { token } else { 0 })
        }
    }

    fn set(&mut self, field: &Field, value: FieldValue) {
        if let Some(slot) = self.fields.get_mut(field.index()) {
            *slot = Some(value);
        }
    }
}

/// A `Debug` that fails leaves what it wrote, where `format!` would panic.
fn formatted(value: &dyn Debug) -> String {
    let mut text = String::new();
    let _ = write!(text, "{value:?}");
    text
}

macro_rules! visitors {
    ($($method:ident($value:ident: $type:ty) => $kind:ident, $field:expr;)*) => {
        impl Visit for Shape {
            $(fn $method(&mut self, field: &Field, _: $type) {
                self.set(field.index(), Kind::$kind);
            })*
        }

        impl Visit for FieldValues {
            $(fn $method(&mut self, field: &Field, $value: $type) {
                self.set(field, $field);
            })*
        }
    };
}

visitors! {
    record_i64(value: i64) => Signed, FieldValue::Scalar(Kind::Signed, value as u64);
    record_u64(value: u64) => Unsigned, FieldValue::Scalar(Kind::Unsigned, value);
    record_f64(value: f64) => Float, FieldValue::Scalar(Kind::Float, value.to_bits());
    record_bool(value: bool) => Bool, FieldValue::Scalar(Kind::Bool, value.into());
    record_str(value: &str) => Text, FieldValue::Text(value.into());
    record_bytes(value: &[u8]) => Bytes, FieldValue::Bytes(value.into());
    record_debug(value: &dyn Debug) => Text, FieldValue::Text(formatted(value));
}
