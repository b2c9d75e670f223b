//! A view's rows, before they become text or JSON.

use crate::terminal::Terminal;
use std::borrow::Cow;
use tracewright_analysis::{Cost, Unit};

/// One value of a row.
pub enum Cell<'a> {
    /// Blank in text, and null in JSON.
    Unknown,
    /// A time in nanoseconds, whatever the metric.
    Time(u64),
    /// A value of the metric, in the sheet's unit.
    Amount(u64),
    /// How much more than in the baseline, in the sheet's unit.
    Growth(i64),
    Count(u64),
    /// A number that names something, and so has no separators.
    Id(u64),
    Text(Cow<'a, str>),
    /// A command line, which is an array in JSON.
    Words(Vec<String>),
    /// A value in a column that only JSON has.
    Json(serde_json::Value),
}

impl<'a> Cell<'a> {
    pub fn text(text: Option<impl Into<Cow<'a, str>>>) -> Self {
        text.map_or(Self::Unknown, |text| Self::Text(text.into()))
    }

    pub fn time(nanoseconds: Option<u64>) -> Self {
        nanoseconds.map_or(Self::Unknown, Self::Time)
    }

    pub fn amount(value: Option<u64>) -> Self {
        value.map_or(Self::Unknown, Self::Amount)
    }

    pub fn count(count: Option<u64>) -> Self {
        count.map_or(Self::Unknown, Self::Count)
    }

    pub fn id(number: Option<u32>) -> Self {
        number.map_or(Self::Unknown, |number| Self::Id(number.into()))
    }
}

/// How text shows a column.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Look {
    /// Aligned to the right, and never cut.
    Number,
    /// A number, and beside it its share of the whole.
    Share,
    /// Aligned to the left, and cut to fit.
    Name,
    /// Dim text that is there for reference.
    Aside,
    /// A name that is indented to show the tree.
    Branch,
}

/// A column of the text, of the JSON, or of both.
#[derive(Clone, Copy)]
pub struct Column {
    /// Its key in JSON. It is empty for a column that JSON does not have.
    pub key: &'static str,
    /// A second JSON key, whose value is null unless the sheet's unit is nanoseconds. It may be empty.
    pub ns_key: &'static str,
    /// Its heading in text. It is empty for a column that text does not have.
    pub title: &'static str,
    pub look: Look,
}

pub const fn column(key: &'static str, title: &'static str, look: Look) -> Column {
    Column { key, ns_key: "", title, look }
}

impl Column {
    /// Adds the key under which JSON has the value when it is nanoseconds.
    pub const fn or_ns(self, ns_key: &'static str) -> Self {
        Self { ns_key, ..self }
    }
}

pub const fn number(key: &'static str, title: &'static str) -> Column {
    column(key, title, Look::Number)
}

pub const fn json_only(key: &'static str) -> Column {
    column(key, "", Look::Aside)
}

pub const SELF: Column = column("self", "self", Look::Share).or_ns("self_ns");
pub const TOTAL: Column = column("total", "total", Look::Share).or_ns("total_ns");

/// The cells for [`SELF`] and [`TOTAL`], and then `others`.
pub fn costed<'a>(cost: Cost, others: impl IntoIterator<Item = Cell<'a>>) -> Vec<Cell<'a>> {
    [Cell::Amount(cost.own.value), Cell::Amount(cost.total.value)]
        .into_iter()
        .chain(others)
        .collect()
}

/// A cell for each column, with the row's depth in a tree or a graph.
pub struct Row<'a> {
    pub depth: u32,
    pub cells: Vec<Cell<'a>>,
}

/// Writes a sheet as text, within a limit of rows. It also gives how many rows it left out.
pub type Formatter<'a> = dyn Fn(Terminal, Option<usize>) -> (String, usize) + 'a;

/// Which rows the text shows when there are too many.
pub enum Shape<'a> {
    /// The first rows.
    Ranked,
    /// The first rows, which are all that were kept of this many.
    FirstOf(usize),
    /// The first rows of depth 0, each followed by its callers at depth 1 and its callees at depth
    /// 2.
    Graph,
    /// All rows, unless a limit is given.
    Listing,
    /// The heaviest rows. This holds each row's weight.
    Tree(Vec<u64>),
    /// The view writes its own text, with this.
    Own(Box<Formatter<'a>>),
}

/// A table of results, from which both the text and the JSON are written.
pub struct Sheet<'a> {
    pub columns: Vec<Column>,
    pub shape: Shape<'a>,
    /// The unit of its amounts and growths.
    pub unit: Unit,
    /// What its shares are of, where that is not the metric's sum.
    pub whole: Option<u64>,
    pub rows: Box<dyn Iterator<Item = Row<'a>> + 'a>,
}

impl<'a> Sheet<'a> {
    /// Makes a flat sheet of ranked rows.
    pub fn new(columns: Vec<Column>, rows: impl Iterator<Item = Vec<Cell<'a>>> + 'a) -> Self {
        Self::shaped(Shape::Ranked, columns, rows.map(|cells| Row { depth: 0, cells }))
    }

    /// Makes a sheet whose rows have depths.
    pub fn shaped(
        shape: Shape<'a>,
        columns: Vec<Column>,
        rows: impl Iterator<Item = Row<'a>> + 'a,
    ) -> Self {
        Self { columns, shape, unit: Unit::Nanoseconds, whole: None, rows: Box::new(rows) }
    }
}
