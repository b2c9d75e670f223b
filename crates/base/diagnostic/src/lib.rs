//! The one type for what Tracewright tells its user when something is wrong.
//!
//! A [`Diagnostic`] is an error where a function returns it in `Err`, and a warning where the work
//! goes on. Recordings store their warnings in this form, as JSON. A [`Digest`] is the short form of a
//! list of warnings, for showing beside a result.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod digest;
mod excerpt;

pub use digest::{Digest, Relevance, Subject, Urgency};
pub use excerpt::{abbreviate, excerpt, is_invisible};

use serde::{Deserialize, Serialize};
use std::fmt;
use std::path::Path;
use std::sync::Arc;

/// What is wrong, and what the user can do about it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Diagnostic {
    /// What is wrong, in lower case and with no full stop.
    pub message: String,
    /// What would help. It is empty where the message says enough.
    pub advice: String,
    /// Lines to show below the message, such as a script's line with carets under the mistake.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub excerpt: Option<String>,
    /// What a [`Digest`] may make of it. This is not stored, so a recording's warnings are all serious.
    #[serde(skip)]
    pub relevance: Relevance,
}

impl Diagnostic {
    /// Makes a diagnostic with advice.
    pub fn new(message: impl Into<String>, advice: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            advice: advice.into(),
            excerpt: None,
            relevance: Relevance::default(),
        }
    }

    /// Makes a diagnostic that has no advice.
    pub fn plain(message: impl Into<String>) -> Self {
        Self::new(message, "")
    }

    /// Says that something could not be done with a file, as in "cannot read trace.twr: ...".
    pub fn cannot(verb: &str, path: &Path, cause: impl fmt::Display) -> Self {
        Self::plain(format!("cannot {verb} {}: {cause}", path.display()))
    }

    /// Replaces the advice.
    pub fn advise(self, advice: impl Into<String>) -> Self {
        Self { advice: advice.into(), ..self }
    }

    /// Adds lines to show below the message.
    pub fn with_excerpt(self, excerpt: impl Into<String>) -> Self {
        Self { excerpt: Some(excerpt.into()), ..self }
    }

    /// Says what a [`Digest`] may make of it.
    pub fn with_relevance(self, relevance: Relevance) -> Self {
        Self { relevance, ..self }
    }

    /// Puts `prefix` before the message, to say where or to what it happened.
    pub fn prefixed(self, prefix: &str) -> Self {
        let merged = self.relevance.merged.map(|it| Arc::new(Self::clone(&it).prefixed(prefix)));
        let relevance = Relevance { merged, ..self.relevance };
        Self { message: format!("{prefix}{}", self.message), relevance, ..self }
    }
}

/// Shows the message alone. The terminal lays out the advice and the excerpt.
impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Diagnostic {}
