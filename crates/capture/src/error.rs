//! Why a recording could not start.

use std::io;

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
}

impl From<rustix::io::Errno> for Error {
    fn from(errno: rustix::io::Errno) -> Self {
        Self::Io(errno.into())
    }
}
