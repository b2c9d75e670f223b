//! Places each node under its parent, in units of weight.

use crate::Node;

/// A frame under one part in this many is a fraction of a pixel wide, and only adds to the file.
pub const NARROWEST_PART: u64 = 10_000;

/// A node that is wide enough to draw.
pub struct Frame<'a> {
    pub node: &'a Node,
    pub row: usize,
    /// The weight of all that is to its left.
    pub start: u64,
    pub weight: u64,
}

pub struct Layout<'a> {
    /// The frames, in pre-order.
    pub frames: Vec<Frame<'a>>,
    /// The weight of the roots together, which is the graph's full width.
    pub total: u64,
    /// How many nodes are too narrow to draw.
    pub dropped: usize,
}

impl<'a> Layout<'a> {
    pub fn new(nodes: &'a [Node]) -> Self {
        let roots = nodes.iter().filter(|node| node.depth == 0);
        let total = roots.map(|root| root.weight).fold(0, u64::saturating_add);
        let narrowest = total.div_ceil(NARROWEST_PART).max(1);
        let mut layout = Self { frames: Vec::new(), total, dropped: 0 };

        // What is still unoccupied in each row, beneath the ancestors of the current node.
        let mut free = Vec::new();
        free.push(0..total);
        for node in nodes {
            let row = (node.depth as usize).min(free.len() - 1);
            free.truncate(row + 1);
            let start = free[row].start;
            let weight = node.weight.min(free[row].end - start);
            free[row].start += weight;
            free.push(start..start + weight);
            if weight >= narrowest {
                layout.frames.push(Frame { node, row, start, weight });
            } else {
                layout.dropped += 1;
            }
        }
        layout
    }

    pub fn rows(&self) -> usize {
        self.frames.iter().map(|frame| frame.row + 1).max().unwrap_or(0)
    }

    pub fn percent(&self, weight: u64) -> f64 {
        100.0 * weight as f64 / self.total as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Nodes are (depth, weight), and frames (row, start, weight).
    #[track_caller]
    fn check(nodes: &[(u32, u64)], frames: &[(usize, u64, u64)], dropped: usize) {
        let node = |&(depth, weight)| Node {
            name: String::new(),
            module: None,
            depth,
            weight,
            baseline: None,
        };
        let nodes: Vec<_> = nodes.iter().map(node).collect();
        let layout = Layout::new(&nodes);
        let placed: Vec<_> = layout.frames.iter().map(|f| (f.row, f.start, f.weight)).collect();
        assert_eq!((placed.as_slice(), layout.dropped), (frames, dropped));
    }

    #[test]
    fn children_start_where_their_parent_does() {
        check(
            &[(0, 10), (1, 3), (1, 4), (2, 1), (0, 5), (1, 2)],
            &[(0, 0, 10), (1, 0, 3), (1, 3, 4), (2, 3, 1), (0, 10, 5), (1, 10, 2)],
            0,
        );
    }

    #[test]
    fn a_dropped_frame_keeps_its_place() {
        check(&[(0, 100_000), (1, 9), (2, 9), (1, 10)], &[(0, 0, 100_000), (1, 9, 10)], 2);
    }

    #[test]
    fn an_inconsistent_tree_stays_inside_its_parents() {
        check(&[(3, 1)], &[], 1);
        check(&[(0, 5), (7, 9)], &[(0, 0, 5), (1, 0, 5)], 0);
        check(&[(0, u64::MAX), (0, u64::MAX)], &[(0, 0, u64::MAX)], 1);
    }
}
