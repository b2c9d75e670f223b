//! What the instruction before a return address called. After a tail call, that is not the function
//! that sees the address.

use crate::Functions;
use crate::flow::Flow;
use crate::words::{self, Machine, Word};
use iced_x86::{Decoder, DecoderOptions, Mnemonic};
use tracewright_abi::ElfAddress;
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

impl Functions {
    fn called_by_word(
        &self,
        machine: &dyn Machine,
        binary: &Binary,
        return_address: u64,
    ) -> Called<'_> {
        let address = return_address.wrapping_sub(4);
        // Thumb code is not decoded.
        let bytes = binary
            .read(ElfAddress(address), 4)
            .filter(|_| address.is_multiple_of(4))
            .and_then(|it| it.try_into().ok());
        match bytes
            .map(|bytes| machine.flow(Word { address, bits: u32::from_le_bytes(bytes) }, &[]))
        {
            Some(Flow::Call(Some(target))) if let Some(import) = self.imports.get(&target) => {
                Called::Import(import)
            }
            // A label there is a linker's stub, which may lead anywhere.
            Some(Flow::Call(Some(target)))
                if let Some(function) = self.starting_at(target)
                    && self.all[function].role() != Role::Label =>
            {
                Called::Function(function)
            }
            Some(Flow::Call(_)) | None => Called::Pointer,
            Some(_) => Called::Nothing,
        }
    }
    pub fn called_before(&self, binary: &Binary, return_address: u64) -> Called<'_> {
        const LONGEST_CALL: u64 = 8;
        if let Some(machine) = words::machine(binary.arch()) {
            return self.called_by_word(machine, binary, return_address);
        }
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
