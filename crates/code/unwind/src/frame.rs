//! What a walk yields.

use tracewright_abi::RuntimeAddress;

/// A longer stack ends as [`End::TooDeep`].
pub const MAX_FRAMES: usize = 100_000;

/// One frame of a stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    /// The program counter in this frame, without ARM's Thumb bit or a pointer authentication code.
    pub address: RuntimeAddress,
    /// Whether the address follows a call, which may be the last instruction of its function.
    pub is_return_address: bool,
    /// Whether the frame was found by the frame pointer, or from code that leaves room for doubt.
    /// If so it may be wrong, or a frame may be missing before it.
    pub guessed: bool,
    /// The stack pointer in this frame, or 0 if it is not known.
    pub sp: u64,
}

impl Frame {
    /// A frame that is no guess, and whose stack pointer is not known.
    #[inline]
    pub fn new(address: RuntimeAddress, is_return_address: bool) -> Self {
        Self { address, is_return_address, guessed: false, sp: 0 }
    }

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
    /// The walk needed memory that it does not have, usually because the copy of the stack is cut
    /// short.
    Unreadable {
        /// The address that could not be read.
        address: RuntimeAddress,
        /// Whether the last signal frame that was crossed led to another stack, which is out of
        /// reach.
        after_signal_frame: bool,
    },
    /// No table covers the last frame, and it has no plausible frame pointer.
    NoTable,
    /// The next frame, or the only one, is not in code.
    NoCode,
    /// The last frame's table is corrupt. [`Table::damage`](crate::Table::damage) gives a cause.
    BadTable,
    /// The last frame's rules need a register that was not given or could not be recovered.
    UnknownRegister,
    /// The rules lead down the stack, or round in a circle.
    NoProgress,
    /// The stack has more than [`MAX_FRAMES`] frames.
    TooDeep,
    /// There is no unwinder for the architecture, so only the first frame is known.
    UnsupportedArch,
}
