//! A checked script, with its names resolved to slots.

use crate::format::Piece;
use crate::library::Builtin;
use crate::parse::{Comparison, Flow, Operator, Sort, Summary, Type};
use crate::run::{Cell, Shape};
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
    /// With their periods.
    pub timers: Vec<(u64, Handler)>,
    pub functions: Vec<Body>,
    pub globals: Vec<Global>,
    /// What each `TypeId` came to.
    pub types: Vec<Type>,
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
    pub first_needs: FxHashMap<(usize, bool), usize>,
    pub point_name: String,
    pub is_oneshot: bool,
}

impl Handler {
    /// Where a need is among the probe's.
    #[inline]
    pub fn need_index(&self, need: NeedId, at_entry: bool) -> usize {
        need.index + need.function.map_or(0, |function| self.first_needs[&(function, at_entry)])
    }
}

pub struct Global {
    pub name: String,
    pub initial: Cell,
    pub capacity: usize,
    pub wraps: bool,
    pub value: TypeId,
    /// Empty for a scalar, and `None` until a use shows which it is.
    pub keys: Option<Vec<TypeId>>,
    pub is_aggregate: bool,
    pub histograms: Vec<Shape>,
    pub is_read: bool,
    pub is_written: bool,
}

pub struct Node {
    pub action: Action,
    pub parts: Box<[Node]>,
    pub type_id: TypeId,
    pub span: Span,
}

#[derive(Clone, Copy)]
pub enum Place {
    Local(usize),
    /// The node's first parts are the keys, if it is an array.
    Global(usize),
}

/// One of the needs of a handler or function.
#[derive(Clone, Copy)]
pub struct NeedId {
    pub function: Option<usize>,
    pub index: usize,
}

/// A plain tag is quicker to dispatch on than one hidden in a field.
#[repr(u8)]
pub enum Action {
    Integer(i64),
    Text(Cell),
    Read(Place),
    Wildcard,
    Target(NeedId),
    Defined(NeedId),
    Entry(usize),
    Call(usize),
    Builtin(&'static Builtin),
    Print {
        pieces: Vec<Piece>,
        is_kept: bool,
    },
    Summary(usize, Summary),
    /// A global, and which of its histograms.
    Histogram(usize, usize),
    Not,
    And,
    Or,
    Binary(Operator),
    Compare(Comparison),
    Match(regex_lite::Regex),
    In(usize),
    Choose,
    /// The last part is the value.
    Assign {
        place: Place,
        operator: Option<Operator>,
        gives_old: bool,
    },
    Accumulate(usize),
    Block,
    If,
    Loop,
    /// The parts are the slice, the limit and the body.
    Foreach(Box<Foreach>),
    Try(Option<Place>),
    Delete(Place),
    Return,
    Jump(Flow),
}

pub struct Foreach {
    pub array: usize,
    pub keys: Vec<Place>,
    pub value: Option<Place>,
    pub sort: Option<Sort>,
}
