//! Fits the cells of one column into its width.

use super::column::{Cell, Content, Filled};
use super::commands;
use crate::terminal::text;
use rustc_hash::FxHashSet;
use tracewright_demangle::shorten::{self, Slot};

/// Text starts beside its margin only if it has this much room there.
const LEAST_BESIDE_MARGIN: usize = 8;
const HANGING_INDENT: usize = 2;

/// The longest forms of these functions' names that fit, of which no two look alike.
pub fn fit_names(cells: &[Cell], width: usize) -> Vec<String> {
    let slots = cells.iter().map(|cell| Slot { name: &cell.text, room: cell.room_in(width) });
    shorten::fit_each(&slots.collect::<Vec<_>>())
}

fn whole(cells: &[Cell]) -> Vec<String> {
    cells.iter().map(|cell| cell.text.clone()).collect()
}

/// Cuts the middle out of each text, unless that would make two of them look alike.
fn cut(cells: &[Cell], width: usize) -> Vec<String> {
    let count_different = |texts: &[String]| texts.iter().collect::<FxHashSet<_>>().len();
    let cut = cells.iter().map(|cell| text::fit(&cell.text, cell.room_in(width)).into());
    let cut: Vec<_> = cut.collect();
    let whole = whole(cells);
    if count_different(&cut) == count_different(&whole) { cut } else { whole }
}

/// The lines of each cell, with its margin. Each cell has at least one.
pub fn fit_column(Filled { column, cells }: &Filled, width: usize) -> Vec<Vec<String>> {
    let texts = match column.content {
        _ if cells.iter().all(|cell| cell.width() <= width) => whole(cells),
        Content::Number | Content::Text => whole(cells),
        Content::Reference => cut(cells, width),
        Content::Function => fit_names(cells, width),
        Content::Command => commands::fit(cells, width),
    };
    cells.iter().zip(texts).map(|(cell, text)| lines(cell, &text, width)).collect()
}

fn lines(cell: &Cell, text: &str, width: usize) -> Vec<String> {
    let room = cell.room_in(width);
    if text::width(&cell.margin) + text::width(text) <= width {
        return vec![format!("{}{text}", cell.margin)];
    } else if room < LEAST_BESIDE_MARGIN {
        return text::break_lines(&format!("{}{text}", cell.margin), width);
    }
    // The later lines are indented further than the first, so that they do not look like rows.
    let indent = (text.len() - text.trim_start_matches(' ').len() + HANGING_INDENT).min(room / 2);
    let first = text::break_lines(text, room).swap_remove(0);
    let rest = text[first.len()..].trim_start_matches(' ');
    let mut lines = vec![cell.margin.clone() + &first];
    if !rest.is_empty() {
        let blank = " ".repeat(width - room + indent);
        lines.extend(text::break_lines(rest, room - indent).iter().map(|it| blank.clone() + it));
    }
    lines
}
