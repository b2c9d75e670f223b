//! A sheet as a table for people.

use super::margins;
use super::request::TextRequest;
use super::sheet::{Cell, Column, Look, Row, Shape, Sheet};
use crate::terminal::table::{self, Content, Filled, Link, Need};
use crate::terminal::{DIM, PLAIN, Terminal, text};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use tracewright_analysis::{Unit, percent};

/// How many rows text shows without `--limit`.
pub const RANKED_ROWS: usize = 25;
const TREE_ROWS: usize = 80;
/// How many of a function's callers, and of its callees, a graph shows unless it shows everything.
const NEIGHBOURS: usize = 6;

impl Sheet<'_> {
    /// Gives the table, and how many rows it leaves out. `whole` is the metric's sum, which shares
    /// are of.
    pub fn format(
        mut self,
        terminal: Terminal,
        whole: u64,
        limit: Option<usize>,
    ) -> (String, usize) {
        let width = terminal.width.filter(|_| !self.has_full_names);
        let request = TextRequest {
            terminal: Terminal { width, ..terminal },
            whole: self.whole.unwrap_or(whole),
            unit: self.unit,
            limit,
            order: self.order,
        };
        let lead_in = self.lead_in.take().map(|words| terminal.wrap(0, &words) + "\n\n");
        let (table, left_out) = match self.own_text.take() {
            Some(format) => format(request),
            None => request.table(self),
        };
        (lead_in.unwrap_or_default() + &table, left_out)
    }

    /// Takes the rows that the text shows, and counts the others.
    fn take_shown(&mut self, limit: Option<usize>) -> (Vec<Row<'_>>, usize) {
        let ranked = limit.unwrap_or(RANKED_ROWS);
        let rows = self.rows.by_ref();
        match &self.shape {
            Shape::Ranked => (rows.take(ranked).collect(), self.rows.by_ref().count()),
            Shape::Listing => (rows.collect(), 0),
            Shape::FirstOf(count) => (rows.take(ranked).collect(), count.saturating_sub(ranked)),
            Shape::Graph => first_functions(rows, ranked),
            Shape::Tree(weights) | Shape::Family(weights) => {
                let shown = heaviest(weights, limit);
                let rows = rows.zip(shown).filter_map(|(row, shown)| shown.then_some(row));
                let rows: Vec<_> = rows.collect();
                let left_out = weights.len() - rows.len();
                (rows, left_out)
            }
        }
    }
}

/// The first functions of a graph with their nearest neighbours, and how many rows that leaves out.
fn first_functions<'a>(rows: impl Iterator<Item = Row<'a>>, limit: usize) -> (Vec<Row<'a>>, usize) {
    let mut shown = Vec::new();
    let mut left_out = 0;
    let mut functions = 0;
    let mut neighbours = [0; 3];
    for row in rows {
        if row.depth == 0 {
            functions += 1;
            neighbours = [0; 3];
        }
        neighbours[row.depth as usize] += 1;
        let is_near = neighbours[row.depth as usize] <= NEIGHBOURS || limit == usize::MAX;
        match functions <= limit && is_near {
            true => shown.push(row),
            false => left_out += 1,
        }
    }
    (shown, left_out)
}

/// Marks the rows of a tree that text shows, which are the heaviest. A parent is as heavy as its
/// child and comes first, so it is in.
pub fn heaviest(weights: &[u64], limit: Option<usize>) -> Vec<bool> {
    let limit = limit.unwrap_or(TREE_ROWS);
    let mut order: Vec<_> = (0..weights.len()).collect();
    if limit < order.len() {
        order.select_nth_unstable_by_key(limit, |&index| (Reverse(weights[index]), index));
    }
    let mut shown = vec![false; weights.len()];
    order.into_iter().take(limit).for_each(|index| shown[index] = true);
    shown
}

impl TextRequest {
    /// Whether the user asked for every row, so that nothing may be folded away.
    pub fn shows_all(self) -> bool {
        self.limit == Some(usize::MAX)
    }

    /// Gives a sheet's rows as one table, and how many of them it leaves out.
    pub fn table(self, mut sheet: Sheet) -> (String, usize) {
        sheet.order = self.order;
        sheet.sort(self.limit.unwrap_or(RANKED_ROWS));
        let columns = self.with_sorted_column(&sheet.columns);
        let is_listing = matches!(sheet.shape, Shape::Listing);
        let is_tree = matches!(sheet.shape, Shape::Tree(_));
        let draw_margins = margins::of(&sheet.shape);
        let (rows, left_out) = sheet.take_shown(self.limit);
        if rows.is_empty() {
            return (String::new(), left_out);
        }
        let margins = draw_margins(&rows, self.terminal.width);
        let mut filled = Vec::<Filled>::new();
        for (index, column) in columns.iter().enumerate() {
            let blanks_zeros = is_listing || (is_tree && column.look == Look::Share);
            let is_blank =
                |cell: &&Cell| blanks_zeros && matches!(cell, Cell::Amount(0) | Cell::Growth(0));
            let cells = rows.iter().map(|row| &row.cells[index]);
            let cells = cells.map(|cell| if is_blank(&cell) { &Cell::Unknown } else { cell });
            let cells: Vec<_> = cells.collect();
            if column.title.is_empty() || cells.iter().all(|cell| matches!(cell, Cell::Unknown)) {
                continue;
            } else if column.look == Look::Share {
                filled.extend(self.share_columns(column, &cells));
                continue;
            }
            let mut next = self.plain_column(column, &cells, &margins);
            if column.look == Look::Origin && tells_apart(&next, &filled) {
                next.column.need = Need::Essential;
            }
            let last_title = filled.last().map(|last| last.column.title);
            if column.has_baseline && last_title == Some(columns[index - 1].title) {
                next.column.link = Link::Pair;
            }
            filled.push(next);
        }
        (table::lay_out(self.terminal, filled), left_out)
    }

    /// Makes sure that the text shows the column that it is sorted by.
    fn with_sorted_column(self, columns: &[Column]) -> Vec<Column> {
        let mut shown = columns.to_vec();
        if let Some(sorted) = self.order.map(|order| &mut shown[order.column]) {
            if sorted.title.is_empty() && columns.iter().all(|other| other.title != sorted.key) {
                sorted.title = sorted.key;
            }
            if sorted.need != Need::Movable {
                sorted.need = Need::Essential;
            }
        }
        shown
    }

    fn plain_column(self, column: &Column, cells: &[&Cell], margins: &[String]) -> Filled {
        let &Column { title, look, need, .. } = column;
        let content = match look {
            Look::Number | Look::Share => Content::Number,
            Look::Name => Content::Text,
            Look::Function | Look::Branch => Content::Function,
            Look::Command => Content::Command,
            Look::Aside | Look::Origin => Content::Reference,
        };
        let style = if content == Content::Reference { DIM } else { PLAIN };
        let cells = cells.iter().zip(margins).map(|(cell, margin)| {
            let mut shown = match cell {
                Cell::Unknown if content == Content::Function && need == Need::Essential => {
                    "[unknown]".to_owned().into()
                }
                _ => self.cell(cell),
            };
            if matches!(look, Look::Branch | Look::Command) {
                shown.margin.insert_str(0, margin);
            }
            shown
        });
        let column = table::Column { title, content, need, style, link: Link::None };
        Filled { column, cells: cells.collect() }
    }

    /// A column of values, and one of their shares of the whole.
    fn share_columns(self, column: &Column, cells: &[&Cell]) -> [Filled; 2] {
        let mut values = Vec::new();
        let mut shares = Vec::new();
        for &cell in cells {
            values.push(self.cell(cell));
            shares.push(table::Cell::from(match *cell {
                Cell::Time(value) | Cell::Amount(value) => percent(value, self.whole),
                Cell::Growth(growth) => text::growth_share(growth, self.whole),
                _ => String::new(),
            }));
        }
        // A share is the shorter of the two, but that of a growth means nothing without a baseline.
        let [of_value, of_share] = match cells.iter().any(|it| matches!(it, Cell::Growth(_))) {
            true => [column.need, Need::Medium.max(column.need)],
            false => [column.need.lesser(), column.need],
        };
        let number = |title, need, style, link| table::Column {
            title,
            content: Content::Number,
            need,
            style,
            link,
        };
        [
            Filled { column: number(column.title, of_value, DIM, Link::None), cells: values },
            Filled { column: number("%", of_share, PLAIN, Link::Share), cells: shares },
        ]
    }

    fn cell(self, cell: &Cell) -> table::Cell {
        table::Cell::from(match cell {
            Cell::Unknown => String::new(),
            Cell::Time(time) => text::time(*time),
            Cell::Moment(time) => format!("{:.9}", *time as f64 / 1e9),
            Cell::Amount(value) => text::amount(*value, self.unit),
            Cell::Growth(growth) => text::growth(*growth, self.unit),
            Cell::Count(count) => text::count(*count),
            Cell::Difference(change) => text::growth(*change, Unit::Count),
            Cell::Id(id) => id.to_string(),
            Cell::Address(address) => format!("{address:#x}"),
            Cell::Text(text) => text.replace('\t', "    "),
            Cell::Place { file, line } => format!("{file}:{line}"),
            Cell::Json(value) => value.to_string(),
            Cell::Phrase { words, name } => {
                return table::Cell { margin: words.clone(), ..name.to_string().into() };
            }
            Cell::Words(words) => {
                return table::Cell { words: words.clone(), ..text::command_line(words).into() };
            }
        })
    }
}

/// Whether two rows have the same name in the last of the `earlier` columns, but differ in `origin`.
fn tells_apart(origin: &Filled, earlier: &[Filled]) -> bool {
    let names = earlier.last().into_iter().flat_map(|filled| &filled.cells);
    let mut origins = FxHashMap::default();
    let mut rows = names.zip(&origin.cells);
    rows.any(|(name, origin)| *origins.entry(&name.text).or_insert(&origin.text) != &origin.text)
}
