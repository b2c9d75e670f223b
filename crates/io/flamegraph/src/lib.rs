//! Draws a call tree as one self-contained SVG, which reads without scripts and zooms with them.
//!
//! Roots are at the top, so that they stay beside the title however deep the stacks are.
#![forbid(unsafe_code)]

mod colour;
mod layout;
mod svg;
mod text;

pub use svg::write_svg;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub name: String,
    /// Chooses the hue. `[kernel]` has one to itself.
    pub module: Option<String>,
    pub depth: u32,
    /// Nanoseconds, callees included.
    pub weight: u64,
    /// Its weight in an earlier recording. The change then chooses its colour.
    pub baseline: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FlameGraph {
    pub title: String,
    /// Health warnings, shown under the title.
    pub notes: Vec<String>,
    /// A forest in pre-order. Roots have depth 0 and are command names.
    pub nodes: Vec<Node>,
}
