//! What stops the reading of a file, and what only makes the result poorer.

use std::fmt;
use std::path::{Path, PathBuf};
use tracewright_diagnostic::Diagnostic;

#[derive(Clone, Debug)]
pub struct Error {
    path: PathBuf,
    cause: String,
}

impl Error {
    pub(crate) fn new(path: &Path, cause: impl fmt::Display) -> Self {
        Self { path: path.to_owned(), cause: cause.to_string() }
    }

    /// The message without the path.
    pub fn cause(&self) -> &str {
        &self.cause
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path.display(), self.cause)
    }
}

impl std::error::Error for Error {}

impl From<Error> for Diagnostic {
    fn from(error: Error) -> Self {
        Self::new(
            error.to_string(),
            "rebuild or reinstall the file, and leave it unchanged while recording",
        )
    }
}

/// Keeps a failure as a problem, for work that can go on without the value.
pub(crate) trait OrReport<T> {
    fn or_report(self, problems: &mut Vec<Diagnostic>) -> Option<T>;
}

impl<T, E: Into<Diagnostic>> OrReport<T> for Result<T, E> {
    fn or_report(self, problems: &mut Vec<Diagnostic>) -> Option<T> {
        self.map_err(|error| {
            let problem = error.into();
            if !problems.contains(&problem) {
                problems.push(problem);
            }
        })
        .ok()
    }
}
