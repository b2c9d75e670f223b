//! A checked script, with its names resolved to slots.

use crate::format::Piece;
use crate::library::Builtin;
use crate::parse::{Comparison, Extractor, Flow, Operator, Sort, Type};
use crate::run::{HistogramScale, RuntimeValue};
use crate::{Probe, Span};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Program {
    pub probes: Vec<Probe>,
    /// One for each of `probes`.
    pub handlers: Vec<Handler>,
    pub begin: Vec<Handler>,
    pub end: Vec<Handler>,
    pub error: Vec<Handler>,
    pub timers: Vec<Timer>,
    pub functions: Vec<Body>,
    pub globals: Vec<Global>,
    /// What each `TypeId` came to.
    pub types: Vec<Type>,
}

pub struct Timer {
    /// Nanoseconds between two runs of the handler.
    pub period: u64,
    pub handler: Handler,
}

/// A function of the script, as a handler reaches it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Callee {
    /// An index into [`Program::functions`].
    pub function: usize,
    /// Whether the call is inside `@entry()`, and so is made when the probed function is entered.
    pub at_entry: bool,
}

pub type TypeId = usize;

pub struct Body {
    pub statements: Vec<Node>,
    pub locals: usize,
}

pub struct Handler {
    pub body: Body,
    /// The expressions inside `@entry()`.
    pub entries: Vec<Node>,
    /// For each function that it reaches, and whether from inside `@entry()`, where that
    /// function's needs start among the probe's.
    pub target_value_offsets: FxHashMap<Callee, usize>,
    pub point_name: String,
    pub is_oneshot: bool,
}

impl Handler {
    /// Where a need is among the probe's.
    #[inline]
    pub fn target_value_index(&self, target_value: TargetValueId, at_entry: bool) -> usize {
        target_value.index
            + target_value
                .function
                .map_or(0, |function| self.target_value_offsets[&Callee { function, at_entry }])
    }
}

pub struct Global {
    pub name: String,
    pub initial: RuntimeValue,
    pub capacity: usize,
    pub wraps: bool,
    pub value: TypeId,
    /// Empty for a scalar, and `None` until a use shows which it is.
    pub keys: Option<Vec<TypeId>>,
    pub is_aggregate: bool,
    pub histograms: Vec<HistogramScale>,
    pub is_read: bool,
    pub is_written: bool,
}

pub struct Node {
    pub op: Op,
    pub children: Box<[Node]>,
    pub type_id: TypeId,
    pub span: Span,
}

#[derive(Clone, Copy)]
pub enum Lvalue {
    Local(usize),
    /// The node's first parts are the keys, if it is an array.
    Global(usize),
}

/// One of the needs of a handler or function.
#[derive(Clone, Copy)]
pub struct TargetValueId {
    pub function: Option<usize>,
    pub index: usize,
}

/// A plain tag is quicker to dispatch on than one hidden in a field.
#[repr(u8)]
pub enum Op {
    Integer(i64),
    Text(RuntimeValue),
    Read(Lvalue),
    Wildcard,
    Target(TargetValueId),
    Defined(TargetValueId),
    Entry(usize),
    Call(usize),
    Builtin(&'static Builtin),
    Print {
        pieces: Vec<Piece>,
        returns_string: bool,
    },
    Extractor(usize, Extractor),
    /// A global, and which of its histograms.
    Histogram(usize, usize),
    Not,
    And,
    Or,
    Binary(Operator),
    Compare(Comparison),
    Match(regex_lite::Regex),
    In(usize),
    Ternary,
    /// The last part is the value.
    Assign {
        lvalue: Lvalue,
        operator: Option<Operator>,
        returns_old: bool,
    },
    Accumulate(usize),
    Block,
    If,
    Loop,
    /// The parts are the slice, the limit and the body.
    Foreach(Box<Foreach>),
    Try(Option<Lvalue>),
    Delete(Lvalue),
    Return,
    Jump(Flow),
}

pub struct Foreach {
    pub array: usize,
    pub keys: Vec<Lvalue>,
    pub value: Option<Lvalue>,
    pub sort: Option<Sort>,
}
