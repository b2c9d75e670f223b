//! Where the code of the unwound program lies.

use crate::Table;
use tracewright_abi::{LoadBias, RuntimeAddress};

#[derive(Clone, Copy)]
pub struct Code<'a> {
    /// `None` for a JIT's output, or a file that could not be read.
    pub table: Option<&'a Table>,
    pub bias: LoadBias,
}

/// The place in the program that some code of a tracer's stands for.
#[derive(Clone, Copy)]
pub struct Detour {
    pub address: RuntimeAddress,
    pub is_return_address: bool,
    /// How far the stack pointer is below what it would be there.
    pub pushed: u16,
}

pub trait AddressSpace {
    /// The code at `address`, if there is any. Called once for each frame.
    fn locate(&self, address: RuntimeAddress) -> Option<Code<'_>>;

    /// Asked first, for each program counter and return address.
    #[inline(always)]
    fn detour(&self, _address: RuntimeAddress) -> Option<Detour> {
        None
    }
}
