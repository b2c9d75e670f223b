//! The parts of the replacement for LTTng-UST that are particular to ARMv7.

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
    .set .Lthunk, 0
    .rept {thunks}
        mov r3, #.Lthunk
        b {before_constructors}
        .set .Lthunk, .Lthunk + 1
    .endr

    // Once pushed, the first four arguments lie just below the rest. `named` is how many are named,
    // negated if a va_list follows them.
    .macro text_function name, number, named
        .globl \name
        .type \name, %function
    \name:
        .fnstart
        .pad #16
        push {{r0-r3}}
        mov r1, sp
        .if \named > 0
            add r0, r1, #4 * \named
        .else
            ldr r0, [r1, #0 - 4 * \named]
        .endif
        .save {{r0, lr}}
        push {{r0, lr}}
        mov r0, #\number
        mov r2, sp
        mov r3, lr
        bl {trace}
        pop {{r0, lr}}
        add sp, sp, #16
        bx lr
        .fnend
    .endm
    "#,
    include_str!("../text_events.s"),
    thunks = const crate::lttng::early::THUNKS,
    before_constructors = sym crate::lttng::early::before_constructors,
    trace = sym crate::lttng::text::trace,
);
