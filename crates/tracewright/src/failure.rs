//! Why a command stopped, in words for its user.

use crate::terminal::notices;
use std::fmt::Display;
use std::io;
use std::path::Path;
use tracewright_diagnostic::Diagnostic;

/// The exit status for a wrong command line.
pub const USAGE: u8 = 2;
/// The exit status for a failure of our own, in a command that otherwise exits as its program did.
pub const OWN_FAILURE: u8 = 125;

#[derive(Debug)]
pub struct Failure {
    /// Its message is empty when there is nothing to say.
    diagnostic: Diagnostic,
    status: Option<u8>,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Diagnostic::plain(message).into()
    }

    /// As in "cannot read trace.twr: ...".
    pub fn cannot(verb: &str, path: &Path, cause: impl Display) -> Self {
        Diagnostic::cannot(verb, path, cause).into()
    }

    pub fn advise(self, advice: impl Into<String>) -> Self {
        Self { diagnostic: self.diagnostic.advise(advice), ..self }
    }

    pub fn with_status(self, status: u8) -> Self {
        Self { status: Some(status), ..self }
    }

    /// Tells the user, and gives the exit status.
    pub fn report(self, usual_status: u8) -> u8 {
        if !self.diagnostic.message.is_empty() {
            notices::error(&self.diagnostic);
        }
        self.status.unwrap_or(usual_status)
    }
}

/// For writes to standard output. Failures with files go through [`Failure::cannot`].
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::new("").with_status(0),
            _ => Self::new(format!("cannot write the output: {error}")),
        }
    }
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self { diagnostic, status: None }
    }
}

impl From<tracewright_capture::Error> for Failure {
    fn from(error: tracewright_capture::Error) -> Self {
        use tracewright_capture::Error;
        let failure = Self::new(error.to_string());
        match error {
            Error::CannotStart { cause, .. } => {
                failure.with_status(if cause.kind() == io::ErrorKind::NotFound { 127 } else { 126 })
            }
            Error::Refused(diagnostic) => diagnostic.into(),
            Error::Io(cause) => Self::new(format!("cannot record: {cause}")),
        }
    }
}

impl From<tracewright_run::Error> for Failure {
    fn from(error: tracewright_run::Error) -> Self {
        use tracewright_run::Error;
        match error {
            Error::Script(diagnostic) | Error::CannotOpen(diagnostic) => diagnostic.into(),
            Error::Recorder(error) => error.into(),
            Error::Output(error) => error.into(),
        }
    }
}
