//! Random numbers.

use super::{Builtin, integer};
use crate::limits;
use crate::parse::Type::Integer;
use crate::program::Period;
use std::hash::{BuildHasher, RandomState};

pub const FUNCTIONS: &[Builtin] = &[integer("randint", &[Integer], |m, a| match a[0].integer() {
    bound @ 1.. => Ok((m.state.random.below(bound as u64) as i64).into()),
    bound => Err(format!("the bound is {bound}, and must be over 0")),
})];

/// A counter, hashed with a key that differs from run to run.
#[derive(Default)]
pub struct Random {
    key: RandomState,
    drawn: u64,
}

impl Random {
    /// The time until a timer is next due.
    pub fn next_period(&mut self, Period { mean, spread }: Period) -> u64 {
        let extra = self.below(spread.saturating_mul(2).saturating_add(1));
        (mean - spread).saturating_add(extra).max(limits::SHORTEST_PERIOD_NS)
    }

    fn below(&mut self, bound: u64) -> u64 {
        self.drawn += 1;
        ((u128::from(self.key.hash_one(self.drawn)) * u128::from(bound)) >> 64) as u64
    }
}
