//! A view's rows, before they become text or JSON.

use super::request::{Order, TextRequest};
use crate::terminal::table::Need;
use std::borrow::Cow;
use tracewright_analysis::{Cost, Unit};

/// One value of a row.
#[derive(Clone)]
pub enum Cell<'a> {
    /// Blank in text, and null in JSON.
    Unknown,
    /// A time in nanoseconds, whatever the metric.
    Time(u64),
    /// A value of the metric, in the sheet's unit.
    Amount(u64),
    /// Nanoseconds from the recording's start, which text gives in seconds.
    Moment(u64),
    /// How much more than in the baseline, in the sheet's unit.
    Growth(i64),
    Count(u64),
    /// How much greater a count is than in the baseline.
    Difference(i64),
    /// A number that names something, and so has no separators.
    Id(u64),
    /// An address, which is in hex in both text and JSON.
    Address(u64),
    Text(Cow<'a, str>),
    /// A function's name after some words, as in "made in main". Only the name is shortened.
    Phrase {
        words: String,
        name: Cow<'a, str>,
    },
    /// A source line, as in `main.c:12`.
    Place {
        file: &'a str,
        line: u32,
    },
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
    /// Text that is shown in full.
    Name,
    /// A function's name, which is shortened to fit.
    Function,
    /// A function's name that is indented to show the tree.
    Branch,
    /// A command line, which is shortened to fit and indented to show the tree.
    Command,
    /// Dim text that is there for reference.
    Aside,
    /// An aside that says where the name before it is from. It stays if it tells two rows apart.
    Origin,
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
    /// How soon text drops it on a narrow terminal.
    pub need: Need,
    /// Whether the column before it has its figure in the baseline.
    pub has_baseline: bool,
}

/// A column that is needed as much as is usual for its look.
pub const fn column(key: &'static str, title: &'static str, look: Look) -> Column {
    let need = match look {
        Look::Number => Need::High,
        Look::Aside | Look::Origin => Need::Medium,
        _ => Need::Essential,
    };
    Column { key, ns_key: "", title, look, need, has_baseline: false }
}

impl Column {
    /// Says how much a reader needs it.
    pub const fn need(self, need: Need) -> Self {
        Self { need, ..self }
    }

    /// Says that the column before it has its figure in the baseline.
    pub const fn after_baseline(self) -> Self {
        Self { has_baseline: true, ..self }
    }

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
pub const TOTAL: Column = column("total", "total", Look::Share).or_ns("total_ns").need(Need::High);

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

/// Writes a sheet as text. It also gives how many rows it left out.
pub type Formatter<'a> = dyn FnOnce(TextRequest) -> (String, usize) + 'a;

/// Which rows the text shows when there are too many.
pub enum Shape {
    /// The first rows.
    Ranked,
    /// The first rows, which are all that were kept of this many.
    FirstOf(usize),
    /// The first rows of depth 0, each followed by its callers at depth 1 and its callees at depth
    /// 2.
    Graph,
    /// All rows, with blanks in place of zeros.
    Listing,
    /// The heaviest rows, where an only child is not indented. This holds each row's weight,
    /// unless the sheet has its own text.
    Tree(Vec<u64>),
    /// The same, where every child is indented.
    Family(Vec<u64>),
}

/// A table of results, from which both the text and the JSON are written.
pub struct Sheet<'a> {
    pub columns: Vec<Column>,
    pub shape: Shape,
    /// The unit of its amounts and growths.
    pub unit: Unit,
    /// What its shares are of, where that is not the metric's sum.
    pub whole: Option<u64>,
    /// A sentence that stands above its text.
    pub lead_in: Option<String>,
    /// What its JSON has beside the rows.
    pub keys: Vec<(&'static str, serde_json::Value)>,
    pub rows: Box<dyn Iterator<Item = Row<'a>> + 'a>,
    /// Writes the text, if that is more than a table of `rows`.
    pub own_text: Option<Box<Formatter<'a>>>,
    /// The order that the user asked for. `None` for the view's own.
    pub order: Option<Order>,
    /// Whether the text has whole names, however wide that makes it.
    pub has_full_names: bool,
}

impl<'a> Sheet<'a> {
    /// Makes a flat sheet of ranked rows.
    pub fn new(columns: Vec<Column>, rows: impl Iterator<Item = Vec<Cell<'a>>> + 'a) -> Self {
        Self::shaped(Shape::Ranked, columns, rows.map(|cells| Row { depth: 0, cells }))
    }

    /// Makes a sheet whose rows have depths.
    pub fn shaped(
        shape: Shape,
        columns: Vec<Column>,
        rows: impl Iterator<Item = Row<'a>> + 'a,
    ) -> Self {
        Self {
            columns,
            shape,
            unit: Unit::Nanoseconds,
            whole: None,
            lead_in: None,
            keys: Vec::new(),
            rows: Box::new(rows),
            own_text: None,
            order: None,
            has_full_names: false,
        }
    }

    /// Has the text written by `format`. The tables in that have to have this sheet's columns.
    pub fn with_text(self, format: impl FnOnce(TextRequest) -> (String, usize) + 'a) -> Self {
        Self { own_text: Some(Box::new(format)), ..self }
    }
}
