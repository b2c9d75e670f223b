//! The fields of events, in the few types that other tools have.

use std::fmt;
use tracewright_recording::{Recording, Syscall};
use tracewright_schema::{EventType, Field, Number, Value, Values};
use tracewright_syscalls::{Argument, errno_name};

/// A field's value. Enums, bytes and arrays become text.
#[derive(Clone)]
pub enum FieldValue {
    Number(Number),
    Text(String),
    Null,
}

/// The name and the value of each field.
pub type Fields<'a> = Vec<(&'a str, FieldValue)>;

/// The fields of an event, without the one that holds a call's pair.
pub fn of<'a>(event: &'a EventType, values: Values) -> Fields<'a> {
    let own = event.fields.iter().zip(values.words).skip(event.is_call().into());
    own.map(|(field, &word)| (field.name.as_str(), convert(field, values, word))).collect()
}

/// The arguments of a system call, and then its result, its error and its file, if it has those.
pub fn of_syscall(recording: &Recording, record: &Syscall) -> Fields<'static> {
    let call = record.call(&recording.definitions);
    let argument = |parameter| match call.argument(parameter) {
        Argument::Number(number) => FieldValue::Number(Number::Signed(number)),
        Argument::Text(text) => FieldValue::Text(text),
    };
    let mut fields: Fields = call.parameters().iter().map(|it| (it.name, argument(it))).collect();
    fields.extend(call.result.map(|result| ("return", FieldValue::Number(Number::Signed(result)))));
    fields.extend(call.error().map(|number| ("errno", FieldValue::Text(errno_name(number)))));
    fields.extend(record.path().map(|path| ("file", FieldValue::Text(path.into()))));
    fields
}

/// A key that an export adds beside the user's fields.
#[derive(Clone, Copy)]
pub enum OwnKey {
    End,
    Return,
    Stack,
}

impl OwnKey {
    /// Its usual name, unless one of the fields has that. Readers keep one value for each name.
    pub fn beside(self, fields: &Fields) -> &'static str {
        let (usual, spare) = match self {
            Self::End => ("end", "tracewright:end"),
            Self::Return => ("return", "tracewright:return"),
            Self::Stack => ("stack", "tracewright:stack"),
        };
        if fields.iter().any(|(name, _)| *name == usual) { spare } else { usual }
    }
}

/// Converts one field, whose own word of `values` is `word`.
pub fn convert(field: &Field, values: Values, word: u64) -> FieldValue {
    let text = match values.value(field, word) {
        Value::Number(number) => match field.label(word) {
            Some(label) => label.into(),
            None => return FieldValue::Number(number),
        },
        Value::Null => return FieldValue::Null,
        Value::Text(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        Value::Bytes(bytes) => bytes.iter().map(|byte| format!("{byte:02x}")).collect(),
        Value::Array(elements) => {
            let elements: Vec<_> = elements.map(|it| FieldValue::Number(it).to_string()).collect();
            format!("[{}]", elements.join(","))
        }
    };
    FieldValue::Text(if Values::is_cut(field, word) { text + "(cut)" } else { text })
}

impl fmt::Display for FieldValue {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_key_gives_way_to_a_field_of_its_name() {
        let fields = vec![("end", FieldValue::Null)];
        assert_eq!(
            [OwnKey::End, OwnKey::Stack].map(|key| key.beside(&fields)),
            ["tracewright:end", "stack"]
        );
    }
}
