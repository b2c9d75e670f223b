//! Columns of text that fit the terminal.
//!
//! A table never cuts its answer. Lesser columns are dropped or moved below their row (`widths`),
//! and then names and command lines are shortened by their structure (`fitting`, `commands`). What
//! is still too wide continues on the next line.

mod column;
mod commands;
mod fitting;
mod widths;

pub use column::{Cell, Column, Content, Filled, Link, Need};

use super::{BOLD, DIM, Terminal, text};
use anstyle::Style;
use column::GAP;

/// What goes before the cells that have moved below their row.
const BELOW: &str = "    ";

/// A column of a plain table, which keeps all of its columns.
pub struct Heading {
    pub title: &'static str,
    /// Whether its cells are aligned to the right, and never cut.
    pub is_number: bool,
    pub style: Style,
}

/// Lays out a plain table. The widest columns of text are cut until it fits the terminal.
pub fn format(terminal: Terminal, headings: &[Heading], rows: &[Vec<String>]) -> String {
    let columns =
        headings.iter().enumerate().map(|(index, &Heading { title, is_number, style })| {
            let content = if is_number { Content::Number } else { Content::Reference };
            let column = Column { title, content, need: Need::Essential, style, link: Link::None };
            Filled { column, cells: rows.iter().map(|row| row[index].clone().into()).collect() }
        });
    lay_out(terminal, columns.collect())
}

/// A column that has its place in the table.
struct Placed<'a> {
    column: &'a Column,
    width: usize,
    /// The lines of the title, and then those of each cell.
    cells: Vec<Vec<String>>,
}

/// Lays out a table, and says below it which columns there was no room for.
pub fn lay_out(terminal: Terminal, mut table: Vec<Filled>) -> String {
    for cell in table.iter_mut().flat_map(|filled| &mut filled.cells) {
        cell.margin = text::safe(&cell.margin).into();
        cell.text = text::safe(&cell.text).into();
    }
    let widths = widths::choose(&table, terminal.width);
    let is_shown = |index: usize| widths[index].is_some();
    let mut placed = Vec::new();
    let mut below = Vec::new();
    let mut dropped = Vec::new();
    for (index, filled) in table.iter().enumerate() {
        let has_share = table.get(index + 1).is_some_and(|next| next.column.link == Link::Share);
        match widths[index] {
            Some(width) => {
                let title = widths::title(&table, index, is_shown);
                placed.push(place(filled, &title, width, terminal));
            }
            None if filled.column.need == Need::Movable => below.push(filled),
            None if filled.column.link == Link::Share || (has_share && is_shown(index + 1)) => {}
            None => dropped.push(filled.column.title),
        }
    }
    let room = terminal.width.unwrap_or(usize::MAX);
    let mut notes = notes(&below, room.saturating_sub(BELOW.len())).into_iter();
    let mut out = String::new();
    for row in 0..placed.first().map_or(0, |first| first.cells.len()) {
        out += &format_row(terminal, &placed, row);
        for note in (row > 0).then(|| notes.next()).flatten().unwrap_or_default() {
            out += &format!("{BELOW}{note}\n");
        }
    }
    if !dropped.is_empty() {
        let remark = format!("no room for: {}", dropped.join(", "));
        out += &(terminal.paint(DIM, &terminal.wrap(0, &remark)) + "\n");
    }
    out
}

fn place<'a>(filled: &'a Filled, title: &str, width: usize, terminal: Terminal) -> Placed<'a> {
    let room = if terminal.width.is_some() { width } else { usize::MAX };
    let mut cells = vec![text::break_lines(title, room)];
    cells.extend(fitting::fit_column(filled, room));
    // Shortened names seldom fill their room.
    let widest = cells.iter().flatten().map(|line| text::width(line)).max().unwrap_or(0);
    Placed { column: &filled.column, width: width.min(widest), cells }
}

/// The lines of one row. Row 0 has the titles.
fn format_row(terminal: Terminal, placed: &[Placed], row: usize) -> String {
    let height = placed.iter().map(|it| it.cells[row].len()).max().unwrap_or(0);
    let mut out = String::new();
    for line in 0..height {
        let cells = placed.iter().map(|Placed { column, width, cells }| {
            let cell = cells[row].get(line).map_or("", String::as_str);
            let padding = " ".repeat(width.saturating_sub(text::width(cell)));
            let cell = match cell {
                "" => String::new(),
                _ => terminal.paint(if row == 0 { BOLD } else { column.style }, cell),
            };
            if column.content == Content::Number { padding + &cell } else { cell + &padding }
        });
        out += cells.collect::<Vec<_>>().join(GAP).trim_end();
        out.push('\n');
    }
    out
}

/// For each row, the lines that hold its cells of these columns, each after its title.
fn notes(columns: &[&Filled], room: usize) -> Vec<Vec<String>> {
    let mut notes = vec![Vec::<String>::new(); columns.first().map_or(0, |it| it.cells.len())];
    for filled in columns {
        let label = format!("{}: ", filled.column.title);
        let indent = text::width(&label);
        let fitted = fitting::fit_column(filled, room.saturating_sub(indent));
        for (lines, cell) in notes.iter_mut().zip(fitted).filter(|(_, cell)| !cell[0].is_empty()) {
            let first = format!("{label}{}", cell[0]);
            let is_short = |last: &&mut String| {
                cell.len() == 1 && text::width(last) + GAP.len() + text::width(&first) <= room
            };
            match lines.last_mut().filter(is_short) {
                Some(last) => *last += &format!("{GAP}{first}"),
                None => lines.push(first),
            }
            lines.extend(cell[1..].iter().map(|line| format!("{:indent$}{line}", "")));
        }
    }
    notes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::terminal::PLAIN;

    fn filled(title: &'static str, content: Content, need: Need, cells: &[&str]) -> Filled {
        let link = if title == "%" { Link::Share } else { Link::None };
        let column = Column { title, content, need, style: PLAIN, link };
        Filled { column, cells: cells.iter().map(|cell| cell.to_string().into()).collect() }
    }

    fn lines_at(width: Option<usize>) -> Vec<String> {
        let names = ["shop::Till<int>::ring(int)", "日本語のながい名前"];
        let table = vec![
            filled("self", Content::Number, Need::High, &["100.0 ms", "9.0 ms"]),
            filled("%", Content::Number, Need::Essential, &["91.7%", "8.3%"]),
            filled("function", Content::Function, Need::Essential, &names),
            filled("module", Content::Reference, Need::Medium, &["libshop.so", "shop"]),
            filled("fields", Content::Text, Need::Movable, &["id=7 name=\"a b\"", ""]),
        ];
        lay_out(Terminal { width, has_colour: false }, table).lines().map(Into::into).collect()
    }

    #[test]
    fn nothing_is_shortened_without_a_terminal() {
        let first = "100.0 ms  91.7%  shop::Till<int>::ring(int)  libshop.so  id=7 name=\"a b\"";
        assert_eq!(lines_at(None)[1], first);
    }

    #[test]
    fn lesser_columns_give_way_to_the_answer() {
        let expected = [
            "self %  function",
            " 91.7%  shop::Till<int>::ring",
            "    fields: id=7 name=\"a b\"",
            "  8.3%  日本語のながい名前",
            "no room for: module",
        ];
        assert_eq!(lines_at(Some(30)), expected);
    }

    #[test]
    fn no_line_is_too_wide_and_no_name_is_cut_at_any_width() {
        for width in 20..90 {
            let lines = lines_at(Some(width));
            assert!(lines.iter().all(|line| text::width(line) <= width), "{lines:#?}");
            let all = lines.concat();
            assert!(
                all.contains("ring") && "日本語のながい名前".chars().all(|it| all.contains(it))
            );
        }
    }
}
