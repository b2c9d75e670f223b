//! Gives each term a type for one event type, and chooses instructions that fit.

mod mismatch;

use super::code::{Code, Sign, Text};
use super::error::SpannedError;
use super::syntax::{Binary, NOT_EQUAL, Pattern, Span, Spanned, Term, Unary};
use super::{MAX_BYTECODE, advice};
use crate::bytecode::{op, outcome};
use tracewright_diagnostic::abbreviate;
use tracewright_schema::{EventType, FieldKind, Label, Scalar};

/// An operand whose type is known.
enum Value<'a> {
    /// An integer, with its labels if it is an enum.
    Integer(Code, &'a [Label]),
    Float(Code),
    Text(Text<'a>),
    /// A name that is no field. It is reported where it is used, since the other operand hints at
    /// what was meant.
    Unknown(&'a str),
}

type Operand<'a> = Spanned<Value<'a>>;

fn integer<'a>(code: Code) -> Value<'a> {
    Value::Integer(code, &[])
}

pub fn compile(
    source: &str,
    terms: &[Spanned<Term>],
    event: &EventType,
) -> Result<Vec<u8>, SpannedError> {
    let checker = Checker { source, event };
    let mut operands = Vec::<Operand>::new();
    for (term, span) in terms {
        let mut span = span.clone();
        let mut pop = || operands.pop().expect("the parser puts operands before their operator");
        let value = match term {
            Term::Integer(value) => {
                let sign = if value >> 63 == 0 { Sign::NonNegative } else { Sign::Unsigned };
                integer(Code::constant(*value).with_sign(sign))
            }
            Term::Float(value) => Value::Float(Code::constant(value.to_bits())),
            Term::String(pattern) => Value::Text(Text::Literal(pattern)),
            Term::Field { name, index } => checker.field(name, *index, &span)?,
            Term::Vpid => integer(Code::of(&[op::VPID])),
            Term::Vtid => integer(Code::of(&[op::VTID])),
            Term::Procname => Value::Text(Text::Procname),
            Term::Parentheses => pop().0,
            Term::Unary(operator) => {
                let operand = pop();
                span.end = operand.1.end;
                checker.unary(*operator, operand)?
            }
            Term::Binary(operator) => {
                let right = pop();
                let left = pop();
                span = left.1.start..right.1.end;
                integer(checker.binary(*operator, left, right)?)
            }
        };
        if let Value::Integer(code, _) | Value::Float(code) = &value
            && code.bytes.len() > MAX_BYTECODE
        {
            let message = format!("the filter compiles to more than {MAX_BYTECODE} bytes");
            return Err(
                SpannedError::new(span, message).advise("use ranges or wildcards for long lists")
            );
        }
        operands.push((value, span));
    }
    match operands.pop().expect("the parser refuses an empty filter") {
        (Value::Integer(code, _), _) => Ok(code.bytes),
        other => Err(checker.wrong_type(&other, "a condition")),
    }
}

struct Checker<'a> {
    source: &'a str,
    event: &'a EventType,
}

impl<'a> Checker<'a> {
    fn field(
        &self,
        name: &'a str,
        index: Option<u32>,
        span: &Span,
    ) -> Result<Value<'a>, SpannedError> {
        let mut numbered = (0..=u16::MAX).zip(&self.event.fields);
        let Some((number, field)) = numbered.find(|(_, field)| field.name == name) else {
            return Ok(Value::Unknown(name));
        };
        let error = |what| {
            let message =
                format!("`{}` is {what} in `{}`", abbreviate(name), abbreviate(&self.event.name));
            SpannedError::new(span.clone(), message)
        };
        let scalar = match (field.kind, index) {
            (FieldKind::Text, None) => return Ok(Value::Text(Text::Field(number))),
            (FieldKind::Scalar(scalar), None) | (FieldKind::Array(scalar), Some(_)) => scalar,
            (FieldKind::Bytes, Some(_)) => Scalar::Unsigned(8),
            (FieldKind::Bytes | FieldKind::Array(_), None) => {
                let advice = format!("name one element, as in `{}[0]`", abbreviate(name));
                return Err(error("an array").advise(advice));
            }
            (FieldKind::Text, Some(_)) => {
                let advice =
                    format!("test its start with a wildcard: {} == \"a*\"", abbreviate(name));
                return Err(error("a string, not an array,").advise(advice));
            }
            (FieldKind::Scalar(_), Some(_)) => return Err(error("not an array")),
        };
        let code = Code::load(number, scalar, index);
        Ok(match scalar {
            Scalar::Float(_) => Value::Float(code),
            _ => Value::Integer(code, &field.labels),
        })
    }

    fn unary(&self, operator: Unary, operand: Operand<'a>) -> Result<Value<'a>, SpannedError> {
        Ok(match (operator, operand) {
            (Unary::Complement, operand) => {
                let code = self.bits(operand)?;
                let sign = code.sign.max(Sign::Signed);
                integer(code.then(&[op::COMPLEMENT]).with_sign(sign))
            }
            (Unary::Plus, (number @ (Value::Integer(..) | Value::Float(_)), _)) => number,
            (Unary::Minus, (Value::Integer(code, _), _)) => integer(match code.as_constant() {
                Some(bits) => Code::constant(bits.wrapping_neg()).with_sign(Sign::Signed),
                None => code.then(&[op::NEGATE]).with_sign(Sign::Signed),
            }),
            (Unary::Minus, (Value::Float(code), _)) => Value::Float(code.then(&[op::NEGATE_FLOAT])),
            (Unary::Not, (Value::Integer(code, _), _)) => {
                integer(code.then(&[op::NOT]).with_sign(Sign::NonNegative))
            }
            (Unary::Not, (Value::Float(code), _)) => integer(
                code.combine(&[op::COMPARE_FLOATS, outcome::EQUAL], Code::constant(0))
                    .with_sign(Sign::NonNegative),
            ),
            (Unary::Not, other) => return Err(self.wrong_type(&other, "a condition")),
            (_, other) => return Err(self.wrong_type(&other, "a number")),
        })
    }

    fn binary(
        &self,
        operator: Binary,
        left: Operand,
        right: Operand,
    ) -> Result<Code, SpannedError> {
        // LTTng truncates a float here, so that 0.5 is false.
        let truth = |operand| match operand {
            (Value::Integer(code, _), _) => Ok(code),
            (Value::Float(code), _) => Ok(code.then(&[op::FLOAT_TO_INTEGER])),
            other => Err(self.wrong_type(&other, "a condition")),
        };
        match operator {
            Binary::Bitwise(instruction) => {
                let left = self.bits(left)?;
                let right = self.bits(right)?;
                let sign = match (instruction, left.sign) {
                    (op::SHIFT_LEFT, Sign::NonNegative) => Sign::Unsigned,
                    (op::SHIFT_LEFT | op::SHIFT_RIGHT, sign) => sign,
                    (_, sign) => sign.max(right.sign),
                };
                Ok(left.combine(&[instruction], right).with_sign(sign))
            }
            Binary::Logical(op) => {
                Ok(truth(left)?.short_circuit(op, truth(right)?).with_sign(Sign::NonNegative))
            }
            Binary::Comparison(relation) => {
                Ok(self.compare(relation, left, right)?.with_sign(Sign::NonNegative))
            }
        }
    }

    fn bits(&self, operand: Operand) -> Result<Code, SpannedError> {
        match operand {
            (Value::Integer(code, _), _) => Ok(code),
            other => Err(self.wrong_type(&other, "an integer")),
        }
    }

    fn compare(&self, relation: u8, left: Operand, right: Operand) -> Result<Code, SpannedError> {
        use Value::{Float, Integer};
        let whole = left.1.start..right.1.end;
        let as_float = |code: Code| match code.as_constant() {
            _ if code.sign == Sign::Unsigned => code.then(&[op::UNSIGNED_TO_FLOAT]),
            Some(bits) => Code::constant((bits as i64 as f64).to_bits()),
            None => code.then(&[op::INTEGER_TO_FLOAT]),
        };
        let floats = [op::COMPARE_FLOATS, relation];
        let equality = |code: Code, what: &str| match relation {
            outcome::EQUAL => Ok(code),
            NOT_EQUAL => Ok(code.then(&[op::NOT])),
            _ => Err(SpannedError::new(
                whole.clone(),
                format!("{what} goes only with `==` and `!=`"),
            )),
        };
        match (left, right) {
            ((Integer(a, _), _), (Integer(b, _), _)) => {
                let if_unsigned =
                    |code: &Code, bit| if code.sign == Sign::Unsigned { bit } else { 0 };
                let signs = if_unsigned(&a, outcome::LEFT_UNSIGNED)
                    | if_unsigned(&b, outcome::RIGHT_UNSIGNED);
                Ok(a.combine(&[op::COMPARE, relation | signs], b))
            }
            ((Float(a), _), (Float(b), _)) => Ok(a.combine(&floats, b)),
            ((Integer(a, _), _), (Float(b), _)) => Ok(as_float(a).combine(&floats, b)),
            ((Float(a), _), (Integer(b, _), _)) => Ok(a.combine(&floats, as_float(b))),
            ((Value::Text(a), _), (Value::Text(b), _)) => match (wildcard(a), wildcard(b)) {
                (None, None) => Ok(Code::compare_texts(relation, a, b)),
                (None, Some(pattern)) => equality(Code::glob(a, pattern), "a wildcard"),
                (Some(pattern), None) => equality(Code::glob(b, pattern), "a wildcard"),
                _ => Err(SpannedError::new(whole, "only one of two strings may have wildcards")),
            },
            ((Integer(code, labels), field), (Value::Text(Text::Literal(pattern)), literal))
            | ((Value::Text(Text::Literal(pattern)), literal), (Integer(code, labels), field))
                if !labels.is_empty() =>
            {
                let ranges = self.labelled(labels, pattern, field, literal)?;
                equality(code.in_ranges(&ranges), "a label")
            }
            (left, right) => Err(self.incomparable(&left, &right)),
        }
    }

    /// Returns the first and last value of each of an enum's labels that the pattern matches.
    fn labelled(
        &self,
        labels: &[Label],
        pattern: &Pattern,
        field: Span,
        literal: Span,
    ) -> Result<Vec<(u64, u64)>, SpannedError> {
        let matching = labels.iter().filter(|label| pattern.matches(&label.name));
        let ranges: Vec<_> = matching.map(|label| (label.first, label.last)).collect();
        if ranges.is_empty() {
            let names: Vec<_> = labels.iter().map(|label| label.name.as_str()).collect();
            let message = format!("`{}` has no label {}", self.text(&field), self.text(&literal));
            let advice = advice::choices(&pattern.0.concat(), &names, "labels");
            return Err(SpannedError::new(literal, message).advise(advice));
        }
        Ok(ranges)
    }
}

fn wildcard(text: Text<'_>) -> Option<&Pattern> {
    match text {
        Text::Literal(pattern) if pattern.has_wildcard() => Some(pattern),
        _ => None,
    }
}
