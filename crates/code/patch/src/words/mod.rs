//! The machines whose instructions are all one word. A jump replaces just one, so any can be probed.

mod aarch64;
mod arm;
mod planner;
mod ppc64;
mod sweep;

pub(crate) use planner::plan;

use crate::Survey;
use crate::flow::{Flow, Line};
use crate::stubs::Stubs;
use std::ops::Range;
use tracewright_abi::Arch;

/// How far apart a reserving load and its store may be.
const LONGEST_RESERVATION: usize = 16;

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

    /// Where a distance that counts in words leads.
    fn reach(self, lowest: u32, width: u32) -> u64 {
        self.address.wrapping_add_signed(4 * self.signed(lowest, width))
    }
}

pub(crate) trait Machine {
    /// `before` ends with the instruction before it.
    fn flow(&self, word: Word, before: &[Word]) -> Flow;
    /// True for a load that reserves memory, and false for the store that ends that.
    fn reserves(&self, word: Word) -> Option<bool>;
    /// The addresses that a function's code may work out.
    fn mentions(&self, code: &[Word]) -> Vec<u64>;
    /// Of those that are data among the instructions.
    fn literals(&self, _: Word) -> Range<u64> {
        0..0
    }
    /// None where only the kernel probes code.
    fn assembler(&self) -> Option<&dyn Assembler>;
}

pub(crate) trait Assembler {
    fn reads_return_address(&self, code: &[Word]) -> bool;
    /// Whether the instruction at that place in a function can run elsewhere, after a hook.
    fn can_move(&self, code: &[Word], place: usize) -> bool;
    /// An unconditional one, by a distance that wraps.
    fn jump(&self, distance: u32) -> u32;
    /// From the label's end to where the stub has stepped back. `hook` is an offset in the stubs,
    /// and `last_before` is the instruction if that comes next.
    fn put_hook(&self, stubs: &mut Stubs, address: u64, hook: u32, last_before: Option<Word>);
    /// `jump_to` assembles a jump to an address, and is also told which address it stands for.
    fn put_moved(&self, stubs: &mut Stubs, word: Word, jump_to: &dyn Fn(&mut Stubs, u64, u64));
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
    fn put_words(&mut self, stands_for: u64, pushed: u16, words: &[u32]) {
        self.put(
            stands_for,
            pushed,
            &words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>(),
        );
    }

    /// An address in the module, as data.
    fn put_address(&mut self, address: u64) {
        self.addresses.push(self.here());
        self.bytes.extend(address.to_le_bytes());
    }
}

impl Survey {
    /// Without the data among them.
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

    pub(crate) fn lines_of_words(&self, machine: &dyn Machine, range: Range<u64>) -> Vec<Line> {
        let words = self.words(machine, range);
        let line = |(place, &word): (usize, &Word)| Line {
            address: word.address,
            next: word.address + 4,
            flow: machine.flow(word, &words[..place]),
        };
        words.iter().enumerate().map(line).collect()
    }

    /// A probe there would cancel the reservation each time, and the program would never get on.
    pub(crate) fn is_reserving(
        &self,
        machine: &dyn Machine,
        function: Range<u64>,
        address: u64,
    ) -> bool {
        let before = self.words(machine, function.start..address);
        let goes_on = |word: &&Word| machine.flow(**word, &[]).falls_through();
        let recent = before.iter().rev().take(LONGEST_RESERVATION).take_while(goes_on);
        recent.filter_map(|&word| machine.reserves(word)).next() == Some(true)
    }
}
