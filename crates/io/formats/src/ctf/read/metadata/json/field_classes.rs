//! Converts the field classes of CTF 2 into types.

use crate::ctf::read::metadata::{
    Encoding, Integer, Length, Location, Meaning, Member, Role, Type, TypeKind, WideEncoding, scope,
};
use serde_json::Value;
use std::collections::HashMap;
use std::rc::Rc;
use tracewright_schema::Label;

type Converted<T> = Result<T, String>;

/// The field classes that have names.
#[derive(Default)]
pub struct Aliases(HashMap<String, Rc<Type>>);

/// A JSON object whose keys are being read.
#[derive(Clone, Copy)]
struct Object<'a>(&'a Value);

impl<'a> Object<'a> {
    fn optional<T>(self, key: &str, read: fn(&'a Value) -> Option<T>) -> Converted<Option<T>> {
        let read =
            |value| read(value).ok_or_else(|| format!("`{key}` has a value of a wrong kind"));
        self.0.get(key).map(read).transpose()
    }

    fn required<T>(self, key: &str, read: fn(&'a Value) -> Option<T>) -> Converted<T> {
        self.optional(key, read)?.ok_or_else(|| format!("a field class has no `{key}`"))
    }

    /// The objects in the array that has that key.
    fn each(self, key: &str) -> Converted<impl Iterator<Item = Self>> {
        Ok(self.optional(key, Value::as_array)?.into_iter().flatten().map(Object))
    }
}

impl Aliases {
    pub fn define(&mut self, name: String, class: &Value) -> Converted<()> {
        self.0.insert(name, self.convert(class)?);
        Ok(())
    }

    /// The JSON parser's own limit on nesting bounds the recursion.
    pub fn convert(&self, class: &Value) -> Converted<Rc<Type>> {
        if let Some(name) = class.as_str() {
            return self.0.get(name).cloned().ok_or_else(|| format!("no alias is called `{name}`"));
        }
        let class = Object(class);
        let kind = class.required("type", Value::as_str)?;
        let least_alignment = class.optional("minimum-alignment", Value::as_u64)?.unwrap_or(1);
        let inner = |of: Object, key| self.convert(of.required(key, Some)?);
        match kind {
            "null-terminated-string" | "static-length-string" | "dynamic-length-string" => {
                string(class, kind)
            }
            "static-length-blob" | "dynamic-length-blob" => {
                bytes(Meaning::Byte, length(class, kind)?)
            }
            "static-length-array" | "dynamic-length-array" => {
                let element = inner(class, "element-field-class")?;
                Type::new(TypeKind::Array(element, length(class, kind)?), least_alignment)
            }
            "structure" => {
                let members = class.each("member-classes")?.map(|member| {
                    let shown = member.required("name", Value::as_str)?;
                    let declared = inner(member, "field-class")?;
                    Ok(Member {
                        name: Some(in_path(shown)),
                        shown: shown.into(),
                        declared,
                        tags: None,
                    })
                });
                Type::new(TypeKind::Struct(members.collect::<Converted<_>>()?), least_alignment)
            }
            "variant" => {
                let options = class.each("options")?.map(|it| {
                    Ok(option(
                        inner(it, "field-class")?,
                        it.required("selector-field-ranges", ranges)?,
                    ))
                });
                variant(class, options.collect::<Converted<_>>()?)
            }
            "optional" => {
                // A selector that has no ranges is a boolean.
                let tags = class.optional("selector-field-ranges", ranges)?;
                let present =
                    option(inner(class, "field-class")?, tags.unwrap_or(vec![(1, u64::MAX)]));
                let absent = option(Type::new(TypeKind::Absent, 1)?, vec![(0, u64::MAX)]);
                variant(class, vec![present, absent])
            }
            _ => number(class, kind),
        }
    }
}

fn option(declared: Rc<Type>, tags: Vec<(u64, u64)>) -> Member {
    Member { name: None, shown: String::new(), declared, tags: Some(tags) }
}

fn variant(class: Object, options: Vec<Member>) -> Converted<Rc<Type>> {
    let tag = Some(class.required("selector-field-location", location)?);
    Type::new(TypeKind::Variant { tag, options }, 1)
}

fn bytes(meaning: Meaning, length: Length) -> Converted<Rc<Type>> {
    let byte = Integer { size: 8, meaning, ..Integer::default() };
    Type::new(TypeKind::Array(Type::new(TypeKind::Integer(byte), 8)?, length), 8)
}

fn string(class: Object, kind: &str) -> Converted<Rc<Type>> {
    let length = (kind != "null-terminated-string").then(|| length(class, kind)).transpose()?;
    let encoding = class.optional("encoding", Value::as_str)?.unwrap_or("utf-8");
    let unit = match (encoding, length.clone()) {
        ("utf-8", None) => return Type::new(TypeKind::String, 8),
        ("utf-8", Some(length)) => return bytes(Meaning::Character, length),
        ("utf-16be" | "utf-16le", _) => 2,
        ("utf-32be" | "utf-32le", _) => 4,
        _ => return Err(format!("`{encoding}` is no encoding")),
    };
    let encoding = WideEncoding { unit, is_big_endian: encoding.ends_with("be") };
    Type::new(TypeKind::WideString(encoding, length), 8)
}

fn length(class: Object, kind: &str) -> Converted<Length> {
    match kind.starts_with("static") {
        true => class.required("length", |it| it.as_u64()?.try_into().ok()).map(Length::Fixed),
        false => class.required("length-field-location", location).map(Length::At),
    }
}

fn number(class: Object, kind: &str) -> Converted<Rc<Type>> {
    let roles = class.optional("roles", Value::as_array)?.into_iter().flatten().filter_map(role);
    let mut integer = Integer {
        is_signed: kind.ends_with("-signed-integer"),
        is_hex: class.optional("preferred-display-base", Value::as_u64)? == Some(16),
        roles: Some(roles.collect()),
        ..Integer::default()
    };
    match kind {
        "variable-length-unsigned-integer" | "variable-length-signed-integer" => {
            integer.size = 64;
            integer.encoding = Encoding::Leb128;
            return Type::new(labelled(class, integer)?, 8);
        }
        "fixed-length-boolean" => integer.meaning = Meaning::Boolean,
        "fixed-length-bit-array" | "fixed-length-bit-map" => integer.is_hex = true,
        "fixed-length-unsigned-integer"
        | "fixed-length-signed-integer"
        | "fixed-length-floating-point-number" => {}
        _ => return Err(format!("`{kind}` is no type of field class")),
    }
    let is_big_endian = class.required("byte-order", Value::as_str)? == "big-endian";
    let usual_order = if is_big_endian { "last-to-first" } else { "first-to-last" };
    if class.optional("bit-order", Value::as_str)?.is_some_and(|order| order != usual_order) {
        integer.encoding = Encoding::Reversed;
    }
    integer.is_big_endian = Some(is_big_endian);
    integer.size = class.required("length", Value::as_u64)?.try_into().unwrap_or(0);
    let kind = match (kind == "fixed-length-floating-point-number", integer.size) {
        (true, 32 | 64) => TypeKind::Float(integer),
        (true, _) => return Err("a float must have 32 or 64 bits".into()),
        (false, 1..=64) => labelled(class, integer)?,
        (false, _) => return Err("an integer must have 1 to 64 bits".into()),
    };
    Type::new(kind, class.optional("alignment", Value::as_u64)?.unwrap_or(1))
}

fn labelled(class: Object, integer: Integer) -> Converted<TypeKind> {
    let mut labels = Vec::new();
    for (name, values) in class.optional("mappings", Value::as_object)?.into_iter().flatten() {
        let ranges = ranges(values).ok_or_else(|| format!("the mapping `{name}` has no ranges"))?;
        let label = |(first, last)| Label { name: name.clone(), first, last };
        labels.extend(ranges.into_iter().map(label));
    }
    Ok(if labels.is_empty() { TypeKind::Integer(integer) } else { TypeKind::Enum(integer, labels) })
}

fn role(name: &Value) -> Option<Role> {
    Some(match name.as_str()? {
        "packet-magic-number" => Role::Magic,
        "data-stream-class-id" => Role::StreamClass,
        "data-stream-id" => Role::StreamInstance,
        "packet-total-length" => Role::PacketSize,
        "packet-content-length" => Role::ContentSize,
        "packet-sequence-number" => Role::SequenceNumber,
        "discarded-event-record-counter-snapshot" => Role::Discarded,
        "default-clock-timestamp" => Role::Timestamp,
        "packet-end-default-clock-timestamp" => Role::EndTimestamp,
        "event-record-class-id" => Role::EventClass,
        _ => return None,
    })
}

/// Negative numbers are given by their bits.
fn ranges(value: &Value) -> Option<Vec<(u64, u64)>> {
    let bits = |number: &Value| number.as_u64().or(number.as_i64().map(i64::cast_unsigned));
    value
        .as_array()?
        .iter()
        .map(|range| Some((bits(range.get(0)?)?, bits(range.get(1)?)?)))
        .collect()
}

/// Dots join the names in a path, so a name's own are escaped.
fn in_path(name: &str) -> String {
    name.replace('.', "\\.")
}

fn location(value: &Value) -> Option<Location> {
    let mut outwards = 0;
    let mut names = Vec::new();
    for step in value.get("path")?.as_array()? {
        match step.as_str() {
            Some(name) => names.push(in_path(name)),
            // A null leads to the structure around this one.
            None => outwards += usize::from(names.pop().is_none()),
        }
    }
    let path = names.join(".");
    let Some(origin) = value.get("origin") else {
        return Some(Location::Relative { outwards, path });
    };
    let scope = match origin.as_str()? {
        "packet-header" => scope::PACKET_HEADER,
        "packet-context" => scope::PACKET_CONTEXT,
        "event-record-header" => scope::EVENT_HEADER,
        "event-record-common-context" => scope::COMMON_CONTEXT,
        "event-record-specific-context" => scope::OWN_CONTEXT,
        "event-record-payload" => scope::PAYLOAD,
        _ => return None,
    };
    Some(Location::Whole(format!("{scope}.{path}")))
}
