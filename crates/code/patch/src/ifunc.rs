//! The symbol of an IFUNC is its resolver. Its calls go to whichever function that returns.

use crate::flow::Flow;
use crate::{Functions, Refusal, Survey};
use tracewright_abi::ElfAddress;
use tracewright_binary::Binary;

impl Survey {
    /// The functions that an IFUNC's resolver may choose: all whose address it takes, itself or in
    /// a helper that it calls.
    pub fn implementations(
        &self,
        binary: &Binary,
        functions: &Functions,
        resolver: usize,
    ) -> Result<Vec<usize>, Refusal> {
        let helpers =
            self.instructions(functions.extent(resolver)).into_iter().filter_map(|line| match line
                .flow
            {
                Flow::Call(Some(target)) | Flow::Jump { target, .. } => {
                    functions.starting_at(target)
                }
                _ => None,
            });
        let references =
            helpers.chain([resolver]).map(|it| functions.extent(it)).flat_map(|code| {
                match self.machine {
                    Some(machine) => machine.references(&self.words(machine, code)),
                    None => self.references_of_x86(code),
                }
            });
        let mut found = Vec::new();
        let is_of_vdso = |name: Vec<u8>| name.starts_with(b"__vdso_") || name == b"__kernel_";
        for address in references {
            match functions.starting_at(self.pointers.get(&address).copied().unwrap_or(address)) {
                Some(function) => found.push(function),
                None if is_of_vdso(binary.read_up_to(ElfAddress(address), 9)) => {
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
