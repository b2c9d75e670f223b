//! Splits text into tokens.

use crate::Span;
use crate::error::ScriptResult;
use std::fmt;

#[derive(Clone, PartialEq)]
pub enum Token {
    /// A keyword or a name, with any `$` or `@`.
    Word(String),
    Integer(i64),
    Text(String),
    Symbol(&'static str),
    /// An error's message, which is reported only if no conditional drops the token.
    Invalid(String),
    End,
}

pub type Spanned = (Token, Span);

/// The operators and the punctuation. The longest come first, since the first match wins.
const SYMBOLS: &str = "<<< <<= >>= >>> %( %? %: %) -> ++ -- += -= *= /= %= &= |= ^= .= == != <= >= \
                     =~ !~ && || << >> + - * / % & | ^ ~ ! < > = ? : . , ; ( ) [ ] { }";

impl Token {
    /// The text of a word or a symbol. It is empty for other tokens.
    pub fn spelling(&self) -> &str {
        match self {
            Token::Word(word) => word,
            Token::Symbol(symbol) => symbol,
            _ => "",
        }
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Token::Integer(number) => write!(f, "`{number}`"),
            Token::Text(_) => f.write_str("a string"),
            Token::End => f.write_str("the end of the script"),
            _ => write!(f, "`{}`", self.spelling()),
        }
    }
}

/// The spans count from `offset`.
pub fn split(text: &str, offset: usize) -> ScriptResult<Vec<Spanned>> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let start = offset + text.len() - rest.len();
        let (token, length) =
            first(rest).map_err(|message| Span { start, end: start + 1 }.error(message))?;
        tokens.extend(token.map(|token| (token, Span { start, end: start + length })));
        rest = rest[length..].trim_start();
    }
    Ok(tokens)
}

/// The first token, or `None` for a comment, and its length.
fn first(text: &str) -> Result<(Option<Token>, usize), String> {
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '$';
    let word = || &text[..text[1..].find(|c| !is_in_word(c)).map_or(text.len(), |at| at + 1)];
    let (token, length) = if text.starts_with('#') || text.starts_with("//") {
        return Ok((None, text.find('\n').unwrap_or(text.len())));
    } else if let Some(comment) = text.strip_prefix("/*") {
        return Ok((None, comment.find("*/").ok_or("this comment is never closed")? + 4));
    } else if text.starts_with("%{") {
        let length = text.find("%}").map_or(text.len(), |at| at + 2);
        (Token::Invalid("embedded C is not supported".into()), length)
    } else if text.starts_with("$#") || text.starts_with("@#") {
        (Token::Word(text[..2].into()), 2)
    } else if text.starts_with('"') {
        string(text)?
    } else if text.starts_with(|c: char| c.is_ascii_digit()) {
        let number = integer(word()).ok_or_else(|| format!("`{}` is not a 64-bit integer", word()));
        (Token::Integer(number?), word().len())
    } else if text.starts_with(|c| is_in_word(c) || c == '@') {
        (Token::Word(word().into()), word().len())
    } else if let Some(symbol) = SYMBOLS.split(' ').find(|symbol| text.starts_with(symbol)) {
        (Token::Symbol(symbol), symbol.len())
    } else {
        return Err(format!("unexpected character {:?}", text.chars().next().unwrap_or(' ')));
    };
    Ok((Some(token), length))
}

/// Reads decimal, hexadecimal or octal, as C does.
pub fn integer(text: &str) -> Option<i64> {
    let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let (digits, radix) = match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => (digits, 16),
        None => (text, if text.starts_with('0') { 8 } else { 10 }),
    };
    Some((u64::from_str_radix(digits, radix).ok()? as i64).wrapping_mul(sign))
}

fn string(text: &str) -> Result<(Token, usize), String> {
    let mut bytes = Vec::new();
    let mut input = text.bytes().enumerate().skip(1).peekable();
    while let Some((at, byte)) = input.next() {
        match byte {
            b'"' => {
                // As in C, a zero byte ends the string.
                bytes.truncate(bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len()));
                return Ok((Token::Text(String::from_utf8_lossy(&bytes).into()), at + 1));
            }
            b'\n' => break,
            b'\\' => {
                let Some((_, escaped)) = input.next() else { break };
                let mut number = |mut value: u32, radix| {
                    let digit = |byte: u8| char::from(byte).to_digit(radix);
                    for _ in 0..2 {
                        let next = input.next_if(|&(_, byte)| digit(byte).is_some());
                        value =
                            next.and_then(|(_, b)| digit(b)).map_or(value, |d| value * radix + d);
                    }
                    value as u8
                };
                match escaped {
                    b'0'..=b'7' => bytes.push(number(u32::from(escaped - b'0'), 8)),
                    b'x' => bytes.push(number(0, 16)),
                    b'"' | b'\\' => bytes.push(escaped),
                    b'\n' => {}
                    _ => match b"abtnvfr".iter().position(|&letter| letter == escaped) {
                        Some(index) => bytes.push(7 + index as u8),
                        // Regular expressions need the backslash.
                        None => bytes.extend([b'\\', escaped]),
                    },
                }
            }
            _ => bytes.push(byte),
        }
    }
    Err("this string is never closed".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_are_read_as_in_c() {
        assert_eq!(integer("0x1f"), Some(31));
        assert_eq!(integer("017"), Some(15));
        assert_eq!(integer("-12"), Some(-12));
        assert_eq!(integer("18446744073709551615"), Some(-1));
        assert_eq!(integer("18446744073709551616"), None);
        assert_eq!(integer("08"), None);
    }

    #[test]
    fn the_longest_symbol_wins_and_comments_are_dropped() {
        let Ok(tokens) = split("a<<<$b /* c */ >>=1 # d", 0) else { panic!("the text is valid") };
        let shown: Vec<_> = tokens.iter().map(|(token, _)| token.to_string()).collect();
        assert_eq!(shown, ["`a`", "`<<<`", "`$b`", "`>>=`", "`1`"]);
    }

    #[test]
    fn escapes_are_decoded_unless_a_regular_expression_needs_them() {
        let Ok((Token::Text(text), length)) = string(r#""\x41\101\n\." rest"#) else {
            panic!("the string is valid")
        };
        assert_eq!(text, "AA\n\\.");
        assert_eq!(length, 14);
    }
}
