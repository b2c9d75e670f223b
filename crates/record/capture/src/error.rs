//! Why a recording could not start.

use std::io;
use tracewright_diagnostic::Diagnostic;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot run `{program}`: {cause}")]
    CannotStart { program: String, cause: io::Error },
    #[error(transparent)]
    Refused(#[from] Diagnostic),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    pub(crate) fn refused(message: impl Into<String>, advice: impl Into<String>) -> Self {
        Self::Refused(Diagnostic::new(message, advice))
    }

    /// For a descendant of the process that was named. The recording goes on without it.
    pub(crate) fn leaving_out_child(self) -> Diagnostic {
        let message = format!("a child is not fully recorded: {self}");
        match self {
            Self::Refused(cause) => Diagnostic::new(message, cause.advice),
            _ => Diagnostic::new(message, "record it by its own pid"),
        }
    }
}

impl From<rustix::io::Errno> for Error {
    fn from(errno: rustix::io::Errno) -> Self {
        Self::Io(errno.into())
    }
}
