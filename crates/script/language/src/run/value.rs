//! A value at run time.

use std::fmt;
use std::sync::Arc;

/// A variable that was never set holds the integer 0, which reads as the empty string too.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RuntimeValue {
    Integer(i64),
    Text(Arc<str>),
}

impl RuntimeValue {
    pub fn integer(&self) -> i64 {
        if let RuntimeValue::Integer(number) = self { *number } else { 0 }
    }

    pub fn text(&self) -> &str {
        if let RuntimeValue::Text(text) = self { text } else { "" }
    }
}

impl Default for RuntimeValue {
    fn default() -> Self {
        RuntimeValue::Integer(0)
    }
}

impl From<i64> for RuntimeValue {
    fn from(number: i64) -> Self {
        RuntimeValue::Integer(number)
    }
}

impl From<bool> for RuntimeValue {
    fn from(truth: bool) -> Self {
        RuntimeValue::Integer(truth.into())
    }
}

impl From<&str> for RuntimeValue {
    fn from(text: &str) -> Self {
        RuntimeValue::Text(text.into())
    }
}

impl From<String> for RuntimeValue {
    fn from(text: String) -> Self {
        RuntimeValue::Text(text.into())
    }
}

/// Shows the value as a literal, so a string has quotes.
impl fmt::Display for RuntimeValue {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            RuntimeValue::Integer(number) => write!(f, "{number}"),
            RuntimeValue::Text(text) => write!(f, "{text:?}"),
        }
    }
}
