//! Parses, checks and runs scripts in SystemTap's language. A host plants the probes and feeds
//! their hits to a [`Runner`].
//!
//! Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]

mod check;
mod error;
mod format;
mod host;
mod library;
mod limits;
mod parse;
mod points;
mod program;
mod reads;
mod run;

pub use error::Span;
pub use host::{
    Arithmetic, Component, Extent, Formula, Hit, Need, Point, Probe, Read, Root, Step,
    Surroundings, Uses, Value,
};
pub use run::{EntryValues, Runner};
use tracewright_diagnostic::Diagnostic;

pub struct Source<'a> {
    pub name: &'a str,
    pub text: &'a str,
    /// `$1`, `@1` and so on.
    pub arguments: &'a [String],
    /// Names of globals, and the values that they start with.
    pub globals: &'a [(String, String)],
}

/// A checked script.
pub struct Script {
    name: String,
    text: String,
    program: program::Program,
}

pub fn compile(source: &Source) -> Result<Script, Diagnostic> {
    let text = source.text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let program = parse::parse(&text, source.arguments)
        .and_then(|file| check::check(&file, source.globals))
        .map_err(|error| error.locate(source.name, &text))?;
    Ok(Script { name: source.name.to_owned(), text, program })
}

impl Script {
    /// The probes for the host to plant: one for each handler and point.
    pub fn probes(&self) -> &[Probe] {
        &self.program.probes
    }

    pub fn mistake(&self, span: Span, message: String, advice: Option<String>) -> Diagnostic {
        error::ScriptError { span, message, advice }.locate(&self.name, &self.text)
    }
}
