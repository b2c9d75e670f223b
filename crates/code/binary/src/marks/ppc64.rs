//! Operands of PPC64, where a bare number is a register.

use super::argument::{Operand, constant, numbered, sum};
use crate::Term;

pub(super) fn operand(text: &str) -> Option<Operand> {
    if let Some(immediate) = text.strip_prefix('i') {
        return constant(immediate).map(Operand::Value);
    }
    if let Some((offset, register)) = text.strip_suffix(')').and_then(|it| it.split_once('(')) {
        return Some(Operand::Memory(sum(base(register)?, constant(offset)?)));
    }
    match text.split_once(',') {
        Some((first, index)) => Some(Operand::Memory(sum(base(first)?, register(index.trim())?))),
        None => register(text).map(Operand::Value),
    }
}

fn register(name: &str) -> Option<Term> {
    ["", "r", "%r"].iter().find_map(|prefix| numbered(name, prefix, 32)).map(Term::Register)
}

/// Parses a base register, where r0 stands for zero.
fn base(name: &str) -> Option<Term> {
    register(name).map(|term| if term == Term::Register(0) { Term::Constant(0) } else { term })
}
