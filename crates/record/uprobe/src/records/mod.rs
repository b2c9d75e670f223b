//! The records of system calls and of wake-ups. A program builds each in scratch memory of its CPU's own, which
//! `Record` points to, and then copies as much as it has used into the ring.

mod parts;
mod stacks;

pub use parts::{SavedRegisters, StackPart};
pub use stacks::send_stack;

use crate::bpf::assembler::{Arithmetic::*, Assembler, Condition::*, Label, Register::*, Width::*};
use crate::bpf::helper::Helper;
use crate::bpf::translate::{choose_wakeup, count};
use crate::ring::{Counters, Header, Maps};
use std::mem::offset_of;
use tracewright_channel::syscalls::LONGEST_PIECE;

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
