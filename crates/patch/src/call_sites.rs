//! What the instruction before a return address called. After a tail call, that is not the function
//! that sees the address.

use crate::Functions;
use iced_x86::{Decoder, DecoderOptions, Mnemonic};
use tracewright_abi::ElfAddress;
use tracewright_binary::{Binary, Import};

#[derive(Debug, PartialEq)]
pub enum Called<'a> {
    /// By its place in [`Functions::all`].
    Function(usize),
    Import(&'a Import),
    Pointer,
    /// The kernel or `makecontext` put the address on the stack.
    Nothing,
}

impl Functions {
    pub fn called_before(&self, binary: &Binary, return_address: u64) -> Called<'_> {
        const LONGEST_CALL: u64 = 8;
        let start = return_address.saturating_sub(LONGEST_CALL);
        let Some(bytes) = binary.read(ElfAddress(start), (return_address - start) as usize) else {
            return Called::Pointer;
        };
        let readings = (0..bytes.len()).map(|skip| {
            Decoder::with_ip(64, &bytes[skip..], start + skip as u64, DecoderOptions::NONE).decode()
        });
        let mut called = Called::Nothing;
        for call in
            readings.filter(|it| it.mnemonic() == Mnemonic::Call && it.next_ip() == return_address)
        {
            let slot = call.is_ip_rel_memory_operand().then(|| call.ip_rel_memory_address());
            let target = call.is_call_near().then(|| call.near_branch64());
            if let Some(import) = slot.or(target).and_then(|address| self.imports.get(&address)) {
                return Called::Import(import);
            } else if let Some(function) = target.and_then(|target| self.starting_at(target)) {
                return Called::Function(function);
            }
            called = Called::Pointer;
        }
        called
    }
}
