//! What a script asks of its host, and what the host gives it.

use crate::Span;
use std::fmt;

#[derive(Clone, Debug)]
pub struct Probe {
    pub point: Point,
    pub needs: Vec<Need>,
    /// All the memory that the handler may read, apart from its needs.
    pub reads: Vec<Read>,
    /// The numbers given to `int_arg` and its kin, in order; 1 to 6 if one is not constant.
    pub arguments: Vec<u32>,
    /// The names given to `register`; `None` for one that is not constant.
    pub registers: Vec<Option<String>>,
    pub uses: Uses,
    /// Earlier probes. If any of them resolves, this one is dropped.
    pub yields_to: Vec<usize>,
    pub span: Span,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Point {
    pub components: Vec<Component>,
    /// Marked with `?` or `!`.
    pub is_optional: bool,
    /// Marked with `!`.
    pub is_sufficient: bool,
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
    /// For each input of [`Hit::value`], every formula that it can be; empty if that is not known.
    pub inputs: Vec<Vec<Formula>>,
    /// After `&`.
    pub is_address: bool,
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
    /// `@var("name@file", "module")`, with a file, a module or both.
    Global {
        name: String,
        file: Option<String>,
        module: Option<String>,
    },
    /// `$return`
    Return,
    /// `returnval()` and `retval`: the register that holds a result, which needs no DWARF.
    RawReturn,
    /// `$$parms`
    Parameters,
    /// `$$vars`
    Variables,
    Locals,
    /// `$$return`
    ReturnText,
    /// `$$name`
    Name,
    /// `$$provider`
    Provider,
    Cast {
        type_name: String,
        module: Option<String>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Member(String),
    Index,
}

/// An integer that can be worked out at the hit, without running the handler.
#[derive(Clone, Debug, PartialEq)]
pub enum Formula {
    Constant(i64),
    /// An index into [`Probe::needs`]. That need gives an integer, and its inputs are all known and
    /// never lead back to it. This stands for its value with each choice of them.
    Need(usize),
    Argument(u32),
    Register(String),
    /// Unsigned.
    Load {
        address: Box<Formula>,
        size: u8,
    },
    Binary(Arithmetic, Box<Formula>, Box<Formula>),
}

/// These wrap. A shift's count is always from 0 to 63.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    And,
    Or,
    ShiftLeft,
    /// Logical.
    ShiftRight,
    ShiftRightSigned,
}

/// Memory that a handler may read.
#[derive(Clone, Debug, PartialEq)]
pub struct Read {
    /// `None` if only running the handler can tell.
    pub address: Option<Formula>,
    pub extent: Extent,
    /// Inside `@entry()`.
    pub at_entry: bool,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extent {
    Integer(u8),
    /// With the most bytes, if the script gives a constant.
    Text(Option<usize>),
    Bytes(Option<usize>),
}

/// What a handler uses, itself or through the functions that it calls.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Uses {
    pub entry: bool,
    pub stack: bool,
    pub address: bool,
    pub parent: bool,
    pub kernel_memory: bool,
}

/// One pass of a thread through a probe point.
pub trait Hit {
    /// Nanoseconds from the start.
    fn time(&self) -> u64;
    fn pid(&self) -> u32;
    fn parent_pid(&self) -> u32;
    fn tid(&self) -> u32;
    fn execname(&self) -> &str;
    fn function(&self) -> &str;
    /// Of the probed instruction.
    fn address(&self) -> u64;
    fn point(&self) -> &str;
    fn is_defined(&self, target_value: usize) -> bool;
    /// `inputs` are the address of a `@cast` and then each index. A pretty-printed need and the
    /// `$$` roots give text; the rest give integers.
    fn value(&self, target_value: usize, inputs: &[i64]) -> Result<Value, String>;
    /// Numbered from 1.
    fn argument(&self, number: u32) -> Result<i64, String>;
    fn register(&self, name: &str) -> Result<i64, String>;
    /// Only a probe in the kernel knows any such address.
    fn is_kernel_address(&self, _address: u64) -> bool {
        false
    }
    fn read_text(&self, address: u64, max: usize) -> Result<String, String>;
    fn read_integer(&self, address: u64, size: u8) -> Result<u64, String>;
    fn read_bytes(&self, address: u64, length: usize) -> Result<Vec<u8>, String>;
    /// Lines, innermost first.
    fn stack(&self) -> Result<Vec<String>, String>;
}

#[derive(Clone, Copy, Debug)]
pub struct Surroundings {
    pub target: u32,
    /// Nanoseconds since 1970 at time 0.
    pub unix_start: u64,
}

impl Root {
    /// Whether it is one of the `$$` strings.
    pub(crate) fn is_text(&self) -> bool {
        use Root::*;
        matches!(self, Parameters | Variables | Locals | ReturnText | Name | Provider)
    }
}

impl Uses {
    pub(crate) fn include(&mut self, other: Uses) {
        self.entry |= other.entry;
        self.stack |= other.stack;
        self.address |= other.address;
        self.parent |= other.parent;
        self.kernel_memory |= other.kernel_memory;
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
        f.write_str(match (self.is_sufficient, self.is_optional) {
            (true, _) => "!",
            (false, true) => "?",
            (false, false) => "",
        })
    }
}
