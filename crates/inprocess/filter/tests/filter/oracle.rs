//! Random expressions give the verdict that walking their tree gives.

use crate::sample::verdict;
use crate::seeded;
use proptest::prelude::*;
use proptest::sample::select;

#[derive(Clone, Debug)]
enum Tree {
    /// `None` is an element out of bounds.
    Leaf(&'static str, Option<Number>),
    Unary(&'static str, Box<Tree>),
    Binary(&'static str, Box<Tree>, Box<Tree>),
}

#[derive(Clone, Copy, Debug)]
enum Number {
    /// Its true value.
    Integer(i128),
    Float(f64),
}
use Number::{Float, Integer};

const LEAVES: &[(&str, Option<Number>)] = &[
    ("0", Some(Integer(0))),
    ("1", Some(Integer(1))),
    ("2", Some(Integer(2))),
    ("63", Some(Integer(63))),
    ("id", Some(Integer(6))),
    ("neg", Some(Integer(-8))),
    ("big", Some(Integer(u64::MAX as i128))),
    ("paid", Some(Integer(1))),
    ("shorts[1]", Some(Integer(-2))),
    ("$ctx.vtid", Some(Integer(11))),
    ("raw[2]", None),
    ("6.0", Some(Float(6.0))),
    ("small", Some(Float(-1.5))),
    ("nan", Some(Float(f64::NAN))),
];

/// Loosest first.
const LEVELS: [&[&str]; 8] = [
    &["||"],
    &["&&"],
    &["==", "!="],
    &["<", "<=", ">", ">="],
    &["|"],
    &["^"],
    &["&"],
    &["<<", ">>"],
];

fn level(operator: &str) -> usize {
    LEVELS.iter().position(|level| level.contains(&operator)).unwrap()
}

impl Number {
    fn integer(self) -> i64 {
        match self {
            Integer(value) => value as i64,
            Float(value) => value as i64,
        }
    }

    fn float(self) -> f64 {
        match self {
            Integer(value) => value as f64,
            Float(value) => value,
        }
    }
}

impl Tree {
    /// With only the parentheses that precedence calls for.
    fn text(&self, least: usize) -> String {
        match self {
            Self::Leaf(text, _) => text.to_string(),
            Self::Unary(operator, operand) => format!("{operator}{}", operand.text(LEVELS.len())),
            Self::Binary(operator, left, right) => {
                let own = level(operator);
                let text = format!("{} {operator} {}", left.text(own), right.text(own + 1));
                if own < least { format!("({text})") } else { text }
            }
        }
    }

    fn is_float(&self) -> bool {
        match self {
            Self::Leaf(_, value) => matches!(value, Some(Float(_))),
            Self::Unary("-" | "+", operand) => operand.is_float(),
            _ => false,
        }
    }

    /// As in C, 64 bits are unsigned if an operand is.
    fn is_unsigned(&self) -> bool {
        match self {
            Self::Leaf(text, _) => *text == "big",
            Self::Unary("+" | "~", operand) => operand.is_unsigned(),
            Self::Binary("<<", left, _) => left.is_unsigned() || !left.may_be_negative(),
            Self::Binary(">>", left, _) => left.is_unsigned(),
            Self::Binary("&" | "|" | "^", left, right) => left.is_unsigned() || right.is_unsigned(),
            _ => false,
        }
    }

    fn may_be_negative(&self) -> bool {
        match self {
            Self::Leaf(text, _) => ["id", "neg", "shorts[1]"].contains(text),
            Self::Unary("-" | "~", _) => true,
            Self::Unary("+", left) | Self::Binary("<<" | ">>", left, _) => left.may_be_negative(),
            Self::Binary("&" | "|" | "^", left, right) => {
                left.may_be_negative() || right.may_be_negative()
            }
            _ => false,
        }
    }

    fn of_bits(&self, bits: i64) -> Number {
        Integer(if self.is_unsigned() { (bits as u64).into() } else { bits.into() })
    }

    fn types_fit(&self) -> bool {
        match self {
            Self::Leaf(..) => true,
            Self::Unary(operator, a) => a.types_fit() && !(*operator == "~" && a.is_float()),
            Self::Binary(operator, a, b) => {
                let is_bitwise = level(operator) >= level("|");
                [a, b].iter().all(|side| side.types_fit() && !(is_bitwise && side.is_float()))
            }
        }
    }

    fn value(&self) -> Option<Number> {
        match self {
            Self::Leaf(_, value) => *value,
            Self::Unary(operator, operand) => Some(match (*operator, operand.value()?) {
                ("-", Integer(value)) => self.of_bits((value as i64).wrapping_neg()),
                ("-", Float(value)) => Float(-value),
                ("!", value) => Integer((value.float() == 0.0).into()),
                ("~", value) => self.of_bits(!value.integer()),
                (_, value) => value,
            }),
            Self::Binary(operator, left, right) => match (*operator, left.value()?) {
                ("&&", left) if left.integer() == 0 => Some(0),
                ("||", left) if left.integer() != 0 => Some(1),
                (_, left) => apply(operator, left, right.value()?),
            }
            .map(|bits| self.of_bits(bits)),
        }
    }
}

fn apply(operator: &str, left: Number, right: Number) -> Option<i64> {
    let order = match (left, right) {
        (Integer(a), Integer(b)) => a.partial_cmp(&b),
        _ => left.float().partial_cmp(&right.float()),
    };
    let a = left.integer();
    let b = right.integer();
    Some(match operator {
        "<<" | ">>" if !(0..64).contains(&b) => return None,
        "<<" => a << b,
        ">>" => (a as u64 >> b) as i64,
        "&" => a & b,
        "^" => a ^ b,
        "|" => a | b,
        "&&" | "||" => b,
        "==" => order.is_some_and(|order| order.is_eq()).into(),
        "!=" => order.is_none_or(|order| order.is_ne()).into(),
        "<" => order.is_some_and(|order| order.is_lt()).into(),
        "<=" => order.is_some_and(|order| order.is_le()).into(),
        ">" => order.is_some_and(|order| order.is_gt()).into(),
        _ => order.is_some_and(|order| order.is_ge()).into(),
    })
}

fn trees() -> impl Strategy<Value = Tree> {
    let leaves = select(LEAVES).prop_map(|(text, value)| Tree::Leaf(text, value));
    leaves.prop_recursive(5, 32, 2, |inner| {
        let unary = (select(&["-", "+", "!", "~"][..]), inner.clone());
        let binary = (select(LEVELS.concat()), inner.clone(), inner);
        prop_oneof![
            1 => unary.prop_map(|(operator, a)| Tree::Unary(operator, a.into())),
            4 => binary.prop_map(|(operator, a, b)| Tree::Binary(operator, a.into(), b.into())),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(5000))]

    #[test]
    fn bytecode_agrees_with_the_tree(tree in trees()) {
let text = tree.text(0);
let value = tree.value().map(Number::integer);
        let is_valid = tree.types_fit() && !tree.is_float();
        let expected = is_valid.then_some(value.is_some_and(|value| value != 0));
        prop_assert_eq!(verdict(&text).ok(), expected, "{}", text);
        if let (true, Some(Integer(value))) = (is_valid, tree.value()) {
            prop_assert_eq!(verdict(&format!("({text}) == {value}")), Ok(true), "{}", text);
        }
    }
}
