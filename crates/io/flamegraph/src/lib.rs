//! Draws a call tree as one self-contained SVG, which reads without scripts and zooms with them.
//!
//! Start with [`write_svg`]. `layout.rs` places the frames, and `page.js` runs in the browser.
//! Roots are at the top, so that they stay beside the title however deep the stacks are.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod colour;
mod layout;
mod svg;
mod text;

pub use svg::write_svg;

/// A function, along one path of the call tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    /// The label of its frame.
    pub name: String,
    /// Its module's name, which chooses the hue. `[kernel]` has a hue to itself, and `None` is
    /// grey.
    pub module: Option<String>,
    /// How many nodes are above it.
    pub depth: u32,
    /// Its weight, callees included, which gives its width.
    pub weight: u64,
    /// Its weight in an earlier recording, by which it is coloured. `None` without a baseline.
    pub baseline: Option<u64>,
}

/// All that is drawn.
pub struct FlameGraph {
    /// The heading, which is also the document's title.
    pub title: String,
    /// Warnings and remarks, which are shown under the title.
    pub notes: Vec<String>,
    /// The trees, in pre-order. Each root has depth 0.
    pub nodes: Vec<Node>,
    /// Turns a weight into text with its unit, such as "1.5 ms".
    pub format_weight: Box<dyn Fn(u64) -> String>,
}
