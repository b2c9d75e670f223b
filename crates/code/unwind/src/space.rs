//! Where the code of the unwound program lies.

use crate::Table;
use tracewright_abi::{LoadBias, RuntimeAddress};

/// The module that holds some code, as it is loaded in one process.
#[derive(Clone, Copy)]
pub struct Code<'a> {
    /// The module's unwind tables. It is `None` for a JIT's output, or a file that could not be
    /// read.
    pub table: Option<&'a Table>,
    /// The load bias, which converts runtime addresses to those of the tables.
    pub bias: LoadBias,
}

/// The place in the program that an address in one of the tracer's own stubs or thunks stands for.
#[derive(Clone, Copy)]
pub struct Detour {
    /// The original address in the program.
    pub address: RuntimeAddress,
    /// Whether `address` follows a call.
    pub is_return_address: bool,
    /// How many bytes the stack pointer is below what it would be at `address`.
    pub pushed: u16,
}

/// The map of a process's code, at the moment of the sample.
pub trait AddressSpace {
    /// The code at `address`, if there is any. Called once for each frame.
    fn locate(&self, address: RuntimeAddress) -> Option<Code<'_>>;

    /// Translates an address in one of the tracer's stubs or thunks, and returns `None` for any
    /// other. Each program counter and return address goes through this before [`Self::locate`].
    #[inline(always)]
    fn detour(&self, _address: RuntimeAddress) -> Option<Detour> {
        None
    }
}
