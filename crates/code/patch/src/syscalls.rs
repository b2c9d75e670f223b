//! Finds the instructions that make system calls, on x86-64 and AArch64.

use crate::{Functions, Survey};
use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess,
    Register,
};
use std::ops::Range;
use tracewright_abi::Arch;
use tracewright_binary::{Binary, Error};

const SYSCALL: [u8; 2] = [0x0f, 0x05];
const SVC: [u8; 4] = 0xd400_0001_u32.to_le_bytes();
/// How many instructions before a call are searched for its number.
const LOOKBACK: usize = 16;

/// An instruction that makes a system call.
#[derive(Clone, Copy)]
pub struct SyscallSite {
    /// Its ELF address.
    pub address: u64,
    /// The address of the instruction after it.
    pub next: u64,
    /// The number of the call, if it is always the same one.
    pub number: Option<u32>,
    /// It is `int 0x80`, whose calls have the numbers of 32-bit programs.
    pub is_narrow: bool,
}

fn is_narrow_call(instruction: &Instruction) -> bool {
    instruction.mnemonic() == Mnemonic::Int && instruction.immediate8() == 0x80
}

fn is_system_call(instruction: &Instruction) -> bool {
    instruction.mnemonic() == Mnemonic::Syscall || is_narrow_call(instruction)
}

/// A function's addresses. glibc ends the unwind entry of `clone` just before its system call, so
/// such a function goes on to the next. `code` gives the bytes from an address on.
fn reach<'a>(functions: &Functions, index: usize, code: impl Fn(u64) -> &'a [u8]) -> Range<u64> {
    let extent = functions.extent(index);
    match functions.all.get(index + 1) {
        Some(next) if code(extent.end).starts_with(&SYSCALL) => extent.start..next.address,
        _ => extent,
    }
}

/// The indices of the functions that make system calls. This is much quicker than a [`Survey`], which
/// most modules then do not need.
pub fn functions_with_syscalls<'a>(
    binary: &Binary,
    functions: impl Fn() -> &'a Functions,
) -> Result<Vec<usize>, Error> {
    let is_x86 = binary.arch() == Arch::X86_64;
    let mut found = Vec::new();
    for section in binary.code_sections()? {
        let start = section.address.0;
        let code =
            |at: u64| section.data.get(at.wrapping_sub(start) as usize..).unwrap_or_default();
        let patterns: &[&[u8]] = if is_x86 { &[&SYSCALL, &[0xcd, 0x80]] } else { &[&SVC] };
        let offsets = patterns.iter().flat_map(|it| memchr::memmem::find_iter(&section.data, it));
        let mut candidates =
            Vec::from_iter(offsets.filter_map(|at| functions().around(start + at as u64)));
        candidates.sort_unstable();
        candidates.dedup();
        found.extend(candidates.into_iter().filter(|&index| {
            let range = reach(functions(), index, code);
            let bytes = code(range.start);
            let bytes = &bytes[..bytes.len().min((range.end - range.start) as usize)];
            match is_x86 {
                true => Decoder::new(64, bytes, DecoderOptions::NONE)
                    .iter()
                    .any(|it| is_system_call(&it)),
                false => bytes.as_chunks().0.contains(&SVC),
            }
        }));
    }
    Ok(found)
}

impl Survey {
    pub(crate) fn reach_of_x86(&self, functions: &Functions, index: usize) -> Range<u64> {
        reach(functions, index, |address| self.code(address))
    }

    /// The system calls of one function, in order of address.
    pub fn syscall_sites(&self, functions: &Functions, index: usize) -> Vec<SyscallSite> {
        if self.machine.is_some() {
            let all = functions.extent(index).step_by(4);
            let calls = all.take_while(|&at| !self.code(at).is_empty());
            let site = |address| SyscallSite {
                address,
                next: address + 4,
                number: self.number_on_aarch64(address),
                is_narrow: false,
            };
            return calls.filter(|&at| self.code(at).starts_with(&SVC)).map(site).collect();
        }
        let code: Vec<_> = self.decode(self.reach_of_x86(functions, index)).collect();
        let calls = code.iter().enumerate().filter(|(_, it)| is_system_call(it));
        let site = |(place, call): (usize, &Instruction)| SyscallSite {
            address: call.ip(),
            next: call.next_ip(),
            number: self.number_on_x86(&code[..place]),
            is_narrow: is_narrow_call(call),
        };
        calls.map(site).collect()
    }

    /// The constant that the straight code at the end of `before` leaves in `eax`.
    fn number_on_x86(&self, before: &[Instruction]) -> Option<u32> {
        let mut factory = InstructionInfoFactory::new();
        for it in before.iter().rev().take(LOOKBACK) {
            let goes_on =
                matches!(it.flow_control(), FlowControl::Next | FlowControl::ConditionalBranch);
            (goes_on && !self.is_branched_to(it.next_ip())).then_some(())?;
            let mut used = factory.info(it).used_registers().iter();
            if used.any(|used| {
                used.register().full_register() == Register::RAX && used.access() != OpAccess::Read
            }) {
                matches!(it.op0_register(), Register::EAX | Register::RAX).then_some(())?;
                return match it.mnemonic() {
                    Mnemonic::Xor if it.op1_register() == it.op0_register() => Some(0),
                    Mnemonic::Mov => Some(it.try_immediate(1).ok()? as u32),
                    _ => None,
                };
            }
        }
        None
    }

    /// The constant that the straight code before `call` leaves in `x8`.
    fn number_on_aarch64(&self, call: u64) -> Option<u32> {
        const MOVE_TO_X8: u32 = 0x5280_0008;
        const BRANCHES: u32 = 0b101;
        for next in (4..=call).rev().step_by(4).take(LOOKBACK) {
            let bits = u32::from_le_bytes(*self.code(next - 4).first_chunk()?);
            (!self.is_branched_to(next) && bits >> 26 & 7 != BRANCHES).then_some(())?;
            if bits & 0x7fe0_001f == MOVE_TO_X8 {
                return Some(bits >> 5 & 0xffff);
            }
            // An instruction may write any of the registers that it names.
            [0, 5, 10, 16].iter().all(|field| bits >> field & 31 != 8).then_some(())?;
        }
        None
    }
}
