//! The call stubs of AArch64, ARM and PPC64, whose instructions are all one word long.

use crate::unwind_sections::PLT_SECTIONS;
use crate::{Binary, Error, Section};
use std::ops::Range;
use tracewright_abi::Arch;

/// The TOC pointer is this far into the GOT.
const TOC_OFFSET: u64 = 0x8000;

/// How many words a stub takes, and the slot that it jumps through.
type Decoded = Option<(usize, u64)>;

/// Whatever looks like a stub, with its slot. Only a relocation of the slot proves it one.
pub(super) fn stubs(binary: &Binary) -> Result<Vec<(Range<u64>, u64)>, Error> {
    let toc = binary.section(".got").map_or(0, |got| got.address.wrapping_add(TOC_OFFSET));
    let decode = |words: &[u32], address| match binary.arch() {
        Arch::Aarch64 => aarch64(words, address),
        Arch::Arm => arm(words, address as u32),
        _ => ppc64(words, toc),
    };
    let mut stubs = Vec::new();
    for Section { address, data } in sections(binary)? {
        let mut fields = binary.fields(&data);
        let words = Vec::from_iter(std::iter::from_fn(|| fields.u32()));
        let at = |position: usize| address.0.wrapping_add(4 * position as u64);
        let mut position = 0;
        while position < words.len() {
            let decoded = decode(&words[position..], at(position));
            stubs.extend(decoded.map(|(size, slot)| (at(position)..at(position + size), slot)));
            position += decoded.map_or(1, |(size, _)| size);
        }
    }
    Ok(stubs)
}

/// The sections that may hold stubs. PPC64's linkers put them among the functions that call them.
fn sections(binary: &Binary) -> Result<Vec<Section>, Error> {
    match binary.arch() {
        Arch::Ppc64 | Arch::Ppc64Le => binary.code_sections(),
        _ => PLT_SECTIONS.iter().filter_map(|it| binary.placed_section(it).transpose()).collect(),
    }
}

fn aarch64(words: &[u32], address: u64) -> Decoded {
    const BTI_C: u32 = 0xd503_245f;
    const BR_X17: u32 = 0xd61f_0220;
    let skipped = usize::from(words.first() == Some(&BTI_C));
    let [page, load, ref rest @ ..] = words[skipped..] else { return None };
    // adrp x16, page; ldr x17, [x16, offset]
    if page & 0x9f00_001f != 0x9000_0010 || load & 0xffc0_03ff != 0xf940_0211 {
        return None;
    }
    let jump = rest.iter().take(3).position(|&word| word == BR_X17)?;
    let pages = ((page >> 5 & 0x7ffff) << 2 | page >> 29 & 3).cast_signed() << 11 >> 11;
    let here = address.wrapping_add(4 * skipped as u64) & !0xfff;
    let slot = here.wrapping_add_signed(i64::from(pages) << 12) + u64::from(load >> 10 & 0xfff) * 8;
    Some((skipped + 3 + jump, slot))
}

/// Decodes an ARM stub. An instruction sees the program counter 8 bytes ahead.
fn arm(words: &[u32], address: u32) -> Decoded {
    // ldr ip, [pc, #4]; add ip, ip, pc; ldr pc, [ip]
    if let [0xe59f_c004, 0xe08c_c00f, 0xe59c_f000, offset, ..] = *words {
        return Some((4, address.wrapping_add(12).wrapping_add(offset).into()));
    }
    let mut slot = address.wrapping_add(8);
    for (position, &word) in words.iter().take(4).enumerate() {
        match (position, word >> 12) {
            // add ip, pc, #n; add ip, ip, #n
            (0, 0xe28fc) | (1.., 0xe28cc) => {
                slot = slot.wrapping_add((word & 0xff).rotate_right(2 * (word >> 8 & 0xf)));
            }
            // ldr pc, [ip, #n]!
            (1.., 0xe5bcf) => return Some((position + 1, slot.wrapping_add(word & 0xfff).into())),
            _ => break,
        }
    }
    None
}

fn ppc64(words: &[u32], toc: u64) -> Decoded {
    const MTCTR_R12: u32 = 0x7d89_03a6;
    const BCTR: u32 = 0x4e80_0420;
    const BNECTR: u32 = 0x4ce2_0420;
    const BCTRL: u32 = 0x4e80_0421;
    let immediate = |word: u32| i64::from(word as i16);
    // std r2, 24(r1), or 40(r1) under ELFv1
    let mut position = usize::from(matches!(words.first()?, 0xf841_0018 | 0xf841_0028));
    let mut base = 2;
    let mut slot = toc;
    // addis r11 or r12, r2, high
    if let Some(&high) = words.get(position).filter(|&word| matches!(word >> 16, 0x3d62 | 0x3d82)) {
        base = high >> 21 & 0x1f;
        slot = slot.wrapping_add_signed(immediate(high) << 16);
        position += 1;
    }
    // ld r12, low(base)
    let low =
        *words.get(position).filter(|&word| word & 0xffff_0003 == 0xe980_0000 | base << 16)?;
    let mut rest = words[position + 1..].iter().take(8);
    let to_counter = rest.by_ref().take(2).position(|&word| word == MTCTR_R12)?;
    let (to_jump, &jump) = rest.enumerate().find(|(_, it)| [BCTR, BNECTR, BCTRL].contains(it))?;
    let size = position + to_counter + to_jump + 3;
    (jump != BCTRL).then_some((size, slot.wrapping_add_signed(immediate(low))))
}
