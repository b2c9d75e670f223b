//! The plan by which the agent hooks a module's functions.
//!
//! The agent asks for a plan through the catalog. The description has the module's path,
//! [`PLAN_REQUEST`] and the name that it was run by, each with a zero byte. Then come a word with a
//! pid or 0, the build id after a byte with its length, and the size of each of its segments.
//!
//! The answer is made as if the stubs lay at the module's address 0. It has, in this order:
//!
//! 1. a [`PlanHeader`];
//! 2. the stubs' code;
//! 3. three lists of 4-byte offsets in the stubs, which the agent relocates: displacements into
//!    the module, addresses in the module, and instructions that load a stub's own address;
//! 4. a list of the 4-byte ELF addresses of semaphores;
//! 5. the [`Edit`]s.
//!
//! The stubs start with the addresses of the agent's three hooks: for calls, for points inside
//! functions, and for the operations of allocators and tasks. A stub is:
//!
//! ```text
//! a Label
//! step over the red zone, and jump to a hook with the address of the next line
//! step back
//! the instructions that were moved, and a jump to the rest
//! ```

/// The word that marks a description in the catalog as a request for a plan of hooks.
pub const PLAN_REQUEST: &[u8] = b"hooks";

/// The start of a plan. It gives the length of each part that follows.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct PlanHeader {
    /// The number that the recorder has given the module.
    pub module: u32,
    /// Not zero if calls from this module are wanted.
    pub is_wanted_caller: u32,
    /// The size of the stubs' code, in bytes.
    pub stubs_size: u32,
    /// How many displacements in the stubs lead into the module.
    pub distances: u32,
    /// How many words in the stubs hold an address in the module.
    pub addresses: u32,
    /// How many sequences of instructions load their stub's own address.
    pub own_addresses: u32,
    /// How many semaphores of USDT probes are to be raised.
    pub semaphores: u32,
    /// How many [`Edit`]s there are.
    pub edits: u32,
}

/// A jump to be written over a module's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Edit {
    /// The ELF address of its first byte.
    pub address: u32,
    /// How many bytes of `old` and `new` are used.
    pub length: u8,
    /// Not zero if `new` ends with a displacement to the stubs, which the agent has to adjust.
    pub leads_to_stubs: u8,
    /// The bytes that must be there beforehand.
    pub old: [u8; 5],
    /// The bytes to write.
    pub new: [u8; 5],
}

/// The data at the start of a stub, which says what its hook is to do.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Label {
    /// The number of the function or the point, with [`action`] bits above it.
    pub function: u32,
    /// How many bytes before this label its [`Capture`] is, or 0 if it has none.
    pub capture: u32,
}

/// The start of a probe's fetch programs. The [`crate::steps::Step`]s for the entry follow it, and
/// then those for the return. A point inside a function counts as an entry.
#[derive(Clone, Copy, Default)]
#[repr(C, align(8))]
pub struct Capture {
    /// How many steps run at the entry.
    pub entry_steps: u8,
    /// How many steps run at the return.
    pub return_steps: u8,
    /// Not zero if the thread waits at the entry until the script has handled the hit.
    pub waits_at_entry: u8,
    /// Not zero if it waits so at the return.
    pub waits_at_return: u8,
}

/// How many bytes from a stub's start its hook resumes it.
pub mod resume_offset {
    /// The offset on x86-64.
    pub const X86_64: usize = 30;
    /// The offset on AArch64.
    pub const AARCH64: usize = 28;
    /// The offset on ppc64le.
    pub const PPC64: usize = 60;
}

/// The bytes that a PPC64 stub pushes: the red zone, a frame's header, and room for r11, r12 and
/// the count register.
pub const PPC64_STUB_FRAME: usize = 352;

/// The bits of [`Label::function`] that say what to do at a call.
pub mod action {
    /// Counts the call.
    pub const COUNT: u32 = 1 << 24;
    /// Writes a message at the entry.
    pub const ENTER: u32 = 1 << 25;
    /// Also writes a message at the return.
    pub const RETURN: u32 = 1 << 26;
    /// Tail calls from this function are wanted.
    pub const IS_WANTED_CALLER: u32 = 1 << 27;
    /// The function is a lock's slow path. Its first argument is the lock, for which it may sleep
    /// on a futex at another address.
    pub const LOCK: u32 = 1 << 28;
    /// The point is just before a system call. The label has that call's number.
    pub const SYSCALL_ENTRY: u32 = 1 << 29;
    /// The point is just after one.
    pub const SYSCALL_RETURN: u32 = 1 << 30;
    /// The label has an allocator's [`crate::heap::Operation`], or a [`crate::tasks::Hook`].
    pub const OPERATION: u32 = 1 << 31;
}

/// A thunk is a few instructions that a timed function returns to, so that its return is seen. On
/// x86-64 the function is also called from there.
pub mod thunk {
    /// How many thunks a process has.
    pub const COUNT: usize = 1 << 16;
    /// The size of each thunk, in bytes.
    pub const SIZE: usize = 32;
    /// On x86-64, each offset in a thunk at which the stack pointer is below the caller's, and by
    /// how many bytes.
    pub const PUSHED: [(u8, u8); 2] = [(0, 144), (25, 8)];
}
