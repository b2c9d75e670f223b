//! Splits the metadata's text into tokens.

use crate::ctf::read::metadata::ParseError;

pub type Parsed<T> = Result<T, ParseError>;

const SYMBOLS: [&str; 14] =
    [":=", "...", "{", "}", "[", "]", "(", ")", "<", ">", ";", ",", ":", "="];
const MAX_NAME_LENGTH: usize = 1024;

#[derive(Clone, PartialEq)]
pub enum Token {
    /// An identifier, or several joined by dots.
    Name(String),
    Number(i128),
    Text(String),
    Symbol(&'static str),
    End,
    /// Reported only when the parser reaches it, so that all before it is kept.
    Invalid(&'static str),
}

#[derive(Clone)]
pub struct Tokens<'a> {
    text: &'a [u8],
    start: usize,
    end: usize,
    pub current: Token,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        let mut tokens = Self { text, start: 0, end: 0, current: Token::End };
        tokens.advance();
        tokens
    }

    /// Gives the current token and moves to the next.
    pub fn advance(&mut self) -> Token {
        let rest = skip_blanks(&self.text[self.end..]);
        let (token, length) = scan(rest);
        self.start = self.text.len() - rest.len();
        self.end = self.start + length;
        std::mem::replace(&mut self.current, token)
    }

    pub fn eat(&mut self, wanted: &str) -> bool {
        let is_there = match &self.current {
            Token::Symbol(symbol) => *symbol == wanted,
            Token::Name(name) => name == wanted,
            _ => false,
        };
        if is_there {
            self.advance();
        }
        is_there
    }

    pub fn expect(&mut self, wanted: &str) -> Parsed<()> {
        if self.eat(wanted) { Ok(()) } else { Err(self.expected(&format!("`{wanted}`"))) }
    }

    pub fn optional_name(&mut self) -> Option<String> {
        let Token::Name(name) = &mut self.current else { return None };
        let name = std::mem::take(name);
        self.advance();
        Some(name)
    }

    pub fn name(&mut self) -> Parsed<String> {
        self.optional_name().ok_or_else(|| self.expected("a name"))
    }

    pub fn number(&mut self) -> Parsed<i128> {
        let Token::Number(number) = self.current else { return Err(self.expected("a number")) };
        self.advance();
        Ok(number)
    }

    /// A name, a string or a number, as text.
    pub fn value(&mut self) -> Parsed<String> {
        let value = match &self.current {
            Token::Name(text) | Token::Text(text) => text.clone(),
            Token::Number(number) => number.to_string(),
            _ => return Err(self.expected("a value")),
        };
        self.advance();
        Ok(value)
    }

    pub fn offset(&self) -> usize {
        self.start
    }

    pub fn error(&self, message: impl Into<String>) -> ParseError {
        ParseError { offset: self.start, message: message.into() }
    }

    pub fn expected(&self, what: &str) -> ParseError {
        match self.current {
            Token::Invalid(cause) => self.error(cause),
            Token::End => self.error(format!("the text ends where {what} should be")),
            _ => self.error(format!("expected {what}")),
        }
    }
}

fn skip_blanks(mut rest: &[u8]) -> &[u8] {
    loop {
        rest = rest.trim_ascii_start();
        let length = match rest {
            [b'/', b'*', inner @ ..] => inner.windows(2).position(|w| w == b"*/").map(|at| at + 4),
            [b'/', b'/', ..] => rest.iter().position(|&byte| byte == b'\n').or(Some(rest.len())),
            _ => None,
        };
        let Some(length) = length else { return rest };
        rest = &rest[length..];
    }
}

fn scan(rest: &[u8]) -> (Token, usize) {
    let is_letter = |byte: &u8| byte.is_ascii_alphabetic() || matches!(byte, b'_' | b'$');
    let word_end = |from: usize| {
        let goes_on = |&at: &usize| match &rest[at..] {
            [b'.', next, ..] => is_letter(next),
            [byte, ..] => is_letter(byte) || byte.is_ascii_digit(),
            [] => false,
        };
        from + (from..).take_while(goes_on).count()
    };
    let word = |end: usize| String::from_utf8_lossy(&rest[..end]).into_owned();
    match rest {
        [] => (Token::End, 0),
        [quote @ (b'"' | b'\''), ..] => string(*quote, rest),
        [b'/', b'*', ..] => (Token::Invalid("a comment never ends"), 0),
        [b'0'..=b'9', ..] | [b'-' | b'+', b'0'..=b'9', ..] => {
            let end = word_end(1);
            (
                number(&word(end))
                    .map_or(Token::Invalid("this is no 64-bit number"), Token::Number),
                end,
            )
        }
        [first, ..] if is_letter(first) => match word_end(1) {
            end @ ..=MAX_NAME_LENGTH => (Token::Name(word(end)), end),
            _ => (Token::Invalid("a name is over 1024 bytes long"), 0),
        },
        _ => match SYMBOLS.iter().find(|symbol| rest.starts_with(symbol.as_bytes())) {
            Some(symbol) => (Token::Symbol(symbol), symbol.len()),
            None => (Token::Invalid("this character has no meaning here"), 0),
        },
    }
}

fn number(word: &str) -> Option<i128> {
    let digits = word.trim_start_matches(['-', '+']).trim_end_matches(['u', 'U', 'l', 'L']);
    let size = match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => u64::from_str_radix(&digits[2..], 16),
        [b'0', ..] => u64::from_str_radix(digits, 8),
        _ => digits.parse(),
    };
    Some(i128::from(size.ok()?) * if word.starts_with('-') { -1 } else { 1 })
}

/// A character in single quotes is read as a string too.
fn string(quote: u8, rest: &[u8]) -> (Token, usize) {
    let mut text = Vec::new();
    let mut at = 1;
    loop {
        let (byte, length) = match rest[at..] {
            [] => return (Token::Invalid("a string never ends"), 0),
            [byte, ..] if byte == quote => {
                return (Token::Text(String::from_utf8_lossy(&text).into()), at + 1);
            }
            [b'\\', b'x', ref digits @ ..] if let Some((byte, count)) = escaped(digits, 16, 2) => {
                (byte, 2 + count)
            }
            [b'\\', ref digits @ ..] if let Some((byte, count)) = escaped(digits, 8, 3) => {
                (byte, 1 + count)
            }
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', byte @ (b'\\' | b'"' | b'\'' | b'?'), ..] => (byte, 2),
            [byte, ..] => (byte, 1),
        };
        text.push(byte);
        at += length;
    }
}

/// Reads the digits of an escape such as `\x41`, and returns its byte and how many there are.
fn escaped(text: &[u8], radix: u32, most: usize) -> Option<(u8, usize)> {
    let digits = text.iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
    let count = digits.clone().count();
    (count > 0).then(|| (digits.fold(0, |value, digit| value * radix + digit) as u8, count))
}
