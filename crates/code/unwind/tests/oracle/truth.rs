//! The true call stack, kept by watching each instruction and without any unwind table.

use crate::modules::Modules;
use crate::tracee::Tracee;
use libc::user_regs_struct;
use std::ops::Range;
use tracewright_abi::RuntimeAddress;
use tracewright_unwind::Frame;

#[derive(Clone, Copy, PartialEq)]
pub enum Instruction {
    Call,
    Return,
    Syscall,
    Other,
}

impl Instruction {
    pub fn at(tracee: &Tracee, pc: u64) -> Self {
        let mut bytes = [0; 8];
        tracee.read(pc, &mut bytes);
        let is_prefix = |byte: &&u8| matches!(byte, 0x3e | 0x40..=0x4f | 0x66 | 0x67 | 0xf2 | 0xf3);
        match bytes[bytes.iter().take_while(is_prefix).count()..] {
            [0xe8, ..] => Self::Call,
            [0xff, modrm, ..] if modrm >> 3 & 7 == 2 => Self::Call,
            [0xc3, ..] => Self::Return,
            [0x0f, 0x05, ..] => Self::Syscall,
            _ => Self::Other,
        }
    }
}

pub struct Truth {
    /// The frames of the callers, outermost first.
    callers: Vec<Frame>,
    lock_stub: Range<u64>,
    fiber_entry: u64,
    /// `setcontext` is between two stacks, and neither is the true one.
    pub is_switching: bool,
    setcontext: Option<u64>,
    /// The trampolines of signals and fibers, which are returned to but were never called from.
    trampolines: Vec<u64>,
}

impl Truth {
    pub fn new(modules: &Modules) -> Self {
        Self {
            callers: Vec::new(),
            lock_stub: modules.ranges("unlock_stub").next().unwrap_or_default(),
            fiber_entry: modules.ranges("on_fiber").next().unwrap_or_default().start,
            is_switching: false,
            setcontext: None,
            trampolines: Vec::new(),
        }
    }

    /// The tour starts below these frames, which come innermost first.
    pub fn start_below(&mut self, callers: &[Frame]) {
        self.callers = callers.iter().rev().copied().collect();
    }

    pub fn see_modules(&mut self, modules: &Modules) {
        self.setcontext = modules.ranges("setcontext").next().map(|range| range.start);
    }

    /// The true stack, innermost first.
    pub fn stack(&self, pc: u64) -> Vec<Frame> {
        [frame(pc, false)].into_iter().chain(self.callers.iter().rev().copied()).collect()
    }

    pub fn has_visited_trampoline(&self, visited: impl Fn(u64) -> bool) -> bool {
        self.trampolines.first().is_some_and(|&address| visited(address))
    }

    pub fn enter_handler(&mut self, tracee: &Tracee, interrupted_pc: u64) {
        self.callers.push(frame(interrupted_pc, false));
        self.push_trampoline(tracee);
    }

    pub fn follow(
        &mut self,
        tracee: &Tracee,
        ran: Instruction,
        before: &user_regs_struct,
        pc: u64,
    ) {
        let in_stub = |pc| self.lock_stub.contains(&pc);
        match ran {
            Instruction::Call => self.callers.push(frame(top_of_stack(tracee), true)),
            Instruction::Return if pc == self.fiber_entry => {
                self.is_switching = false;
                self.callers.clear();
                self.push_trampoline(tracee);
            }
            Instruction::Return => self.pop(pc),
            Instruction::Syscall if before.rax == libc::SYS_rt_sigreturn as u64 => self.pop(pc),
            // The stub is jumped to, and jumps back to two bytes before itself.
            _ if in_stub(pc) && !in_stub(before.rip) => self.callers.push(frame(pc - 2, true)),
            _ if in_stub(before.rip) && !in_stub(pc) => self.pop(pc),
            _ => {}
        }
        self.is_switching |= Some(pc) == self.setcontext;
    }

    fn push_trampoline(&mut self, tracee: &Tracee) {
        let address = top_of_stack(tracee);
        self.callers.push(frame(address, false));
        self.trampolines.push(address);
    }

    fn pop(&mut self, pc: u64) {
        assert_eq!(self.callers.pop().map(|frame| frame.address.0), Some(pc), "the oracle is lost");
    }
}

fn frame(address: u64, is_return_address: bool) -> Frame {
    Frame::new(RuntimeAddress(address), is_return_address)
}

fn top_of_stack(tracee: &Tracee) -> u64 {
    let mut bytes = [0; 8];
    tracee.read(tracee.registers().rsp, &mut bytes);
    u64::from_ne_bytes(bytes)
}
