//! Chooses which columns of a table are shown, and how wide each is.

use super::column::{Cell, Content, Filled, GAP, Link, Need};
use super::fitting;
use crate::terminal::text;
use tracewright_demangle::shorten;
use tracewright_sort::SharedSort;

/// No column of text is squeezed below this.
const NARROWEST: usize = 6;
/// Other columns are dropped to give text up to this width.
const READABLE_TEXT: usize = 52;
/// The same for names, which can be shortened.
const READABLE_NAME: usize = 44;
/// The same for command lines, of which few words matter.
const READABLE_COMMAND: usize = 36;
/// The same for text that is only there for reference.
const READABLE_REFERENCE: usize = 18;
/// In a longer table, the usual width of a name is found from an even spread of its rows.
const MOST_NAMES_JUDGED: usize = 1000;
/// Without a terminal, a wider cell sticks out of its column, so that the others need no padding.
const WIDEST_PADDED: usize = 120;

/// The title of the column at `index`, given which columns are shown.
pub fn title(table: &[Filled], index: usize, is_shown: impl Fn(usize) -> bool) -> String {
    let column = &table[index].column;
    match column.link == Link::Share && !is_shown(index - 1) {
        true => format!("{} {}", table[index - 1].column.title, column.title),
        false => column.title.into(),
    }
}

fn widest(filled: &Filled, at_most: usize) -> usize {
    filled.cells.iter().map(Cell::width).filter(|&width| width <= at_most).max().unwrap_or(0)
}

/// The width at which a column reads well. Lesser columns are dropped to give it that.
fn wanted(filled: &Filled, room: usize) -> usize {
    let widest = widest(filled, usize::MAX);
    match filled.column.content {
        Content::Number => widest,
        Content::Text if filled.column.need == Need::Movable => widest,
        Content::Text => widest.min(READABLE_TEXT),
        Content::Command => widest.min(READABLE_COMMAND),
        Content::Reference => widest.min(READABLE_REFERENCE),
        Content::Function => wanted_for_names(&filled.cells, room).min(widest),
    }
}

/// Enough for every own name, and for most names to keep their class.
fn wanted_for_names(cells: &[Cell], room: usize) -> usize {
    let with_margin = |cell: &Cell, name: &str| text::width(&cell.margin) + text::width(name);
    let shortest = fitting::fit_names(cells, 0);
    let shortest = cells.iter().zip(&shortest).map(|(cell, name)| with_margin(cell, name));
    // A name that takes two lines in any case is no reason to drop a column.
    let least = shortest.filter(|&width| width <= room - room / 5).max().unwrap_or(0);
    let with_class = |cell: &Cell| with_margin(cell, &shorten::with_class(&cell.text));
    let judged = cells.iter().step_by(1 + cells.len() / MOST_NAMES_JUDGED);
    let mut widths: Vec<_> = judged.map(with_class).collect();
    widths.shared_sort();
    let usual = widths.get(widths.len() * 4 / 5).copied().unwrap_or(0);
    least.max(usual.min(READABLE_NAME))
}

/// The width of each column, or `None` for one that there is no room for.
pub fn choose(table: &[Filled], room: Option<usize>) -> Vec<Option<usize>> {
    let Some(room) = room else {
        let padded = |it: &Filled| widest(it, WIDEST_PADDED).max(text::width(it.column.title));
        return table.iter().map(padded).map(Some).collect();
    };
    let wanted: Vec<_> = table.iter().map(|filled| wanted(filled, room)).collect();
    let widths_of = |shown: &[bool]| -> Vec<_> {
        let title_width = |index| text::width(&title(table, index, |other| shown[other]));
        let width = |index: usize| shown[index].then(|| wanted[index].max(title_width(index)));
        (0..table.len()).map(width).collect()
    };
    let mut shown: Vec<_> = table.iter().map(|it| it.column.need == Need::Essential).collect();
    let is_pair = |index: usize| table.get(index).is_some_and(|it| it.column.link == Link::Pair);
    let mut others: Vec<_> = (0..table.len()).filter(|&index| !is_pair(index)).collect();
    others.shared_sort_by_key(|&index| table[index].column.need);
    for index in others {
        let mut with_it = shown.clone();
        with_it[index..=index + usize::from(is_pair(index + 1))].fill(true);
        if line_width(&widths_of(&with_it)) <= room {
            shown = with_it;
        }
    }
    let mut widths = widths_of(&shown);
    squeeze(table, &mut widths, room);
    spread(table, &mut widths, room);
    widths
}

fn line_width(widths: &[Option<usize>]) -> usize {
    widths.iter().flatten().map(|width| width + GAP.len()).sum::<usize>().saturating_sub(GAP.len())
}

/// The indices of the columns of text that are shown.
fn flexible(table: &[Filled], widths: &[Option<usize>]) -> Vec<usize> {
    let is_text = |index: usize| table[index].column.content != Content::Number;
    (0..table.len()).filter(|&index| widths[index].is_some() && is_text(index)).collect()
}

/// Narrows the widest text until the line fits. On a very narrow terminal, numbers go too.
fn squeeze(table: &[Filled], widths: &mut [Option<usize>], room: usize) {
    let flexible = flexible(table, widths);
    while line_width(widths) > room {
        let widest = flexible.iter().copied().max_by_key(|&index| widths[index]);
        let is_number = |index: &usize| widths[*index].is_some() && !flexible.contains(index);
        if let Some(index) = widest.filter(|&index| widths[index] > Some(NARROWEST)) {
            widths[index] = widths[index].map(|width| width - 1);
        } else if let Some(index) = (0..table.len()).rfind(is_number) {
            widths[index] = None;
        } else {
            break;
        }
    }
}

/// Gives the room that is left to the narrowest text that can use it.
fn spread(table: &[Filled], widths: &mut [Option<usize>], room: usize) {
    let flexible = flexible(table, widths);
    let full: Vec<_> = table.iter().map(|filled| Some(widest(filled, usize::MAX))).collect();
    for _ in line_width(widths)..room {
        let cramped = flexible.iter().copied().filter(|&index| widths[index] < full[index]);
        let Some(index) = cramped.min_by_key(|&index| widths[index]) else { break };
        widths[index] = widths[index].map(|width| width + 1);
    }
}
