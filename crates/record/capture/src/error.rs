//! Why a recording could not start.

use std::io;
use tracewright_diagnostic::Diagnostic;

/// Why a recording could not start, or a request to a recorder failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The command could not be executed.
    #[error("cannot run `{program}`: {cause}")]
    CannotStart {
        /// The command's name, as the user gave it.
        program: String,
        /// Why starting it failed.
        cause: io::Error,
    },
    /// A known obstacle, with advice on how to remove it.
    #[error(transparent)]
    Refused(#[from] Diagnostic),
    /// A system call failed in a way for which there is no advice.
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
