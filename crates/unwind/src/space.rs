//! Where the code of the unwound program lies.

use crate::Table;
use tracewright_abi::{LoadBias, RuntimeAddress};

#[derive(Clone, Copy)]
pub struct Code<'a> {
    /// `None` for a JIT's output, or a file that could not be read.
    pub table: Option<&'a Table>,
    pub bias: LoadBias,
}

pub trait AddressSpace {
    /// The code at `address`, if there is any. Called once for each frame.
    fn locate(&self, address: RuntimeAddress) -> Option<Code<'_>>;
}
