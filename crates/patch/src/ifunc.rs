//! The symbol of an IFUNC is its resolver. Its calls go to whichever function that returns.

use crate::survey::{branch_target, mentioned};
use crate::{Functions, Refusal, Survey};
use iced_x86::{FlowControl, Instruction};
use tracewright_abi::ElfAddress;
use tracewright_binary::Binary;

impl Survey {
    /// Every function whose address the resolver takes, itself or in a helper that it calls.
    pub fn implementations(
        &self,
        binary: &Binary,
        functions: &Functions,
        resolver: usize,
    ) -> Result<Vec<usize>, Refusal> {
        let code = |index: usize| self.decode(functions.extent(index));
        let helpers = code(resolver).filter_map(|it| functions.starting_at(branch_target(&it)?));
        let takes_address = |it: &Instruction| it.flow_control() == FlowControl::Next;
        let instructions = helpers.chain([resolver]).flat_map(code).filter(takes_address);
        let mut found = Vec::new();
        for address in instructions.filter_map(|instruction| mentioned(&instruction)) {
            match functions.starting_at(self.pointers.get(&address).copied().unwrap_or(address)) {
                Some(function) => found.push(function),
                None if binary.read_up_to(ElfAddress(address), 7) == b"__vdso_" => {
                    return Err(Refusal::ChosenElsewhere);
                }
                None => {}
            }
        }
        found.sort_unstable();
        found.dedup();
        if found.is_empty() { Err(Refusal::ChosenElsewhere) } else { Ok(found) }
    }
}
