//! Errors, and their locations in the script.

use std::sync::Arc;
use tracewright_diagnostic::{Diagnostic, excerpt};

/// A range of bytes in the script's text, which an error can point at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    pub(crate) start: usize,
    pub(crate) end: usize,
}

/// An error in a script, before it has been given an excerpt of the text.
#[derive(Clone)]
pub(crate) struct ScriptError {
    pub span: Span,
    pub message: String,
    pub advice: Option<String>,
}

/// The script's text and those of its libraries. Spans count through them, one after another.
#[derive(Clone, Default)]
pub(crate) struct Texts(Vec<Arc<Text>>);

pub(crate) struct Text {
    name: String,
    pub content: String,
    pub start: usize,
    /// Whether it is one of our own tapsets.
    pub is_embedded: bool,
}

impl Texts {
    /// Adds a text, which may have a byte order mark and CRLF line endings.
    pub fn add(&mut self, name: &str, content: &str, is_embedded: bool) -> Arc<Text> {
        // The place 0 is that of an error which has none, and stands for the script's start.
        let start = self.0.last().map_or(0, |last| last.start + last.content.len()) + 1;
        let content = content.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let text = Arc::new(Text { name: name.to_owned(), content, start, is_embedded });
        self.0.push(text.clone());
        text
    }

    /// The text that has this place. The script's is the last of the user's.
    fn at(&self, place: usize) -> &Text {
        let found = self.0.iter().rfind(|text| text.start <= place);
        found.or(self.0.iter().rfind(|text| !text.is_embedded)).unwrap_or(&self.0[0])
    }
}

/// The error is boxed so that results stay small on the interpreter's hot path.
pub(crate) type ScriptResult<T> = Result<T, Box<ScriptError>>;

impl Span {
    #[cold]
    pub(crate) fn error(self, message: impl Into<String>) -> Box<ScriptError> {
        Box::new(ScriptError { span: self, message: message.into(), advice: None })
    }
}

impl ScriptError {
    pub fn advise(mut self: Box<Self>, advice: &str) -> Box<Self> {
        self.advice = Some(advice.to_owned());
        self
    }

    /// Advises those of `names` that are close to the misspelled `typed`, if there are any.
    pub fn suggest<'a>(
        self: Box<Self>,
        typed: &str,
        names: impl Iterator<Item = &'a str>,
    ) -> Box<Self> {
        let near = tracewright_pattern::nearest(typed, names);
        if near.is_empty() {
            self
        } else {
            self.advise(&format!("near names: {}", near.join(", ")))
        }
    }

    /// Adds an excerpt of the script: its name, the line and column, and the line with carets below
    /// it.
    pub fn locate(self, texts: &Texts) -> Diagnostic {
        let Text { name, content: text, start, .. } = texts.at(self.span.start);
        let (before, after) =
            text.split_at(text.floor_char_boundary(self.span.start.saturating_sub(*start)));
        let line = before.matches('\n').count() + 1;
        let before = before.rsplit('\n').next().unwrap_or("");
        let column = before.chars().count() + 1;
        let after = after.split('\n').next().unwrap_or("");
        let length = after.floor_char_boundary(self.span.end.saturating_sub(self.span.start));
        let marked = excerpt(&[before, after].concat(), before.len()..before.len() + length);
        let excerpt = format!("{name}:{line}:{column}\n{marked}");
        Diagnostic::new(self.message, self.advice.unwrap_or_default()).with_excerpt(excerpt)
    }
}
