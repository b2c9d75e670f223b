//! PPC64's instructions, under the ELFv2 ABI.

use super::{Assembler, Machine, Reservation, Word};
use crate::flow::Flow;
use crate::stubs::Stubs;
use tracewright_binary::{Operator, Term};
use tracewright_channel::hooks::PPC64_STUB_FRAME;

const TOC: u32 = 2;
const CONDITIONS: u16 = 64;
const COUNT: u16 = 66;
const MOVE_R12_TO_COUNT: u32 = 0x7d89_03a6;
const JUMP_TO_COUNT: u32 = 0x4e80_0420;
const FRAME: u16 = PPC64_STUB_FRAME as u16;

mod opcode {
    pub const PREFIX: u32 = 1;
    pub const ADD: u32 = 14;
    pub const ADD_HIGH: u32 = 15;
    pub const BRANCH: u32 = 16;
    pub const SYSTEM_CALL: u32 = 17;
    pub const JUMP: u32 = 18;
    pub const TO_REGISTER: u32 = 19;
    pub const EXTENDED: u32 = 31;
    pub const LOAD: u32 = 58;
}

pub struct Ppc64;

impl Word {
    fn opcode(self) -> u32 {
        self.bits >> 26
    }

    fn links(self) -> bool {
        self.bits & 1 == 1
    }

    fn is_unconditional(self) -> bool {
        self.field(21, 5) & 0x14 == 0x14
    }
}

/// A term for whether a conditional branch is about to be taken, or `None` if it always is.
fn condition(word: Word) -> Option<Term> {
    let options = word.field(21, 5);
    let constant = |value: u32| Term::Constant(value.into());
    let bit = Term::Register(CONDITIONS).bits(31 - word.field(16, 5) as u8, 1, false);
    let is_last_turn = Term::Register(COUNT).with(Operator::Equal, constant(1));
    let tests = [(0x10, bit, options >> 3), (0x04, is_last_turn, options >> 1)].into_iter();
    let tests = tests
        .filter(|it| options & it.0 == 0)
        .map(|(_, term, wanted)| term.with(Operator::Equal, constant(wanted & 1)));
    tests.reduce(|a, b| a.with(Operator::And, b))
}

impl Machine for Ppc64 {
    fn flow(&self, word: Word, before: &[Word]) -> Flow {
        let is_relative = word.bits & 2 == 0;
        // A pointer to a function is always in r12.
        let moves_pointer = || {
            before
                .iter()
                .rfind(|it| it.is(0xfc1f_ffff, 0x7c09_03a6))
                .is_none_or(|it| it.bits == MOVE_R12_TO_COUNT)
        };
        match (word.opcode(), word.field(1, 10)) {
            (opcode::JUMP, _) if is_relative && word.links() => Flow::Call(Some(word.reach(2, 24))),
            (opcode::JUMP, _) if is_relative => {
                Flow::Jump { target: word.reach(2, 24), is_conditional: false }
            }
            (opcode::BRANCH, _) if is_relative && !word.links() => {
                Flow::Jump { target: word.reach(2, 14), is_conditional: true }
            }
            (opcode::TO_REGISTER, 16 | 528) if word.links() => Flow::Call(None),
            (opcode::TO_REGISTER, 16) => Flow::Return { pops: 0, condition: condition(word) },
            (opcode::TO_REGISTER, 528) if moves_pointer() => Flow::JumpByPointer,
            (opcode::TO_REGISTER, 528) => Flow::JumpByTable,
            _ => Flow::Next,
        }
    }

    fn reservation(&self, word: Word) -> Option<Reservation> {
        match (word.opcode(), word.field(1, 10)) {
            (opcode::EXTENDED, 20 | 52 | 84 | 116 | 276) => Some(Reservation::Load),
            (opcode::EXTENDED, 150 | 182 | 214 | 694 | 726) => Some(Reservation::Store),
            _ => None,
        }
    }

    fn checked_draw(&self, code: &[Word], _: &dyn Fn(u64) -> bool) -> Option<(usize, u16)> {
        // The addition takes a load, a sum, a store and a branch back.
        let [load, _, store, _, check, ..] = code else { return None };
        let register = load.field(21, 5);
        let is_atomic = self.reservation(*load) == Some(Reservation::Load)
            && self.reservation(*store) == Some(Reservation::Store);
        let is_checked = check.is(0xfc7f_ffff, 0x2820_0000 | register << 16); // cmpldi with 0
        (is_atomic && is_checked).then_some((4, register as u16))
    }

    fn references(&self, code: &[Word]) -> Vec<u64> {
        let [high, low, rest @ ..] = code else { return Vec::new() };
        let start = if high.field(16, 5) == 0 { 0 } else { high.address };
        let toc = start.wrapping_add_signed((high.signed(0, 16) << 16) + low.signed(0, 16));
        let highs = rest
            .iter()
            .filter(|word| word.opcode() == opcode::ADD_HIGH && word.field(16, 5) == TOC);
        let highs = highs
            .map(|word| (word.field(21, 5), toc.wrapping_add_signed(word.signed(0, 16) << 16)));
        let bases: Vec<_> = highs.chain([(TOC, toc)]).collect();
        let uses = rest.iter().filter(|word| matches!(word.opcode(), opcode::ADD | opcode::LOAD));
        let sums = uses.flat_map(|word| {
            bases
                .iter()
                .filter(|it| it.0 == word.field(16, 5))
                .map(|it| it.1.wrapping_add_signed(word.signed(0, 16)))
        });
        sums.collect()
    }

    fn assembler(&self) -> Option<&dyn Assembler> {
        Some(self)
    }
}

impl Assembler for Ppc64 {
    /// Looks for any use of the link register but a prologue's, which only copies it to r0 and
    /// stores that.
    fn reads_return_address(&self, code: &[Word]) -> bool {
        let is_call = |word: &&Word| {
            matches!(word.opcode(), opcode::JUMP | opcode::BRANCH | opcode::TO_REGISTER)
                && word.links()
        };
        let from_link = code
            .iter()
            .take_while(|word| !is_call(word))
            .skip_while(|word| !word.is(0xfc1f_ffff, 0x7c08_02a6));
        let mut until_stored = from_link.take(8);
        until_stored.next().is_some_and(|first| {
            first.field(21, 5) != 0 || until_stored.any(|it| it.is(0xffe0_ffff, 0x7c00_0378))
        })
    }

    fn can_move(&self, code: &[Word], place: usize) -> bool {
        let word = code[place];
        match (word.opcode(), word.field(1, 10)) {
            _ if place > 0 && code[place - 1].opcode() == opcode::PREFIX => false,
            (0 | opcode::PREFIX | opcode::SYSTEM_CALL, _) | (opcode::EXTENDED, 4) => false,
            (opcode::JUMP | opcode::BRANCH, _) => !matches!(self.flow(word, &[]), Flow::Next),
            (opcode::TO_REGISTER, 16 | 528) if word.links() => {
                word.is_unconditional() && word.field(1, 10) == 528
            }
            // `addpcis`
            (opcode::TO_REGISTER, extended) => extended & 31 != 2,
            _ => true,
        }
    }

    fn jump(&self, distance: u32) -> u32 {
        opcode::JUMP << 26 | distance & 0x03ff_fffc
    }

    fn emit_hook(&self, stubs: &mut Stubs, address: u64, hook: u32, last_before: Option<Word>) {
        stubs.emit_words(address, 0, &[0xf821_0001 | u32::from(FRAME.wrapping_neg())]); // stdu r1, -FRAME(r1)
        stubs.emit_words(address, FRAME, &[0xf961_0020, 0xf981_0028, 0x7d89_02a6, 0xf981_0030]); // r11, r12 and ctr go there
        stubs.own_addresses.push(stubs.here());
        let to_hook = hook.wrapping_sub(stubs.here() + 32);
        let code = [
            0x3960_0000,
            0x796b_07c6,
            0x656b_0000,
            0x616b_0020,                                      // r11 = after the jump
            0x3d8b_0000 | to_hook.wrapping_add(0x8000) >> 16, // addis r12, r11, hook@ha
            0xe98c_0000 | to_hook & 0xffff,                   // ld r12, hook@l(r12)
            MOVE_R12_TO_COUNT,
            JUMP_TO_COUNT,
        ];
        stubs.emit_words(address, FRAME, &code);
        // The callee has to see the original return address, which will lie after its jump.
        if last_before.is_some_and(|word| matches!(self.flow(word, &[]), Flow::Call(_))) {
            stubs.emit_words(address, FRAME, &[0xe98b_0020, 0x7d88_03a6]); // ld r12, 32(r11); mtlr r12
        }
        let restore = [
            0xe981_0030,
            MOVE_R12_TO_COUNT,
            0xe981_0028,
            0xe961_0020,
            0x3821_0000 | u32::from(FRAME),
        ];
        stubs.emit_words(address, FRAME, &restore);
    }

    fn emit_moved(&self, stubs: &mut Stubs, word: Word, jump_to: &dyn Fn(&mut Stubs, u64, u64)) {
        let here = word.address;
        let next = word.address + 4;
        match self.flow(word, &[]) {
            Flow::Jump { target, is_conditional } => {
                if is_conditional {
                    stubs.emit_words(here, 0, &[word.bits & !0xfffc | 8]);
                    jump_to(stubs, next, next);
                }
                jump_to(stubs, target, here);
            }
            Flow::Call(target) => {
                match target {
                    Some(target) => jump_to(stubs, target, here),
                    None => stubs.emit_words(here, 0, &[JUMP_TO_COUNT]),
                }
                stubs.emit_address(next);
            }
            _ => {
                stubs.emit_words(here, 0, &[word.bits]);
                jump_to(stubs, next, next);
            }
        }
    }
}
