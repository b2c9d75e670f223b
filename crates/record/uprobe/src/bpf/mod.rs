//! Translates fetch programs to BPF.

mod admission;
pub mod assembler;
mod reads;
pub mod translate;

pub use admission::{Cookie, MOST_GENERATIONS, MOST_SITES, SiteRow};
pub use reads::Reader;

/// The numbers of the kernel's functions.
#[derive(Clone, Copy)]
pub enum Helper {
    MapLookup = 1,
    MapUpdate = 2,
    MapDelete = 3,
    MonotonicTime = 5,
    CurrentIds = 14,
    CurrentName = 16,
    CurrentTask = 35,
    ReadResident = 112,
    ReadKernel = 113,
    ReadResidentText = 114,
    ReadKernelText = 115,
    CurrentIdsInNamespace = 120,
    RingReserve = 131,
    RingSubmit = 132,
    RingQuery = 134,
    ReadPagingIn = 148,
    AttachCookie = 174,
}

/// Places on a program's stack.
pub mod stack {
    /// These three are the key to the generations that threads have seen.
    pub const IDS: i16 = -16;
    pub const SITE_INDEX: i16 = -8;
    pub const SET: i16 = -4;
    pub const GENERATION: i16 = -24;
    pub const SITE_ADDRESS: i16 = -32;
    pub const SITE_NUMBER: i16 = -40;
    pub const TIME: i16 = -48;
    pub const READABLE_BYTES: i16 = -56;
    pub const TOUCHED_BYTE: i16 = -64;
    pub const TASK: i16 = -72;
    pub const STANDING: i16 = -80;
}
