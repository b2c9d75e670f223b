//! How a value follows from a thread's registers and memory. All arithmetic wraps at 64 bits.

use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    Constant(u64),
    /// What has to be added to the module's ELF addresses.
    Bias,
    /// By its DWARF number. Of a vector register, the low 8 bytes.
    Register(u16),
    /// A number that the caller supplies later.
    Input(u8),
    /// From 1 to 8 bytes at an address, unsigned, in the file's byte order.
    Load(Arc<Term>, u8),
    Binary(Operator, Arc<Term>, Arc<Term>),
    /// The second if the first is not 0, and otherwise the third.
    Choice(Arc<[Term; 3]>),
}

/// Shifts are by the low six bits. Comparisons give 0 or 1. Division by 0 gives 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    DivideSigned,
    Remainder,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    Equal,
    LessSigned,
}

/// A thread at one moment.
pub trait World {
    type Fault;
    fn bias(&self) -> Result<u64, Self::Fault>;
    fn register(&self, number: u16) -> Result<u64, Self::Fault>;
    fn input(&self, index: u8) -> Result<u64, Self::Fault>;
    fn load(&self, address: u64, size: u8) -> Result<u64, Self::Fault>;
}

impl Operator {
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
    /// Where an ELF address is in the running program.
    pub fn address(address: u64) -> Self {
        Self::Bias.plus(address.cast_signed())
    }

    /// Constants are folded, and one that is added ends up outermost.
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

    pub fn plus(self, offset: i64) -> Self {
        self.with(Operator::Add, Self::Constant(offset.cast_unsigned()))
    }

    pub fn load(self, size: u8) -> Self {
        Self::Load(self.into(), size)
    }

    /// From 1 to 64 of its bits, counted from the lowest, and extended to 64.
    pub fn bits(self, first: u8, count: u8, is_signed: bool) -> Self {
        if matches!(self, Self::Load(_, size) if 8 * size == count) && first == 0 && !is_signed {
            return self;
        }
        let back = if is_signed { Operator::ShiftRightSigned } else { Operator::ShiftRight };
        let above = 64u8.saturating_sub(first.saturating_add(count));
        let at_top = self.with(Operator::ShiftLeft, Self::Constant(above.into()));
        at_top.with(back, Self::Constant(64u8.saturating_sub(count).into()))
    }

    pub fn evaluate<W: World>(&self, world: &W) -> Result<u64, W::Fault> {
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
