//! A sheet as a JSON array. It is written without recursion, as a tree can be thousands deep.

use super::sheet::{Cell, Column, Shape, Sheet};
use std::io::{self, Write};

impl Sheet<'_> {
    /// `limit` counts the outermost rows.
    pub fn write_json(self, out: &mut impl Write, limit: usize) -> io::Result<()> {
        if matches!(self.shape, Shape::Graph) {
            return self.write_graph(out, limit);
        }
        let is_tree = matches!(self.shape, Shape::Tree(_));
        let (opening, closing) = if is_tree { (",\"children\":[", "]}") } else { ("", "}") };
        let (mut open_rows, mut roots) = (0, 0);
        out.write_all(b"[")?;
        for row in self.rows {
            let depth = row.depth as usize;
            roots += usize::from(depth == 0);
            if roots > limit {
                break;
            } else if depth < open_rows {
                writeln!(out, "{},", closing.repeat(open_rows - depth))?;
            }
            write_cells(out, &self.columns, &row.cells)?;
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
            write_cells(out, &self.columns, &block[0].cells)?;
            for (depth, key) in [(1, "callers"), (2, "callees")] {
                write!(out, ",\"{key}\":[")?;
                for (index, row) in block.iter().filter(|row| row.depth == depth).enumerate() {
                    out.write_all(if index > 0 { b"," } else { b"" })?;
                    write_cells(out, &self.columns, &row.cells)?;
                    out.write_all(b"}")?;
                }
                out.write_all(b"]")?;
            }
            out.write_all(b"}")?;
        }
        out.write_all(b"]")
    }
}

/// Leaves the object open.
fn write_cells(out: &mut impl Write, columns: &[Column], cells: &[Cell]) -> io::Result<()> {
    let keyed = columns.iter().zip(cells).filter(|(column, _)| !column.key.is_empty());
    for (index, (column, cell)) in keyed.enumerate() {
        write!(out, "{}\"{}\":", if index == 0 { '{' } else { ',' }, column.key)?;
        match cell {
            Cell::Unknown => out.write_all(b"null")?,
            Cell::Time(number) | Cell::Count(number) | Cell::Id(number) => write!(out, "{number}")?,
            Cell::Growth(number) => write!(out, "{number}")?,
            Cell::Text(text) => serde_json::to_writer(&mut *out, text)?,
            Cell::Json(value) => serde_json::to_writer(&mut *out, value)?,
            Cell::Words(words) => serde_json::to_writer(&mut *out, words)?,
        }
    }
    Ok(())
}
