//! Where the System V convention puts a function's arguments.

use tracewright_binary::{Prototype, Route, Type};
use tracewright_channel::fetch::{DEEPEST, Fetch, MOST_FETCHES};
use tracewright_channel::hooks::{MOST_ARGUMENTS, place};

pub const ARGUMENT_REGISTERS: [&str; 6] = ["rdi", "rsi", "rdx", "rcx", "r8", "r9"];
const INTEGER_REGISTERS: u64 = ARGUMENT_REGISTERS.len() as u64;
/// So that there is room for each one's address too, for the registers, and for fetches.
const MOST_PARAMETERS: usize = (MOST_ARGUMENTS - ARGUMENT_REGISTERS.len() - 3 * MOST_FETCHES) / 2;
const FLOAT_REGISTERS: u64 = 8;

/// What the agent takes at a function's entry and at its return.
pub struct Capture {
    /// For each parameter, up to the first whose place is not certain.
    places: Vec<[u8; 2]>,
    fetches: Vec<Fetch>,
    returns_text: bool,
}

impl Capture {
    pub fn of(prototype: &Prototype) -> Self {
        let returns_text = prototype.result == Some(Type::Text);
        // A large result goes to memory, whose address comes first. So may a small one in C++.
        let mut integers = match prototype.result {
            Some(Type::Plain { size: 17.., .. } | Type::Opaque { size: Some(17..) }) => 1,
            Some(Type::Opaque { size: None | Some(1..) }) => {
                return Self { places: Vec::new(), fetches: Vec::new(), returns_text };
            }
            _ => 0,
        };
        let (mut floats, mut stack) = (0, 0);
        let places = prototype.parameters.iter().take(MOST_PARAMETERS).map_while(|(_, kind)| {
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
        Self { places: places.collect(), fetches: Vec::new(), returns_text }
    }

    pub fn add_address_of(&mut self, parameter: usize) {
        self.places.push([self.places[parameter][0], false.into()]);
    }

    /// One of [`ARGUMENT_REGISTERS`].
    pub fn add_register(&mut self, index: usize) {
        self.places.push([place::INTEGER + index as u8, false.into()]);
    }

    /// After all else, it takes 0 or 1 more than a bad address, the value, and any string.
    pub fn add_fetch(&mut self, parameter: usize, route: &Route) -> Result<(), &'static str> {
        if self.fetches.len() == MOST_FETCHES {
            return Err("a function can have 10 members and elements read");
        } else if route.offsets.len() > DEEPEST {
            return Err("at most 8 pointers can be followed");
        }
        let [place, _] =
            *self.places.get(parameter).ok_or("the parameter's place is not certain")?;
        let flags = match route.kind {
            Type::Integer { is_signed: true, .. } => Fetch::IS_SIGNED,
            Type::Text => Fetch::IS_TEXT,
            _ => 0,
        };
        let (mut offsets, depth) = ([0; DEEPEST], route.offsets.len() as u8);
        for (narrow, &wide) in offsets.iter_mut().zip(&route.offsets) {
            *narrow = wide.try_into().map_err(|_| "it lies over 2 GiB from its pointer")?;
        }
        self.fetches.push(Fetch {
            offsets,
            depth,
            place,
            first_bit: route.first_bit,
            bits: route.bits.unwrap_or(0),
            flags,
        });
        Ok(())
    }

    /// How many values it takes.
    pub fn count(&self) -> usize {
        let fetched =
            self.fetches.iter().map(|fetch| 2 + usize::from(fetch.flags == Fetch::IS_TEXT));
        self.places.len() + fetched.sum::<usize>()
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let heading = [self.returns_text.into(), self.places.len() as u8];
        let mut bytes =
            [&heading, self.places.as_flattened(), &[self.fetches.len() as u8]].concat();
        bytes.extend(self.fetches.iter().flat_map(Fetch::bytes));
        bytes
    }
}
