//! What a script asks of its host, and what the host gives it.

use crate::Span;
use std::fmt;

#[derive(Clone, Debug)]
pub struct Probe {
    pub point: Point,
    pub needs: Vec<Need>,
    pub uses: Uses,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Point {
    pub components: Vec<Component>,
    /// Marked with `?` or `!`.
    pub is_optional: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Component {
    pub name: String,
    pub argument: Option<Value>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Integer(i64),
    Text(String),
}

/// A value of the traced program that a handler names.
#[derive(Clone, Debug)]
pub struct Need {
    pub root: Root,
    pub path: Vec<Step>,
    /// 1 for a `$` suffix, 2 for `$$`.
    pub pretty: u8,
    /// Inside `@entry()`.
    pub at_entry: bool,
    /// Tested by `@defined` or `@choose_defined`, or only read under such a test.
    pub is_optional: bool,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Root {
    Variable(String),
    Return,
    /// `$$parms`
    Parameters,
    /// `$$vars`
    Variables,
    Locals,
    /// `$$return`
    ReturnText,
    /// `$$name`
    Name,
    Cast {
        type_name: String,
        module: Option<String>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Member(String),
    /// With its value if that is written as a number. [`Hit::value`] is passed it in any case.
    Index(Option<i64>),
}

/// What a handler uses, itself or through the functions that it calls.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Uses {
    pub entry: bool,
    pub arguments: bool,
    pub registers: bool,
    pub memory: bool,
    pub stack: bool,
}

/// One pass of a thread through a probe point.
pub trait Hit {
    /// Nanoseconds from the start.
    fn time(&self) -> u64;
    fn pid(&self) -> u32;
    fn tid(&self) -> u32;
    fn execname(&self) -> &str;
    fn function(&self) -> &str;
    fn point(&self) -> &str;
    fn is_defined(&self, need: usize) -> bool;
    /// `inputs` are the address of a `@cast` and then each index. A pretty-printed need and the
    /// `$$` roots give text; the rest give integers.
    fn value(&self, need: usize, inputs: &[i64]) -> Result<Value, String>;
    /// Numbered from 1.
    fn argument(&self, number: u32) -> Result<i64, String>;
    fn register(&self, name: &str) -> Result<i64, String>;
    fn read_text(&self, address: u64, most: usize) -> Result<String, String>;
    fn read_integer(&self, address: u64, size: u8) -> Result<u64, String>;
    /// Lines, innermost first.
    fn stack(&self) -> Result<Vec<String>, String>;
}

#[derive(Clone, Copy, Debug)]
pub struct Surroundings {
    pub target: u32,
    /// Nanoseconds since 1970 at time 0.
    pub unix_start: u64,
}

impl Uses {
    pub(crate) fn include(&mut self, other: Uses) {
        self.entry |= other.entry;
        self.arguments |= other.arguments;
        self.registers |= other.registers;
        self.memory |= other.memory;
        self.stack |= other.stack;
    }
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (index, component) in self.components.iter().enumerate() {
            write!(f, "{}{}", if index == 0 { "" } else { "." }, component.name)?;
            match &component.argument {
                Some(Value::Integer(number)) => write!(f, "({number})")?,
                Some(Value::Text(text)) => write!(f, "({text:?})")?,
                None => {}
            }
        }
        f.write_str(if self.is_optional { "?" } else { "" })
    }
}
