//! How a value follows from a thread's registers and memory. All arithmetic wraps at 64 bits.

use std::sync::Arc;

/// An expression over a thread's registers and memory, whose value has 64 bits.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    /// A fixed number.
    Constant(u64),
    /// The module's load bias, which turns an ELF address into a runtime address.
    Bias,
    /// A register, by its DWARF number. For a vector register, this is the low 8 bytes.
    Register(u16),
    /// A number that is supplied when the term is evaluated, by its index.
    Input(u8),
    /// The unsigned value of 1 to 8 bytes at an address, in the file's byte order.
    Load(Arc<Term>, u8),
    /// An operator applied to two terms.
    Binary(Operator, Arc<Term>, Arc<Term>),
    /// The second term if the first is not 0, and otherwise the third.
    Choice(Arc<[Term; 3]>),
}

/// An operation on two 64-bit values, `a` and `b`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    /// `a + b`, which wraps.
    Add,
    /// `a - b`, which wraps.
    Subtract,
    /// `a * b`, which wraps.
    Multiply,
    /// Signed `a / b`, or 0 if `b` is 0.
    DivideSigned,
    /// Unsigned `a % b`, or 0 if `b` is 0.
    Remainder,
    /// Bitwise `a & b`.
    And,
    /// Bitwise `a | b`.
    Or,
    /// Bitwise `a ^ b`.
    Xor,
    /// `a << b`, by the low six bits of `b`.
    ShiftLeft,
    /// Logical `a >> b`, by the low six bits of `b`.
    ShiftRight,
    /// Arithmetic `a >> b`, by the low six bits of `b`.
    ShiftRightSigned,
    /// 1 if `a == b`, and otherwise 0.
    Equal,
    /// 1 if `a < b` as signed numbers, and otherwise 0.
    LessSigned,
}

/// The registers and memory of a thread at one moment, against which terms are evaluated.
pub trait TermContext {
    /// Why a register or memory cannot be read.
    type Fault;
    /// The value of [`Term::Bias`].
    fn bias(&self) -> Result<u64, Self::Fault>;
    /// The value of the register with this DWARF number.
    fn register(&self, number: u16) -> Result<u64, Self::Fault>;
    /// The value of the [`Term::Input`] with this index.
    fn input(&self, index: u8) -> Result<u64, Self::Fault>;
    /// Reads `size` bytes, from 1 to 8, as an unsigned number.
    fn load(&self, address: u64, size: u8) -> Result<u64, Self::Fault>;
}

impl Operator {
    /// Computes the operation. It never panics.
    #[inline]
    pub fn apply(self, a: u64, b: u64) -> u64 {
        let signed_a = a.cast_signed();
        let signed_b = b.cast_signed();
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Subtract => a.wrapping_sub(b),
            Self::Multiply => a.wrapping_mul(b),
            Self::DivideSigned if b == 0 => 0,
            Self::DivideSigned => signed_a.wrapping_div(signed_b).cast_unsigned(),
            Self::Remainder => a.checked_rem(b).unwrap_or(0),
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::ShiftLeft => a.wrapping_shl(b as u32),
            Self::ShiftRight => a.wrapping_shr(b as u32),
            Self::ShiftRightSigned => signed_a.wrapping_shr(b as u32).cast_unsigned(),
            Self::Equal => (a == b).into(),
            Self::LessSigned => (signed_a < signed_b).into(),
        }
    }
}

impl Term {
    /// Makes a term for the runtime address of an ELF address.
    pub fn address(address: u64) -> Self {
        Self::Bias.plus(address.cast_signed())
    }

    /// Applies an operator to this term and `other`. Constants are folded, and one that is added
    /// ends up outermost.
    pub fn with(self, operator: Operator, other: Self) -> Self {
        use Operator::*;
        match (operator, self, other) {
            (_, Self::Constant(a), Self::Constant(b)) => Self::Constant(operator.apply(a, b)),
            (Subtract, a, Self::Constant(b)) => a.plus(b.cast_signed().wrapping_neg()),
            (Add, constant @ Self::Constant(_), other) => other.with(Add, constant),
            (Add | Or | ShiftLeft | ShiftRight | ShiftRightSigned, a, Self::Constant(0))
            | (Multiply, a, Self::Constant(1)) => a,
            (Add, Self::Binary(Add, a, inner), Self::Constant(b))
                if let Self::Constant(inner) = *inner =>
            {
                Arc::unwrap_or_clone(a).plus(inner.wrapping_add(b).cast_signed())
            }
            (_, a, b) => Self::Binary(operator, a.into(), b.into()),
        }
    }

    /// Adds a constant.
    pub fn plus(self, offset: i64) -> Self {
        self.with(Operator::Add, Self::Constant(offset.cast_unsigned()))
    }

    /// Makes a term that reads `size` bytes at the address that this one gives.
    pub fn load(self, size: u8) -> Self {
        Self::Load(self.into(), size)
    }

    /// Extracts `count` bits, from 1 to 64, starting at bit `first`, where 0 is the lowest. They
    /// are extended to 64 by their sign if `is_signed`, and otherwise by zeros.
    pub fn bits(self, first: u8, count: u8, is_signed: bool) -> Self {
        if matches!(self, Self::Load(_, size) if 8 * size == count) && first == 0 && !is_signed {
            return self;
        }
        let back = if is_signed { Operator::ShiftRightSigned } else { Operator::ShiftRight };
        let above = 64u8.saturating_sub(first.saturating_add(count));
        let at_top = self.with(Operator::ShiftLeft, Self::Constant(above.into()));
        at_top.with(back, Self::Constant(64u8.saturating_sub(count).into()))
    }

    /// Computes the term's value. Only the chosen side of a [`Term::Choice`] is read.
    pub fn evaluate<W: TermContext>(&self, world: &W) -> Result<u64, W::Fault> {
        match self {
            Self::Constant(value) => Ok(*value),
            Self::Bias => world.bias(),
            Self::Register(number) => world.register(*number),
            Self::Input(index) => world.input(*index),
            Self::Load(address, size) => world.load(address.evaluate(world)?, *size),
            Self::Binary(operator, a, b) => {
                Ok(operator.apply(a.evaluate(world)?, b.evaluate(world)?))
            }
            Self::Choice(parts) => {
                parts[if parts[0].evaluate(world)? != 0 { 1 } else { 2 }].evaluate(world)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn added_constants_are_folded_into_one() {
        let register = Term::Register(7);
        assert_eq!(register.clone().plus(8).plus(16), register.clone().plus(24));
        assert_eq!(register.clone().plus(8).plus(-8), register);
    }

    #[test]
    fn bits_are_extended_by_zeros_or_by_their_sign() {
        let value = Term::Constant(0x1_fe00);
        assert_eq!(value.clone().bits(8, 8, false), Term::Constant(0xfe));
        assert_eq!(value.bits(8, 8, true), Term::Constant((-2i64).cast_unsigned()));
    }

    #[test]
    fn division_never_panics() {
        assert_eq!(Operator::DivideSigned.apply(7, 0), 0);
        assert_eq!(Operator::Remainder.apply(7, 0), 0);
        assert_eq!(Operator::DivideSigned.apply(1 << 63, u64::MAX), 1 << 63);
    }
}
