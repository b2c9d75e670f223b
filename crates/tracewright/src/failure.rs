//! Why a command stopped, in words for its user.

use crate::terminal::notices;
use std::fmt::Display;
use std::io;
use std::path::Path;

pub const USAGE: u8 = 2;
/// From a command that otherwise exits as its program did.
pub const OWN_FAILURE: u8 = 125;

#[derive(Debug)]
pub struct Failure {
    /// Empty when there is nothing to say.
    message: String,
    advice: Option<String>,
    excerpt: Option<String>,
    status: Option<u8>,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), advice: None, excerpt: None, status: None }
    }

    /// As in "cannot read trace.twr: ...".
    pub fn cannot(verb: &str, path: &Path, cause: impl Display) -> Self {
        Self::new(format!("cannot {verb} {}: {cause}", path.display()))
    }

    pub fn advise(self, advice: impl Into<String>) -> Self {
        Self { advice: Some(advice.into()), ..self }
    }

    /// With the lines that show where the mistake is.
    pub fn showing(self, excerpt: String) -> Self {
        Self { excerpt: Some(excerpt), ..self }
    }

    pub fn with_status(self, status: u8) -> Self {
        Self { status: Some(status), ..self }
    }

    /// Tells the user, and gives the exit status.
    pub fn report(self, usual_status: u8) -> u8 {
        if !self.message.is_empty() {
            notices::error(&self.message, self.excerpt.as_deref(), self.advice.as_deref());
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

impl From<tracewright_filter::Mistake> for Failure {
    fn from(mistake: tracewright_filter::Mistake) -> Self {
        let failure = Self::new(format!("in the filter: {}", mistake.message));
        Self { excerpt: Some(mistake.excerpt()), advice: mistake.advice, ..failure }
    }
}

impl From<tracewright_script::Mistake> for Failure {
    fn from(mistake: tracewright_script::Mistake) -> Self {
        Self { advice: mistake.advice, ..Self::new(mistake.message).showing(mistake.excerpt) }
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
            Error::Refused { advice, .. } => failure.advise(advice),
            Error::Io(cause) => Self::new(format!("cannot record: {cause}")),
        }
    }
}
