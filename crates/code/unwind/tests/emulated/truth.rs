//! The true call stack, kept by watching the link register and without any unwind table.

use crate::stub::Stub;
use crate::target::Target;
use tracewright_abi::{Arch, RuntimeAddress};
use tracewright_unwind::{Frame, Registers};

pub struct Truth {
    target: &'static Target,
    /// Outermost first, each with the stack pointer that it will resume with.
    callers: Vec<(Frame, u64)>,
}

impl Truth {
    /// `known` is the stack so far, innermost first.
    pub fn new(target: &'static Target, known: &[Frame]) -> Self {
        let callers = known.iter().skip(1).rev().map(|it| (frame(it.address.0, true), 0));
        Self { target, callers: callers.collect() }
    }

    pub fn stack(&self, now: &Registers) -> Vec<Frame> {
        let callers = self.callers.iter().rev().map(|&(frame, _)| frame);
        [frame(now.pc().0, false)].into_iter().chain(callers).collect()
    }

    pub fn depth(&self) -> usize {
        self.callers.len()
    }

    pub fn link(&self, registers: &Registers) -> u64 {
        registers.get(self.target.link).unwrap() & self.target.address_mask
    }

    fn sp(&self, registers: &Registers) -> u64 {
        registers.get(self.target.sp).unwrap()
    }

    pub fn enter_handler(&mut self, interrupted: &Registers, now: &Registers) {
        self.callers.push((frame(interrupted.pc().0, false), self.sp(interrupted)));
        self.callers.push((frame(self.link(now), false), self.sp(now)));
    }

    pub fn follow(&mut self, stub: &Stub, before: &Registers, now: &Registers) {
        let from = before.pc().0;
        let pc = now.pc().0;
        let sp = self.sp(now);
        let link = self.link(now);
        let length = || {
            let is_thumb =
                self.target.arch == Arch::Arm && now.get(self.target.link).unwrap() & 1 == 1;
            if is_thumb && stub.read(from, 2).unwrap()[1] < 0xe8 { 2 } else { 4 }
        };
        if matches!(link.wrapping_sub(from), 2 | 4) && link == from + length() && pc != link {
            return self.callers.push((frame(link, true), sp));
        }
        // A step over `sigreturn` may run the interrupted instruction too.
        let has_left_trampoline = pc.abs_diff(from) > 8 && sp > self.sp(before) + 512;
        self.callers.pop_if(|(it, _)| !it.is_return_address && has_left_trampoline);
        self.callers.pop_if(|(it, resumed)| it.address.0 == pc && sp >= *resumed);
    }
}

fn frame(address: u64, is_return_address: bool) -> Frame {
    Frame::new(RuntimeAddress(address), is_return_address)
}
