//! Rows for PLT stubs that have no FDE: lld's, mold's, and those of static executables.

use super::row_at_depth;
use crate::row::Row;

/// Every linker's stubs start on such a boundary, or push nothing.
const STUB_SIZE: usize = 16;

pub(super) fn row(section: &[u8], offset: usize) -> Option<Row> {
    let mut at = offset - offset % STUB_SIZE;
    // A header that opens with `push GOT+8` is entered with the relocation index already pushed.
    // mold's opens by pushing that index itself, from r11.
    let mut depth = if at == 0 && section.starts_with(&[0xff, 0x35]) { 8 } else { 0 };
    while at <= offset {
        let (length, pushed) = decode(section.get(at..)?)?;
        if at == offset {
            return Some(row_at_depth(depth));
        }
        at += length;
        depth += pushed;
    }
    None
}

/// An instruction's length, and how many bytes it pushes.
fn decode(code: &[u8]) -> Option<(usize, i64)> {
    Some(match code {
        [0xf3, 0x0f, 0x1e, 0xfa, ..] => (4, 0), // endbr64
        [0xff, 0x25, ..] => (6, 0),             // jmp *slot(%rip)
        [0xf2, 0xff, 0x25, ..] => (7, 0),       // bnd jmp *slot(%rip)
        [0xe9, ..] => (5, 0),                   // jmp header
        [0xf2, 0xe9, ..] => (6, 0),             // bnd jmp header
        [0x41, 0xbb, ..] => (6, 0),             // mov $index,%r11d
        [0x66, 0x90, ..] => (2, 0),             // padding between 8-byte stubs
        [0x90 | 0xcc, ..] => (1, 0),            // likewise
        [0x68, ..] => (5, 8),                   // push $index
        [0x41, 0x53, ..] => (2, 8),             // push %r11
        [0xff, 0x35, ..] => (6, 8),             // push slot(%rip)
        _ => return None,
    })
}
