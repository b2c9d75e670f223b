//! Aligned text.

/// The first `text_columns` are aligned left, and the rest right.
pub fn align(rows: impl IntoIterator<Item = Vec<String>>, text_columns: usize) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().enumerate().map(|(column, cell)| {
            let width = rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
            if column < text_columns {
                format!("  {cell:<width$}")
            } else {
                format!("  {cell:>width$}")
            }
        });
        cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

pub fn number(value: f64) -> String {
    match value {
        ..10.0 => format!("{value:.3}"),
        10.0..1000.0 => format!("{value:.1}"),
        _ => format!("{value:.0}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_goes_left_and_numbers_right() {
        let rows = [vec!["perf".into(), number(0.5)], vec!["samply".into(), number(4500.2)]];
        assert_eq!(align(rows, 1), "  perf    0.500\n  samply   4500");
    }
}
