//! The values on the stack of a DWARF expression, and their arithmetic.

use super::place::{CORRUPT, Unavailable};
use crate::dwarf::Reader;
use crate::{Operator, Term};
use gimli::Operation;

pub(super) const NO_FLOATS: Unavailable =
    Unavailable::Unknown("it has to be computed in floating point");

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Class {
    /// DWARF's generic type, which is as wide as an address. Each operation decides its sign.
    Generic,
    Signed,
    Unsigned,
    Float,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Format {
    pub class: Class,
    /// The width, from 1 to 64.
    pub bits: u8,
}

/// A value on the stack. The bits of its term above its format's width are undefined.
#[derive(Clone)]
pub(super) struct Operand {
    pub term: Term,
    pub format: Format,
}

impl Operand {
    pub fn extended(&self, is_signed: bool) -> Term {
        self.term.clone().bits(0, self.format.bits, is_signed)
    }

    pub fn converted(self, format: Format) -> Result<Self, Unavailable> {
        if self.format != format && [self.format.class, format.class].contains(&Class::Float) {
            return Err(NO_FLOATS);
        }
        Ok(Self { term: self.extended(self.format.class == Class::Signed), format })
    }

    pub fn unary(self, operation: &Operation<Reader>) -> Result<Self, Unavailable> {
        let negated = || Term::Constant(0).with(Operator::Subtract, self.term.clone());
        let term = match *operation {
            _ if self.format.class == Class::Float => return Err(NO_FLOATS),
            Operation::Neg => negated(),
            Operation::Not => self.term.with(Operator::Xor, Term::Constant(u64::MAX)),
            Operation::PlusConstant { value } => self.term.plus(value.cast_signed()),
            Operation::Abs if self.format.class == Class::Unsigned => self.term,
            Operation::Abs => {
                let is_negative = self.extended(true).with(Operator::LessSigned, Term::Constant(0));
                Term::Choice([is_negative, negated(), self.term.clone()].into())
            }
            _ => return Err(CORRUPT),
        };
        Ok(Self { term, format: self.format })
    }

    /// Applies a binary operation. A comparison's result has the `generic` format.
    pub fn binary(
        self,
        operation: &Operation<Reader>,
        other: Self,
        generic: Format,
    ) -> Result<Self, Unavailable> {
        use Operator::*;
        let Format { class, bits } = self.format;
        if [class, other.format.class].contains(&Class::Float) {
            return Err(NO_FLOATS);
        }
        let is_signed = class != Class::Unsigned;
        let plain = |operator| self.term.clone().with(operator, other.term.clone());
        let exact = |operator, sign| self.extended(sign).with(operator, other.extended(sign));
        let not = |term: Term| term.with(Xor, Term::Constant(1));
        let less = |a: &Self, b: &Self| {
            let top = Term::Constant(1 << 63);
            let ordered = |it: &Self| match is_signed || bits < 64 {
                true => it.extended(is_signed),
                false => it.term.clone().with(Xor, top.clone()),
            };
            ordered(a).with(LessSigned, ordered(b))
        };
        // A term shifts by the low six bits, where DWARF shifts everything out.
        let shifted = |term: Term, operator, beyond| {
            let by = other.extended(false);
            let within = term.with(operator, by.clone());
            match by.with(ShiftRight, Term::Constant(6)) {
                Term::Constant(0) => within,
                is_beyond => Term::Choice([is_beyond, beyond, within].into()),
            }
        };
        let truth = |term| Ok(Self { term, format: generic });
        let term = match operation {
            Operation::Plus => plain(Add),
            Operation::Minus => plain(Subtract),
            Operation::Mul => plain(Multiply),
            Operation::And => plain(And),
            Operation::Or => plain(Or),
            Operation::Xor => plain(Xor),
            Operation::Div if is_signed || bits < 64 => exact(DivideSigned, is_signed),
            Operation::Div => {
                return Err(Unavailable::Unknown("it takes an unsigned 64-bit division"));
            }
            Operation::Mod if class == Class::Signed => {
                let multiple = exact(DivideSigned, true).with(Multiply, other.term.clone());
                self.term.clone().with(Subtract, multiple)
            }
            Operation::Mod => exact(Remainder, false),
            Operation::Shl => shifted(self.term.clone(), ShiftLeft, Term::Constant(0)),
            Operation::Shr => shifted(self.extended(false), ShiftRight, Term::Constant(0)),
            Operation::Shra => {
                let sign = self.term.clone().bits(bits - 1, 1, true);
                shifted(self.extended(true), ShiftRightSigned, sign)
            }
            Operation::Eq => return truth(exact(Equal, false)),
            Operation::Ne => return truth(not(exact(Equal, false))),
            Operation::Lt => return truth(less(&self, &other)),
            Operation::Gt => return truth(less(&other, &self)),
            Operation::Le => return truth(not(less(&other, &self))),
            Operation::Ge => return truth(not(less(&self, &other))),
            _ => return Err(CORRUPT),
        };
        Ok(Self { term, format: self.format })
    }
}
