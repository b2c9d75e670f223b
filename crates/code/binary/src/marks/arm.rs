//! Operands of ARM and AArch64, which differ in little but their registers.

use super::argument::{Operand, constant, numbered, sum};
use crate::{Operator, Term};

const SP_64: u16 = 31;
const V0: u16 = 64;
/// The other names of r9 to r14.
const ALIASES_32: [&str; 6] = ["sb", "sl", "fp", "ip", "sp", "lr"];

pub(super) fn operand_64(text: &str) -> Option<Operand> {
    operand(text, register_64)
}

pub(super) fn operand_32(text: &str, size: u8) -> Option<Operand> {
    if let (8, Some(low)) = (size, number_32(text)) {
        // Only the first register of a pair is named.
        let high = Term::Register(low + 1).with(Operator::ShiftLeft, Term::Constant(32));
        return Some(Operand::Value(
            Term::Register(low).bits(0, 32, false).with(Operator::Or, high),
        ));
    }
    Some(match operand(text, |name| number_32(name).map(Term::Register))? {
        // An index may be negative, so the sum has to wrap as the processor's does.
        Operand::Memory(address) => Operand::Memory(address.bits(0, 32, false)),
        value => value,
    })
}

fn operand(text: &str, register: fn(&str) -> Option<Term>) -> Option<Operand> {
    let value = |text: &str| register(text).or_else(|| immediate(text));
    let Some(inside) = text.strip_prefix('[') else { return value(text).map(Operand::Value) };
    let offset = |text: &str| match text.strip_prefix('-').and_then(register) {
        Some(negated) => Some(Term::Constant(0).with(Operator::Subtract, negated)),
        None => value(text),
    };
    let address = match Vec::from_iter(inside.strip_suffix(']')?.split(',').map(str::trim))[..] {
        [base] => register(base)?,
        [base, index] => sum(register(base)?, offset(index)?),
        [base, index, shift] => sum(register(base)?, shifted(offset(index)?, shift)?),
        _ => return None,
    };
    Some(Operand::Memory(address))
}

fn immediate(text: &str) -> Option<Term> {
    constant(text.strip_prefix('#').unwrap_or(text))
}

fn shifted(index: Term, shift: &str) -> Option<Term> {
    let (kind, amount) = shift.split_once(' ').unwrap_or((shift, "0"));
    let index = match kind {
        "lsl" | "asl" | "sxtx" | "uxtw" => index,
        "sxtw" => index.bits(0, 32, true),
        _ => return None,
    };
    Some(index.with(Operator::ShiftLeft, immediate(amount)?))
}

fn register_64(name: &str) -> Option<Term> {
    let vector = || ["v", "q", "d", "s", "h"].iter().find_map(|prefix| numbered(name, prefix, 32));
    match name {
        "sp" => Some(Term::Register(SP_64)),
        "xzr" | "wzr" => Some(Term::Constant(0)),
        _ if name.starts_with('w') => {
            Some(Term::Register(numbered(name, "w", 31)?).bits(0, 32, false))
        }
        _ => numbered(name, "x", 31).or_else(|| Some(V0 + vector()?)).map(Term::Register),
    }
}

fn number_32(name: &str) -> Option<u16> {
    let alias = (9..).zip(ALIASES_32).find(|&(_, alias)| alias == name);
    alias.map(|(number, _)| number).or_else(|| numbered(name, "r", 15))
}
