//! A sheet as a JSON array. It is written without recursion, as a tree can be thousands deep.

use super::sheet::{Cell, Column, Shape, Sheet};
use std::io::{self, Write};
use tracewright_analysis::Unit;

impl Sheet<'_> {
    /// Writes the rows as an array. `limit` counts the outermost ones.
    pub fn write_json(mut self, out: &mut impl Write, limit: usize) -> io::Result<()> {
        self.sort(limit);
        if matches!(self.shape, Shape::Graph) {
            return self.write_graph(out, limit);
        }
        let is_tree = matches!(self.shape, Shape::Tree(_));
        let (opening, closing) = if is_tree { (",\"children\":[", "]}") } else { ("", "}") };
        let mut open_rows = 0;
        let mut roots = 0;
        out.write_all(b"[")?;
        for row in self.rows {
            let depth = row.depth as usize;
            roots += usize::from(depth == 0);
            if roots > limit {
                break;
            } else if depth < open_rows {
                writeln!(out, "{},", closing.repeat(open_rows - depth))?;
            }
            write_cells(out, &self.columns, self.unit, &row.cells)?;
            out.write_all(opening.as_bytes())?;
            open_rows = depth + 1;
        }
        write!(out, "{}]", closing.repeat(open_rows))
    }

    fn write_graph(self, out: &mut impl Write, limit: usize) -> io::Result<()> {
        let rows: Vec<_> = self.rows.collect();
        out.write_all(b"[")?;
        for (index, block) in rows.chunk_by(|_, next| next.depth > 0).take(limit).enumerate() {
            out.write_all(if index > 0 { b",\n" } else { b"" })?;
            write_cells(out, &self.columns, self.unit, &block[0].cells)?;
            for (depth, key) in [(1, "callers"), (2, "callees")] {
                write!(out, ",\"{key}\":[")?;
                for (index, row) in block.iter().filter(|row| row.depth == depth).enumerate() {
                    out.write_all(if index > 0 { b"," } else { b"" })?;
                    write_cells(out, &self.columns, self.unit, &row.cells)?;
                    out.write_all(b"}")?;
                }
                out.write_all(b"]")?;
            }
            out.write_all(b"}")?;
        }
        out.write_all(b"]")
    }
}

/// Writes a row's keys, and leaves its object open.
fn write_cells(
    out: &mut impl Write,
    columns: &[Column],
    unit: Unit,
    cells: &[Cell],
) -> io::Result<()> {
    let keyed = columns.iter().zip(cells).filter(|(column, _)| !column.key.is_empty());
    for (index, (column, cell)) in keyed.enumerate() {
        write!(out, "{}\"{}\":", if index == 0 { '{' } else { ',' }, column.key)?;
        write_cell(out, cell)?;
        if !column.ns_key.is_empty() {
            write!(out, ",\"{}\":", column.ns_key)?;
            write_cell(out, if unit == Unit::Nanoseconds { cell } else { &Cell::Unknown })?;
        }
    }
    Ok(())
}

fn write_cell(out: &mut impl Write, cell: &Cell) -> io::Result<()> {
    match cell {
        Cell::Unknown => out.write_all(b"null"),
        Cell::Time(number)
        | Cell::Moment(number)
        | Cell::Amount(number)
        | Cell::Count(number)
        | Cell::Id(number) => out.write_all(itoa::Buffer::new().format(*number).as_bytes()),
        Cell::Growth(number) | Cell::Difference(number) => write!(out, "{number}"),
        Cell::Address(address) => write!(out, "\"{address:#x}\""),
        Cell::Phrase { words, name } => Ok(serde_json::to_writer(out, &format!("{words}{name}"))?),
        Cell::Text(text) => Ok(serde_json::to_writer(out, text)?),
        Cell::Place { file, line } => Ok(serde_json::to_writer(out, &format!("{file}:{line}"))?),
        Cell::Json(value) => Ok(serde_json::to_writer(out, value)?),
        Cell::Words(words) => Ok(serde_json::to_writer(out, words)?),
    }
}
