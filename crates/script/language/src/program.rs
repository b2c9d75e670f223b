//! A checked script, with its names resolved to slots.

use crate::format::Piece;
use crate::library::Builtin;
use crate::parse::{Comparison, Extractor, Flow, Operator, Sort, Type};
use crate::run::{Code, HistogramScale, RuntimeValue};
use crate::{Probe, Span};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Program {
    pub probes: Vec<Probe>,
    /// The handler of each of `probes`, at the same index.
    pub handlers: Vec<Handler>,
    pub begin: Vec<Handler>,
    pub end: Vec<Handler>,
    pub error: Vec<Handler>,
    pub timers: Vec<Timer>,
    pub functions: Vec<Body>,
    pub globals: Vec<Global>,
    /// The inferred type of each `TypeId`.
    pub types: Vec<Type>,
    pub warnings: Vec<crate::error::ScriptError>,
}

/// The time between two runs of a timer's handler, in nanoseconds.
#[derive(Clone, Copy)]
pub struct Period {
    pub mean: u64,
    /// Each is longer or shorter by a random amount, up to this.
    pub spread: u64,
}

pub struct Timer {
    pub period: Period,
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

/// A type variable, which is an index into [`Program::types`].
pub type TypeId = usize;

pub struct Body {
    pub statements: Vec<Node>,
    /// How many local variables it has, including its parameters.
    pub locals: usize,
}

pub struct Handler {
    pub body: Body,
    /// The expressions inside `@entry()`.
    pub entries: Vec<Node>,
    /// For each function that the handler reaches, the index in [`Probe::needs`] at which that
    /// function's target values start.
    pub target_value_offsets: FxHashMap<Callee, usize>,
    pub point_name: String,
    pub is_oneshot: bool,
}

impl Handler {
    /// Returns the index of a target value in [`Probe::needs`].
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
    /// Whether it is declared with `%`, so that a full array drops its oldest entry.
    pub wraps: bool,
    pub value: TypeId,
    /// The types of its keys. There are none for a scalar, and it is `None` until a use shows which
    /// it is.
    pub keys: Option<Vec<TypeId>>,
    /// Whether it holds statistics, which `<<<` adds to.
    pub is_aggregate: bool,
    pub histograms: Vec<HistogramScale>,
    pub is_read: bool,
    pub is_written: bool,
}

/// A checked expression or statement.
pub struct Node {
    pub op: Op,
    pub children: Box<[Node]>,
    pub type_id: TypeId,
    pub span: Span,
    /// Whether its type is a string. Like `code`, it is set once the whole script has been checked.
    pub is_text: bool,
    /// What evaluates it, unless it is a string or directs the flow.
    pub code: Option<Code>,
}

/// A variable that can be assigned to, by its slot.
#[derive(Clone, Copy)]
pub enum Lvalue {
    Local(usize),
    /// If it is an array, the node's first children are the keys.
    Global(usize),
}

/// Identifies a target value within the handler or function that names it.
#[derive(Clone, Copy)]
pub struct TargetValueId {
    /// The function that names it, or `None` for the handler itself.
    pub function: Option<usize>,
    pub index: usize,
}

/// What a [`Node`] does. A `usize` is a global's slot, unless its variant says otherwise.
///
/// `repr(u8)` gives it a plain tag, which is quicker to dispatch on than one hidden in a field.
#[repr(u8)]
pub enum Op {
    Integer(i64),
    Text(RuntimeValue),
    Read(Lvalue),
    Wildcard,
    Target(TargetValueId),
    Defined(TargetValueId),
    /// The value of an `@entry()`, by its index in [`Handler::entries`].
    Entry(usize),
    /// A call, by the index in [`Program::functions`].
    Call(usize),
    Builtin(&'static Builtin),
    Print {
        pieces: Vec<Piece>,
        /// True for `sprint` and the like, which return the text and do not print it.
        returns_string: bool,
    },
    Extractor(usize, Extractor),
    /// A global's slot, and an index into its histograms.
    Histogram(usize, usize),
    /// The count in a bucket of such a histogram. The last child is the bucket's number.
    Bucket(usize, usize),
    Not,
    And,
    Or,
    Binary(Operator),
    Compare(Comparison),
    Match(regex_lite::Regex),
    In(usize),
    Ternary,
    /// The last child is the value to assign.
    Assign {
        lvalue: Lvalue,
        operator: Option<Operator>,
        /// True for `x++` and `x--`, which give the value from before the assignment.
        returns_old: bool,
    },
    Accumulate(usize),
    Block,
    If,
    Loop,
    /// The children are the keys of the slice, the limit and the body.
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
