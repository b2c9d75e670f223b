//! The memory that the programs share, and the code that sends a record from it.
//!
//! `Context` points to the thread's [`ThreadState`], `Record` to the CPU's scratch memory, and `Entry`
//! to the call's plan.

use crate::ProcessTable;
use crate::bpf::assembler::{Arithmetic::*, Assembler, Condition::*, Label, Register::*, Width::*};
use crate::bpf::helper::Helper;
use crate::bpf::translate::{choose_wakeup, count};
use crate::ring::{Counters, Header, Maps};
use crate::scope::Filter;
use std::mem::offset_of;
use std::os::fd::OwnedFd;
use tracewright_channel::syscalls::LONGEST_PIECE;

/// What the programs refer to.
pub struct Environment<'a> {
    pub filter: &'a Filter,
    pub maps: &'a Maps,
    pub plans: &'a OwnedFd,
    pub scratch: &'a OwnedFd,
    pub rules: Option<&'a OwnedFd>,
    pub with_stacks: bool,
    /// `None` unless stacks get their extras.
    pub processes: Option<&'a ProcessTable>,
}

/// A thread's value in the map of the scope.
#[repr(C)]
pub struct ThreadState {
    pub membership: u64,
    /// One more than the index of the plan for the call that it is in, or 0 outside any.
    pub row: u64,
    /// The first word of that call's steps, without the flags that tell them apart.
    pub call: u64,
    pub sp: u64,
    /// Their word that counts losses.
    pub losses: u64,
    /// Not zero if some memory could not be read at the call's entry.
    pub needs_retry: u64,
    /// How many bytes the record has so far. Here the verifier does not follow its value.
    pub size: u64,
    /// There is one to spare, so that the last has a next.
    pub arguments: [u64; 7],
}

/// The offset of a field of [`ThreadState`].
macro_rules! state {
    ($field:ident) => {
        std::mem::offset_of!(crate::syscalls::layout::ThreadState, $field) as i16
    };
}
pub(super) use state;

/// What a record holds, in its header's `site`.
pub mod record {
    pub const STEP: u32 = 0;
    pub const FRAMES: u32 = 1;
    pub const STACK_BYTES: u32 = 2;
    pub const REGISTERS: u32 = 3;
    pub const EXTRAS: u32 = 4;
}

/// Where a record's own bytes start.
pub const BODY: i16 = size_of::<Header>() as i16;
/// It keeps a record's size within bounds that the verifier can see, and that no step reaches.
pub const SIZE_MASK: i32 = 0x3ff8;
/// Where the scratch memory has its copy of `pt_regs`.
pub const REGISTERS: i16 = SIZE_MASK as i16 + 8 + LONGEST_PIECE as i16 + 16;
pub const SCRATCH_SIZE: usize = REGISTERS as usize + 512;

/// Emits code that sends the record, whose whole size is in `Saved`. If the ring is full, it counts
/// the loss, and goes on at `lost`.
pub fn send(code: &mut Assembler, maps: &Maps, kind: u32, lost: Label) {
    let sent = code.label();
    code.set(R1, kind as i32);
    code.store(Four, Record, offset_of!(Header, site) as i16, R1);
    choose_wakeup(code, maps);
    code.set(R4, R2);
    code.set_map(R1, &maps.ring);
    code.set(R2, Record);
    code.set(R3, Saved);
    code.compute(And, R3, SIZE_MASK);
    code.call(Helper::RingbufOutput);
    code.jump_if(Equal, R0, 0, sent);
    count(code, maps, offset_of!(Counters, lost));
    code.jump(lost);
    code.place(sent);
}
