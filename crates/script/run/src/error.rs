//! Why a script did not run to its end.

use std::io;
use tracewright_diagnostic::Diagnostic;

/// What stopped a script.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The script does not fit what it is to probe, or a handler has failed.
    #[error(transparent)]
    Script(#[from] Diagnostic),
    /// Its output could not be opened.
    #[error(transparent)]
    CannotOpen(Diagnostic),
    /// The program could not be started or entered.
    #[error(transparent)]
    Recorder(#[from] tracewright_capture::Error),
    /// What it printed could not be written.
    #[error(transparent)]
    Output(#[from] io::Error),
}
