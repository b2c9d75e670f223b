//! The hooks on AArch64. They keep every register and the flags. A timed function gets a thunk as
//! its return address.

use crate::hooks::slots::{self, Slot};
use core::arch::global_asm;
use core::mem::offset_of;
use tracewright_channel::hooks::{resume_offset, thunk};

/// How many bytes a jump can span, less a margin.
pub const REACH: usize = (1 << 27) - (1 << 16);
/// The DWARF numbers of the registers that hold a function's first arguments, and its result.
pub const ARGUMENTS: [u64; 6] = [0, 1, 2, 3, 4, 5];
pub const RESULT: u64 = 0;
pub const RESUME_OFFSET: usize = resume_offset::AARCH64;
pub const JUMP: u32 = 0x1400_0000;
const THUNKS_SIZE: usize = thunk::COUNT * thunk::SIZE;

/// The vector registers are in the [`Frame`], so nothing else is needed.
pub type Vectors = ();

#[repr(C)]
pub struct Frame {
    general: [u64; 30],
    pub return_address: usize,
    /// Where the stub resumes.
    pub target: usize,
    flags: [u64; 2],
    vectors: [[u64; 2]; 32],
    /// What the stub pushed: x16 and x17.
    scratch: [u64; 2],
}

impl Frame {
    /// Returns the program's stack pointer, which is the same at a call's entry and at its return.
    pub fn stack_pointer(&self) -> usize {
        core::ptr::from_ref(self).addr() + size_of::<Self>()
    }

    /// Returns the register with that DWARF number, or `None` if it was not saved.
    pub fn register(&self, number: u64, _: &Vectors) -> Option<u64> {
        match number as usize {
            scratch @ (16 | 17) => Some(self.scratch[scratch % 2]),
            30 => Some(self.return_address as u64),
            31 => Some(self.stack_pointer() as u64),
            vector @ 64.. => Some(self.vectors.get(vector - 64)?[0]),
            general => self.general.get(general).copied(),
        }
    }

    /// Unwinders look just before a return address, so it is not the thunk's first instruction.
    pub fn return_through(&mut self, thunk: usize) {
        self.return_address = thunk + 4;
    }

    pub fn word_for_thunk(&self) -> usize {
        0
    }

    /// The registers that the caller goes on with, at a return to that address.
    pub fn registers_after_return(&self, address: usize) -> [usize; super::SAVED_REGISTERS] {
        [self.general[29] as usize, address, self.stack_pointer(), address]
    }

    pub fn registers_at_entry(&self) -> [usize; super::SAVED_REGISTERS] {
        [self.general[29] as usize, self.return_address, self.stack_pointer(), self.target + 4]
    }
}

global_asm!(
    r#"
    .macro hook_each instruction
        .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30
            \instruction x\n, [sp, 8 * \n]
        .endr
        .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
            \instruction q\n, [sp, {vectors} + 16 * \n]
        .endr
    .endm

    // With x16 and x17 pushed. It keeps x17 too.
    .macro hook_call function
        sub sp, sp, {scratch}
        .cfi_adjust_cfa_offset {scratch}
        hook_each str
        str x17, [sp, {target}]
        .cfi_rel_offset x17, {target}
        .cfi_rel_offset x30, 240
        mrs x0, nzcv
        str x0, [sp, {flags}]
        mov x0, sp
        mov x1, sp
        bl \function
        ldr x0, [sp, {flags}]
        msr nzcv, x0
        hook_each ldr
        ldr x17, [sp, {target}]
        .cfi_same_value x17
        .cfi_same_value x30
        add sp, sp, {scratch}
        .cfi_adjust_cfa_offset -{scratch}
    .endm

    // A stub jumps here with the address at which it resumes in x17. Unwinders are led there.
    .macro hook name, function
        .globl \name
        .hidden \name
        .type \name, %function
    \name:
        .cfi_startproc
        .cfi_signal_frame
        .cfi_return_column x17
        .cfi_same_value x17
        hook_call \function
        br x17
        .cfi_endproc
        .size \name, . - \name
    .endm
    .text
    hook tracewright_hook, {enter}
    hook tracewright_point, {hit_point}

    // A thunk calls this when its function has returned. It goes on to the real return address.
    .globl tracewright_return
    .hidden tracewright_return
    .type tracewright_return, %function
    tracewright_return:
    .cfi_startproc
        stp x16, x17, [sp, -16]!
        .cfi_adjust_cfa_offset 16
        hook_call {leave}
        and x16, x30, -{thunk_size}
        add x16, x16, {thunks_size}
        ldr x30, [x16]
        ldp x16, x17, [sp], 16
        .cfi_adjust_cfa_offset -16
        ret
    .cfi_endproc
    .size tracewright_return, . - tracewright_return

    // One unwind entry covers all thunks, and finds each one's slot from the link register. Its frame
    // address is above the stack pointer: libgcc aborts if it is that of the function that returned.
    .section .sbss.thunks, "aw", %nobits
    .balign 65536
    .globl tracewright_thunks
    .hidden tracewright_thunks
    tracewright_thunks:
    .cfi_startproc simple
    .cfi_personality 0x1b, {personality}
        .cfi_def_cfa sp, 16
        // val_expression: sp is 16 below that
        .cfi_escape 0x16, 31, 2, 0x40, 0x1c
        // expression: x30 is saved at (x30 without its signature & -32) + the size of the thunks
        .cfi_escape 0x10, 30, 18, 0x8e, 0, 0x0e, 0xe0, 0xff, 0xff, 0xff, 0xff, 0xff, 0, 0, 0x1a
        .cfi_escape 0x0c, 0, 0, {thunks_size} >> 16, 0, 0x22
        .zero {thunks_size}
    .cfi_endproc
        .zero {slots_size}
    .text
    "#,
    enter = sym crate::hooks::calls::enter,
    hit_point = sym crate::hooks::calls::hit_point,
    leave = sym crate::hooks::calls::leave,
    personality = sym crate::hooks::thunk_personality,
    target = const offset_of!(Frame, target),
    flags = const offset_of!(Frame, flags),
    vectors = const offset_of!(Frame, vectors),
    scratch = const offset_of!(Frame, scratch),
    thunk_size = const thunk::SIZE,
    thunks_size = const THUNKS_SIZE,
    slots_size = const slots::SLOTS * size_of::<Slot>(),
);

const _: () = assert!(offset_of!(Slot, return_address) == 0 && THUNKS_SIZE & !0xff_0000 == 0);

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
    const CALL: u32 = 0x9400_0000;
    let distance = (&raw const tracewright_return).addr().wrapping_sub(address + 4);
    [0, add_displacement(CALL, distance as u32), 0, 0, 0, 0, 0, 0]
}

/// Returns a jump or a call whose target is `by` bytes further on.
pub fn add_displacement(instruction: u32, by: u32) -> u32 {
    const DISTANCE: u32 = (1 << 26) - 1;
    instruction & !DISTANCE | instruction.wrapping_add(by >> 2) & DISTANCE
}

/// No stub here holds its own address.
pub fn set_own_address(_: &mut [u32; 4], _: usize) {}

/// With a guarded control stack, a return to a thunk would be fatal.
pub fn has_shadow_stack() -> bool {
    let mut missing = 1usize;
    // SAFETY: `chkfeat` clears the bit if there is one, and does nothing on older processors.
    unsafe { core::arch::asm!("hint 40", inout("x16") missing, options(nomem, nostack)) };
    missing == 0
}

/// Returns one more than the stack pointer that a `longjmp` through the buffer goes to. A call from
/// there has that very stack pointer, and is left too.
///
/// # Safety
/// `buffer` is a `jmp_buf`.
pub unsafe fn jump_buffer_stack_pointer(buffer: usize) -> usize {
    // SAFETY: glibc and musl both keep it in the fourteenth word. glibc scrambles it with that key.
    1 + unsafe {
        *(buffer as *const usize).add(13) ^ crate::arch::libc().pointer_guard.as_ref().unwrap_or(&0)
    }
}
