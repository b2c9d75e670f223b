//! Why a recording could not start.

use std::io;
use tracewright_recording::Warning;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot run `{program}`: {cause}")]
    CannotStart { program: String, cause: io::Error },
    #[error("{message}")]
    Refused { message: String, advice: String },
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    pub(crate) fn refused(message: impl Into<String>, advice: impl Into<String>) -> Self {
        Self::Refused { message: message.into(), advice: advice.into() }
    }

    /// For a descendant of the process that was named. The recording goes on without it.
    pub(crate) fn leaving_out_child(self) -> Warning {
        let message = format!("a child is not fully recorded: {self}");
        match self {
            Self::Refused { advice, .. } => Warning::new(message, advice),
            _ => Warning::new(message, "record it by its own pid"),
        }
    }
}

impl From<rustix::io::Errno> for Error {
    fn from(errno: rustix::io::Errno) -> Self {
        Self::Io(errno.into())
    }
}
