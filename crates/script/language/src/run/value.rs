//! A value at run time.

use rustc_hash::FxBuildHasher;
use std::fmt;
use std::hash::BuildHasher;
use std::sync::Arc;

/// A variable that was never set holds the integer 0, which reads as the empty string too.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RuntimeValue {
    Integer(i64),
    Text(Arc<str>),
}

impl RuntimeValue {
    #[inline]
    pub fn integer(&self) -> i64 {
        if let RuntimeValue::Integer(number) = self { *number } else { 0 }
    }

    /// It is quicker than an assignment if this is an integer already.
    #[inline(always)]
    pub fn set_integer(&mut self, value: i64) {
        match self {
            RuntimeValue::Integer(number) => *number = value,
            _ => *self = RuntimeValue::Integer(value),
        }
    }

    #[inline]
    pub fn text(&self) -> &str {
        if let RuntimeValue::Text(text) = self { text } else { "" }
    }
}

/// The names of threads, functions and points that handlers have lately asked for. Asking again
/// allocates nothing.
#[derive(Default)]
pub struct Names(Vec<RuntimeValue>);

impl Names {
    const SLOTS: usize = 1024;

    pub fn value_of(&mut self, name: &str) -> RuntimeValue {
        self.0.resize_with(Self::SLOTS, || "".into());
        let slot = &mut self.0[FxBuildHasher.hash_one(name) as usize % Self::SLOTS];
        if slot.text() != name {
            *slot = name.into();
        }
        slot.clone()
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
