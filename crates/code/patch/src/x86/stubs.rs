//! Assembles the stubs of x86-64.

use super::site::is_call;
use super::{branch_target, ends_flow};
use crate::stubs::Stubs;
use crate::{HookTarget, Request, Survey};
use iced_x86::{ConditionCode, Decoder, DecoderOptions, Instruction};
use rustc_hash::FxHashMap;
use tracewright_channel::hooks::{Label, resume_offset};

const TRAP: u8 = 0xcc;
const JUMP: u8 = 0xe9;

/// A call of one of the agent's hooks, before the instruction at an address.
pub struct HookCall<'a> {
    pub address: u64,
    pub request: &'a Request<'a>,
    /// Whether a moved branch to the function's start counts as a call too.
    pub counts_jumps: bool,
}

impl<'a> Stubs<'a> {
    /// Sets the distance at `at`, in an instruction that ends at `end`.
    fn link(&mut self, at: u32, end: u32, target: u32) {
        self.bytes[at as usize..][..4].copy_from_slice(&target.wrapping_sub(end).to_le_bytes());
    }

    fn link_last(&mut self, target: u32) {
        self.link(self.here() - 4, self.here(), target);
    }

    fn link_last_to_module(&mut self, target: u64) {
        self.link_last(target as u32);
        self.distances.push(self.here() - 4);
    }

    /// Emits the moved instructions with their hook calls. Both lists are in order of address.
    /// Returns the offset to jump to for each instruction.
    pub fn add(
        &mut self,
        survey: &Survey,
        moved: &[Instruction],
        mut hook_calls: &[HookCall<'a>],
    ) -> FxHashMap<u64, u32> {
        hook_calls.iter().for_each(|hook_call| self.emit_capture(hook_call.request.capture));
        let mut from_outside = FxHashMap::default();
        let mut from_inside = FxHashMap::default();
        let mut branches = Vec::new();
        let mut falls_here = false;
        for (index, instruction) in moved.iter().enumerate() {
            let here = instruction.ip();
            let bytes = &survey.code(instruction.ip())[..instruction.len()];
            while let Some(hook_call) =
                hook_calls.first().filter(|hook_call| hook_call.address == here)
            {
                let hook = self.emit_hook_call(hook_call, std::mem::replace(&mut falls_here, true));
                from_outside.entry(here).or_insert(hook);
                if hook_call.counts_jumps || !matches!(hook_call.request.aim, HookTarget::Calls(_))
                {
                    from_inside.entry(here).or_insert(hook);
                }
                hook_calls = &hook_calls[1..];
            }
            from_outside.entry(here).or_insert(self.here());
            from_inside.entry(here).or_insert(self.here());
            match branch_target(instruction) {
                _ if is_call(instruction) => self.emit_call(instruction, bytes),
                Some(target) => {
                    self.emit_branch(instruction, bytes);
                    branches.push((self.here(), target));
                }
                None => self.emit_copy(instruction, 0, bytes),
            }
            let next = instruction.next_ip();
            let goes_on = !ends_flow(instruction) && !is_call(instruction);
            falls_here = goes_on && moved.get(index + 1).is_some_and(|it| it.ip() == next);
            if goes_on && !falls_here {
                self.emit(next, 0, &[JUMP, 0, 0, 0, 0]);
                match self.before_syscalls.get(&next) {
                    Some(&hook) => self.link_last(hook),
                    None => self.link_last_to_module(next),
                }
            }
        }
        for (end, target) in branches {
            // A loop may go back to an `endbr64` that was not moved.
            let is_marker = survey.code(target).starts_with(&[0xf3, 0x0f, 0x1e, 0xfa]);
            let after_marker = || from_inside.get(&target.wrapping_add(4)).filter(|_| is_marker);
            let before_syscall = self.before_syscalls.get(&target);
            let inside = from_inside.get(&target).or_else(after_marker).or(before_syscall).copied();
            self.link(end - 4, end, inside.unwrap_or(target as u32));
            self.distances.extend(inside.is_none().then_some(end - 4));
        }
        from_outside
    }

    /// Emits a hook that goes on to a system call. It has to come before the code that leads there.
    pub fn add_before_syscall(&mut self, hook_call: &HookCall) {
        let hook = self.emit_hook_call(hook_call, false);
        self.emit(hook_call.address, 0, &[JUMP, 0, 0, 0, 0]);
        self.link_last_to_module(hook_call.address);
        self.before_syscalls.insert(hook_call.address, hook);
    }

    /// Emits the call of a hook, and returns the offset to jump to.
    fn emit_hook_call(
        &mut self,
        &HookCall { address, request, .. }: &HookCall,
        falls_here: bool,
    ) -> u32 {
        let label = size_of::<Label>();
        let skip = if falls_here { 2 } else { 0 };
        let entry_offset = (self.bytes.len() + skip + label).next_multiple_of(16);
        if falls_here {
            self.emit(address, 0, &[0xeb, (entry_offset - self.bytes.len() - skip) as u8]); // jmp over the label
        }
        self.bytes.resize(entry_offset - label, TRAP);
        let start = self.here();
        let hook = self.emit_label(request);
        self.emit(address, 0, &[0x48, 0x8d, 0xa4, 0x24, 0x78, 0xff, 0xff, 0xff]); // lea rsp, [rsp - 136]
        self.emit(address, 136, &[0x50]); // push rax
        self.emit(address, 144, &[0x48, 0x8d, 0x05, 6, 0, 0, 0]); // lea rax, [after the jump]
        self.emit(address, 144, &[0xff, 0x25, 0, 0, 0, 0]); // jmp [hook]
        self.link_last(hook);
        assert_eq!((self.here() - start) as usize, resume_offset::X86_64);
        self.emit(address, 136, &[0x48, 0x8d, 0xa4, 0x24, 136, 0, 0, 0]); // lea rsp, [rsp + 136]
        entry_offset as u32
    }

    fn emit_copy(&mut self, instruction: &Instruction, pushed: u16, bytes: &[u8]) {
        let start = self.here();
        self.emit(instruction.ip(), pushed, bytes);
        if instruction.is_ip_rel_memory_operand() {
            let mut decoder = Decoder::new(64, bytes, DecoderOptions::NONE);
            let copy = decoder.decode();
            let at = start + decoder.get_constant_offsets(&copy).displacement_offset() as u32;
            self.link(at, self.here(), instruction.ip_rel_memory_address() as u32);
            self.distances.push(at);
        }
    }

    /// Emits a branch in its long form, whose distance the caller fills in.
    fn emit_branch(&mut self, instruction: &Instruction, bytes: &[u8]) {
        let here = instruction.ip();
        if instruction.is_jcc_short_or_near() {
            let condition = instruction.condition_code() as u8 - ConditionCode::o as u8;
            self.emit(here, 0, &[0x0f, 0x80 + condition, 0, 0, 0, 0]);
            return;
        } else if !instruction.is_jmp_short_or_near() {
            // `loop` and `jrcxz` have only a short form, so they go to a jump that is otherwise skipped.
            self.emit(here, 0, &[&bytes[..bytes.len() - 1], &[2, 0xeb, 5]].concat());
        }
        self.emit(here, 0, &[JUMP, 0, 0, 0, 0]);
    }

    /// Emulates a call. The callee has to see the original return address, for unwinders and for
    /// its own use. A call that goes nowhere keeps the CPU's stack of return addresses in step.
    fn emit_call(&mut self, instruction: &Instruction, bytes: &[u8]) {
        let here = instruction.ip();
        self.emit(here, 0, &[0xe8, 8, 0, 0, 0]); // call over the address
        let address = self.here();
        self.addresses.push(address);
        self.bytes.extend(instruction.next_ip().to_le_bytes());
        self.emit(here, 8, &[0x48, 0x8d, 0x64, 0x24, 8]); // lea rsp, [rsp + 8]
        self.emit(here, 0, &[0xff, 0x35, 0, 0, 0, 0]); // push [address]
        self.link_last(address);
        if let Some(target) = branch_target(instruction) {
            self.emit(here, 8, &[JUMP, 0, 0, 0, 0]);
            self.link_last_to_module(target);
        } else {
            // An indirect call and an indirect jump differ in the byte after their opcode.
            let mut jump = bytes.to_vec();
            let opcode =
                jump.iter().position(|&byte| byte == 0xff).expect("it is an indirect call");
            jump[opcode + 1] ^= 0x30;
            self.emit_copy(instruction, 8, &jump);
        }
    }
}
