//! A sheet as a JSON array. It is written without recursion, as a tree can be thousands deep.

use super::sheet::{Cell, Shape, Sheet};
use std::io::{self, Write};

impl Sheet<'_> {
    /// `limit` counts the outermost rows.
    pub fn write_json(self, out: &mut impl Write, limit: usize) -> io::Result<()> {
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
            let keyed =
                self.columns.iter().zip(&row.cells).filter(|(column, _)| !column.key.is_empty());
            for (index, (column, cell)) in keyed.enumerate() {
                write!(out, "{}\"{}\":", if index == 0 { '{' } else { ',' }, column.key)?;
                match cell {
                    Cell::Unknown => out.write_all(b"null")?,
                    Cell::Time(number) | Cell::Count(number) | Cell::Id(number) => {
                        write!(out, "{number}")?
                    }
                    Cell::Text(text) => serde_json::to_writer(&mut *out, text)?,
                    Cell::Words(words) => serde_json::to_writer(&mut *out, words)?,
                }
            }
            out.write_all(opening.as_bytes())?;
            open_rows = depth + 1;
        }
        write!(out, "{}]", closing.repeat(open_rows))
    }
}
