//! The hooks on PPC64. They keep every register and the red zone. A timed function gets a thunk as
//! its return address.

use crate::hooks::slots::{self, Slot};
use core::arch::global_asm;
use core::mem::offset_of;
use tracewright_channel::hooks::{PPC64_STUB_FRAME, resume_offset, thunk};

/// How many bytes a jump can span, less a margin.
pub const REACH: usize = (1 << 25) - (1 << 16);
/// The DWARF numbers of the registers that hold a function's first arguments, and its result.
pub const ARGUMENTS: [u64; 6] = [3, 4, 5, 6, 7, 8];
pub const RESULT: u64 = 3;
pub const RESUME_OFFSET: usize = resume_offset::PPC64;
pub const JUMP: u32 = 0x4800_0000;
const THUNKS_SIZE: usize = thunk::COUNT * thunk::SIZE;
const FRAME_HEADER: usize = 32;

/// The vector registers are in the [`Frame`], so nothing else is needed.
pub type Vectors = ();

#[repr(C)]
pub struct Frame {
    general: [u64; 32],
    pub return_address: usize,
    /// Where the stub resumes.
    pub target: usize,
    conditions: u64,
    exceptions: u64,
    /// Those that a call may change. The first half of each of the first 32 is a float register.
    vectors: [[u64; 2]; 52],
    stub_header: [u8; FRAME_HEADER],
    /// What the stub saved: r11, r12 and the count register.
    scratch: [u64; 3],
}

impl Frame {
    /// Returns the program's stack pointer, which is the same at a call's entry and at its return.
    pub fn stack_pointer(&self) -> usize {
        self.stub_header.as_ptr().addr() + PPC64_STUB_FRAME
    }

    /// Returns the register with that DWARF number, or `None` if it was not saved.
    pub fn register(&self, number: u64, _: &Vectors) -> Option<u64> {
        match number as usize {
            1 => Some(self.stack_pointer() as u64),
            scratch @ (11 | 12) => Some(self.scratch[scratch - 11]),
            float @ 32..64 => Some(self.vectors[float - 32][0]),
            64 => Some(self.conditions),
            65 => Some(self.return_address as u64),
            66 => Some(self.scratch[2]),
            general => self.general.get(general).copied(),
        }
    }

    /// Unwinders look just before a return address, so it is not the thunk's first instruction.
    pub fn return_through(&mut self, thunk: usize) {
        self.return_address = thunk + 4;
    }

    /// The TOC pointer, which is also the caller's unless that restores its own.
    pub fn word_for_thunk(&self) -> usize {
        self.general[2] as usize
    }

    /// The registers that the caller goes on with, at a return to that address.
    pub fn registers_after_return(&self, address: usize) -> [usize; super::SAVED_REGISTERS] {
        let [.., r30, r31] = self.general.map(|it| it as usize);
        [self.stack_pointer(), r30, r31, address, address]
    }

    /// As they are where the stub resumes.
    pub fn registers_at_entry(&self) -> [usize; super::SAVED_REGISTERS] {
        let [.., r30, r31] = self.general.map(|it| it as usize);
        [self.stub_header.as_ptr().addr(), r30, r31, self.target, self.return_address]
    }
}

global_asm!(
    r#"
    .macro hook_each vector, general
        .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49, 50, 51
            li 12, {vectors} + 16 * \n
            \vector \n, 1, 12
        .endr
        .irp n, 0, 2, 3, 4, 5, 6, 7, 8, 9, 10, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
            \general \n, {header} + 8 * \n(1)
        .endr
    .endm

    // Below a stub's frame. It keeps r11 too.
    .macro hook_call function
        stdu 1, -{size}(1)
        .cfi_adjust_cfa_offset {size}
        hook_each stxvd2x, std
        std 11, {target}(1)
        mflr 0
        std 0, {return_address}(1)
        .cfi_rel_offset 11, {target}
        .cfi_rel_offset lr, {return_address}
        mfcr 0
        std 0, {conditions}(1)
        mfxer 0
        std 0, {exceptions}(1)
        bcl 20, 31, 1f
    1:  mflr 2
        addis 2, 2, .TOC.-1b@ha
        addi 2, 2, .TOC.-1b@l
        addi 3, 1, {header}
        mr 4, 3
        bl \function
        nop
        ld 0, {conditions}(1)
        mtcr 0
        ld 0, {exceptions}(1)
        mtxer 0
        ld 0, {return_address}(1)
        mtlr 0
        ld 11, {target}(1)
        .cfi_same_value 11
        .cfi_same_value lr
        hook_each lxvd2x, ld
        addi 1, 1, {size}
        .cfi_adjust_cfa_offset -{size}
    .endm

    // A stub jumps here with the address at which it resumes in r11. Unwinders are led there.
    .macro hook name, function
        .globl \name
        .hidden \name
        .type \name, %function
    \name:
        .cfi_startproc
        .cfi_signal_frame
        .cfi_return_column 11
        .cfi_same_value 11
        hook_call \function
        mtctr 11
        bctr
        .cfi_endproc
        .size \name, . - \name
    .endm
    .text
    .balign 4
    hook tracewright_hook, {enter}
    hook tracewright_point, {hit_point}

    // A thunk calls this when its function has returned. It goes on to the real return address.
    .globl tracewright_return
    .hidden tracewright_return
    .type tracewright_return, %function
    tracewright_return:
    .cfi_startproc
        stdu 1, -{stub_frame}(1)
        .cfi_adjust_cfa_offset {stub_frame}
        std 11, 32(1)
        std 12, 40(1)
        mfctr 12
        std 12, 48(1)
        hook_call {leave}
        mflr 12
        clrrdi 12, 12, 5
        addis 12, 12, {thunks_size} >> 16
        ld 12, 0(12)
        mtlr 12
        ld 12, 48(1)
        mtctr 12
        ld 12, 40(1)
        ld 11, 32(1)
        addi 1, 1, {stub_frame}
        .cfi_adjust_cfa_offset -{stub_frame}
        blr
    .cfi_endproc
    .size tracewright_return, . - tracewright_return

    // expression: (lr & -32) + the size of the thunks
    .macro hook_slot
        .cfi_escape 0x92, 65, 0, 0x09, 0xe0, 0x1a, 0x0c, 0, 0, {thunks_size} >> 16, 0, 0x22
    .endm

    // One unwind entry covers all thunks, and finds each one's slot from the link register. Its frame
    // address is above the stack pointer: libgcc aborts if it is that of the function that returned.
    .section .sbss.thunks, "aw", %nobits
    .balign 65536
    .globl tracewright_thunks
    .hidden tracewright_thunks
    tracewright_thunks:
    .cfi_startproc simple
    .cfi_personality 0x1b, {personality}
        .cfi_def_cfa 1, 16
        // val_expression: r1 is 16 below that
        .cfi_escape 0x16, 1, 2, 0x40, 0x1c
        // expression: lr is saved in the slot
        .cfi_escape 0x10, 65, 12
        hook_slot
        // expression: r2 is saved at 24(r1) if the caller goes on with `ld r2, 24(r1)`, or else in the slot
        .cfi_escape 0x10, 2, 28
        hook_slot
        .cfi_escape 0x12, 0x06, 0x94, 4, 0x0c, 0x18, 0, 0x41, 0xe8, 0x2e, 0x28, 1, 0, 0x13, 0x23, 8
        .zero {thunks_size}
    .cfi_endproc
        .zero {slots_size}
    .text
    "#,
    enter = sym crate::hooks::calls::enter,
    hit_point = sym crate::hooks::calls::hit_point,
    leave = sym crate::hooks::calls::leave,
    personality = sym crate::hooks::thunk_personality,
    header = const FRAME_HEADER,
    return_address = const FRAME_HEADER + offset_of!(Frame, return_address),
    target = const FRAME_HEADER + offset_of!(Frame, target),
    conditions = const FRAME_HEADER + offset_of!(Frame, conditions),
    exceptions = const FRAME_HEADER + offset_of!(Frame, exceptions),
    vectors = const FRAME_HEADER + offset_of!(Frame, vectors),
    size = const FRAME_HEADER + offset_of!(Frame, stub_header),
    stub_frame = const PPC64_STUB_FRAME,
    thunks_size = const THUNKS_SIZE,
    slots_size = const slots::SLOTS * size_of::<Slot>(),
);

const _: () = assert!(offset_of!(Slot, return_address) == 0 && offset_of!(Slot, for_thunk) == 8);
const _: () = assert!(THUNKS_SIZE & !0xff_0000 == 0 && thunk::SIZE == 32);

unsafe extern "C" {
    static tracewright_hook: u8;
    static tracewright_point: u8;
    static tracewright_return: u8;
    static tracewright_thunks: u8;
}

pub fn hook_addresses() -> [usize; 3] {
    [&raw const tracewright_hook, &raw const tracewright_point, &raw const tracewright_hook]
        .map(<*const u8>::addr)
}

pub fn thunks_address() -> usize {
    (&raw const tracewright_thunks).addr()
}

#[inline]
pub fn thunk_at(address: usize) -> [u32; thunk::SIZE / 4] {
    const CALL: u32 = JUMP | 1;
    let distance = (&raw const tracewright_return).addr().wrapping_sub(address + 4);
    [0, add_displacement(CALL, distance as u32), 0, 0, 0, 0, 0, 0]
}

/// Returns a jump or a call whose target is `by` bytes further on.
pub fn add_displacement(instruction: u32, by: u32) -> u32 {
    const DISTANCE: u32 = (1 << 26) - 4;
    instruction & !DISTANCE | instruction.wrapping_add(by) & DISTANCE
}

/// These are `li`, a shift, `oris` and `ori`, at `place`. The last holds how far beyond that to
/// point.
pub fn set_own_address([high, _, middle, low]: &mut [u32; 4], place: usize) {
    let address = place + (*low & 0xffff) as usize;
    for (instruction, shift) in [(high, 32), (middle, 16), (low, 0)] {
        *instruction = *instruction & !0xffff | (address >> shift) as u32 & 0xffff;
    }
}

pub fn has_shadow_stack() -> bool {
    false
}

/// Returns one more than the stack pointer that a `longjmp` through the buffer goes to. A call from
/// there has that very stack pointer, and is left too.
///
/// # Safety
/// `buffer` is a `jmp_buf`.
pub unsafe fn jump_buffer_stack_pointer(buffer: usize) -> usize {
    const GUARD: isize = -0x7018;
    let buffer = buffer as *const usize;
    let guard = super::thread_pointer().wrapping_add_signed(GUARD);
    // SAFETY: musl keeps it in the third word. glibc keeps it in the first, scrambled with a key
    // from the thread's header.
    unsafe {
        if crate::arch::libc().stack_end.is_null() {
            *buffer.add(2) + 1
        } else {
            (*buffer ^ *(guard as *const usize)) + 1
        }
    }
}
