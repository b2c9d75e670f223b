//! Parses, checks and runs scripts in SystemTap's language. The crate knows nothing of processes:
//! its caller, the *host*, plants the probes that [`Script::probes`] lists, and passes each [`Hit`]
//! to a [`Runner`].
//!
//! Start at [`compile`]. `parse` builds a syntax tree, `tapsets` adds what it uses of the
//! libraries, `check` turns that into a typed `program`,
//! and `reads` works out which memory each handler will read, so that the host can capture it at
//! the hit. `run` chooses the code for each of the program's nodes and runs it, and `library` has the
//! built-in functions.
//!
//! Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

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
mod tapsets;

pub use error::Span;
pub use host::{
    Arithmetic, Component, Extent, Formula, Hit, KernelSymbol, Point, Probe, Read, Root,
    RunContext, Step, TargetValue, Uses, Value,
};
pub use run::{EntryValues, Runner};
use tracewright_diagnostic::Diagnostic;

/// A script's text, and what the command line gives it.
pub struct Source<'a> {
    /// What error messages call the script, such as its file's name.
    pub name: &'a str,
    /// The source code. A byte order mark and CRLF line endings are accepted.
    pub text: &'a str,
    /// The script's arguments, which it names as `$1`, `@1` and so on.
    pub arguments: &'a [String],
    /// Initial values that override those in the script, each as a global's name and a value.
    pub globals: &'a [(String, String)],
    /// The user's own tapsets, each as a name and a text.
    pub tapsets: &'a [(String, String)],
}

/// A script that has been parsed and checked, and is ready for a [`Runner`].
pub struct Script {
    texts: error::Texts,
    program: program::Program,
}

/// Parses and checks a script. The error is the first one found, with an excerpt that points at it.
pub fn compile(source: &Source) -> Result<Script, Diagnostic> {
    let mut texts = error::Texts::default();
    let mut program = tapsets::parse_with_libraries(source, &mut texts)
        .and_then(|file| check::check(&file, source.globals))
        .map_err(|error| error.locate(&texts))?;
    run::compile(&mut program);
    Ok(Script { texts, program })
}

impl Script {
    /// The probes for the host to plant: one for each handler and point. [`Runner`] identifies a
    /// probe by its index here.
    pub fn probes(&self) -> &[Probe] {
        &self.program.probes
    }

    /// Builds an error that points at `span` in the script, for a problem that only the host can
    /// find.
    pub fn error_at(&self, span: Span, message: String, advice: Option<String>) -> Diagnostic {
        error::ScriptError { span, message, advice }.locate(&self.texts)
    }

    /// What is likely to be a mistake, though the script can run.
    pub fn warnings(&self) -> impl Iterator<Item = Diagnostic> {
        self.program.warnings.iter().map(|warning| warning.clone().locate(&self.texts))
    }
}
