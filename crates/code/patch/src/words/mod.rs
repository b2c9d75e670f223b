//! The machines whose instructions all have 32 bits. A jump replaces just one, so any can be
//! probed.

mod aarch64;
mod arm;
mod planner;
mod ppc64;
mod sweep;

pub(crate) use planner::plan;

use crate::flow::{Flow, FlowInstruction};
use crate::stubs::Stubs;
use crate::{Functions, Survey};
use std::ops::Range;
use tracewright_abi::Arch;

/// How far apart a reserving load and its store may be.
const MAX_ATOMIC_SEQUENCE: usize = 16;
/// The function that AArch64's compilers call for a relaxed atomic addition.
const OUTLINED_ADDITION: &str = "__aarch64_ldadd8_relax";

/// An instruction, and its address.
#[derive(Clone, Copy)]
pub(crate) struct Word {
    pub address: u64,
    pub bits: u32,
}

impl Word {
    fn is(self, mask: u32, value: u32) -> bool {
        self.bits & mask == value
    }

    fn field(self, lowest: u32, width: u32) -> u32 {
        self.bits >> lowest & ((1 << width) - 1)
    }

    fn signed(self, lowest: u32, width: u32) -> i64 {
        (((self.bits >> lowest) << (32 - width)).cast_signed() >> (32 - width)).into()
    }

    /// The target of a branch whose distance, in words, is in this field.
    fn reach(self, lowest: u32, width: u32) -> u64 {
        self.address.wrapping_add_signed(4 * self.signed(lowest, width))
    }
}

/// The two ends of an atomic sequence.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reservation {
    /// The load-reserved, or load-exclusive, that starts it.
    Load,
    /// The store-conditional, or store-exclusive, that ends it.
    Store,
}

/// Decodes one machine's instructions.
pub(crate) trait Machine {
    /// Where an instruction sends control. `before` ends with the instruction before it.
    fn flow(&self, word: Word, before: &[Word]) -> Flow;
    /// Which end of an atomic sequence the instruction is, if it is either.
    fn reservation(&self, word: Word) -> Option<Reservation>;
    /// The addresses that a function's code may work out.
    fn references(&self, code: &[Word]) -> Vec<u64>;
    /// If the code starts with an atomic addition whose old value is checked against 0: the index of an
    /// instruction that may be probed after it, and the DWARF number of the register that has that value.
    fn checked_draw(&self, _: &[Word], _is_adder: &dyn Fn(u64) -> bool) -> Option<(usize, u16)> {
        None
    }
    /// The addresses of any literal that the instruction loads from among the code.
    fn literals(&self, _: Word) -> Range<u64> {
        0..0
    }
    /// The assembler for stubs, or `None` where only the kernel probes code.
    fn assembler(&self) -> Option<&dyn Assembler>;
}

/// Assembles one machine's stubs.
pub(crate) trait Assembler {
    fn reads_return_address(&self, code: &[Word]) -> bool;
    /// Whether the instruction at this index in a function can run from a stub, after a hook.
    fn can_move(&self, code: &[Word], place: usize) -> bool;
    /// Encodes an unconditional jump. The distance is in bytes, and wraps if it is negative.
    fn jump(&self, distance: u32) -> u32;
    /// Emits the call of a hook, from the label's end to where the stack is restored. `hook` is an
    /// offset in the stubs, and `last_before` is the moved instruction if that comes next.
    fn emit_hook(&self, stubs: &mut Stubs, address: u64, hook: u32, last_before: Option<Word>);
    /// Emits a moved instruction. `jump_to` emits a jump to its first address, which stands for the
    /// second.
    fn emit_moved(&self, stubs: &mut Stubs, word: Word, jump_to: &dyn Fn(&mut Stubs, u64, u64));
}

pub(crate) fn machine(arch: Arch) -> Option<&'static dyn Machine> {
    match arch {
        Arch::Aarch64 => Some(&aarch64::Aarch64),
        Arch::Arm => Some(&arm::Arm),
        Arch::Ppc64Le | Arch::Ppc64 => Some(&ppc64::Ppc64),
        Arch::X86_64 | Arch::I386 => None,
    }
}

impl Stubs<'_> {
    fn emit_words(&mut self, stands_for: u64, pushed: u16, words: &[u32]) {
        self.emit(
            stands_for,
            pushed,
            &words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>(),
        );
    }

    /// Emits an address in the module as data, for the agent to relocate.
    fn emit_address(&mut self, address: u64) {
        self.addresses.push(self.here());
        self.bytes.extend(address.to_le_bytes());
    }
}

impl Survey {
    /// The instructions in a range, without the literals among them.
    pub(crate) fn words(&self, machine: &dyn Machine, range: Range<u64>) -> Vec<Word> {
        let all = self.code(range.start).as_chunks().0.iter().zip(range.step_by(4));
        let mut words: Vec<_> = all
            .map(|(&bytes, address)| Word { address, bits: u32::from_le_bytes(bytes) })
            .collect();
        let mut data: Vec<_> =
            words.iter().flat_map(|&word| machine.literals(word).step_by(4)).collect();
        data.sort_unstable();
        words.retain(|word| data.binary_search(&word.address).is_err());
        words
    }

    /// As [`Self::draws_from`]. A draw counts if its function has worked out the counter's address by then.
    pub(crate) fn draws_of_words(
        &self,
        machine: &dyn Machine,
        functions: &Functions,
        addresses: &[u64],
    ) -> Vec<(u64, u16)> {
        let is_adder = |target| {
            let symbols =
                functions.starting_at(target).into_iter().flat_map(|it| &functions.all[it].symbols);
            symbols.map(|symbol| symbol.name()).any(|name| name == OUTLINED_ADDITION)
        };
        let mut found = Vec::new();
        for function in 0..functions.all.len() {
            let code = self.words(machine, functions.extent(function));
            for index in 0..code.len() {
                if let Some((after, register)) = machine.checked_draw(&code[index..], &is_adder)
                    && machine.references(&code[..index]).iter().any(|it| addresses.contains(it))
                {
                    found.push((code[index + after].address, register));
                }
            }
        }
        found
    }

    pub(crate) fn instructions_of_words(
        &self,
        machine: &dyn Machine,
        range: Range<u64>,
    ) -> Vec<FlowInstruction> {
        let words = self.words(machine, range);
        let line = |(place, &word): (usize, &Word)| FlowInstruction {
            address: word.address,
            next: word.address + 4,
            flow: machine.flow(word, &words[..place]),
        };
        words.iter().enumerate().map(line).collect()
    }

    /// Whether the address is inside an atomic sequence. A probe there would cancel the reservation
    /// each time, and the program would loop for ever.
    pub(crate) fn is_in_atomic_sequence(
        &self,
        machine: &dyn Machine,
        function: Range<u64>,
        address: u64,
    ) -> bool {
        let before = self.words(machine, function.start..address);
        let goes_on = |word: &&Word| machine.flow(**word, &[]).falls_through();
        let recent = before.iter().rev().take(MAX_ATOMIC_SEQUENCE).take_while(goes_on);
        recent.filter_map(|&word| machine.reservation(word)).next() == Some(Reservation::Load)
    }
}
