//! Functions on strings. Lengths and positions count bytes.

use super::{Builtin, BuiltinResult, integer, text};
use crate::parse::Type::{Integer, Text};
use crate::run::{Machine, RuntimeValue, check_length};

pub const FUNCTIONS: &[Builtin] = &[
    integer("strlen", &[Text], |_, a| Ok((a[0].text().len() as i64).into())),
    text("substr", &[Text, Integer, Integer], |_, a| {
        let rest = a[0].text().as_bytes().get(a[1].integer() as usize..).unwrap_or_default();
        let length = rest.len().min(a[2].integer().max(0) as usize);
        Ok(String::from_utf8_lossy(&rest[..length]).as_ref().into())
    }),
    integer("stringat", &[Text, Integer], |_, a| {
        let byte = a[0].text().as_bytes().get(a[1].integer() as usize);
        Ok(i64::from(*byte.ok_or_else(|| format!("position {} is outside the string", a[1]))?)
            .into())
    }),
    integer("isinstr", &[Text, Text], |_, a| Ok(a[0].text().contains(a[1].text()).into())),
    integer("strpos", &[Text, Text], |_, a| {
        Ok(a[0].text().find(a[1].text()).map_or(-1, |at| at as i64).into())
    }),
    integer("isdigit", &[Text], |_, a| {
        Ok(a[0].text().starts_with(|c: char| c.is_ascii_digit()).into())
    }),
    integer("strtol", &[Text, Integer], strtol),
    text("str_replace", &[Text, Text, Text], |_, a| {
        let whole = a[0].text();
        let old = a[1].text();
        let new = a[2].text();
        if old.is_empty() {
            return Ok(a[0].clone());
        }
        let count = whole.matches(old).count();
        check_length(whole.len() - count * old.len() + count * new.len())?;
        Ok(whole.replace(old, new).into())
    }),
    text("words_from_hex", &[Text], words_from_hex),
    text("tokenize", &[Text, Text], tokenize),
    text("text_str", &[Text], |_, a| escape(&a[0], "")),
    text("string_quoted", &[Text], |_, a| escape(&a[0], "\"")),
    text("matched", &[Integer], |m, a| {
        let group = m.state.groups.get(a[0].integer() as usize).cloned();
        group.ok_or_else(|| format!("the last match has no group {}", a[0]))
    }),
    integer("ngroups", &[], |m, _| Ok((m.state.groups.len() as i64).into())),
];

fn escape(text: &RuntimeValue, quote: &str) -> BuiltinResult {
    let escaped = text.text().as_bytes().escape_ascii().to_string().replace("\\'", "'");
    check_length(escaped.len())?;
    Ok(format!("{quote}{escaped}{quote}").into())
}

/// Turns what `%M` prints into text, with a space for each zero byte.
fn words_from_hex(_: &mut Machine, arguments: &[RuntimeValue]) -> BuiltinResult {
    let byte = |pair: &[u8]| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok();
    let bytes: Option<Vec<_>> = arguments[0].text().as_bytes().chunks(2).map(byte).collect();
    let bytes = bytes.ok_or("this is not hexadecimal")?;
    Ok(String::from_utf8_lossy(&bytes).replace('\0', " ").into())
}

fn strtol(_: &mut Machine, arguments: &[RuntimeValue]) -> BuiltinResult {
    let text = arguments[0].text();
    let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let after_hex = text.strip_prefix("0x").or(text.strip_prefix("0X"));
    let base = match arguments[1].integer() {
        0 if after_hex.is_some() => 16,
        0 if text.starts_with('0') => 8,
        0 => 10,
        base @ 2..=36 => base,
        base => return Err(format!("the base is {base}, and must be 0 or from 2 to 36")),
    };
    let text = after_hex.filter(|_| base == 16).unwrap_or(text);
    let digits = text.chars().map_while(|c| c.to_digit(base as u32));
    let number = digits.fold(0i64, |sum, digit| sum.wrapping_mul(base).wrapping_add(digit.into()));
    Ok(number.wrapping_mul(sign).into())
}

/// Returns the first token of a string. An empty string continues with the rest of the previous
/// one.
fn tokenize(machine: &mut Machine, arguments: &[RuntimeValue]) -> BuiltinResult {
    let given = arguments[0].text();
    let delimiters = arguments[1].text();
    let is_delimiter = |c| delimiters.contains(c);
    let input = if given.is_empty() { &machine.state.untokenized } else { given };
    let input = input.trim_start_matches(is_delimiter);
    let (token, rest) = input.split_once(is_delimiter).unwrap_or((input, ""));
    let token = token.into();
    machine.state.untokenized = rest.to_owned();
    Ok(token)
}
