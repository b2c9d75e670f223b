//! A value at run time.

use std::fmt;
use std::sync::Arc;

/// A variable that was never set holds the integer 0, which reads as the empty string too.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cell {
    Integer(i64),
    Text(Arc<str>),
}

impl Cell {
    pub fn integer(&self) -> i64 {
        if let Cell::Integer(number) = self { *number } else { 0 }
    }

    pub fn text(&self) -> &str {
        if let Cell::Text(text) = self { text } else { "" }
    }
}

impl Default for Cell {
    fn default() -> Self {
        Cell::Integer(0)
    }
}

impl From<i64> for Cell {
    fn from(number: i64) -> Self {
        Cell::Integer(number)
    }
}

impl From<bool> for Cell {
    fn from(truth: bool) -> Self {
        Cell::Integer(truth.into())
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Cell::Text(text.into())
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Cell::Text(text.into())
    }
}

/// As a literal.
impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Cell::Integer(number) => write!(f, "{number}"),
            Cell::Text(text) => write!(f, "{text:?}"),
        }
    }
}
