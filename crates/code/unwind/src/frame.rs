//! What a walk yields.

use tracewright_abi::RuntimeAddress;

/// A longer stack ends as [`End::TooDeep`].
pub const MAX_FRAMES: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    pub address: RuntimeAddress,
    /// The address follows a call, which may be the last instruction of its function.
    pub is_return_address: bool,
    /// Found by frame pointer, or from code that leaves room for doubt. So it may be wrong, or a frame may be missing before it.
    pub guessed: bool,
}

impl Frame {
    /// An address inside the instruction that this frame is executing.
    #[inline]
    pub fn lookup_address(&self) -> RuntimeAddress {
        RuntimeAddress(self.address.0.wrapping_sub(self.is_return_address.into()))
    }
}

/// Why there are no more frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// The last frame is the first of its thread or fiber.
    Complete,
    Unreadable {
        address: RuntimeAddress,
        /// The last signal frame crossed led to another stack, which is out of reach.
        after_signal_frame: bool,
    },
    /// No table covers the last frame, and it has no plausible frame pointer.
    NoTable,
    /// The next frame, or the only one, is not in code.
    NoCode,
    /// [`Table::damage`](crate::Table::damage) gives a cause.
    BadTable,
    /// The last frame's rules need a register that was not given or could not be recovered.
    UnknownRegister,
    /// The rules lead down the stack, or round in a circle.
    NoProgress,
    TooDeep,
    UnsupportedArch,
}
