//! The value of one field, as text and as JSON.

use super::fast_append::put_decimal;

use crate::terminal::text::safe;
use serde::Serialize;
use std::io::Write;
use tracewright_schema::{Field, FieldKind, Number, Scalar, Value, Values};

/// Appends a value as JSON.
#[inline]
pub(super) fn put(out: &mut Vec<u8>, value: impl Serialize) {
    serde_json::to_writer(out, &value).expect("plain values always serialise");
}

/// Appends items between brackets, with commas between them.
pub(super) fn put_list<T>(
    out: &mut Vec<u8>,
    items: impl Iterator<Item = T>,
    put: impl Fn(&mut Vec<u8>, T),
) {
    out.push(b'[');
    for (index, item) in items.enumerate() {
        out.extend((index > 0).then_some(b','));
        put(out, item);
    }
    out.push(b']');
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[inline]
fn put_number(out: &mut Vec<u8>, number: Number) {
    let mut digits = itoa::Buffer::new();
    let written = match number {
        Number::Signed(value) => out.write_all(digits.format(value).as_bytes()),
        Number::Unsigned(value) => out.write_all(digits.format(value).as_bytes()),
        Number::Hex(value) | Number::Pointer(value) => write!(out, "{value:#x}"),
        Number::Float32(value) => write!(out, "{value:?}"),
        Number::Float64(value) => write!(out, "{value:?}"),
        Number::Bool(value) => write!(out, "{value}"),
    };
    written.expect("a vector takes any bytes");
}

/// Appends a field's value as text. `word` is the field's own word of `values`.
#[inline(always)]
pub fn put_text(out: &mut Vec<u8>, field: &Field, values: Values, word: u64) {
    match field.kind {
        // A signed word is extended by its sign, so one this small is not negative.
        FieldKind::Scalar(Scalar::Signed(32 | 64) | Scalar::Unsigned(_))
            if word < 1 << 31 && field.labels.is_empty() =>
        {
            put_decimal(out, word);
        }
        _ => put_any_text(out, field, values, word),
    }
}

fn put_any_text(out: &mut Vec<u8>, field: &Field, values: Values, word: u64) {
    match values.value(field, word) {
        Value::Number(number) => match field.label(word) {
            Some(label) => out.extend_from_slice(safe(label).as_bytes()),
            None => put_number(out, number),
        },
        Value::Null => out.extend_from_slice(b"null"),
        Value::Text(bytes) => put_quoted(out, bytes),
        Value::Bytes(bytes) => out.extend_from_slice(format!("<{}>", hex(bytes)).as_bytes()),
        Value::Array(elements) => put_list(out, elements, put_number),
    }
    if Values::is_cut(field, word) {
        out.extend_from_slice(b"(cut)");
    }
}

fn put_quoted(out: &mut Vec<u8>, bytes: &[u8]) {
    out.push(b'"');
    if bytes.iter().all(|&byte| matches!(byte, b' '..=b'~') && byte != b'"' && byte != b'\\') {
        out.extend_from_slice(bytes);
    } else {
        for chunk in bytes.utf8_chunks() {
            let valid = chunk.valid().replace('\\', r"\\").replace('"', "\\\"");
            out.extend(safe(&valid).bytes().chain(chunk.invalid().escape_ascii()));
        }
    }
    out.push(b'"');
}

/// Appends a field's value as JSON. `word` is the field's own word of `values`.
pub fn put_json(out: &mut Vec<u8>, field: &Field, values: Values, word: u64) {
    match values.value(field, word) {
        Value::Number(number) => match field.label(word) {
            Some(label) => put(out, label),
            None => put_json_number(out, number),
        },
        Value::Null => put(out, ()),
        Value::Text(bytes) => put(out, String::from_utf8_lossy(bytes)),
        Value::Bytes(bytes) => put(out, hex(bytes)),
        Value::Array(elements) => put_list(out, elements, put_json_number),
    }
}

fn put_json_number(out: &mut Vec<u8>, number: Number) {
    match number {
        Number::Hex(value) => put(out, value),
        Number::Pointer(value) => put(out, format_args!("{value:#x}")),
        // JSON has no numbers for these.
        Number::Float32(value) if !value.is_finite() => put(out, value.to_string()),
        Number::Float64(value) if !value.is_finite() => put(out, value.to_string()),
        _ => put_number(out, number),
    }
}
