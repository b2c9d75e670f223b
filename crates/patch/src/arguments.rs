//! Where the System V convention puts a function's arguments.

use tracewright_binary::{Prototype, Type};
use tracewright_channel::hooks::{MOST_ARGUMENTS, place};

const INTEGER_REGISTERS: u64 = 6;
const FLOAT_REGISTERS: u64 = 8;

/// What the agent takes at a function's entry and at its return.
pub struct Capture {
    /// For each parameter, up to the first whose place is not certain.
    places: Vec<[u8; 2]>,
    returns_text: bool,
}

impl Capture {
    pub fn of(prototype: &Prototype) -> Self {
        let returns_text = prototype.result == Some(Type::Text);
        // A large result goes to memory, whose address comes first. So may a small one in C++.
        let mut integers = match prototype.result {
            Some(Type::Plain { size: 17.., .. } | Type::Opaque { size: Some(17..) }) => 1,
            Some(Type::Opaque { size: None | Some(1..) }) => {
                return Self { places: Vec::new(), returns_text };
            }
            _ => 0,
        };
        let (mut floats, mut stack) = (0, 0);
        let places = prototype.parameters.iter().take(MOST_ARGUMENTS).map_while(|(_, kind)| {
            let (words, float_words) = match *kind {
                Type::Float { .. } => (1, 1),
                Type::Plain { size, are_floats } => {
                    let words = size.div_ceil(8);
                    (words, are_floats.iter().take(words as usize).filter(|it| **it).count() as u64)
                }
                Type::Opaque { .. } => return None,
                _ => (1, 0),
            };
            let after = (integers + words - float_words, floats + float_words);
            let at = if words > 2 || after.0 > INTEGER_REGISTERS || after.1 > FLOAT_REGISTERS {
                stack += words;
                u64::from(place::STACK) + stack - words
            } else if float_words > 0 {
                let first = u64::from(place::FLOAT) + floats;
                (integers, floats) = after;
                first
            } else {
                u64::from(place::INTEGER) + std::mem::replace(&mut integers, after.0)
            };
            Some([at.try_into().ok()?, (*kind == Type::Text).into()])
        });
        Self { places: places.collect(), returns_text }
    }

    /// How many of the parameters it has.
    pub fn count(&self) -> usize {
        self.places.len()
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        [&[self.returns_text.into(), self.count() as u8], self.places.as_flattened()].concat()
    }
}
