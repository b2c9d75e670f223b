//! The error for a file that cannot be read, and how such errors become warnings.

use std::fmt;
use std::path::{Path, PathBuf};
use tracewright_diagnostic::Diagnostic;

/// Why a file, or a part of it, cannot be read. It displays as `PATH: CAUSE`.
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

/// Turns an error into a warning, for work that can go on without the value.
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
