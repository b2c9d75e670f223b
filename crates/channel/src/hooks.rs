//! The plan by which the agent hooks a module's functions.
//!
//! A module is described by its path, [`QUESTION`], the name that it was run by, a pid or 0 as a
//! word, and its build id after a byte with its length. The answer is a [`Heading`], the stubs, the
//! offsets of their distances and of their addresses as 4 bytes each, and the [`Edit`]s. It is made
//! as if the stubs lay at the module's address 0.
//!
//! The stubs start with a word for the address of the agent's hook. A function's stub is:
//!
//! ```text
//! a Label
//! step over the red zone, and jump to the hook with the address of the next line
//! step back
//! the function's first instructions, and a jump to the rest
//! ```

pub const QUESTION: &[u8] = b"hooks";

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Heading {
    pub module: u32,
    /// Not zero if calls from this module are wanted.
    pub is_wanted_caller: u32,
    pub stubs_size: u32,
    pub distances: u32,
    pub addresses: u32,
    pub edits: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Edit {
    pub address: u32,
    pub length: u8,
    /// Not zero if `new` ends with a distance to the stubs.
    pub leads_to_stubs: u8,
    pub old: [u8; 5],
    pub new: [u8; 5],
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Label {
    /// The function's number, with [`action`]s above it.
    pub function: u32,
    /// How far before this label its capture is, or 0. A capture is a byte that says whether the
    /// result is a string, a count, and for each argument its [`place`] and whether it is a string.
    /// Then come another count, and that many of [`crate::fetch::Fetch`].
    pub capture: u32,
}

/// From a stub's start, where it steps back. Its function's instructions are 8 bytes further.
pub const RESUME_OFFSET: usize = 30;

pub mod action {
    pub const COUNT: u32 = 1 << 24;
    pub const ENTER: u32 = 1 << 25;
    pub const RETURN: u32 = 1 << 26;
    /// The calls that it makes by jumping are wanted.
    pub const IS_WANTED_CALLER: u32 = 1 << 27;
}

/// The first of each kind of place that an argument can be in.
pub mod place {
    pub const INTEGER: u8 = 0;
    pub const FLOAT: u8 = 8;
    pub const STACK: u8 = 16;
}

/// Of words at one entry.
pub const MOST_ARGUMENTS: usize = 64;

/// How planting ended.
pub mod outcome {
    pub const PLANTED: u64 = 0;
    pub const CODE_DIFFERS: u64 = 1;
    pub const NO_ROOM: u64 = 2;
    pub const FORBIDDEN: u64 = 3;
    pub const SHADOW_STACK: u64 = 4;
}

/// A timed function is called from a thunk, and returns to it.
pub mod thunk {
    pub const COUNT: usize = 1 << 16;
    pub const SIZE: usize = 32;
    /// Offsets at which the stack pointer is lower than the caller's, and by how much.
    pub const PUSHED: [(u8, u8); 2] = [(0, 144), (25, 8)];
}
