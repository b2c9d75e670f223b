//! The parts of the replacement for LTTng-UST that are particular to AArch64.

use core::arch::global_asm;

pub const INIT_THUNK_SIZE: usize = 8;

#[derive(Clone)]
#[repr(C)]
pub struct VaList([usize; 4]);

impl VaList {
    pub fn as_argument(&mut self) -> usize {
        core::ptr::from_mut(self).addr()
    }
}

global_asm!(
    r#"
    .text
    .balign 8
    .globl tracewright_init_thunks
    .hidden tracewright_init_thunks
    tracewright_init_thunks:
    .cfi_startproc
    .set .Lthunk, 0
    .rept {thunks}
        mov x3, .Lthunk
        b {before_constructors}
        .set .Lthunk, .Lthunk + 1
    .endr
    .cfi_endproc

    // Takes the event's number in x9, and in x10 how many arguments are named, negated if a va_list
    // follows them. Saves the argument registers as va_start does.
    .type tracewright_trace_text, %function
    tracewright_trace_text:
    .cfi_startproc
        stp x0, x1, [sp, -240]!
        .cfi_adjust_cfa_offset 240
        stp x2, x3, [sp, 16]
        stp x4, x5, [sp, 32]
        stp x6, x7, [sp, 48]
        stp q0, q1, [sp, 64]
        stp q2, q3, [sp, 96]
        stp q4, q5, [sp, 128]
        stp q6, q7, [sp, 160]
        str x30, [sp, 224]
        .cfi_rel_offset x30, 224
        add x0, sp, 240
        add x1, sp, 64
        add x2, sp, 192
        stp x0, x1, [sp, 192]
        str x2, [sp, 208]
        lsl x0, x10, 3
        sub x0, x0, 64
        mov w1, -128
        stp w0, w1, [sp, 216]
        negs x10, x10
        b.mi 1f
        ldr x2, [sp, x10, lsl 3]
    1:  mov x0, x9
        mov x1, sp
        mov x3, x30
        bl {trace}
        ldr x30, [sp, 224]
        .cfi_restore x30
        add sp, sp, 240
        .cfi_adjust_cfa_offset -240
        ret
    .cfi_endproc
    .size tracewright_trace_text, . - tracewright_trace_text

    .macro text_function name, number, named
        .globl \name
        .type \name, %function
    \name:
        .cfi_startproc
        mov x9, \number
        mov x10, \named
        b tracewright_trace_text
        .cfi_endproc
    .endm
    "#,
    include_str!("../text_events.s"),
    thunks = const crate::lttng::early::THUNKS,
    before_constructors = sym crate::lttng::early::before_constructors,
    trace = sym crate::lttng::text::trace,
);
