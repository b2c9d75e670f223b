//! A mark's arguments: each is a size, `@`, and an operand in the assembler's own syntax.

use super::{arm, ppc64, x86_64};
use crate::{Operator, Term, Type, ValuePlan};
use tracewright_abi::Arch;

/// Gives a symbol's ELF address, or the reason why not.
pub(super) type Symbols<'a> = &'a dyn Fn(&str) -> Result<u64, String>;

pub(super) enum Operand {
    /// A register or a constant.
    Value(Term),
    /// The memory at this address.
    Memory(Term),
}

pub(super) fn read_all(text: &str, arch: Arch, symbols: Symbols) -> Vec<ValuePlan> {
    let read = |text| {
        read(text, arch, symbols)
            .unwrap_or_else(|cause| ValuePlan::Unknown(format!("`{text}`: {cause}")))
    };
    split(text).map(read).collect()
}

/// Splits the arguments at spaces, except those inside brackets or after a comma.
fn split(text: &str) -> impl Iterator<Item = &str> {
    let mut is_inside = false;
    let mut last = ' ';
    let separates = move |next: char| {
        is_inside = matches!(next, '[' | '(') || (is_inside && !matches!(next, ']' | ')'));
        std::mem::replace(&mut last, next) != ',' && next == ' ' && !is_inside
    };
    // Some writers put a colon for no arguments.
    text.split(separates).filter(|argument| !matches!(*argument, "" | ":"))
}

fn read(text: &str, arch: Arch, symbols: Symbols) -> Result<ValuePlan, String> {
    let prefixed = text.split_once('@').and_then(|(prefix, operand)| {
        Some((prefix.trim_end_matches('f').parse::<i8>().ok()?, prefix.ends_with('f'), operand))
    });
    let word = arch.word_size().cast_signed();
    let (size, is_float, operand) = prefixed.unwrap_or((word, false, text));
    let is_signed = size < 0 && !is_float;
    let size = size.unsigned_abs();
    if !matches!(size, 1 | 2 | 4 | 8) {
        return Err(format!("a value of {size} bytes cannot be read"));
    }
    let operand = match arch {
        Arch::X86_64 => x86_64::operand(operand, symbols)?,
        Arch::I386 => None,
        Arch::Aarch64 => arm::operand_64(operand),
        Arch::Arm => arm::operand_32(operand, size),
        Arch::Ppc64 | Arch::Ppc64Le => ppc64::operand(operand),
    };
    let value = match operand.ok_or("this form of operand cannot be read")? {
        Operand::Value(value) => value,
        Operand::Memory(address) => address.load(size),
    };
    let kind = match is_float {
        true => Type::Float { size },
        false => Type::Integer { size, is_signed, labels: Vec::new() },
    };
    Ok(ValuePlan::Number { bits: value.bits(0, 8 * size, is_signed), kind })
}

/// Parses a decimal or hexadecimal number, which may be negative.
pub(super) fn constant(text: &str) -> Option<Term> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let hex = digits.strip_prefix("0x").map(|digits| u64::from_str_radix(digits, 16));
    let value = hex.unwrap_or_else(|| digits.parse()).ok()?;
    Some(Term::Constant(if text.starts_with('-') { value.wrapping_neg() } else { value }))
}

/// The number in a register's name, such as `x12`.
pub(super) fn numbered(text: &str, prefix: &str, count: u16) -> Option<u16> {
    text.strip_prefix(prefix)?.parse().ok().filter(|&number| number < count)
}

pub(super) fn sum(a: Term, b: Term) -> Term {
    a.with(Operator::Add, b)
}
