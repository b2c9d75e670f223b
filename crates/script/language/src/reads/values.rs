//! The set of formulas that an expression can equal, and arithmetic on such sets.

use crate::parse::Operator;
use crate::run::calculate;
use crate::{Arithmetic, Formula, limits};
use Formula::Constant;
use std::rc::Rc;

#[derive(Clone, PartialEq)]
pub enum Values {
    Unknown,
    OneOf(Rc<[Formula]>),
}

impl Values {
    /// The empty set, which is the value in unreachable code.
    pub fn none() -> Self {
        Self::OneOf(Rc::new([]))
    }

    pub fn one(formula: Formula) -> Self {
        Self::OneOf(Rc::new([formula]))
    }

    pub fn constant(number: i64) -> Self {
        Self::one(Constant(number))
    }

    /// The result of a condition, which is either 0 or 1 if it is not `known`.
    pub fn truth(known: Option<bool>) -> Self {
        let either = || Self::OneOf(Rc::new([Constant(0), Constant(1)]));
        known.map_or_else(either, |truth| Self::constant(truth.into()))
    }

    /// The result is unknown if any formula is `None`, or if they are too many or too large.
    fn collect(formulas: impl Iterator<Item = Option<Formula>>) -> Self {
        let mut distinct = Vec::new();
        for formula in formulas {
            match formula {
                Some(formula) if distinct.contains(&formula) => {}
                Some(formula)
                    if distinct.len() < limits::FORMULAS_PER_VALUE
                        && size(&formula) <= limits::FORMULA_SIZE =>
                {
                    distinct.push(formula)
                }
                _ => return Self::Unknown,
            }
        }
        Self::OneOf(distinct.into())
    }

    pub fn formulas(&self) -> Option<&[Formula]> {
        if let Self::OneOf(formulas) = self { Some(formulas) } else { None }
    }

    /// Returns the numbers, or `None` unless every formula is a constant.
    pub fn constants(&self) -> Option<Vec<i64>> {
        let number = |formula: &Formula| if let Constant(n) = formula { Some(*n) } else { None };
        self.formulas()?.iter().map(number).collect()
    }

    pub fn only_constant(&self) -> Option<i64> {
        if let [Constant(number)] = self.formulas()? { Some(*number) } else { None }
    }

    pub fn is_true(&self) -> Option<bool> {
        self.only_constant().map(|number| number != 0)
    }

    pub fn union(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::OneOf(one), Self::OneOf(other)) if Rc::ptr_eq(one, other) => self.clone(),
            (Self::OneOf(one), Self::OneOf(other)) => {
                Self::collect(one.iter().chain(other.iter()).cloned().map(Some))
            }
            _ => Self::Unknown,
        }
    }

    pub fn map(&self, change: impl FnMut(&Formula) -> Option<Formula>) -> Self {
        self.formulas().map_or(Self::Unknown, |formulas| Self::collect(formulas.iter().map(change)))
    }

    pub fn combine(&self, operator: Operator, right: &Self) -> Self {
        let (Self::OneOf(left), Self::OneOf(right)) = (self, right) else { return Self::Unknown };
        let pairs = left.iter().flat_map(|left| right.iter().map(move |right| (left, right)));
        Self::collect(pairs.map(|(left, right)| apply(operator, left.clone(), right.clone())))
    }
}

fn size(formula: &Formula) -> usize {
    match formula {
        Formula::Load { address, .. } => 1 + size(address),
        Formula::Binary(_, left, right) => 1 + size(left) + size(right),
        _ => 1,
    }
}

fn binary(arithmetic: Arithmetic, left: Formula, right: Formula) -> Formula {
    Formula::Binary(arithmetic, Box::new(left), Box::new(right))
}

/// Adds a constant, folded into any earlier one so that an advancing pointer's formula stays small.
fn offset(base: Formula, by: i64) -> Formula {
    if let Formula::Binary(Arithmetic::Add, inner, last) = &base
        && let Constant(earlier) = **last
    {
        return offset((**inner).clone(), earlier.wrapping_add(by));
    }
    if by == 0 { base } else { binary(Arithmetic::Add, base, Constant(by)) }
}

fn apply(operator: Operator, left: Formula, right: Formula) -> Option<Formula> {
    use Arithmetic::*;
    let count = |count| match count {
        Constant(count) => Constant(count.max(0) & 63),
        _ => {
            // A negative count shifts nothing.
            let is_negative = binary(ShiftRight, count.clone(), Constant(63));
            let mask = binary(Multiply, binary(Subtract, Constant(1), is_negative), Constant(63));
            binary(And, count, mask)
        }
    };
    Some(match (operator, left, right) {
        (Operator::Concatenate, ..) => return None,
        (_, Constant(left), Constant(right)) => Constant(calculate(operator, left, right).ok()?),
        (Operator::Divide | Operator::Remainder, ..) => return None,
        (Operator::Add, base, Constant(by)) | (Operator::Add, Constant(by), base) => {
            offset(base, by)
        }
        (Operator::Subtract, base, Constant(by)) => offset(base, by.wrapping_neg()),
        (Operator::Add, left, right) => binary(Add, left, right),
        (Operator::Subtract, left, right) => binary(Subtract, left, right),
        (Operator::Multiply, left, right) => binary(Multiply, left, right),
        (Operator::BitAnd, left, right) => binary(And, left, right),
        (Operator::BitOr, left, right) => binary(Or, left, right),
        (Operator::BitXor, left, Constant(-1)) => binary(Subtract, Constant(-1), left),
        (Operator::BitXor, left, right) => {
            binary(Subtract, binary(Or, left.clone(), right.clone()), binary(And, left, right))
        }
        (Operator::ShiftLeft, left, right) => binary(ShiftLeft, left, count(right)),
        (Operator::ShiftRight, left, right) => binary(ShiftRightSigned, left, count(right)),
        (Operator::ShiftRightUnsigned, left, right) => binary(ShiftRight, left, count(right)),
    })
}

/// Widens the low `bytes` of a value to 64 bits.
pub fn extend(value: Formula, bytes: u8, is_signed: bool) -> Formula {
    let spare = 64 - 8 * i64::from(bytes);
    if spare == 0 {
        return value;
    }
    let back = if is_signed { Arithmetic::ShiftRightSigned } else { Arithmetic::ShiftRight };
    binary(back, binary(Arithmetic::ShiftLeft, value, Constant(spare)), Constant(spare))
}
