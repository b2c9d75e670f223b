//! Parses and renders the format strings of `printf`.

use crate::limits;
use crate::parse::Type;
use crate::run::RuntimeValue;
use std::fmt::Write;
use std::iter::{Peekable, repeat_n};
use std::str::Chars;

pub enum Piece {
    Literal(String),
    /// A value of either type, as `print` shows it.
    Plain,
    Conversion(Conversion),
}

pub struct Conversion {
    flags: String,
    width: Option<Size>,
    precision: Option<Size>,
    letter: char,
}

#[derive(Clone, Copy, PartialEq)]
enum Size {
    Fixed(i64),
    /// `*`: the size is the next of the format's values.
    Given,
}

impl Piece {
    /// The types of the values that a piece of a format takes.
    pub fn takes(&self) -> Vec<Type> {
        let Piece::Conversion(conversion) = self else { return Vec::new() };
        let sizes = [conversion.width, conversion.precision].into_iter();
        let given = sizes.filter(|size| *size == Some(Size::Given)).map(|_| Type::Integer);
        given.chain([if conversion.letter == 's' { Type::Text } else { Type::Integer }]).collect()
    }
}

/// A `%m` or `%M`, with the positions of its values among the format's.
pub struct Dump {
    pub address: usize,
    pub length: Length,
}

/// How many bytes a `%m` or `%M` shows.
pub enum Length {
    Fixed(i64),
    /// The position of the format's value that gives the length.
    Value(usize),
}

/// The conversions that read the traced program's memory.
pub fn dumps(pieces: &[Piece]) -> impl Iterator<Item = Dump> {
    let mut taken = 0;
    pieces.iter().filter_map(move |piece| {
        let Piece::Conversion(conversion) = piece else { return None };
        taken += piece.takes().len();
        let length = match conversion.precision.or(conversion.width).unwrap_or(Size::Fixed(1)) {
            Size::Fixed(length) => Length::Fixed(length),
            Size::Given => Length::Value(taken - 2),
        };
        matches!(conversion.letter, 'm' | 'M').then_some(Dump { address: taken - 1, length })
    })
}

pub fn parse(format: &str) -> Result<Vec<Piece>, String> {
    let mut pieces = Vec::new();
    let mut input = format.chars().peekable();
    while let Some(next) = input.next() {
        if next != '%' || input.next_if_eq(&'%').is_some() {
            match pieces.last_mut() {
                Some(Piece::Literal(text)) => text.push(next),
                _ => pieces.push(Piece::Literal(next.into())),
            }
            continue;
        }
        let flags = std::iter::from_fn(|| input.next_if(|&c| "-+ #0".contains(c))).collect();
        let width = size(&mut input);
        let precision = input.next_if_eq(&'.').map(|_| size(&mut input).unwrap_or(Size::Fixed(0)));
        while input.next_if_eq(&'l').is_some() {}
        let letter = input.next().ok_or("the format ends in the middle of a conversion")?;
        if !"diuxXopcsmMb".contains(letter) {
            return Err(format!("the conversion `%{letter}` is not supported"));
        }
        pieces.push(Piece::Conversion(Conversion { flags, width, precision, letter }));
    }
    Ok(pieces)
}

fn size(input: &mut Peekable<Chars>) -> Option<Size> {
    if input.next_if_eq(&'*').is_some() {
        return Some(Size::Given);
    }
    let digits: String = std::iter::from_fn(|| input.next_if(char::is_ascii_digit)).collect();
    (!digits.is_empty()).then(|| Size::Fixed(digits.parse().unwrap_or(i64::MAX)))
}

/// Appends the formatted `values` to `out`. `read` fetches memory for `%m` and `%M`, given an
/// address and a length.
pub fn render(
    pieces: &[Piece],
    values: &[RuntimeValue],
    read: impl Fn(u64, usize) -> Result<Vec<u8>, String>,
    out: &mut String,
) -> Result<(), String> {
    let mut values = values.iter();
    let mut next = || values.next().unwrap_or(&RuntimeValue::Integer(0));
    for piece in pieces {
        match piece {
            Piece::Literal(text) => out.push_str(text),
            Piece::Plain => match next() {
                RuntimeValue::Integer(number) => _ = write!(out, "{number}"),
                RuntimeValue::Text(text) => out.push_str(text),
            },
            Piece::Conversion(conversion) => {
                let max = limits::TEXT_BYTES as i64;
                let [width, precision] = [conversion.width, conversion.precision].map(|size| {
                    let size = if let Size::Fixed(size) = size? { size } else { next().integer() };
                    Some(size.clamp(-max, max))
                });
                if matches!(conversion.letter, 'm' | 'M') {
                    let length = precision.or(width).unwrap_or(1).max(0) as usize;
                    let address = next().integer() as u64;
                    let bytes = if length == 0 { Vec::new() } else { read(address, length)? };
                    conversion.render(&conversion.dump(&bytes), width.unwrap_or(0), None, out);
                    continue;
                }
                if conversion.letter == 'b' {
                    let length = precision.or(width).unwrap_or(8).clamp(0, 8) as usize;
                    let bytes = &next().integer().to_le_bytes()[..length];
                    let text = str::from_utf8(bytes).ok().filter(|text| text.is_ascii());
                    out.push_str(text.ok_or("`%b` cannot write a byte over 127: output is text")?);
                    continue;
                }
                let precision = precision.and_then(|precision| usize::try_from(precision).ok());
                conversion.render(next(), width.unwrap_or(0), precision, out);
            }
        }
    }
    Ok(())
}

/// A character as C would write it.
fn escaped(byte: u8) -> String {
    match byte {
        7..=13 => format!("\\{}", char::from(b"abtnvfr"[usize::from(byte - 7)])),
        b'"' | b'\'' | b'\\' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).into(),
        _ => format!("\\{byte:03o}"),
    }
}

impl Conversion {
    fn dump(&self, bytes: &[u8]) -> RuntimeValue {
        match self.letter {
            'M' => bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into(),
            _ if self.flags.contains('#') => bytes.escape_ascii().to_string().into(),
            _ => String::from_utf8_lossy(bytes).as_ref().into(),
        }
    }

    fn render(&self, value: &RuntimeValue, width: i64, precision: Option<usize>, out: &mut String) {
        let has = |flag| self.flags.contains(flag);
        let number = value.integer();
        let (prefix, body) = match self.letter {
            's' | 'm' | 'M' => {
                ("", value.text().chars().take(precision.unwrap_or(usize::MAX)).collect())
            }
            'c' if has('#') => ("", escaped(number as u8)),
            'c' => ("", char::from(number as u8).to_string()),
            'u' => ("", (number as u64).to_string()),
            'o' => (if has('#') && number != 0 { "0" } else { "" }, format!("{number:o}")),
            'x' => (if has('#') { "0x" } else { "" }, format!("{number:x}")),
            'X' => (if has('#') { "0X" } else { "" }, format!("{number:X}")),
            'p' => ("0x", format!("{number:x}")),
            _ if number < 0 => ("-", number.unsigned_abs().to_string()),
            _ if has('+') => ("+", number.to_string()),
            _ => (if has(' ') { " " } else { "" }, number.to_string()),
        };
        let is_number = !matches!(self.letter, 's' | 'c' | 'm' | 'M');
        let is_left = has('-') || width < 0;
        let room =
            (width.unsigned_abs() as usize).saturating_sub(prefix.len() + body.chars().count());
        let zeros = match precision {
            Some(digits) if is_number => digits.saturating_sub(body.len()),
            None if is_number && has('0') && !is_left => room,
            _ => 0,
        };
        let spaces = room.saturating_sub(zeros);
        out.extend(repeat_n(' ', if is_left { 0 } else { spaces }));
        out.push_str(prefix);
        out.extend(repeat_n('0', zeros));
        out.push_str(&body);
        out.extend(repeat_n(' ', if is_left { spaces } else { 0 }));
    }
}
