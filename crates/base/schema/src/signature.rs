//! Reads the text by which a tracepoint describes itself. `docs/reference/tracepoints.md` specifies it.

use crate::{EventKind, EventType, Extent, Field, FieldKind, Label, Scalar};
use std::collections::HashSet;

const MAX_FIELDS: usize = 32;

/// The error for a tracepoint's signature that cannot be parsed.
#[derive(Debug, thiserror::Error)]
#[error("the tracepoint `{signature}` has {fault}")]
pub struct BadSignature {
    signature: String,
    fault: String,
}

impl EventType {
    /// Parses a signature such as `event.INFO.shop.order.i64.id`. Each of `enumerators` is a name
    /// such as `enum_state.IDLE`, with its value. Those of other enums are ignored.
    pub fn from_signature<'a>(
        signature: &str,
        enumerators: impl Iterator<Item = (&'a str, u64)> + Clone,
    ) -> Result<Self, BadSignature> {
        let bad = |fault: String| BadSignature { signature: signature.into(), fault };
        let parts: Vec<_> = signature.split('.').map(str::trim).collect();
        let [kind, level, provider, event, rest @ ..] = &parts[..] else {
            return Err(bad("too few parts".into()));
        };
        let (pairs, []) = rest.as_chunks() else { return Err(bad("a field with no name".into())) };
        if pairs.len() > MAX_FIELDS {
            return Err(bad(format!("more than {MAX_FIELDS} fields")));
        }
        let mut fields = Vec::<Field>::new();
        for [kind, name] in pairs {
            let mut name = name.to_string();
            while fields.iter().any(|earlier| earlier.name == name) {
                name.push('_');
            }
            let labels = labels(kind, enumerators.clone());
            let kind = field_kind(kind).ok_or_else(|| bad(format!("an unknown type, `{kind}`")))?;
            fields.push(Field { name, kind, labels, extent: Extent::Own });
        }
        Ok(Self {
            name: format!("{provider}:{event}"),
            kind: match *kind {
                "event" => EventKind::Event,
                "span" => EventKind::Span,
                _ => return Err(bad(format!("an unknown kind, `{kind}`"))),
            },
            level: level.parse().map_err(|_| bad(format!("an unknown level, `{level}`")))?,
            module: None,
            fields,
            result: None,
        })
    }
}

fn field_kind(token: &str) -> Option<FieldKind> {
    Some(match token {
        "str" | "text" => FieldKind::Text,
        "bytes" => FieldKind::Bytes,
        _ if token.starts_with("enum_") => FieldKind::Scalar(Scalar::Signed(64)),
        _ => match token.strip_suffix('s') {
            Some(element) => FieldKind::Array(scalar(element).filter(|s| *s != Scalar::Pointer)?),
            None => FieldKind::Scalar(scalar(token)?),
        },
    })
}

fn scalar(token: &str) -> Option<Scalar> {
    let (letter, bits) = token.split_at_checked(1)?;
    Some(match (letter, bits.parse()) {
        _ if token == "bool" => Scalar::Bool,
        _ if token == "ptr" => Scalar::Pointer,
        ("i", Ok(bits @ (8 | 16 | 32 | 64))) => Scalar::Signed(bits),
        ("u", Ok(bits @ (8 | 16 | 32 | 64))) => Scalar::Unsigned(bits),
        ("x", Ok(bits @ (8 | 16 | 32 | 64))) => Scalar::Hex(bits),
        ("f", Ok(bits @ (32 | 64))) => Scalar::Float(bits),
        _ => return None,
    })
}

fn labels<'a>(token: &str, enumerators: impl Iterator<Item = (&'a str, u64)>) -> Vec<Label> {
    let mut labels = Vec::new();
    let mut seen = HashSet::new();
    for (text, value) in enumerators {
        let Some((_, name)) = text.split_once('.').filter(|(key, _)| *key == token) else {
            continue;
        };
        let name = name.rsplit("::").next().unwrap_or(name).trim();
        if seen.insert((name, value)) {
            labels.push(Label { name: name.into(), first: value, last: value });
        }
    }
    labels
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_gives_names_types_and_labels() {
        let signature = "span.WARNING.shop.order.i16.id.str.item.f32s.id.enum_s.state";
        let enumerators = [("enum_s.State::Idle", -1i64 as u64), ("enum_t.Other", 2)];
        let parsed = EventType::from_signature(signature, enumerators.into_iter()).unwrap();
        assert_eq!(
            (&*parsed.name, parsed.kind, parsed.level.0),
            ("shop:order", EventKind::Span, 4)
        );
        let fields: Vec<_> = parsed.fields.iter().map(Field::to_string).collect();
        assert_eq!(fields, ["id: i16", "item: str", "id_: [f32]", "state: enum"]);
        assert_eq!([u64::MAX, 2].map(|bits| parsed.fields[3].label(bits)), [Some("Idle"), None]);
    }

    #[test]
    fn a_flood_of_fields_is_refused_before_their_names_are_told_apart() {
        let with = |count| format!("event.6.a.b{}", ".u8.n".repeat(count));
        assert!(EventType::from_signature(&with(32), [].into_iter()).is_ok());
        let failure = EventType::from_signature(&with(200_000), [].into_iter()).unwrap_err();
        assert!(failure.to_string().ends_with("has more than 32 fields"));
    }

    #[test]
    fn each_of_a_flood_of_enumerators_is_kept_once() {
        let enumerators = (0..400_000).map(|value| ("enum_s.A", value / 2));
        let parsed = EventType::from_signature("event.6.a.b.enum_s.n", enumerators).unwrap();
        assert_eq!(parsed.fields[0].labels.len(), 200_000);
    }

    #[test]
    fn a_type_from_a_newer_header_is_named() {
        let failure = EventType::from_signature("event.6.a.b.i128.n", [].into_iter()).unwrap_err();
        assert!(failure.to_string().ends_with("has an unknown type, `i128`"));
    }
}
