//! Columns of text.

use super::{BOLD, Terminal, text};
use anstyle::Style;

const GAP: &str = "  ";
const NARROWEST: usize = 6;

/// A column's title, and how its cells are shown.
pub struct Heading {
    pub title: &'static str,
    /// Whether its cells are aligned to the right, and never cut.
    pub is_number: bool,
    pub style: Style,
}

/// Lays out a table. The widest columns of text are cut until it fits the terminal.
pub fn format(terminal: Terminal, headings: &[Heading], rows: &[Vec<String>]) -> String {
    let titles: Vec<_> = headings.iter().map(|heading| heading.title.into()).collect();
    let safe_rows = rows.iter().map(|row| row.iter().map(|cell| text::safe(cell)).collect());
    let rows: Vec<Vec<_>> = std::iter::once(titles).chain(safe_rows).collect();
    let widest =
        |column: usize| rows.iter().map(|row| text::width(&row[column])).max().unwrap_or(0);
    let mut widths: Vec<_> = (0..headings.len()).map(widest).collect();

    let room = terminal.width.unwrap_or(usize::MAX);
    widths.iter_mut().for_each(|width| *width = room.max(NARROWEST).min(*width));
    while widths.iter().sum::<usize>() + GAP.len() * (widths.len() - 1) > room {
        let cuttable = widths
            .iter_mut()
            .zip(headings)
            .filter(|(width, heading)| !heading.is_number && **width > NARROWEST);
        let Some(width) = cuttable.map(|(width, _)| width).max() else { break };
        *width -= 1;
    }

    let mut out = String::new();
    for (index, row) in rows.iter().enumerate() {
        let cells = row.iter().zip(headings).zip(&widths).map(|((cell, heading), &width)| {
            let cell = text::fit(cell, width);
            let padding = " ".repeat(width.saturating_sub(text::width(&cell)));
            let cell = terminal.paint(if index == 0 { BOLD } else { heading.style }, &cell);
            if heading.is_number { padding + &cell } else { cell + &padding }
        });
        out += cells.collect::<Vec<_>>().join(GAP).trim_end();
        out.push('\n');
    }
    out
}
