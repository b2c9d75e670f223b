//! The lines and arrows before the names of a tree or a graph.

use super::sheet::{Row, Shape};

/// The lines of a tree may take about one part in this many of the terminal's width.
const PARTS_OF_WIDTH: usize = 4;
const FEWEST_LEVELS: usize = 4;

/// Gives what goes before each row's name, on a terminal of this width.
pub type DrawMargins = fn(&[Row], Option<usize>) -> Vec<String>;

/// How the margins of a sheet of this shape are drawn.
pub fn of(shape: &Shape) -> DrawMargins {
    match shape {
        Shape::Graph => |rows, _| rows.iter().map(arrow).collect(),
        Shape::Family(_) => |rows, width| branches(rows, width, OnlyChild::Indented),
        _ => |rows, width| branches(rows, width, OnlyChild::Flush),
    }
}

fn arrow(row: &Row) -> String {
    ["", "  ← ", "  → "][row.depth as usize].into()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum OnlyChild {
    Indented,
    /// It is right below its parent, so that deep stacks fit.
    Flush,
}

fn branches(rows: &[Row], width: Option<usize>, only_child: OnlyChild) -> Vec<String> {
    let mut has_later_sibling = vec![false; rows.len()];
    let mut seen_at_depth = Vec::new();
    for (index, row) in rows.iter().enumerate().rev() {
        seen_at_depth.resize(row.depth as usize + 1, false);
        has_later_sibling[index] = std::mem::replace(&mut seen_at_depth[row.depth as usize], true);
    }
    let max_levels = width.map_or(usize::MAX, |it| (it / PARTS_OF_WIDTH / 2).max(FEWEST_LEVELS));
    // For each depth, what it adds to the margin of the rows below the latest row there.
    let mut levels: Vec<&str> = Vec::new();
    let branch = |(row, has_later): (&Row, bool)| {
        let is_first = levels.len() == row.depth as usize;
        levels.truncate(row.depth as usize);
        let (own, below) = match (is_first, has_later, only_child) {
            (.., OnlyChild::Flush) if row.depth == 0 => ("", "  "),
            _ if row.depth == 0 => ("", ""),
            (true, false, OnlyChild::Flush) => ("", ""),
            (_, true, _) => ("├ ", "│ "),
            (_, false, _) => ("└ ", "  "),
        };
        let drawn: Vec<_> =
            levels.iter().copied().chain([own]).filter(|it| !it.is_empty()).collect();
        levels.push(below);
        // A tree that has come too far to the right starts again, after the number of its levels.
        match drawn.len().saturating_sub(1) / max_levels * max_levels {
            0 => drawn.concat(),
            skipped => format!("+{skipped} {}", drawn[skipped..].concat()),
        }
    };
    rows.iter().zip(has_later_sibling).map(branch).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn margins(shape: Shape, depths: &[u32], width: usize) -> Vec<String> {
        let rows: Vec<_> = depths.iter().map(|&depth| Row { depth, cells: Vec::new() }).collect();
        of(&shape)(&rows, Some(width))
    }

    #[test]
    fn only_a_family_indents_an_only_child() {
        let depths = [0, 1, 2, 3, 2];
        assert_eq!(
            margins(Shape::Tree(Vec::new()), &depths, 80),
            ["", "  ", "  ├ ", "  │ ", "  └ "]
        );
        let family = margins(Shape::Family(Vec::new()), &depths, 80);
        assert_eq!(family, ["", "└ ", "  ├ ", "  │ └ ", "  └ "]);
    }

    #[test]
    fn a_deep_tree_starts_again_at_the_left() {
        let margins = margins(Shape::Family(Vec::new()), &[0, 1, 2, 3, 4, 5, 6], 32);
        assert_eq!(margins[4..], ["      └ ", "+4 └ ", "+4   └ "]);
    }
}
