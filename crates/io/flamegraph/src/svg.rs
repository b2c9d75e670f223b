//! Writes the page. Widths are percentages, so it follows the window with no script.

use crate::FlameGraph;
use crate::colour::Colour;
use crate::layout::{Frame, Layout, NARROWEST_PART};
use crate::text::{Escaped, wrap};
use std::io::{self, BufWriter, Write};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
const CONTROLS: &str = include_str!("controls.xml");

const HEADING_HEIGHT: usize = 68;
const ROW_HEIGHT: usize = 19;
const NOTE_COLUMNS: usize = 130;
/// Leaves room for the details of a frame in the last row.
const BOTTOM_MARGIN: usize = 120;

/// Writes the graph as one SVG document, with its style and its script inside.
pub fn write_svg(graph: &FlameGraph, out: &mut impl Write) -> io::Result<()> {
    let out = &mut BufWriter::new(out);
    let layout = Layout::new(&graph.nodes);
    let notes: Vec<_> = graph.notes.iter().flat_map(|note| wrap(note, NOTE_COLUMNS)).collect();
    let frames_top = HEADING_HEIGHT + notes.len() * ROW_HEIGHT + 6;
    let height = frames_top + layout.rows() * ROW_HEIGHT + BOTTOM_MARGIN;
    let title = Escaped(&graph.title);

    writeln!(
        out,
        r#"<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="100%" height="{height}">
<title>{title}</title>
<style><![CDATA[{STYLE}]]></style>
<rect id="background" width="100%" height="100%"/>
<text id="heading" x="1%" y="31">{title}</text>
<text id="summary" x="1%" y="56">{}</text>"#,
        summary(graph, &layout)
    )?;
    for (index, note) in notes.iter().enumerate() {
        let y = HEADING_HEIGHT + index * ROW_HEIGHT + 10;
        writeln!(out, r#"<text class="note" x="1%" y="{y}">{}</text>"#, Escaped(note))?;
    }
    let total = layout.total;
    writeln!(out, r#"<svg id="frames" x="1%" y="{frames_top}" width="98%" data-total="{total}">"#)?;
    for frame in &layout.frames {
        write_frame(graph, frame, &layout, out)?;
    }
    writeln!(out, "</svg>\n{CONTROLS}<script><![CDATA[{SCRIPT}]]></script>\n</svg>")?;
    out.flush()
}

fn summary(graph: &FlameGraph, layout: &Layout) -> String {
    if layout.total == 0 {
        return "No samples to show.".into();
    }
    let total = format!(
        "{} in total, callers above callees.",
        Escaped(&(graph.format_weight)(layout.total))
    );
    let narrowest = 100.0 / NARROWEST_PART as f64;
    match layout.dropped {
        0 => total,
        1 => format!("{total} 1 frame under {narrowest}% is not drawn or searched."),
        n => format!("{total} {n} frames under {narrowest}% are not drawn or searched."),
    }
}

/// Each frame is a viewport of its own, which clips the label at any width.
fn write_frame(
    graph: &FlameGraph,
    frame: &Frame,
    layout: &Layout,
    out: &mut impl Write,
) -> io::Result<()> {
    let Frame { node, row, start, weight } = *frame;
    let x = layout.percent(start);
    let share = layout.percent(weight);
    let y = row * ROW_HEIGHT;
    let height = ROW_HEIGHT - 1;
    let name = Escaped(&node.name);
    write!(
        out,
        r#"<svg x="{x:.4}%" y="{y}" width="{share:.4}%" height="{height}" data-span="{row} {start} {weight}">"#
    )?;
    writeln!(out, "<title>{name}")?;
    if let Some(module) = &node.module {
        writeln!(out, "{}", Escaped(module))?;
    }
    if let Some(before) = node.baseline {
        writeln!(out, "{} in the baseline", Escaped(&(graph.format_weight)(before)))?;
    }
    write!(out, "{}, {share:.2}% of all</title>", Escaped(&(graph.format_weight)(weight)))?;
    write!(out, r#"<rect width="100%" height="100%" rx="2" fill="{}"/>"#, Colour::of(node))?;
    writeln!(out, r#"<text x="4" y="13">{name}</text></svg>"#)
}
