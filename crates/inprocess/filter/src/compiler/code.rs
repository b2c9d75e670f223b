//! Assembles bytecode.
//!
//! Lengths are cut to 16 bits here: code in which one does not fit is refused for its size.

use super::syntax::Pattern;
use crate::bytecode::{op, pair, text};
use tracewright_schema::Scalar;

/// Instructions that leave a number in the accumulator.
#[derive(Default)]
pub struct Code {
    pub bytes: Vec<u8>,
    /// How deep a stack the instructions need.
    stack_words: usize,
    pub sign: Sign,
}

/// What an integer's highest bit means.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sign {
    /// It is never set, so the value is the same whether it is read as signed or not.
    #[default]
    NonNegative,
    Signed,
    Unsigned,
}

#[derive(Clone, Copy)]
pub enum Text<'a> {
    Field(u16),
    Procname,
    Literal(&'a Pattern),
}

impl Code {
    pub fn of(bytes: &[u8]) -> Self {
        Self::default().then(bytes)
    }

    pub fn then(mut self, bytes: &[u8]) -> Self {
        self.bytes.extend(bytes);
        self
    }

    pub fn with_sign(self, sign: Sign) -> Self {
        Self { sign, ..self }
    }

    fn then_count(self, count: usize) -> Self {
        self.then(&(count as u16).to_le_bytes())
    }

    fn then_counted(self, bytes: &[u8]) -> Self {
        self.then_count(bytes.len()).then(bytes)
    }

    fn then_text(self, operand: Text) -> Self {
        match operand {
            Text::Field(field) => self.then(&[text::FIELD]).then(&field.to_le_bytes()),
            Text::Procname => self.then(&[text::PROCNAME]),
            Text::Literal(Pattern(pieces)) => {
                self.then(&[text::LITERAL]).then_counted(pieces.concat().as_bytes())
            }
        }
    }

    pub fn constant(bits: u64) -> Self {
        Self::of(&[op::CONSTANT]).then(&bits.to_le_bytes())
    }

    pub fn as_constant(&self) -> Option<u64> {
        self.bytes.strip_prefix(&[op::CONSTANT])?.try_into().ok().map(u64::from_le_bytes)
    }

    pub fn load(field: u16, scalar: Scalar, index: Option<u32>) -> Self {
        let field = field.to_le_bytes();
        let size = scalar.size() as u8;
        let code = match index {
            None => Self::of(&[op::FIELD]).then(&field),
            Some(index) => {
                Self::of(&[op::ELEMENT]).then(&field).then(&[size]).then(&index.to_le_bytes())
            }
        };
        let code = code.with_sign(match scalar {
            Scalar::Signed(_) => Sign::Signed,
            _ if size == 8 => Sign::Unsigned,
            _ => Sign::NonNegative,
        });
        match scalar {
            Scalar::Signed(_) if index.is_some() => code.then(&[op::EXTEND_SIGN, 64 - 8 * size]),
            Scalar::Float(32) => code.then(&[op::F32_TO_FLOAT]),
            _ => code,
        }
    }

    /// Applies an instruction that takes a `pair` to this code's result and that of `right`.
    ///
    /// Operands have no side effects, so the one that needs more stack can go first.
    pub fn combine(self, instruction: &[u8], right: Self) -> Self {
        if let Some(bits) = right.as_constant() {
            return self.then(instruction).then(&[pair::RIGHT_CONSTANT]).then(&bits.to_le_bytes());
        }
        let (mut first, second, source) = match self.stack_words >= right.stack_words {
            true => (self, right, pair::LEFT_POPPED),
            false => (right, self, pair::RIGHT_POPPED),
        };
        first.stack_words = first.stack_words.max(second.stack_words + 1);
        first.then(&[op::PUSH]).then(&second.bytes).then(instruction).then(&[source])
    }

    pub fn short_circuit(mut self, instruction: u8, right: Self) -> Self {
        self.stack_words = self.stack_words.max(right.stack_words);
        self.then(&[instruction]).then_counted(&right.bytes)
    }

    pub fn in_ranges(self, ranges: &[(u64, u64)]) -> Self {
        ranges.iter().fold(self.then(&[op::IN_RANGES]).then_count(ranges.len()), |code, range| {
            code.then(&range.0.to_le_bytes()).then(&range.1.to_le_bytes())
        })
    }

    pub fn compare_texts(relation: u8, left: Text, right: Text) -> Self {
        Self::of(&[op::COMPARE_TEXTS, relation]).then_text(left).then_text(right)
    }

    pub fn glob(subject: Text, Pattern(pieces): &Pattern) -> Self {
        let code = Self::of(&[op::GLOB]).then_text(subject).then_count(pieces.len() - 1);
        pieces.iter().fold(code, |code, piece| code.then_counted(piece.as_bytes()))
    }
}
