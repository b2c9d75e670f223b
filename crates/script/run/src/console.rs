//! How a running script reaches its user. This crate knows no terminal, so the caller supplies it.

use crate::error::Error;
use std::io::{self, BufWriter, Write};
use tracewright_diagnostic::Diagnostic;
use tracewright_schema::{Field, Values};
use tracewright_script::Runner;

/// Opens the file that the script prints to. It is called only once the script has been checked, so
/// that a mistake leaves an earlier file alone.
pub type OpenOutput<'a> = &'a dyn Fn() -> Result<Box<dyn Write + Send>, Diagnostic>;

pub(crate) type Output = BufWriter<Box<dyn Write>>;

/// Appends the text of one field's value, given its word.
pub(crate) type PutValue = fn(&mut Vec<u8>, &Field, Values, u64);

/// The ways in which a script speaks, other than by its own output.
#[derive(Clone, Copy)]
pub struct Console {
    /// Shows a warning at once.
    pub warn: fn(Diagnostic),
    /// Shows something that is not wrong, but that the user should know.
    pub note: fn(Diagnostic),
    /// Formats a recorded field as `tracewright print` does.
    pub put_value: PutValue,
}

impl Console {
    pub(crate) fn warn_all(self, warnings: impl IntoIterator<Item = Diagnostic>) {
        warnings.into_iter().for_each(self.warn);
    }

    /// Passes on what the script has printed and warned of so far.
    pub(crate) fn flush(self, runner: &mut Runner<Output>) -> io::Result<()> {
        let flushed = runner.flush();
        self.warn_all(runner.take_warnings().into_iter().map(Diagnostic::plain));
        flushed
    }

    /// Runs the script's `end` probes, at `time`.
    pub(crate) fn finish(self, mut runner: Runner<Output>, time: u64) -> Result<(), Error> {
        self.flush(&mut runner)?;
        let (outcome, warnings) = runner.finish(time);
        self.warn_all(warnings.into_iter().map(Diagnostic::plain));
        Ok(outcome?)
    }
}
