//! A tracepoint's fields: how each is declared, and the bytes that match. Nothing is padded.

use super::identifiers::Identifiers;
use super::text;
use tracewright_schema::{Field, FieldKind, Label, Scalar, Values};

/// A line of metadata for each member of the payload.
pub fn declare(fields: &[Field]) -> Vec<String> {
    let mut identifiers = Identifiers::default();
    // The program's names go first, so that a clash renames a length.
    let names: Vec<_> = fields.iter().map(|field| identifiers.claim(&field.name)).collect();
    let mut members = Vec::new();
    for (field, name) in fields.iter().zip(names) {
        match field.kind {
            FieldKind::Text => members.push(format!("string {name};")),
            FieldKind::Scalar(scalar) => {
                members.push(format!("{} {name};", labelled(scalar, &field.labels)));
            }
            FieldKind::Bytes | FieldKind::Array(_) => {
                let length = identifiers.claim(&format!("_{}_length", field.name));
                members.push(format!("{} {length};", number(Scalar::Unsigned(32))));
                members
                    .push(format!("{} {name}[{length}];", labelled(element(field), &field.labels)));
            }
        }
    }
    members
}

#[inline]
pub fn put(out: &mut Vec<u8>, field: &Field, values: Values, word: u64) {
    match field.kind {
        FieldKind::Scalar(Scalar::Bool) => out.push((word != 0).into()),
        FieldKind::Scalar(scalar) => out.extend(&word.to_le_bytes()[..scalar.size()]),
        FieldKind::Text => text::put(out, values.bytes(word).unwrap_or(b"(null)")),
        FieldKind::Bytes | FieldKind::Array(_) => {
            let (bytes, size) = (values.bytes(word).unwrap_or_default(), element(field).size());
            let count = bytes.len() / size;
            out.extend((count as u32).to_le_bytes());
            out.extend(&bytes[..count * size]);
        }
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
        let (name, first, last) =
            (text::quoted(&label.name), value(label.first), value(label.last));
        (first <= last).then(|| format!("{name} = {first} ... {last}"))
    };
    let entries: Vec<_> = labels.iter().filter_map(entry).collect();
    if entries.is_empty() || matches!(scalar, Scalar::Float(_)) {
        return number(scalar);
    }
    format!("enum : {} {{\n\t\t\t{}\n\t\t}}", number(scalar), entries.join(",\n\t\t\t"))
}
