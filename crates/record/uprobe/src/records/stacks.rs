//! Code that sends the current thread's stack: walked if there are rules for it, and otherwise copied.

use super::{BODY, REGISTERS, record, send};
use crate::bpf::assembler::{Arithmetic::*, Assembler, Condition::*, Register::*, Width::*};
use crate::bpf::helper::Helper;
use crate::bpf::translate::load_unread_bytes;
use crate::bpf::walk::walk;
use crate::convention::HOST;
use crate::ring::Maps;
use std::os::fd::OwnedFd;

pub const PAGE: usize = 4096;
/// The most pages of a stack that are copied. Each is read apart, since the stack may end after any.
pub const PAGES: usize = 16;

/// The scratch memory has the thread's registers. No copy is made while the ring holds `crowd` bytes.
pub fn send_stack(code: &mut Assembler, maps: &Maps, rules: Option<&OwnedFd>, crowd: Option<u32>) {
    let [copy, copied, end] = [(); 3].map(|()| code.label());
    if let Some(rules) = rules {
        code.set_sum(R0, Record, REGISTERS);
        walk(code, rules, BODY, copy);
        code.compute(Add, Saved, i32::from(BODY));
        send(code, maps, record::FRAMES, end);
        code.jump(end);
    }

    code.place(copy);
    if let Some(bytes) = crowd {
        load_unread_bytes(code, maps);
        code.jump_if(AtLeast, R0, bytes as i32, end);
    }
    let word = size_of::<usize>() as i16;
    code.load(if word == 4 { Four } else { Eight }, Entry, Record, REGISTERS + HOST.sp * word);
    code.compute(And, Entry, -8);
    for _ in 0..PAGES {
        code.set(R1, Entry);
        code.compute(And, R1, PAGE as i32 - 8);
        code.set(Saved, PAGE as i32);
        code.compute(Subtract, Saved, R1);
        code.set_sum(R1, Record, BODY);
        code.set(R2, Saved);
        code.set(R3, Entry);
        code.call(Helper::ProbeReadUser);
        code.jump_if(NotEqual, R0, 0, copied);
        code.compute(Add, Entry, Saved);
        code.compute(Add, Saved, i32::from(BODY));
        send(code, maps, record::STACK_BYTES, end);
    }

    code.place(copied);
    let size = HOST.size * size_of::<usize>() as i16;
    for offset in (0..size).step_by(8) {
        code.load(Eight, R1, Record, REGISTERS + offset);
        code.store(Eight, Record, BODY + offset, R1);
    }
    code.set(Saved, i32::from(BODY + size));
    send(code, maps, record::REGISTERS, end);
    code.place(end);
}
