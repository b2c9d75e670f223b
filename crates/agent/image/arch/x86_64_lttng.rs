//! The parts of the stand-in for LTTng-UST that are particular to x86-64.

use crate::lttng::abi::Tracepoint;
use core::arch::global_asm;

const THUNK_SIZE: usize = 16;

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

    // A program may have its own copy of the tracepoint, so the table names it by its symbol.
    .macro text_event provider, event, function, v_function, number, named
        .text
        text_function \function, \number, \named
        text_function \v_function, \number, -\named
        .section .rodata
    7:  .asciz "\provider"
    8:  .asciz "\event"
        .section .data.tracepoints, "aw"
        .balign 8
        .globl lttng_ust_tracepoint_\provider\()___\event
        .type lttng_ust_tracepoint_\provider\()___\event, @object
        .size lttng_ust_tracepoint_\provider\()___\event, 56
    lttng_ust_tracepoint_\provider\()___\event:
        .quad 56, 7b, 8b, 0, 0, 0, 8b
        .section .data.table, "aw"
        .quad lttng_ust_tracepoint_\provider\()___\event
        .text
    .endm

    .section .data.table, "aw"
    .balign 8
    .globl tracewright_text_tracepoints
    .hidden tracewright_text_tracepoints
    tracewright_text_tracepoints:
    .macro level name, number
        text_event lttng_ust_tracelog, LTTNG_UST_TRACEPOINT_LOGLEVEL_\name, lttng_ust__tracelog_LTTNG_UST_TRACEPOINT_LOGLEVEL_\name, lttng_ust__vtracelog_LTTNG_UST_TRACEPOINT_LOGLEVEL_\name, \number, 4
    .endm
    level EMERG, 0
    level ALERT, 1
    level CRIT, 2
    level ERR, 3
    level WARNING, 4
    level NOTICE, 5
    level INFO, 6
    level DEBUG_SYSTEM, 7
    level DEBUG_PROGRAM, 8
    level DEBUG_PROCESS, 9
    level DEBUG_MODULE, 10
    level DEBUG_UNIT, 11
    level DEBUG_FUNCTION, 12
    level DEBUG_LINE, 13
    level DEBUG, 14
    text_event lttng_ust_tracef, event, lttng_ust__tracef, lttng_ust__vtracef, 15, 1
    "#,
    thunks = const crate::lttng::early::THUNKS,
    thunk_size = const THUNK_SIZE,
    before_constructors = sym crate::lttng::early::before_constructors,
    trace = sym crate::lttng::text::trace,
);

unsafe extern "C" {
    fn tracewright_init_thunks();
    static tracewright_text_tracepoints: [usize; 16];
}

/// A `DT_INIT` function that passes its number on as a fourth argument.
pub fn init_thunk(number: usize) -> usize {
    tracewright_init_thunks as *const () as usize + THUNK_SIZE * number
}

/// Those of tracelog, by level, and then tracef's.
pub fn text_tracepoints() -> &'static [Option<&'static Tracepoint>; 16] {
    // SAFETY: the table above holds the addresses of 16 tracepoints, or nulls in a static program.
    unsafe { &*(&raw const tracewright_text_tracepoints).cast() }
}
