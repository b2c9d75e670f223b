//! Splits an expression into tokens, one at a time, so that the first mistake is the one reported.

use super::error::SpannedError;
use super::syntax::{Spanned, Term};
use super::{advice, literals};
use tracewright_diagnostic::{abbreviate, is_invisible};

#[derive(Debug, PartialEq)]
pub enum Token<'a> {
    Operand(Term),
    Name(&'a str),
    /// An operator, ours or not, or any other character.
    Symbol(&'a str),
    End,
}

const LONG_SYMBOLS: [&str; 14] =
    ["===", "!==", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "<>", "=<", "=>", "=~"];

/// The first token at or after `position`. The end is placed right after the last token.
pub fn token(source: &str, position: usize) -> Result<Spanned<Token<'_>>, SpannedError> {
    let rest = skip_blanks(source, position)?;
    let start = source.len() - rest.len();
    let Some(first) = rest.chars().next() else { return Ok((Token::End, position..position)) };
    let operand = |(term, span)| (Token::Operand(term), span);
    if first == '"' {
        return literals::string(source, start).map(operand);
    }
    if rest.strip_prefix('.').unwrap_or(rest).starts_with(|c: char| c.is_ascii_digit()) {
        return literals::number(source, start).map(operand);
    }
    if first != '$' && first != '_' && !first.is_alphabetic() {
        let long = LONG_SYMBOLS.into_iter().find(|symbol| rest.starts_with(symbol));
        let symbol = long.unwrap_or(&rest[..first.len_utf8()]);
        return Ok((Token::Symbol(symbol), start..start + symbol.len()));
    }
    let continues = |c: char| c.is_alphanumeric() || "_.$".contains(c) || (first, c) == ('$', ':');
    let name = &rest[..rest.find(|c| !continues(c)).unwrap_or(rest.len())];
    let span = start..start + name.len();
    let term = match name {
        "true" => Term::Integer(1),
        "false" => Term::Integer(0),
        "$ctx.vpid" => Term::Vpid,
        "$ctx.vtid" => Term::Vtid,
        "$ctx.procname" => Term::Procname,
        _ if first == '$' => {
            let message = format!("there is no context `{}`", abbreviate(name));
            return Err(SpannedError::new(span, message).advise(advice::for_context(name)));
        }
        _ => return Ok((Token::Name(name), span)),
    };
    Ok(operand((term, span)))
}

/// Skips spaces of every kind, comments, and backslashes that continue a line.
fn skip_blanks(source: &str, position: usize) -> Result<&str, SpannedError> {
    let mut rest = &source[position..];
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || is_invisible(c));
        rest = if let Some(comment) = rest.strip_prefix("/*") {
            let start = source.len() - rest.len();
            let unclosed = || SpannedError::new(start..start + 2, "this comment does not end");
            comment.split_once("*/").ok_or_else(unclosed)?.1
        } else if let Some(comment) = rest.strip_prefix("//") {
            comment.split_once('\n').map_or("", |(_, next_line)| next_line)
        } else if rest.starts_with("\\\n") || rest.starts_with("\\\r\n") {
            &rest[1..]
        } else {
            return Ok(rest);
        };
    }
}
