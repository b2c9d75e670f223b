//! Operands in AT&T syntax.

use super::argument::{Operand, Symbols, constant, numbered, sum};
use crate::{Operator, Term};

/// The names of the first eight registers at each width, in the order of their DWARF numbers.
const FIRST_EIGHT: [[&str; 4]; 8] = [
    ["rax", "eax", "ax", "al"],
    ["rdx", "edx", "dx", "dl"],
    ["rcx", "ecx", "cx", "cl"],
    ["rbx", "ebx", "bx", "bl"],
    ["rsi", "esi", "si", "sil"],
    ["rdi", "edi", "di", "dil"],
    ["rbp", "ebp", "bp", "bpl"],
    ["rsp", "esp", "sp", "spl"],
];
const HIGH_BYTES: [&str; 4] = ["ah", "dh", "ch", "bh"];
const XMM0: u16 = 17;
/// A corrupt note could otherwise nest a term deep enough to overflow the stack.
const MAX_SUMMANDS: usize = 4;

pub(super) fn operand(text: &str, symbols: Symbols) -> Result<Option<Operand>, String> {
    if text.starts_with("%fs:") || text.starts_with("%gs:") {
        return Err("thread-local storage cannot be read".into());
    }
    if text.starts_with('%') {
        return Ok(register(text).map(Operand::Value));
    }
    if let Some(immediate) = text.strip_prefix('$') {
        return Ok(expression(immediate, symbols)?.map(Operand::Value));
    }
    let indexed = text.strip_suffix(')').and_then(|text| text.rsplit_once('('));
    let Some((offset, registers)) = indexed else {
        return Ok(expression(text, symbols)?.map(Operand::Memory));
    };
    let offset =
        if offset.is_empty() { Some(Term::Constant(0)) } else { expression(offset, symbols)? };
    Ok(offset.and_then(|offset| address(offset, registers)).map(Operand::Memory))
}

fn address(offset: Term, registers: &str) -> Option<Term> {
    let optional =
        |text: &str| if text.is_empty() { Some(Term::Constant(0)) } else { register(text) };
    let (base, index, scale) = match Vec::from_iter(registers.split(',').map(str::trim))[..] {
        // With a symbol, this means the symbol's own address.
        ["%rip"] => return (!matches!(offset, Term::Constant(_))).then_some(offset),
        [base] => (base, "", "1"),
        [base, index] => (base, index, "1"),
        [base, index, scale] => (base, index, scale),
        _ => return None,
    };
    let index = optional(index)?.with(Operator::Multiply, constant(scale)?);
    Some(sum(sum(optional(base)?, index), offset))
}

/// A sum of numbers and symbols, such as `4+table`.
fn expression(text: &str, symbols: Symbols) -> Result<Option<Term>, String> {
    let is_name = |text: &str| {
        !text.is_empty() && text.chars().all(|it| it.is_alphanumeric() || "_.$".contains(it))
    };
    let text = text.replace('-', "+-");
    let mut total = Term::Constant(0);
    for summand in text.trim_start_matches('+').splitn(MAX_SUMMANDS, '+') {
        let term = match constant(summand) {
            Some(number) => number,
            None if is_name(summand) => Term::address(symbols(summand)?),
            None => return Ok(None),
        };
        total = sum(total, term);
    }
    Ok(Some(total))
}

fn register(text: &str) -> Option<Term> {
    let name = text.strip_prefix('%')?;
    if let Some(number) = numbered(name, "xmm", 16) {
        return Some(Term::Register(XMM0 + number));
    }
    if let Some(number) = HIGH_BYTES.iter().position(|&high| high == name) {
        return Some(Term::Register(number as u16).bits(8, 8, false));
    }
    let first_eight = (0..)
        .zip(FIRST_EIGHT)
        .find_map(|(number, names)| Some((number, names.iter().position(|&known| known == name)?)));
    let (number, halvings) = first_eight.or_else(|| {
        ["", "d", "w", "b"].iter().enumerate().find_map(|(halvings, suffix)| {
            let number = numbered(name.strip_suffix(suffix)?, "r", 16).filter(|&it| it >= 8)?;
            Some((number, halvings))
        })
    })?;
    Some(Term::Register(number).bits(0, 64 >> halvings, false))
}
