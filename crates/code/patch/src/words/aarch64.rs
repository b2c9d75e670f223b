//! AArch64's instructions.

use super::{Assembler, Machine, Reservation, Word};
use crate::flow::Flow;
use crate::stubs::Stubs;

const LINK: u32 = 30;
const NOP: u32 = 0xd503_201f;

pub struct Aarch64;

/// The lowest bit and the width of a conditional branch's distance.
fn conditional(word: Word) -> Option<(u32, u32)> {
    match () {
        _ if word.is(0xff00_0000, 0x5400_0000) || word.is(0x7e00_0000, 0x3400_0000) => {
            Some((5, 19))
        }
        _ => word.is(0x7e00_0000, 0x3600_0000).then_some((5, 14)),
    }
}

/// What `adr` or `adrp` gives.
fn address_taken(word: Word) -> Option<u64> {
    let distance = word.signed(5, 19) << 2 | i64::from(word.field(29, 2));
    match word.bits & 0x9f00_0000 {
        0x1000_0000 => Some(word.address.wrapping_add_signed(distance)),
        0x9000_0000 => Some((word.address & !0xfff).wrapping_add_signed(distance << 12)),
        _ => None,
    }
}

fn is_literal_load(word: Word) -> bool {
    word.is(0x3b00_0000, 0x1800_0000)
}

fn is_plain_pointer_call(word: Word) -> bool {
    word.is(0xffff_fc1f, 0xd63f_0000)
}

impl Machine for Aarch64 {
    fn flow(&self, word: Word, before: &[Word]) -> Flow {
        // A switch adds its table's entry to a label.
        let adds_to_target =
            |it: &Word| it.is(0xff00_0000, 0x8b00_0000) && it.field(0, 5) == word.field(5, 5);
        match conditional(word) {
            Some((lowest, width)) => {
                Flow::Jump { target: word.reach(lowest, width), is_conditional: true }
            }
            _ if word.is(0xfc00_0000, 0x1400_0000) => {
                Flow::Jump { target: word.reach(0, 26), is_conditional: false }
            }
            _ if word.is(0xfc00_0000, 0x9400_0000) => Flow::Call(Some(word.reach(0, 26))),
            _ if word.is(0xfeff_f000, 0xd63f_0000) => Flow::Call(None),
            _ if word.is(0xffff_f000, 0xd65f_0000) => Flow::Return { pops: 0, condition: None },
            _ if !word.is(0xfeff_f000, 0xd61f_0000) => Flow::Next,
            _ if before.iter().rev().take(4).any(adds_to_target) => Flow::JumpByTable,
            _ => Flow::JumpByPointer,
        }
    }

    fn reservation(&self, word: Word) -> Option<Reservation> {
        word.is(0x3f80_0000, 0x0800_0000).then_some(if word.field(22, 1) == 1 {
            Reservation::Load
        } else {
            Reservation::Store
        })
    }

    fn checked_draw(&self, code: &[Word], is_adder: &dyn Fn(u64) -> bool) -> Option<(usize, u16)> {
        let [draw, check, ..] = code else { return None };
        let register = match self.flow(*draw, &[]) {
            Flow::Call(Some(target)) if is_adder(target) => 0,
            _ if draw.is(0xffe0_fc00, 0xf820_0000) => draw.field(0, 5), // ldadd
            _ => return None,
        };
        check.is(0xfe00_001f, 0xb400_0000 | register).then_some((1, register as u16)) // cbz or cbnz
    }

    fn references(&self, code: &[Word]) -> Vec<u64> {
        let bases: Vec<_> = code
            .iter()
            .filter_map(|&word| Some((word.field(0, 5), address_taken(word)?)))
            .collect();
        let uses = code.iter().filter_map(|&word| match word.bits & 0xffc0_0000 {
            0x9100_0000 => Some((word.field(5, 5), word.field(10, 12))),
            0xf940_0000 => Some((word.field(5, 5), 8 * word.field(10, 12))),
            _ => None,
        });
        let sums = uses.flat_map(|(register, offset)| {
            bases
                .iter()
                .filter(move |it| it.0 == register)
                .map(move |it| it.1.wrapping_add(offset.into()))
        });
        let whole = code
            .iter()
            .filter(|word| word.field(31, 1) == 0)
            .filter_map(|&word| address_taken(word));
        sums.chain(whole).collect()
    }

    fn assembler(&self) -> Option<&dyn Assembler> {
        Some(self)
    }
}

impl Assembler for Aarch64 {
    /// Looks for an instruction that copies the link register, or strips its signature.
    fn reads_return_address(&self, code: &[Word]) -> bool {
        code.iter().any(|word| word.is(0xffff_ffe0, 0xaa1e_03e0) || word.bits == 0xd503_20ff)
    }

    fn can_move(&self, code: &[Word], place: usize) -> bool {
        let word = code[place];
        // A thread waits or traps in these, where its own unwinder may be asked to start.
        let traps = word.is(0xff00_0000, 0xd400_0000) || word.bits >> 16 == 0;
        // A hook keeps only the low 16 bytes of a vector register, and no predicate.
        let has_long_vectors = place > 0 && code.iter().any(|it| it.is(0x1e00_0000, 0x0400_0000));
        let is_odd_load =
            is_literal_load(word) && (word.field(26, 1) == 1 || word.field(0, 5) == 31);
        let is_odd_call = matches!(self.flow(word, &[]), Flow::Call(None))
            && (!is_plain_pointer_call(word) || word.field(5, 5) == LINK);
        !(traps || has_long_vectors || is_odd_load || is_odd_call)
    }

    fn jump(&self, distance: u32) -> u32 {
        0x1400_0000 | distance >> 2 & 0x03ff_ffff
    }

    fn emit_hook(&self, stubs: &mut Stubs, address: u64, hook: u32, _: Option<Word>) {
        stubs.emit_words(address, 0, &[0xa9bf_47f0]); // stp x16, x17, [sp, -16]!
        let pages = ((stubs.here() + 4) >> 12).wrapping_neg();
        let code = [
            0x1000_0091,                                                    // adr x17, after the jump
            0x9000_0010 | (pages & 3) << 29 | (pages >> 2 & 0x7_ffff) << 5, // adrp x16, the stubs
            0xf940_0210 | (hook / 8) << 10,                                 // ldr x16, [x16, hook]
            0xd61f_0200,                                                    // br x16
            0xa8c1_47f0, // ldp x16, x17, [sp], 16
        ];
        stubs.emit_words(address, 16, &code);
    }

    fn emit_moved(&self, stubs: &mut Stubs, word: Word, jump_to: &dyn Fn(&mut Stubs, u64, u64)) {
        let here = word.address;
        let next = word.address + 4;
        let register = word.field(0, 5);
        let set = |stubs: &mut Stubs, register: u32, address| {
            stubs.emit_words(here, 0, &[0x5800_0040 | register, self.jump(12)]); // ldr, and a jump over its literal
            stubs.emit_address(address);
        };
        match (self.flow(word, &[]), conditional(word)) {
            (Flow::Jump { target, .. }, Some((lowest, width))) => {
                stubs.emit_words(
                    here,
                    0,
                    &[word.bits & !(((1 << width) - 1) << lowest) | 2 << lowest],
                );
                jump_to(stubs, next, next);
                return jump_to(stubs, target, here);
            }
            (Flow::Jump { target, .. }, None) => return jump_to(stubs, target, here),
            // The callee has to see the original return address.
            (Flow::Call(target), _) => {
                set(stubs, LINK, next);
                return match target {
                    Some(target) => jump_to(stubs, target, here),
                    None => stubs.emit_words(here, 0, &[word.bits & !(1 << 21)]),
                };
            }
            _ if let Some(address) = address_taken(word) => set(stubs, register, address),
            _ if is_literal_load(word) => {
                match [0xb940_0000, 0xf940_0000, 0xb980_0000].get(word.field(30, 2) as usize) {
                    Some(load) => {
                        set(stubs, register, word.reach(5, 19));
                        stubs.emit_words(here, 0, &[load | register << 5 | register]);
                    }
                    None => stubs.emit_words(here, 0, &[NOP]),
                }
            }
            _ => stubs.emit_words(here, 0, &[word.bits]),
        }
        jump_to(stubs, next, next);
    }
}
