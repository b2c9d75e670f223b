//! A tracepoint's fields: how each is declared, and the bytes that match. Nothing is padded.

use super::identifiers::Identifiers;
use super::text;
use tracewright_schema::{Extent, Field, FieldKind, Label, Scalar, Values};

const CHARACTER: &str = "integer { size = 8; align = 8; signed = true; encoding = UTF8; }";
/// The most elements of padding in one field. It keeps a wrong length from filling the disk with
/// zeros.
const MAX_PADDING: usize = 16 << 20;

/// A line of metadata for each member of the payload.
pub fn declare(fields: &[Field]) -> Vec<String> {
    let mut identifiers = Identifiers::default();
    // The program's names go first, so that a clash renames a length.
    let names: Vec<_> = fields.iter().map(|field| identifiers.claim(&field.name)).collect();
    let mut members = Vec::new();
    for (index, (field, name)) in fields.iter().zip(&names).enumerate() {
        let length = match (field.kind, extent(fields, index)) {
            (FieldKind::Scalar(scalar), _) => {
                members.push(format!("{} {name};", labelled(scalar, &field.labels)));
                continue;
            }
            (FieldKind::Text, Extent::Own) => {
                members.push(format!("string {name};"));
                continue;
            }
            (_, Extent::Own) => {
                let length = identifiers.claim(&format!("_{}_length", field.name));
                members.push(format!("{} {length};", number(Scalar::Unsigned(32))));
                length
            }
            (_, Extent::Fixed(count)) => count.to_string(),
            (_, Extent::PreviousField) => names[index - 1].clone(),
        };
        let element = match field.kind {
            FieldKind::Text => CHARACTER.into(),
            _ => labelled(element(field), &field.labels),
        };
        members.push(format!("{element} {name}[{length}];"));
    }
    members
}

#[inline]
pub fn put(out: &mut Vec<u8>, fields: &[Field], values: Values) {
    for (index, (field, &word)) in fields.iter().zip(values.words).enumerate() {
        match field.kind {
            FieldKind::Scalar(Scalar::Bool) => out.push((word != 0).into()),
            FieldKind::Scalar(scalar) => out.extend(&word.to_le_bytes()[..scalar.size()]),
            _ => put_elements(out, fields, values, index),
        }
    }
}

fn put_elements(out: &mut Vec<u8>, fields: &[Field], values: Values, index: usize) {
    let field = &fields[index];
    let word = values.words[index];
    let bytes = values.bytes(word).unwrap_or_default();
    let size = element(field).size();
    let kept = bytes.len() / size;
    let count = match extent(fields, index) {
        Extent::Own if field.kind == FieldKind::Text => {
            return text::put(out, values.bytes(word).unwrap_or(b"(null)"));
        }
        Extent::Own => {
            out.extend((kept as u32).to_le_bytes());
            kept
        }
        Extent::Fixed(count) => count as usize,
        Extent::PreviousField => {
            // Zeros are text's own padding, but in an array they would pass for values.
            let padding = if field.kind == FieldKind::Text { MAX_PADDING } else { 0 };
            let FieldKind::Scalar(length) = fields[index - 1].kind else { unreachable!() };
            let stated = values.words[index - 1] & u64::MAX >> (64 - 8 * length.size());
            let count = stated.min((kept + padding) as u64);
            out.truncate(out.len() - length.size());
            out.extend(&count.to_le_bytes()[..length.size()]);
            count as usize
        }
    };
    let end = out.len() + count * size;
    out.extend(&bytes[..kept.min(count) * size]);
    out.resize(end, 0);
}

/// A field's extent, unless CTF cannot follow it.
fn extent(fields: &[Field], index: usize) -> Extent {
    let previous = fields[..index].last().map(|field| field.kind);
    match (fields[index].extent, previous) {
        (Extent::Fixed(count), _) if count as usize <= MAX_PADDING => Extent::Fixed(count),
        (Extent::PreviousField, Some(FieldKind::Scalar(Scalar::Unsigned(_) | Scalar::Hex(_)))) => {
            Extent::PreviousField
        }
        _ => Extent::Own,
    }
}

fn element(sequence: &Field) -> Scalar {
    match sequence.kind {
        FieldKind::Array(scalar) => scalar,
        _ => Scalar::Hex(8),
    }
}

pub fn number(scalar: Scalar) -> String {
    let size = 8 * scalar.size();
    let (signed, base) = match scalar {
        Scalar::Float(32) => {
            return "floating_point { exp_dig = 8; mant_dig = 24; align = 8; }".into();
        }
        Scalar::Float(64) => {
            return "floating_point { exp_dig = 11; mant_dig = 53; align = 8; }".into();
        }
        Scalar::Signed(_) => (true, 10),
        Scalar::Unsigned(_) | Scalar::Bool => (false, 10),
        Scalar::Hex(_) | Scalar::Pointer | Scalar::Float(_) => (false, 16),
    };
    format!("integer {{ size = {size}; align = 8; signed = {signed}; base = {base}; }}")
}

fn labelled(scalar: Scalar, labels: &[Label]) -> String {
    let value = |bits: u64| match scalar {
        Scalar::Signed(_) => i128::from(bits as i64),
        _ => i128::from(bits),
    };
    let entry = |label: &Label| {
        let name = text::quoted(&label.name);
        let first = value(label.first);
        let last = value(label.last);
        (first <= last).then(|| format!("{name} = {first} ... {last}"))
    };
    let entries: Vec<_> = labels.iter().filter_map(entry).collect();
    if entries.is_empty() || matches!(scalar, Scalar::Float(_)) {
        return number(scalar);
    }
    format!("enum : {} {{\n\t\t\t{}\n\t\t}}", number(scalar), entries.join(",\n\t\t\t"))
}
