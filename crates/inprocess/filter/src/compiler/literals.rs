//! Numbers and strings. Each reader takes the source and a start, and finds the end.

use super::advice::QUOTE_STRINGS;
use super::error::SpannedError;
use super::syntax::{Pattern, Spanned, Term};
use std::num::IntErrorKind;
use tracewright_diagnostic::abbreviate;

pub fn number(source: &str, start: usize) -> Result<Spanned<Term>, SpannedError> {
    let rest = &source[start..];
    let is_hex = rest.starts_with("0x") || rest.starts_with("0X");
    let ends_here = |&(at, c): &(usize, char)| {
        let signs_exponent = matches!(c, '+' | '-') && !is_hex && rest[..at].ends_with(['e', 'E']);
        !(c.is_alphanumeric() || c == '.' || c == '_' || signs_exponent)
    };
    let text = &rest[..rest.char_indices().find(ends_here).map_or(rest.len(), |(at, _)| at)];
    let span = start..start + text.len();
    let error = |what| SpannedError::new(span.clone(), format!("`{}` {what}", abbreviate(text)));
    let malformed = || match text.contains('_') {
        true => error("is not a number").advise("leave out the underscores"),
        false => error("is not a number").advise(QUOTE_STRINGS),
    };
    if !is_hex && text.contains(['.', 'e', 'E']) {
        let digits = text.strip_suffix(['f', 'F', 'l', 'L']).unwrap_or(text);
        return Ok((Term::Float(digits.parse().map_err(|_| malformed())?), span));
    }
    let digits = text.trim_end_matches(['u', 'U', 'l', 'L']);
    let (digits, radix) = match digits {
        _ if is_hex => (&digits[2..], 16),
        _ if digits.starts_with('0') => (digits, 8),
        _ => (digits, 10),
    };
    match u64::from_str_radix(digits, radix) {
        Ok(value) => Ok((Term::Integer(value), span)),
        Err(cause) if *cause.kind() == IntErrorKind::PosOverflow => {
            Err(error("does not fit in 64 bits"))
        }
        Err(_) if radix == 8 && digits.bytes().all(|byte| byte.is_ascii_digit()) => {
            Err(error("is not an octal number").advise("leave out the leading zero"))
        }
        Err(_) => Err(malformed()),
    }
}

pub fn string(source: &str, start: usize) -> Result<Spanned<Term>, SpannedError> {
    let mut pieces = Vec::new();
    let mut piece = String::new();
    let mut chars = source[start..].char_indices().map(|(at, c)| (start + at, c)).skip(1);
    while let Some((at, c)) = chars.next() {
        match c {
            '"' => {
                pieces.push(piece);
                return Ok((Term::String(Pattern(pieces)), start..at + 1));
            }
            '*' if piece.is_empty() && !pieces.is_empty() => {}
            '*' => pieces.push(std::mem::take(&mut piece)),
            '\\' => match chars.next() {
                Some((_, escaped @ ('\\' | '*' | '"'))) => piece.push(escaped),
                Some((_, 'n')) => piece.push('\n'),
                Some((_, 'r')) => piece.push('\r'),
                Some((_, 't')) => piece.push('\t'),
                Some((_, other)) => {
                    let span = at..at + 1 + other.len_utf8();
                    let message =
                        format!("`{}` is not an escape", abbreviate(&source[span.clone()]));
                    let advice = r#"the escapes are \\, \*, \", \n, \r and \t"#;
                    return Err(SpannedError::new(span, message).advise(advice));
                }
                None => break,
            },
            _ => piece.push(c),
        }
    }
    let span = start..source.trim_end().len();
    Err(SpannedError::new(span, "this string does not end").advise("close it with a straight `\"`"))
}
