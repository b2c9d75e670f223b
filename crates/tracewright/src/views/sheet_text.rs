//! A sheet as a table for people.

use super::sheet::{Cell, Column, Look, Row, Shape, Sheet};
use crate::terminal::table::{self, Heading};
use crate::terminal::{DIM, PLAIN, Terminal, text};
use std::cmp::Reverse;
use tracewright_analysis::{Unit, percent};
use tracewright_sort::SharedSort;

/// How many rows text shows without `--limit`.
pub const RANKED_ROWS: usize = 25;
const TREE_ROWS: usize = 80;

impl Sheet<'_> {
    /// Gives the table, and how many rows it leaves out. `whole` is the metric's sum, which shares
    /// are of.
    pub fn format(
        mut self,
        terminal: Terminal,
        whole: u64,
        limit: Option<usize>,
    ) -> (String, usize) {
        let unit = self.unit;
        let whole = self.whole.unwrap_or(whole);
        let (rows, left_out): (Vec<_>, _) = match &self.shape {
            Shape::Own(format) => return format(terminal, limit),
            Shape::Ranked | Shape::Listing => {
                let usual =
                    if matches!(self.shape, Shape::Ranked) { RANKED_ROWS } else { usize::MAX };
                (self.rows.by_ref().take(limit.unwrap_or(usual)).collect(), self.rows.count())
            }
            &Shape::FirstOf(count) => {
                let rows: Vec<_> = self.rows.collect();
                let left_out = count - rows.len();
                (rows, left_out)
            }
            Shape::Graph => {
                let mut functions = 0;
                let is_shown = |row: &Row| {
                    functions += usize::from(row.depth == 0);
                    functions <= limit.unwrap_or(RANKED_ROWS)
                };
                let rows = self.rows.filter(is_shown).collect();
                (rows, functions.saturating_sub(limit.unwrap_or(RANKED_ROWS)))
            }
            Shape::Tree(weights) => {
                let shown = heaviest(weights, limit.unwrap_or(TREE_ROWS));
                let left_out = shown.iter().filter(|shown| !**shown).count();
                let rows = self.rows.zip(shown).filter_map(|(row, shown)| shown.then_some(row));
                (rows.collect(), left_out)
            }
        };
        if rows.is_empty() {
            return (String::new(), left_out);
        }
        let is_known =
            |index: usize| rows.iter().any(|row| !matches!(row.cells[index], Cell::Unknown));
        let shown = self.columns.into_iter().enumerate();
        let shown: Vec<_> =
            shown.filter(|(index, column)| !column.title.is_empty() && is_known(*index)).collect();
        let headings: Vec<_> = shown.iter().flat_map(|(_, column)| headings(column)).collect();
        let blank_zeros = matches!(self.shape, Shape::Listing | Shape::Tree(_));
        let arrow = |row: &Row| ["", "  ← ", "  → "][row.depth as usize].to_owned();
        let is_graph = matches!(self.shape, Shape::Graph);
        let margins = if is_graph { rows.iter().map(arrow).collect() } else { branches(&rows) };
        let lines = rows.iter().zip(margins).map(|(row, branch)| {
            let mut line = Vec::new();
            for (index, column) in &shown {
                match (column.look, &row.cells[*index]) {
                    (Look::Share, Cell::Amount(0)) if blank_zeros => {
                        line.extend(["".into(), "".into()])
                    }
                    (Look::Share, cell @ (Cell::Time(value) | Cell::Amount(value))) => {
                        line.extend([plain(cell, unit), percent(*value, whole)])
                    }
                    (Look::Share, cell @ Cell::Growth(growth)) => {
                        line.extend([plain(cell, unit), text::growth_share(*growth, whole)])
                    }
                    (Look::Share, _) => line.extend(["".into(), "".into()]),
                    (Look::Branch, Cell::Unknown) => line.push(branch.clone() + "[unknown]"),
                    (Look::Branch, cell) => line.push(branch.clone() + &plain(cell, unit)),
                    (_, cell) => line.push(plain(cell, unit)),
                }
            }
            line
        });
        (table::format(terminal, &headings, &lines.collect::<Vec<_>>()), left_out)
    }
}

fn headings(&Column { title, look, .. }: &Column) -> Vec<Heading> {
    let heading = |title, is_number, style| Heading { title, is_number, style };
    match look {
        Look::Number => vec![heading(title, true, PLAIN)],
        Look::Share => vec![heading(title, true, DIM), heading("%", true, PLAIN)],
        Look::Name | Look::Branch => vec![heading(title, false, PLAIN)],
        Look::Aside => vec![heading(title, false, DIM)],
    }
}

fn plain(cell: &Cell, unit: Unit) -> String {
    match cell {
        Cell::Unknown | Cell::Json(_) => String::new(),
        Cell::Time(time) => text::time(*time),
        Cell::Amount(value) => text::amount(*value, unit),
        Cell::Growth(growth) => text::growth(*growth, unit),
        Cell::Count(count) => text::count(*count),
        Cell::Id(id) => id.to_string(),
        Cell::Text(text) => text.replace('\t', "    "),
        Cell::Words(words) => text::command_line(words),
    }
}

/// Marks the `limit` heaviest rows. A parent is as heavy as its child and comes first, so it is in.
fn heaviest(weights: &[u64], limit: usize) -> Vec<bool> {
    let mut order: Vec<_> = (0..weights.len()).collect();
    order.shared_sort_by_key(|&index| Reverse(weights[index]));
    let mut shown = vec![false; weights.len()];
    order.into_iter().take(limit).for_each(|index| shown[index] = true);
    shown
}

/// What goes before each row's name. An only child is not indented, so that deep stacks fit.
fn branches(rows: &[Row]) -> Vec<String> {
    let mut has_later_sibling = vec![false; rows.len()];
    let mut seen_at_depth = Vec::new();
    for (index, row) in rows.iter().enumerate().rev() {
        seen_at_depth.resize(row.depth as usize + 1, false);
        has_later_sibling[index] = std::mem::replace(&mut seen_at_depth[row.depth as usize], true);
    }
    // For each depth, what goes before the rows below the latest row there.
    let mut margins: Vec<String> = Vec::new();
    let branch = |(row, has_later): (&Row, bool)| {
        let is_first = margins.len() == row.depth as usize;
        margins.truncate(row.depth as usize);
        let margin = margins.last().cloned().unwrap_or_default();
        let (own, below) = match (is_first, has_later) {
            _ if row.depth == 0 => ("", "  "),
            (true, false) => ("", ""),
            (_, true) => ("├ ", "│ "),
            (false, false) => ("└ ", "  "),
        };
        margins.push(margin.clone() + below);
        margin + own
    };
    rows.iter().zip(has_later_sibling).map(branch).collect()
}
