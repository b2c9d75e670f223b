//! The parts of the replacement for LTTng-UST that are particular to x86-64.

use core::arch::global_asm;

pub const INIT_THUNK_SIZE: usize = 16;

#[derive(Clone)]
#[repr(C)]
pub struct VaList([usize; 3]);

global_asm!(
    r#"
    .text
    .balign {thunk_size}
    .globl tracewright_init_thunks
    .hidden tracewright_init_thunks
    tracewright_init_thunks:
    .cfi_startproc
    .set .Lthunk, 0
    .rept {thunks}
        .byte 0xb9  // mov ecx, number
        .long .Lthunk
        jmp {before_constructors}
        .balign {thunk_size}
        .set .Lthunk, .Lthunk + 1
    .endr
    .cfi_endproc

    // Takes the event's number in r10d, and in r11d how many arguments are named, negated if a
    // va_list follows them. Saves the argument registers as va_start does.
    .type tracewright_trace_text, @function
    tracewright_trace_text:
    .cfi_startproc
        sub rsp, 200
        .cfi_adjust_cfa_offset 200
        .set .Loffset, 0
        .irp register, rdi, rsi, rdx, rcx, r8, r9
            mov [rsp + .Loffset], \register
            .set .Loffset, .Loffset + 8
        .endr
        .irp number, 0, 1, 2, 3, 4, 5, 6, 7
            movaps [rsp + 48 + 16 * \number], xmm\number
        .endr
        lea eax, [8 * r11]
        mov [rsp + 176], eax
        mov dword ptr [rsp + 180], 48
        lea rax, [rsp + 208]
        mov [rsp + 184], rax
        mov [rsp + 192], rsp
        lea rdx, [rsp + 176]
        neg r11d
        js 2f
        mov rdx, [rsp + 8 * r11]
    2:  mov edi, r10d
        mov rsi, rsp
        mov rcx, [rsp + 200]
        call {trace}
        add rsp, 200
        .cfi_adjust_cfa_offset -200
        ret
    .cfi_endproc
    .size tracewright_trace_text, . - tracewright_trace_text

    .macro text_function name, number, named
        .globl \name
        .type \name, @function
    \name:
        .cfi_startproc
        mov r10d, \number
        mov r11d, \named
        jmp tracewright_trace_text
        .cfi_endproc
    .endm
    "#,
    include_str!("../text_events.s"),
    thunks = const crate::lttng::early::THUNKS,
    thunk_size = const INIT_THUNK_SIZE,
    before_constructors = sym crate::lttng::early::before_constructors,
    trace = sym crate::lttng::text::trace,
);

impl VaList {
    pub fn as_argument(&mut self) -> usize {
        core::ptr::from_mut(self).addr()
    }
}
