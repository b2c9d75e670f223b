//! From text to tokens, to postfix terms, and then to bytecode for each event type.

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

/// Of an expression, in bytes.
pub const MAX_LENGTH: usize = 32 * 1024;
/// Of parentheses and unary operators.
pub const MAX_NESTING: usize = 100;
pub const MAX_BYTECODE: usize = 64 * 1024;

/// An expression whose syntax is sound.
#[derive(Clone, Debug)]
pub struct Filter {
    source: Arc<str>,
    terms: Arc<[syntax::Spanned<syntax::Term>]>,
}

impl Filter {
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

    /// Bytecode for [`accepts`](crate::accepts). Where this fails, LTTng discards every event of
    /// the type.
    pub fn compile(&self, event: &EventType) -> Result<Vec<u8>, Diagnostic> {
        checker::compile(&self.source, &self.terms, event)
            .map_err(|error| error.into_diagnostic(&self.source))
    }
}
