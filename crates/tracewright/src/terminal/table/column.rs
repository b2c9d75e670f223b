//! What a table is made of.

use crate::terminal::text;
use anstyle::Style;

/// What goes between two columns.
pub const GAP: &str = "  ";

/// What a column holds, which decides how it is made narrower.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    /// Aligned to the right, and never made narrower.
    Number,
    /// Text that is shown in full, on several lines if need be.
    Text,
    /// Text that is there for reference, and may lose its middle.
    Reference,
    /// The names of functions.
    Function,
    /// Command lines.
    Command,
}

/// How much a reader needs a column. Where not all fit, the last of these go first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// It is part of the answer.
    Essential,
    High,
    Medium,
    Low,
    /// It is part of the answer, but may move to a line below its row.
    Movable,
}

impl Need {
    /// The need for a column that only repeats this one in another form.
    pub fn lesser(self) -> Self {
        match self {
            Self::Essential => Self::High,
            _ => Self::Low,
        }
    }
}

/// A column's title, and how its cells are shown.
pub struct Column {
    pub title: &'static str,
    pub content: Content,
    pub need: Need,
    pub style: Style,
    pub link: Link,
}

/// How a column belongs with the one before it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Link {
    None,
    /// It gives that one as a percentage, and takes its title if that one is dropped.
    Share,
    /// They are the same figure before and after, so both are dropped or neither is.
    Pair,
}

/// The text of one row in one column.
#[derive(Default)]
pub struct Cell {
    /// What goes before the text and is not shortened, such as the lines of a tree.
    pub margin: String,
    pub text: String,
    /// The words of a command line, of which `text` is the whole.
    pub words: Vec<String>,
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

impl Cell {
    /// The room that its text has in a column of this width.
    pub fn room_in(&self, width: usize) -> usize {
        width.saturating_sub(text::width(&self.margin))
    }

    /// The width of its margin and its whole text.
    pub fn width(&self) -> usize {
        text::width(&self.margin) + text::width(&self.text)
    }
}

/// A column with its cell of each row.
pub struct Filled {
    pub column: Column,
    pub cells: Vec<Cell>,
}
