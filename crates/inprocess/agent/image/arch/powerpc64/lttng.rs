//! The parts of the replacement for LTTng-UST that are particular to PPC64.

use core::arch::global_asm;

pub const INIT_THUNK_SIZE: usize = 8;

#[derive(Clone)]
#[repr(C)]
pub struct VaList(usize);

impl VaList {
    pub fn as_argument(&mut self) -> usize {
        self.0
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
        li 6, .Lthunk
        b 1f
        .set .Lthunk, .Lthunk + 1
    .endr
    // r12 is the thunk's address.
    1:  sldi 0, 6, 3
        sub 12, 12, 0
        addis 2, 12, .TOC.-tracewright_init_thunks@ha
        addi 2, 2, .TOC.-tracewright_init_thunks@l
        b {before_constructors}
    .cfi_endproc

    // Takes the event's number in r11, and in r12 how many arguments are named, negated if a va_list
    // follows them. Only the caller of a variadic function leaves room for the arguments.
    .type tracewright_trace_text, %function
    tracewright_trace_text:
    .cfi_startproc
        mflr 0
        std 0, 16(1)
        stdu 1, -80(1)
        .cfi_def_cfa_offset 80
        .cfi_offset lr, 16
        .irp n, 3, 4, 5, 6, 7
            std \n, 8 + 8 * \n(1)
        .endr
        sldi. 12, 12, 3
        blt 2f
        .irp n, 3, 4, 5, 6, 7, 8, 9, 10
            std \n, 88 + 8 * \n(1)
        .endr
        addi 3, 1, 112
        add 3, 3, 12
        std 3, 64(1)
        li 12, -32
    2:  mr 3, 11
        addi 4, 1, 32
        sub 5, 4, 12
        mr 6, 0
        bl {trace}
        nop
        addi 1, 1, 80
        .cfi_def_cfa_offset 0
        ld 0, 16(1)
        mtlr 0
        .cfi_restore lr
        blr
    .cfi_endproc
    .size tracewright_trace_text, . - tracewright_trace_text

    .macro text_function name, number, named
        .globl \name
        .type \name, %function
    \name:
        .cfi_startproc
        addis 2, 12, .TOC.-\name@ha
        addi 2, 2, .TOC.-\name@l
        .localentry \name, 8
        li 11, \number
        li 12, \named
        b tracewright_trace_text
        .cfi_endproc
    .endm
    "#,
    include_str!("../text_events.s"),
    thunks = const crate::lttng::early::THUNKS,
    before_constructors = sym crate::lttng::early::before_constructors,
    trace = sym crate::lttng::text::trace,
);
