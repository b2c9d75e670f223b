//! What the instruction before a return address called. After a tail call, that is not the function
//! that sees the address.

use crate::Functions;
use crate::flow::Flow;
use crate::words::{self, Word};
use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic};
use tracewright_abi::{Arch, ElfAddress};
use tracewright_binary::{Binary, Import, Role};

#[derive(Debug, PartialEq)]
pub enum Called<'a> {
    /// By its place in [`Functions::all`].
    Function(usize),
    Import(&'a Import),
    Pointer,
    /// The kernel or `makecontext` put the address on the stack.
    Nothing,
}

/// Each way to read the bytes before a return address as a call: its target, or the slot that has
/// that, and whether it is the target.
fn calls_before(binary: &Binary, return_address: u64) -> Vec<Option<(u64, bool)>> {
    const LONGEST_CALL: u64 = 8;
    if let Some(machine) = words::machine(binary.arch()) {
        let address = return_address.wrapping_sub(4);
        // Thumb code is not decoded.
        let bytes = binary.read(ElfAddress(address), 4).filter(|_| address.is_multiple_of(4));
        let bytes = bytes.and_then(|it| it.try_into().ok());
        return match bytes
            .map(|bytes| machine.flow(Word { address, bits: u32::from_le_bytes(bytes) }, &[]))
        {
            Some(Flow::Call(target)) => vec![target.map(|target| (target, true))],
            Some(_) => Vec::new(),
            None => vec![None],
        };
    }
    let start = return_address.saturating_sub(LONGEST_CALL);
    let Some(bytes) = binary.read(ElfAddress(start), (return_address - start) as usize) else {
        return vec![None];
    };
    let readings = (0..bytes.len()).map(|skip| {
        Decoder::with_ip(64, &bytes[skip..], start + skip as u64, DecoderOptions::NONE).decode()
    });
    let calls =
        readings.filter(|it| it.mnemonic() == Mnemonic::Call && it.next_ip() == return_address);
    let aim = |call: Instruction| {
        let slot = call.is_ip_rel_memory_operand().then(|| (call.ip_rel_memory_address(), false));
        slot.or(call.is_call_near().then(|| (call.near_branch64(), true)))
    };
    calls.map(aim).collect()
}

/// Where the call before a return address went, if it names the place.
pub fn direct_callee(binary: &Binary, return_address: u64) -> Option<u64> {
    calls_before(binary, return_address).into_iter().flatten().find(|it| it.1).map(|it| it.0)
}

impl Functions {
    pub fn called_before(&self, binary: &Binary, return_address: u64) -> Called<'_> {
        let calls = calls_before(binary, return_address);
        // Off x86-64, a label there is a linker's stub, which may lead anywhere.
        let is_real = |function: &usize| {
            binary.arch() == Arch::X86_64 || self.all[*function].role() != Role::Label
        };
        let known = calls.iter().flatten().find_map(|&(address, is_target)| {
            let function = || self.starting_at(address).filter(|it| is_target && is_real(it));
            self.imports
                .get(&address)
                .map(Called::Import)
                .or_else(|| function().map(Called::Function))
        });
        known.unwrap_or(if calls.is_empty() { Called::Nothing } else { Called::Pointer })
    }
}
