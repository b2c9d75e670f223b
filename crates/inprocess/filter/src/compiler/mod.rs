//! Compiles a filter: from text to tokens, to postfix terms, and then to bytecode for each event
//! type.

mod advice;
mod checker;
mod code;
mod error;
mod lexer;
mod literals;
mod parser;
mod syntax;

use error::SpannedError;
use std::sync::Arc;
use tracewright_diagnostic::Diagnostic;
use tracewright_schema::EventType;

/// The greatest length of an expression, in bytes.
pub const MAX_LENGTH: usize = 32 * 1024;
/// How deeply parentheses and unary operators may nest.
pub const MAX_NESTING: usize = 100;
/// The greatest size of a compiled filter, in bytes.
pub const MAX_BYTECODE: usize = 64 * 1024;

/// A parsed expression. Its fields and types are checked when it is compiled for an event type.
#[derive(Clone, Debug)]
pub struct Filter {
    source: Arc<str>,
    terms: Arc<[syntax::Spanned<syntax::Term>]>,
}

impl Filter {
    /// Checks the syntax. The error marks the first mistake in an excerpt of the text.
    pub fn parse(text: &str) -> Result<Self, Diagnostic> {
        let source = Arc::from(text);
        if text.len() > MAX_LENGTH {
            let message =
                format!("the filter has {} bytes, and {MAX_LENGTH} is the most", text.len());
            return Err(SpannedError::new(
                text.floor_char_boundary(MAX_LENGTH)..text.len(),
                message,
            )
            .into_diagnostic(&source));
        }
        let terms = parser::parse(text).map_err(|error| error.into_diagnostic(&source))?;
        Ok(Self { source, terms: terms.into() })
    }

    /// Returns bytecode for [`accepts`](crate::accepts), or why the expression does not fit the
    /// event's fields. In that case LTTng would discard every event of the type.
    pub fn compile(&self, event: &EventType) -> Result<Vec<u8>, Diagnostic> {
        checker::compile(&self.source, &self.terms, event)
            .map_err(|error| error.into_diagnostic(&self.source))
    }
}
