//! The source or the instructions of functions, of which text shows the hot lines.

use super::request::TextRequest;
use super::sheet::{Cell, Column, Look, Row, Shape, Sheet, column, json_only, number};
use crate::terminal::table::Need;
use crate::terminal::{BOLD, text};
use std::borrow::Cow;
use std::cmp::Reverse;
use tracewright_sort::SharedSort;

/// How many lines of a function text shows without `--limit`.
const LISTED_ROWS: usize = 40;
/// How many lines are shown on each side of a hot one.
const CONTEXT: usize = 2;
/// A line is hot if it has one part in this many of its function's weight.
const HOT_PARTS: u64 = 100;
/// The columns of a [`Line`], which follow those of its figures.
const LINE_COLUMNS: [Column; 5] = [
    number("line", "line").need(Need::Essential),
    number("address", "address").need(Need::Essential),
    column("text", "code", Look::Name),
    json_only("file"),
    json_only("function"),
];
/// Where those have the code.
const CODE: usize = 2;

/// A source line or an instruction. Whatever is not known is `None`.
#[derive(Default)]
pub struct Line<'a> {
    pub file: Option<&'a str>,
    pub number: Option<u32>,
    pub address: Option<u64>,
    pub text: Option<String>,
    /// The cells that go before it.
    pub figures: Vec<Cell<'a>>,
    /// How much it matters, by which the lines to show are picked.
    pub heat: u64,
}

/// The lines of one function.
pub struct Listing<'a> {
    pub function: Cow<'a, str>,
    pub lines: Vec<Line<'a>>,
}

impl<'a> Listing<'a> {
    fn row(&self, line: &Line<'a>) -> Row<'a> {
        let mut cells = line.figures.clone();
        cells.extend([
            Cell::id(line.number),
            line.address.map_or(Cell::Unknown, Cell::Address),
            Cell::text(line.text.clone()),
            Cell::text(line.file),
            Cell::Text(self.function.clone()),
        ]);
        Row { depth: 0, cells }
    }

    /// The lines that get a table of their own: those of each file, or all the instructions.
    fn sections(&self) -> impl Iterator<Item = &[Line<'a>]> {
        self.lines.chunk_by(|a, b| a.address.is_some() || a.file == b.file || a.file.is_none())
    }

    /// Gives the function's name and its tables, and how many lines those leave out.
    fn format(&self, columns: &[Column], request: TextRequest) -> (String, usize) {
        let terminal = request.terminal;
        let heats: Vec<_> = self.lines.iter().map(|line| line.heat).collect();
        let mut shown = excerpt(&heats, request.limit.unwrap_or(LISTED_ROWS)).into_iter();
        let mut out = String::new();
        let mut left_out = 0;
        for lines in self.sections() {
            let shown: Vec<_> = shown.by_ref().take(lines.len()).collect();
            let (table, more) = if request.order.is_some() {
                let rows = lines.iter().map(|line| self.row(line).cells);
                request.table(Sheet::new(columns.to_vec(), rows))
            } else {
                let rows = self.rows_with_gaps(lines, &shown).into_iter();
                let (table, _) =
                    request.table(Sheet::shaped(Shape::Listing, columns.to_vec(), rows));
                (table, shown.iter().filter(|is_shown| !**is_shown).count())
            };
            left_out += more;
            if !table.is_empty() {
                let file = lines.iter().find_map(|it| it.file.filter(|_| it.address.is_none()));
                let name = file.and_then(|file| file.rsplit('/').next());
                let place = name.map(|name| format!(" ({name})")).unwrap_or_default();
                let heading = text::fit_name(&format!("{}{place}", self.function), terminal.width);
                out += &format!("{}\n{table}", terminal.paint(BOLD, &heading));
            }
        }
        (out, left_out)
    }

    /// The rows of the lines that are shown, with a mark wherever some between them are not.
    fn rows_with_gaps(&self, lines: &[Line<'a>], shown: &[bool]) -> Vec<Row<'a>> {
        let mut rows = Vec::new();
        for (index, line) in lines.iter().enumerate().filter(|(index, _)| shown[*index]) {
            if !rows.is_empty() && !shown[index - 1] {
                let mut cells = vec![Cell::Unknown; line.figures.len() + LINE_COLUMNS.len()];
                cells[line.figures.len() + CODE] = Cell::Text("⋮".into());
                rows.push(Row { depth: 0, cells });
            }
            rows.push(self.row(line));
        }
        rows
    }
}

/// Marks at most `limit` lines: all if they fit, or else the hottest with the lines around them.
fn excerpt(heats: &[u64], limit: usize) -> Vec<bool> {
    if heats.len() <= limit {
        return vec![true; heats.len()];
    }
    let sum = heats.iter().copied().fold(0, u64::saturating_add);
    let mut hot: Vec<_> = (0..heats.len()).collect();
    hot.shared_sort_by_key(|&index| Reverse(heats[index]));
    let count = hot.partition_point(|&index| heats[index] > 0 && heats[index] >= sum / HOT_PARTS);
    // At least half of the room is for context.
    hot.truncate(count.min(limit / 2).max(1));
    let at_distance = |distance: usize| {
        let around = move |&index: &usize| [index.wrapping_sub(distance), index + distance];
        hot.iter().flat_map(around)
    };
    let mut shown = vec![false; heats.len()];
    let mut room = limit;
    for index in (0..=CONTEXT).flat_map(at_distance) {
        if room > 0 && shown.get(index) == Some(&false) {
            shown[index] = true;
            room -= 1;
        }
    }
    shown
}

/// A sheet of these listings, whose lines have figures for these columns.
pub fn sheet<'a>(figures: &[Column], listings: Vec<Listing<'a>>) -> Sheet<'a> {
    let columns = [figures, &LINE_COLUMNS].concat();
    let rows = listings.iter().flat_map(|it| it.lines.iter().map(|line| it.row(line)));
    let rows: Vec<_> = rows.collect();
    Sheet::shaped(Shape::Listing, columns.clone(), rows.into_iter()).with_text(move |request| {
        let parts = listings.iter().map(|listing| listing.format(&columns, request));
        let (tables, left_out): (Vec<_>, Vec<_>) = parts.unzip();
        (tables.join("\n"), left_out.iter().sum())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hot_lines_come_before_their_context_and_cold_ones_are_left_out() {
        let mut heats = [0; 100];
        heats[0] = 300;
        heats[50] = 700;
        heats[80] = 1;
        let shown = |limit| -> Vec<_> {
            (0..).zip(excerpt(&heats, limit)).filter(|it| it.1).map(|it| it.0).collect()
        };
        assert_eq!(shown(40), [0, 1, 2, 48, 49, 50, 51, 52]);
        assert_eq!(shown(4), [0, 49, 50, 51]);
        assert_eq!(shown(1), [50]);
        assert_eq!(shown(100).len(), 100);
    }
}
