//! 32-bit x86, System V ABI.

use super::{Calls, Chain, CloneGap, Machine, Pushed};
use crate::plan::Gap;
use crate::row::{Row, Rule};

const EAX: u16 = 0;
const EDX: u16 = 2;
const EBX: u16 = 3;
const ESP: u16 = 4;
const EBP: u16 = 5;
const ESI: u16 = 6;
const EDI: u16 = 7;
const EIP: u16 = 8;

pub(super) const MACHINE: Machine = Machine {
    sp: ESP,
    fp: EBP,
    pc: Some(EIP),
    callee_saved: 1 << EBX | 1 << EBP | 1 << ESI | 1 << EDI,
    red_zone: 0,
    largest_signal_frame: 16 << 10,
    chain: Chain::Records { caller_fp: 0, return_address: 4, caller_sp: 8 },
    plt_row,
    syscall_result: EAX,
    calls: Calls::Pushed(Pushed {
        following: None,
        corrected_row: Some(|code, offset| {
            row_in_thunk(code, offset).or(row_in_memcpy(code, offset))
        }),
        clone_gap,
        exception_register: EAX,
        // A fiber returns into the middle of `makecontext`, and not to a function's start.
        is_fiber_base: |_| Ok(false),
    }),
};

/// The row of a function that has put `depth` bytes on the stack since it was called.
fn row_at_depth(depth: i64) -> Row {
    Row::new(ESP, depth + 4, Rule::At(-4))
}

/// lld's stubs have no FDE. Each has 16 bytes, and the first is the header that calls the loader.
fn plt_row(section: &[u8], offset: usize) -> Option<Row> {
    let stub = section.get(offset - offset % 16..)?;
    let depth = match (stub, offset % 16) {
        // push GOT+4; jmp *GOT+8
        ([0xff, 0x35 | 0xb3, ..], 0) => 4,
        ([0xff, 0x35 | 0xb3, ..], 6) => 8,
        // jmp *slot; push $offset; jmp header
        ([0xff, 0x25 | 0xa3, ..], 0 | 6) => 0,
        ([0xff, 0x25 | 0xa3, ..], 11) => 4,
        _ => return None,
    };
    Some(row_at_depth(depth))
}

/// Position-independent code calls `__x86.get_pc_thunk.bx` all the time, and the copy in the C
/// runtime's start-up files has no FDE. It is `mov (%esp),%ebx; ret`.
fn row_in_thunk(code: &[u8], offset: usize) -> Option<Row> {
    let is_frameless = matches!(code.get(offset..)?, [0x8b, _, 0x24, 0xc3, ..] | [0xc3, ..]);
    is_frameless.then(|| row_at_depth(0))
}

/// The plain `memcpy` of glibc pushes eax around its copy, and its FDE does not say so:
///
/// ```text
/// push %eax; mov %ecx,%eax; shr $2,%ecx; and $3,%eax; rep movsl; mov %eax,%ecx; rep movsb; pop %eax
/// ```
fn row_in_memcpy(code: &[u8], offset: usize) -> Option<Row> {
    const COPY: &[u8] = b"\x50\x89\xc8\xc1\xe9\x02\x83\xe0\x03\xf3\xa5\x89\xc1\xf3\xa4\x58";
    let mut starts = offset.saturating_sub(COPY.len() - 1)..offset;
    starts.any(|start| code[start..].starts_with(COPY)).then(|| {
        // It keeps its caller's edi and esi in eax and edx.
        let mut row = row_at_depth(4);
        row.rules.extend([(ESI, Rule::In(EDX)), (EDI, Rule::At(-8))]);
        row
    })
}

/// The FDE of `clone` ends just before its `int $0x80`. The parent pops registers after that.
fn clone_gap(gap: &Gap) -> Option<CloneGap> {
    match (gap.length, gap.offset) {
        (..32, 0) => Some(CloneGap::ParentOnly),
        (..32, 2) => Some(CloneGap::ParentOrChild),
        _ => None,
    }
}
