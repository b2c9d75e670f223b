//! What an expression is made of.

use crate::bytecode::{op, outcome};
use std::ops::Range;

/// A range of bytes in the expression's text.
pub type Span = Range<usize>;
pub type Spanned<T> = (T, Span);

/// An operand or an operator. Terms are kept in postfix order, so that a long expression needs no
/// recursion.
#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    Integer(u64),
    Float(f64),
    String(Pattern),
    Field {
        name: String,
        index: Option<u32>,
    },
    Vpid,
    Vtid,
    Procname,
    Unary(Unary),
    Binary(Binary),
    /// It does nothing but widen its operand's span.
    Parentheses,
}

/// The pieces of a string literal around its wildcards.
#[derive(Clone, Debug, PartialEq)]
pub struct Pattern(pub Vec<String>);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unary {
    Plus,
    Minus,
    Not,
    Complement,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Binary {
    /// A shift or a bitwise operator, with its opcode.
    Bitwise(u8),
    /// A comparison, with the set of outcomes for which it holds.
    Comparison(u8),
    /// `&&` or `||`, with its opcode.
    Logical(u8),
}

pub const NOT_EQUAL: u8 = outcome::LESS | outcome::GREATER | outcome::UNORDERED;

impl Unary {
    pub fn from_symbol(symbol: &str) -> Option<Self> {
        Some(match symbol {
            "+" => Self::Plus,
            "-" => Self::Minus,
            "!" => Self::Not,
            "~" => Self::Complement,
            _ => return None,
        })
    }
}

impl Binary {
    /// The operator and how tightly it binds. Unlike in C, bitwise ones come before comparisons.
    pub fn from_symbol(symbol: &str) -> Option<(Self, u8)> {
        Some(match symbol {
            "<<" => (Self::Bitwise(op::SHIFT_LEFT), 8),
            ">>" => (Self::Bitwise(op::SHIFT_RIGHT), 8),
            "&" => (Self::Bitwise(op::BIT_AND), 7),
            "^" => (Self::Bitwise(op::BIT_XOR), 6),
            "|" => (Self::Bitwise(op::BIT_OR), 5),
            "<" => (Self::Comparison(outcome::LESS), 4),
            "<=" => (Self::Comparison(outcome::LESS | outcome::EQUAL), 4),
            ">" => (Self::Comparison(outcome::GREATER), 4),
            ">=" => (Self::Comparison(outcome::GREATER | outcome::EQUAL), 4),
            "==" => (Self::Comparison(outcome::EQUAL), 3),
            "!=" => (Self::Comparison(NOT_EQUAL), 3),
            "&&" => (Self::Logical(op::AND_THEN), 2),
            "||" => (Self::Logical(op::OR_ELSE), 1),
            _ => return None,
        })
    }
}

impl Pattern {
    pub fn has_wildcard(&self) -> bool {
        self.0.len() > 1
    }

    pub fn matches(&self, text: &str) -> bool {
        let [first, middle @ .., last] = &self.0[..] else { return self.0 == [text] };
        let after_middle = |rest| {
            middle.iter().try_fold(rest, |rest: &str, piece| Some(rest.split_once(piece)?.1))
        };
        text.strip_prefix(first).and_then(after_middle).is_some_and(|rest| rest.ends_with(last))
    }
}
