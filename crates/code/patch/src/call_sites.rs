//! What the instruction before a return address called. After a tail call, that is not the function
//! that sees the address.

use crate::Functions;
use crate::flow::Flow;
use crate::words::{self, Word};
use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic};
use tracewright_abi::{Arch, ElfAddress};
use tracewright_binary::{Binary, Import, Role};

/// What a call instruction calls.
#[derive(Debug, PartialEq)]
pub enum Called<'a> {
    /// A function of the same module, by its index in [`Functions::all`].
    Function(usize),
    /// An import, through the PLT or the GOT.
    Import(&'a Import),
    /// Whatever a pointer held, or a target that cannot be identified.
    Pointer,
    /// No call precedes the address. The kernel or `makecontext` put it on the stack.
    Nothing,
}

/// The address that a call instruction names.
#[derive(Clone, Copy)]
enum CallOperand {
    /// The callee itself.
    Target(u64),
    /// A slot in memory that holds the callee's address.
    Slot(u64),
}

/// Each way to decode the bytes before a return address as a call. `None` stands for a call that
/// names no address, or that cannot be decoded.
fn calls_before(binary: &Binary, return_address: u64) -> Vec<Option<CallOperand>> {
    const MAX_CALL_SIZE: u64 = 8;
    if let Some(machine) = words::machine(binary.arch()) {
        let address = return_address.wrapping_sub(4);
        // Thumb code is not decoded.
        let bytes = binary.read(ElfAddress(address), 4).filter(|_| address.is_multiple_of(4));
        let bytes = bytes.and_then(|it| it.try_into().ok());
        return match bytes
            .map(|bytes| machine.flow(Word { address, bits: u32::from_le_bytes(bytes) }, &[]))
        {
            Some(Flow::Call(target)) => vec![target.map(CallOperand::Target)],
            Some(_) => Vec::new(),
            None => vec![None],
        };
    }
    let start = return_address.saturating_sub(MAX_CALL_SIZE);
    let Some(bytes) = binary.read(ElfAddress(start), (return_address - start) as usize) else {
        return vec![None];
    };
    let decodings = (0..bytes.len()).map(|skip| {
        Decoder::with_ip(64, &bytes[skip..], start + skip as u64, DecoderOptions::NONE).decode()
    });
    let calls =
        decodings.filter(|it| it.mnemonic() == Mnemonic::Call && it.next_ip() == return_address);
    let aim = |call: Instruction| {
        let slot = call
            .is_ip_rel_memory_operand()
            .then(|| CallOperand::Slot(call.ip_rel_memory_address()));
        slot.or(call.is_call_near().then(|| CallOperand::Target(call.near_branch64())))
    };
    calls.map(aim).collect()
}

/// The target of the direct call before a return address, or `None` if there is no such call. Both
/// are ELF addresses.
pub fn direct_callee(binary: &Binary, return_address: u64) -> Option<u64> {
    calls_before(binary, return_address).into_iter().flatten().find_map(|operand| match operand {
        CallOperand::Target(target) => Some(target),
        CallOperand::Slot(_) => None,
    })
}

impl Functions {
    /// What the instruction before `return_address`, an ELF address, calls.
    pub fn called_before(&self, binary: &Binary, return_address: u64) -> Called<'_> {
        let calls = calls_before(binary, return_address);
        // On other machines than x86-64, a label there is a linker's stub, which may lead anywhere.
        let is_real = |function: &usize| {
            binary.arch() == Arch::X86_64 || self.all[*function].role() != Role::Label
        };
        let known = calls.iter().flatten().find_map(|&operand| {
            let (CallOperand::Target(address) | CallOperand::Slot(address)) = operand;
            let is_target = matches!(operand, CallOperand::Target(_));
            let function = || self.starting_at(address).filter(|it| is_target && is_real(it));
            self.imports
                .get(&address)
                .map(Called::Import)
                .or_else(|| function().map(Called::Function))
        });
        known.unwrap_or(if calls.is_empty() { Called::Nothing } else { Called::Pointer })
    }
}
