//! A view's rows, before they become text or JSON.

use crate::terminal::Terminal;
use std::borrow::Cow;
use tracewright_analysis::Cost;

pub enum Cell<'a> {
    Unknown,
    /// Nanoseconds.
    Time(u64),
    /// Nanoseconds more than before.
    Growth(i64),
    Count(u64),
    /// A number that names something, and so has no separators.
    Id(u64),
    Text(Cow<'a, str>),
    Words(Vec<String>),
    /// For a column that text does not have.
    Json(serde_json::Value),
}

impl<'a> Cell<'a> {
    pub fn text(text: Option<impl Into<Cow<'a, str>>>) -> Self {
        text.map_or(Self::Unknown, |text| Self::Text(text.into()))
    }

    pub fn time(nanoseconds: Option<u64>) -> Self {
        nanoseconds.map_or(Self::Unknown, Self::Time)
    }

    pub fn count(count: Option<u64>) -> Self {
        count.map_or(Self::Unknown, Self::Count)
    }

    pub fn id(number: Option<u32>) -> Self {
        number.map_or(Self::Unknown, |number| Self::Id(number.into()))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Look {
    Number,
    /// A time, and beside it its share of all the selected time.
    Share,
    Name,
    /// Text that is there for reference.
    Aside,
    /// A name that is indented to show the tree.
    Branch,
}

#[derive(Clone, Copy)]
pub struct Column {
    /// Empty for a column that JSON does not have.
    pub key: &'static str,
    /// Empty for a column that text does not have.
    pub title: &'static str,
    pub look: Look,
}

pub const fn column(key: &'static str, title: &'static str, look: Look) -> Column {
    Column { key, title, look }
}

pub const fn number(key: &'static str, title: &'static str) -> Column {
    column(key, title, Look::Number)
}

pub const fn json_only(key: &'static str) -> Column {
    column(key, "", Look::Aside)
}

pub const SELF: Column = column("self_ns", "self", Look::Share);
pub const TOTAL: Column = column("total_ns", "total", Look::Share);

/// The cells for [`SELF`] and [`TOTAL`], and then `others`.
pub fn costed<'a>(cost: Cost, others: impl IntoIterator<Item = Cell<'a>>) -> Vec<Cell<'a>> {
    [Cell::Time(cost.own.time), Cell::Time(cost.total.time)].into_iter().chain(others).collect()
}

pub struct Row<'a> {
    pub depth: u32,
    pub cells: Vec<Cell<'a>>,
}

pub type Formatter<'a> = dyn Fn(Terminal, Option<usize>) -> (String, usize) + 'a;

/// Which rows the text shows when there are too many.
pub enum Shape<'a> {
    /// The first ones.
    Ranked,
    /// The first ones, which are all that were kept of this many.
    FirstOf(usize),
    /// The first of depth 0, each followed by its callers at depth 1 and its callees at depth 2.
    Graph,
    /// All of them, unless asked.
    Listing,
    /// The heaviest. This holds each row's weight.
    Tree(Vec<u64>),
    /// This writes the text, as [`Sheet::format`] would.
    Own(Box<Formatter<'a>>),
}

pub struct Sheet<'a> {
    pub columns: Vec<Column>,
    pub shape: Shape<'a>,
    pub rows: Box<dyn Iterator<Item = Row<'a>> + 'a>,
}

impl<'a> Sheet<'a> {
    pub fn new(columns: Vec<Column>, rows: impl Iterator<Item = Vec<Cell<'a>>> + 'a) -> Self {
        let rows = Box::new(rows.map(|cells| Row { depth: 0, cells }));
        Self { columns, shape: Shape::Ranked, rows }
    }
}
