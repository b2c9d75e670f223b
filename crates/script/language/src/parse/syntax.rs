//! The syntax tree: the script as it was written.

use crate::{Point, Root, Span, Step, Value};
use rustc_hash::FxHashSet;
use std::cmp::Ordering;
use std::rc::Rc;

/// Its parts are shared, so that our own tapsets are parsed only once.
#[derive(Clone, Default)]
pub struct File {
    pub globals: Vec<Rc<Global>>,
    pub functions: Vec<Rc<Function>>,
    pub handlers: Vec<Rc<Handler>>,
    pub aliases: Vec<Rc<Alias>>,
    /// Where the text ends.
    pub end: Span,
}

pub struct Global {
    pub name: Name,
    pub initial: Option<Value>,
    pub size: Option<usize>,
    /// Whether it is declared with `%`, so that a full array drops its oldest entry.
    pub wraps: bool,
    /// Whether it is from one of our own tapsets.
    pub is_embedded: bool,
}

pub struct Function {
    pub name: Name,
    pub result: Option<Type>,
    pub parameters: Vec<(Name, Option<Type>)>,
    /// Among its overloads with as many parameters, the lowest runs first.
    pub priority: i64,
    pub body: AstNode,
    /// Whether it is from one of our own tapsets, and so sees none of the script's globals.
    pub is_embedded: bool,
}

pub struct Handler {
    pub specs: Vec<PointSpec>,
    pub body: AstNode,
}

pub struct Alias {
    pub names: Vec<PointSpec>,
    pub specs: Vec<PointSpec>,
    /// What runs before the handler that uses it.
    pub prologue: Option<AstNode>,
    /// What runs after that.
    pub epilogue: Option<AstNode>,
    /// Whether it is from one of our own tapsets, and so sets only the variables that are used.
    pub is_embedded: bool,
}

/// A probe point as it is written, with its condition.
pub struct PointSpec {
    pub point: Point,
    /// The probe's condition, as a statement that leaves the handler unless it holds.
    pub guard: Option<Rc<AstNode>>,
    pub span: Span,
}

pub struct Name {
    pub text: String,
    pub span: Span,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Integer,
    Text,
}

/// An expression or a statement.
pub struct AstNode {
    pub kind: AstKind,
    pub children: Vec<AstNode>,
    pub span: Span,
    /// The depth of the tree below and including this node, which is bounded to protect the stack.
    pub height: usize,
}

impl AstNode {
    /// Calls `visit` with this node and each one below it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        self.children.iter().for_each(|child| child.walk(visit));
    }

    /// Adds the names of the variables and functions that it mentions.
    pub fn add_names<'a>(&'a self, names: &mut FxHashSet<&'a str>) {
        self.walk(&mut |node| {
            if let AstKind::Variable(name) | AstKind::Call(name) | AstKind::In(name) = &node.kind {
                names.insert(name);
            }
        });
    }

    pub fn is_histogram(&self) -> bool {
        matches!(&self.kind, AstKind::Call(name) if name == "@hist_log" || name == "@hist_linear")
    }

    /// The variable that it sets, if it is an assignment.
    pub fn assigned_name(&self) -> Option<&str> {
        match (&self.kind, &self.children.first()?.kind) {
            (AstKind::Assign(_) | AstKind::PostIncrement(_), AstKind::Variable(name)) => Some(name),
            _ => None,
        }
    }
}

/// A value of the traced program.
#[derive(Clone, PartialEq)]
pub struct Target {
    pub root: Root,
    pub path: Vec<Step>,
    /// The number of `$` signs that follow it, from 0 to 2.
    pub pretty: u8,
    pub is_address: bool,
}

impl Target {
    /// How many values it takes: a cast's address, and one for each step that is no member.
    pub fn input_count(&self) -> usize {
        let steps = self.path.iter().filter(|step| !matches!(step, Step::Member(_)));
        usize::from(matches!(self.root, Root::Cast { .. })) + steps.count()
    }
}

impl From<Root> for Target {
    fn from(root: Root) -> Self {
        Self { root, path: Vec::new(), pretty: 0, is_address: false }
    }
}

pub enum AstKind {
    Literal(Value),
    /// The children are its keys.
    Variable(String),
    /// `*` as a key.
    Wildcard,
    /// The children are the address of a cast, and then each array index.
    Target(Target),
    /// `->` after a local or a call. The children are that pointer, and then each array index. The
    /// target's root stands in for the one that the pointer came from.
    Through(Target),
    Call(String),
    /// A bucket's count. The children are the histogram and the bucket's number.
    Bucket,
    Not,
    And,
    Or,
    Binary(Operator),
    Compare(Comparison),
    Match(String),
    /// A test for membership in the named array. The children are the keys.
    In(String),
    Ternary,
    /// `=`, or a compound assignment such as `+=` with its operator.
    Assign(Option<Operator>),
    /// `x++` or `x--`, with the amount that is added.
    PostIncrement(i64),
    /// `<<<`
    Accumulate,
    Block,
    If,
    /// The children are the condition, the step and the body.
    Loop,
    /// The children are the array with its slice or a histogram, the limit and the body.
    Foreach {
        keys: Vec<Name>,
        value: Option<Name>,
        sort: Option<Sort>,
    },
    /// `try` and `catch`, with the variable that gets the error's message.
    Try(Option<Name>),
    Delete,
    Return,
    Jump(Flow),
}

/// Where control goes after a statement.
#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Normal,
    Break,
    Continue,
    /// Out of the function or handler, as after `return` or `next`.
    Exit,
}

#[derive(Clone, Copy)]
pub struct Sort {
    pub by: SortBy,
    pub is_descending: bool,
}

#[derive(Clone, Copy)]
pub enum SortBy {
    Key(usize),
    Value,
    Extractor(Extractor),
}

/// An operator such as `@count`, which reads one figure from a global's statistics.
#[derive(Clone, Copy, PartialEq)]
pub enum Extractor {
    Count,
    Sum,
    Min,
    Max,
    Average,
    Variance,
}

impl Extractor {
    pub const NAMED: [(&str, Self); 6] = [
        ("@count", Self::Count),
        ("@min", Self::Min),
        ("@max", Self::Max),
        ("@sum", Self::Sum),
        ("@avg", Self::Average),
        ("@variance", Self::Variance),
    ];

    pub fn from_name(name: &str) -> Option<Self> {
        Self::NAMED.iter().find(|named| named.0 == name).map(|named| named.1)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    BitAnd,
    BitOr,
    BitXor,
    ShiftLeft,
    ShiftRight,
    ShiftRightUnsigned,
    Concatenate,
}

impl Operator {
    pub fn from_symbol(symbol: &str) -> Option<Self> {
        Some(match symbol {
            "+" => Self::Add,
            "-" => Self::Subtract,
            "*" => Self::Multiply,
            "/" => Self::Divide,
            "%" => Self::Remainder,
            "&" => Self::BitAnd,
            "|" => Self::BitOr,
            "^" => Self::BitXor,
            "<<" => Self::ShiftLeft,
            ">>" => Self::ShiftRight,
            ">>>" => Self::ShiftRightUnsigned,
            "." => Self::Concatenate,
            _ => return None,
        })
    }
}

/// A comparison operator, as a table of whether it holds for less, for equal and for greater.
#[derive(Clone, Copy)]
pub struct Comparison([bool; 3]);

impl Comparison {
    pub fn from_symbol(symbol: &str) -> Option<Self> {
        Some(Self(match symbol {
            "<" => [true, false, false],
            "<=" => [true, true, false],
            "==" => [false, true, false],
            "!=" => [true, false, true],
            ">=" => [false, true, true],
            ">" => [false, false, true],
            _ => return None,
        }))
    }

    pub fn holds(self, order: Ordering) -> bool {
        self.0[(order as i8 + 1) as usize]
    }
}
