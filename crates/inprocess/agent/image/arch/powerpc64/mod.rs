//! All that is particular to little-endian PPC64, with the ELFv2 ABI.

pub mod hooks;
mod lttng;

pub use lttng::{INIT_THUNK_SIZE, VaList};

use core::arch::{asm, global_asm};
use core::ops::Range;

/// The numbers of system calls.
pub mod sysno {
    pub const READ: usize = 3;
    pub const CLOSE: usize = 6;
    pub const MMAP: usize = 90;
    pub const MPROTECT: usize = 125;
    pub const MUNMAP: usize = 91;
    pub const SIGPROCMASK: usize = 174;
    pub const MADVISE: usize = 205;
    pub const SHMAT: usize = 397;
    pub const SHMDT: usize = 398;
    pub const GETPID: usize = 20;
    pub const GETCWD: usize = 182;
    pub const GETPPID: usize = 64;
    pub const SIGALTSTACK: usize = 185;
    pub const PRCTL: usize = 171;
    pub const GETTID: usize = 207;
    pub const FUTEX: usize = 221;
    pub const CLOCK_GETTIME: usize = 246;
    pub const FACCESSAT: usize = 298;
    pub const OPENAT: usize = 286;
    pub const READLINKAT: usize = 296;
    pub const SECCOMP: usize = 358;
    pub const MEMBARRIER: usize = 365;
    pub const SIGACTION: usize = 173;
    pub const TIMER_CREATE: usize = 240;
    pub const TIMER_SETTIME: usize = 241;
    pub const TIMER_DELETE: usize = 244;
    pub const TGKILL: usize = 250;
    pub const MLOCK2: usize = 378;
    pub const PRLIMIT: usize = 325;
    pub const PROCESS_VM_READV: usize = 351;
}

pub const MAP_NORESERVE: usize = 0x40;
pub const RELOCATION_RELATIVE: u32 = 22;
pub const RELOCATION_THREAD_OFFSET: u32 = 73;
pub const VDSO_CLOCK: &[u8] = b"__kernel_clock_gettime";
/// In perf's numbering: r1, r30, r31, the program counter and the link register.
pub const SAVED_REGISTER_MASK: u64 = 1 << 1 | 0b111 << 30 | 1 << 36;
pub const SAVED_REGISTERS: usize = 5;
pub const SAVED_STACK_POINTER: usize = 0;
/// The offsets from the thread pointer at which libc may keep the thread's id.
pub const TID_SEARCH_RANGE: Range<isize> = -0x7780..-0x7000;

global_asm!(
    r#"
    .abiversion 2
    // For a function that is called through a pointer, which is then in r12.
    .macro function name, type=function
        .globl \name
        .type \name, %\type
    \name:
        .cfi_startproc
        addis 2, 12, .TOC.-\name@ha
        addi 2, 2, .TOC.-\name@l
    .endm
    .text
    .balign 4

    // Replaces an empty function of the loader's, so its callers count on their own r2.
    .globl tracewright_loader_hook
    .type tracewright_loader_hook, %function
    tracewright_loader_hook:
    .cfi_startproc
        mflr 0
        std 0, 16(1)
        stdu 1, -48(1)
        .cfi_def_cfa_offset 48
        .cfi_offset lr, 16
        std 2, 32(1)
        bcl 20, 31, 1f
    1:  mflr 2
        addis 2, 2, .TOC.-1b@ha
        addi 2, 2, .TOC.-1b@l
        bl {modules_changed}
        nop
        ld 2, 32(1)
        addi 1, 1, 48
        .cfi_def_cfa_offset 0
        ld 0, 16(1)
        mtlr 0
        .cfi_restore lr
        blr
    .cfi_endproc

    function tracewright_early_start, gnu_indirect_function
        b {early_start}
    .cfi_endproc

    // Called as start(image, environment, thread_local_block), before anything is relocated.
    function tracewright_static_start
        std 3, -8(1)
        std 4, -16(1)
        std 5, -24(1)
        addis 3, 2, tracewright_data@toc@ha
        addi 3, 3, tracewright_data@toc@l
        addis 4, 2, tracewright_data_end@toc@ha
        addi 4, 4, tracewright_data_end@toc@l
        sub 4, 4, 3
        li 5, 3
        li 0, {mprotect}
        sc
        bsolr
        ld 3, -8(1)
        ld 4, -16(1)
        ld 5, -24(1)
        addis 6, 2, tracewright_relocations@toc@ha
        addi 6, 6, tracewright_relocations@toc@l
        addis 7, 2, tracewright_relocations_end@toc@ha
        addi 7, 7, tracewright_relocations_end@toc@l
        b {static_start}
    .cfi_endproc

    .data
    .balign 8
    .globl tracewright_thread_offset
    .hidden tracewright_thread_offset
    tracewright_thread_offset:
        .quad tracewright_thread@tprel
    .text
    "#,
    modules_changed = sym crate::loader::modules_changed,
    early_start = sym crate::start::early_start,
    static_start = sym crate::start::static_start,

    mprotect = const sysno::MPROTECT,
);

unsafe extern "C" {
    static tracewright_thread_offset: usize;
}

/// Defines a function that passes its arguments and a number to `dispatch`, and jumps to the
/// result. Its callers are in other modules, and so restore r2 themselves.
macro_rules! interposer {
    ($name:ident, $number:expr, $dispatch:path) => {
        core::arch::global_asm!(
            concat!(".globl ", stringify!($name), "\n.type ", stringify!($name), ", %function"),
            concat!(stringify!($name), ":\n.cfi_startproc"),
            "1: addis 2, 12, .TOC.-1b@ha\naddi 2, 2, .TOC.-1b@l",
            concat!(".localentry ", stringify!($name), ", 8"),
            "mflr 0\nstd 0, 16(1)\nstdu 1, -96(1)\n.cfi_def_cfa_offset 96\n.cfi_offset lr, 16",
            ".irp n, 3, 4, 5, 6, 7, 8, 9, 10\nstd \\n, 8 + 8 * \\n(1)\n.endr",
            "addi 3, 1, 32\nli 4, {}\nbl {}\nnop\nmr 12, 3\nmtctr 12",
            ".irp n, 3, 4, 5, 6, 7, 8, 9, 10\nld \\n, 8 + 8 * \\n(1)\n.endr",
            "addi 1, 1, 96\n.cfi_def_cfa_offset 0\nld 0, 16(1)\nmtlr 0\n.cfi_restore lr",
            "bctr\n.cfi_endproc",
            const $number,
            sym $dispatch,
        );
    };
}
pub(crate) use interposer;

/// Calls a function with the caller's registers as a third argument, in the order of
/// [`SAVED_REGISTER_MASK`].
macro_rules! pass_registers {
    ($name:literal, $target:path) => {
        core::arch::global_asm!(
            concat!(".globl ", $name, "\n.type ", $name, ", %function\n", $name, ":"),
            ".cfi_startproc\n1: addis 2, 12, .TOC.-1b@ha\naddi 2, 2, .TOC.-1b@l",
            concat!(".localentry ", $name, ", 8"),
            "mflr 0\nstd 0, 16(1)\nmr 5, 1\nstdu 1, -80(1)\n.cfi_def_cfa_offset 80\n.cfi_offset lr, 16",
            "std 5, 32(1)\nstd 30, 40(1)\nstd 31, 48(1)\nstd 0, 56(1)\nstd 0, 64(1)",
            "addi 5, 1, 32\nbl {}\nnop",
            "addi 1, 1, 80\n.cfi_def_cfa_offset 0\nld 0, 16(1)\nmtlr 0\n.cfi_restore lr",
            "blr\n.cfi_endproc",
            sym $target,
        );
    };
}
pub(super) use pass_registers;

/// The body of a function that goes on to `{}`. With `site`, the fourth to sixth arguments become
/// the caller's return address, stack pointer and frame pointer.
#[cfg(waits)]
macro_rules! entry_stub {
    (@site) => {
        "mflr 6\nmr 7, 1\nmr 8, 31\n"
    };
    ($name:expr $(, $site:ident)?) => {
        concat!(
            ".cfi_startproc\n1: addis 2, 12, .TOC.-1b@ha\naddi 2, 2, .TOC.-1b@l\n.localentry ", $name, ", 8\n",
            $(crate::arch::entry_stub!(@$site),)?
            "b {}\n.cfi_endproc",
        )
    };
}
#[cfg(waits)]
pub(crate) use entry_stub;

/// # Safety
/// The call and its arguments must be sound for this process.
#[inline]
pub unsafe fn syscall(number: usize, [a, b, c, d, e, f]: [usize; 6]) -> isize {
    let result: usize;
    // SAFETY: the caller guarantees the call, and the kernel changes only these registers.
    unsafe {
        asm!("sc", "bns 2f", "neg 3, 3", "2:", inout("r0") number => _, inout("r3") a => result,
             inout("r4") b => _, inout("r5") c => _, inout("r6") d => _, inout("r7") e => _,
             inout("r8") f => _, out("r9") _, out("r10") _, out("r11") _, out("r12") _,
             out("cr0") _, out("ctr") _, out("xer") _, options(nostack));
    }
    result.cast_signed()
}

macro_rules! read_register {
    ($number:literal) => {{
        let value: usize;
        // SAFETY: it reads a register.
        unsafe { asm!(concat!("mr {}, ", $number), out(reg) value, options(nostack, nomem)) };
        value
    }};
}

#[inline(always)]
pub fn thread_storage() -> usize {
    // SAFETY: it is written only when the agent is relocated.
    thread_pointer().wrapping_add(unsafe { tracewright_thread_offset })
}

#[inline(always)]
pub fn thread_pointer() -> usize {
    read_register!(13)
}

#[inline(always)]
pub fn stack_pointer() -> usize {
    read_register!(1)
}

/// Makes code that has just been written fit to run.
pub fn sync_code(code: Range<usize>) {
    const LINE: usize = 128;
    let lines = || (code.start & !(LINE - 1)..code.end).step_by(LINE);
    // SAFETY: the lines are mapped, and their contents stay the same.
    unsafe {
        lines().for_each(|at| asm!("dcbst 0, {}", in(reg) at, options(nostack)));
        asm!("sync", options(nostack));
        lines().for_each(|at| asm!("icbi 0, {}", in(reg) at, options(nostack)));
        asm!("sync", "isync", options(nostack));
    }
}

pub fn trap() -> ! {
    // SAFETY: it raises SIGTRAP.
    unsafe { asm!("trap", options(noreturn)) }
}

/// Where in an empty function a jump to `target` goes, and its bytes. `None` if it is not empty.
pub fn jump_from_empty_function(
    address: usize,
    code: &[u8; 16],
    target: usize,
) -> Option<(usize, [u8; 4])> {
    const RETURN: u32 = 0x4e80_0020;
    let jump = hooks::add_displacement(hooks::JUMP, target.wrapping_sub(address) as u32);
    let fits = code.starts_with(&RETURN.to_le_bytes()) && address.abs_diff(target) < hooks::REACH;
    fits.then_some((address, jump.to_le_bytes()))
}

/// The registers of a sample, in perf's numbering.
pub const SAMPLED_REGISTER_MASK: u64 = ((1 << 33) - 1) | 1 << 36;
/// Which word of a signal's context has the stack pointer.
pub const CONTEXT_STACK_POINTER: usize = 30;

/// Returns which words of a signal's context hold the registers of a sample.
pub fn sampled_words() -> impl Iterator<Item = usize> {
    (29..62).chain([65])
}
