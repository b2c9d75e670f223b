//! The errors for a name that matches nothing.

use crate::failure::Failure;
use crate::terminal::text;
use tracewright_analysis::nearest;
use tracewright_binary::{Binary, Symbolizer};

/// How a message speaks of one kind of point.
pub struct PointKind {
    noun: &'static str,
    /// The point that lists all of this kind.
    all: &'static str,
}

pub const FUNCTION: PointKind = PointKind { noun: "function", all: "function(\"*\")" };
pub const MARK: PointKind = PointKind { noun: "mark", all: "mark(\"*\")" };
pub const PROVIDER: PointKind = PointKind { noun: "provider", ..MARK };
pub const PLT_STUB: PointKind = PointKind { noun: "PLT stub", all: "plt" };

/// Reports that `glob` matches none of `names`. It suggests the near ones, or else the command that
/// lists them all.
pub fn among<'a>(
    binary: &Binary,
    PointKind { noun, all }: PointKind,
    glob: &str,
    names: impl Iterator<Item = &'a str>,
) -> Failure {
    let shown = binary.path().display().to_string();
    let bare = names.map(|name| name.split('(').next().unwrap_or(name));
    let advice = match nearest(glob, bare).join("`, `") {
        near if near.is_empty() => {
            let command = text::command_line(&["tracewright", "list", &shown, all]);
            format!("`{command}` shows those that it has")
        }
        near => format!("it has `{near}`"),
    };
    Failure::new(format!("`{glob}` matches no {noun} in {shown}")).advise(advice)
}

pub fn near_lines(lines: &[u32]) -> String {
    let lines = Vec::from_iter(lines.iter().map(u32::to_string));
    format!("the nearest lines with code are {}", lines.join(", "))
}

/// Fails if the file has no DWARF, without which `what` cannot be found.
pub fn needs_dwarf(symbolizer: &Symbolizer, what: &str) -> Result<(), Failure> {
    if symbolizer.has_debug_info() {
        return Ok(());
    }
    let shown = symbolizer.binary().path().display();
    Err(Failure::new(format!("{shown} has no DWARF, so its {what} are not known"))
        .advise("build it with -g, or install its debug package"))
}
