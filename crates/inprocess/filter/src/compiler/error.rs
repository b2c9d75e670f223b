//! What is wrong with an expression, and where.

use super::syntax::Span;
use tracewright_diagnostic::{Diagnostic, excerpt};

/// An error at some bytes of the expression. It becomes a diagnostic once it is given the text.
pub struct SpannedError {
    message: String,
    advice: Option<String>,
    span: Span,
}

impl SpannedError {
    pub fn new(span: Span, message: impl Into<String>) -> Self {
        Self { message: message.into(), advice: None, span }
    }

    pub fn advise(self, advice: impl Into<String>) -> Self {
        Self { advice: Some(advice.into()), ..self }
    }

    pub fn maybe_advise(self, advice: Option<impl Into<String>>) -> Self {
        Self { advice: advice.map(Into::into), ..self }
    }

    pub fn into_diagnostic(self, source: &str) -> Diagnostic {
        Diagnostic::new(self.message, self.advice.unwrap_or_default())
            .with_excerpt(excerpt(source, self.span))
    }
}
