//! The fields of events, in the few types that other tools have.

use std::fmt;
use tracewright_schema::{EventType, Field, Number, Value, Values};

#[derive(Clone)]
pub enum Plain {
    Number(Number),
    Text(String),
    Null,
}

pub type Fields<'a> = Vec<(&'a str, Plain)>;

/// Without a call's pair.
pub fn of<'a>(event: &'a EventType, values: Values) -> Fields<'a> {
    let own = event.fields.iter().zip(values.words).skip(event.is_call().into());
    own.map(|(field, &word)| (field.name.as_str(), plain(field, values, word))).collect()
}

pub fn plain(field: &Field, values: Values, word: u64) -> Plain {
    let text = match values.value(field, word) {
        Value::Number(number) => match field.label(word) {
            Some(label) => label.into(),
            None => return Plain::Number(number),
        },
        Value::Null => return Plain::Null,
        Value::Text(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        Value::Bytes(bytes) => bytes.iter().map(|byte| format!("{byte:02x}")).collect(),
        Value::Array(elements) => {
            let elements: Vec<_> = elements.map(|it| Plain::Number(it).to_string()).collect();
            format!("[{}]", elements.join(","))
        }
    };
    Plain::Text(if Values::is_cut(field, word) { text + "(cut)" } else { text })
}

impl fmt::Display for Plain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(Number::Signed(value)) => value.fmt(f),
            Self::Number(Number::Unsigned(value)) => value.fmt(f),
            Self::Number(Number::Hex(value) | Number::Pointer(value)) => write!(f, "{value:#x}"),
            Self::Number(Number::Float32(value)) => write!(f, "{value:?}"),
            Self::Number(Number::Float64(value)) => write!(f, "{value:?}"),
            Self::Number(Number::Bool(value)) => value.fmt(f),
            Self::Text(text) => f.write_str(text),
            Self::Null => f.write_str("null"),
        }
    }
}
