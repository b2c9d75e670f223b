//! The plan by which the agent hooks a module's functions.
//!
//! A module is described by its path, [`QUESTION`], the name that it was run by, a pid or 0 as a
//! word, and its build id after a byte with its length. The answer is a [`PlanHeader`], the stubs,
//! four lists of 4-byte numbers, and the [`Edit`]s. The lists have the offsets of distances to the
//! module, of addresses in it, and of instructions that load a stub's own address; and the addresses
//! of semaphores. It is made as if the stubs lay at the module's address 0.
//!
//! The stubs start with the addresses of the agent's two hooks: for calls, and for points inside
//! functions. A stub is:
//!
//! ```text
//! a Label
//! step over the red zone, and jump to a hook with the address of the next line
//! step back
//! the instructions that were moved, and a jump to the rest
//! ```

pub const QUESTION: &[u8] = b"hooks";

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct PlanHeader {
    pub module: u32,
    /// Not zero if calls from this module are wanted.
    pub is_wanted_caller: u32,
    pub stubs_size: u32,
    pub distances: u32,
    pub addresses: u32,
    pub own_addresses: u32,
    pub semaphores: u32,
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
    /// The function's or the point's number, with [`action`]s above it.
    pub function: u32,
    /// How far before this label its [`Capture`] is, or 0.
    pub capture: u32,
}

/// The [`crate::steps::Step`]s of both moments follow it.
#[derive(Clone, Copy, Default)]
#[repr(C, align(8))]
pub struct Capture {
    /// How many there are for the entry or the point, and for the return.
    pub entry_steps: u8,
    pub return_steps: u8,
    pub waits_at_entry: u8,
    pub waits_at_return: u8,
}

/// From a stub's start, where it steps back.
pub mod resume_offset {
    pub const X86_64: usize = 30;
    pub const AARCH64: usize = 28;
    pub const PPC64: usize = 60;
}

/// What a PPC64 stub pushes: the red zone, a frame's header, and room for r11, r12 and the counter.
pub const PPC64_STUB_FRAME: usize = 352;

pub mod action {
    pub const COUNT: u32 = 1 << 24;
    pub const ENTER: u32 = 1 << 25;
    pub const RETURN: u32 = 1 << 26;
    /// The calls that it makes by jumping are wanted.
    pub const IS_WANTED_CALLER: u32 = 1 << 27;
    /// Its first argument is a lock, for which it may sleep on some other futex.
    pub const LOCK: u32 = 1 << 28;
}

/// How planting ended.
pub mod outcome {
    pub const PLANTED: u64 = 0;
    pub const CODE_DIFFERS: u64 = 1;
    pub const NO_ROOM: u64 = 2;
    pub const FORBIDDEN: u64 = 3;
    pub const SHADOW_STACK: u64 = 4;
}

/// A timed function returns to a thunk. On x86-64 it is also called from there.
pub mod thunk {
    pub const COUNT: usize = 1 << 16;
    pub const SIZE: usize = 32;
    /// Offsets at which the stack pointer is lower than the caller's, and by how much.
    pub const PUSHED: [(u8, u8); 2] = [(0, 144), (25, 8)];
}
