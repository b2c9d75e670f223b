//! All that is particular to AArch64.

pub mod hooks;
mod lttng;

pub use lttng::{INIT_THUNK_SIZE, VaList};

use core::arch::{asm, global_asm};
use core::ops::Range;

/// The numbers of system calls.
pub mod sysno {
    pub const READ: usize = 63;
    pub const CLOSE: usize = 57;
    pub const MMAP: usize = 222;
    pub const MPROTECT: usize = 226;
    pub const MUNMAP: usize = 215;
    pub const SIGPROCMASK: usize = 135;
    pub const MADVISE: usize = 233;
    pub const SHMAT: usize = 196;
    pub const SHMDT: usize = 197;
    pub const GETPID: usize = 172;
    pub const GETCWD: usize = 17;
    pub const GETPPID: usize = 173;
    pub const SIGALTSTACK: usize = 132;
    pub const PRCTL: usize = 167;
    pub const GETTID: usize = 178;
    pub const FUTEX: usize = 98;
    pub const CLOCK_GETTIME: usize = 113;
    pub const FACCESSAT: usize = 48;
    pub const OPENAT: usize = 56;
    pub const READLINKAT: usize = 78;
    pub const SECCOMP: usize = 277;
    pub const MEMBARRIER: usize = 283;
    pub const SIGACTION: usize = 134;
    pub const TIMER_CREATE: usize = 107;
    pub const TIMER_SETTIME: usize = 110;
    pub const TIMER_DELETE: usize = 111;
    pub const TGKILL: usize = 131;
    pub const MLOCK2: usize = 284;
    pub const PRLIMIT: usize = 261;
    pub const PROCESS_VM_READV: usize = 270;
}

pub const MAP_NORESERVE: usize = 0x4000;
pub const RELOCATION_RELATIVE: u32 = 1027;
pub const RELOCATION_THREAD_OFFSET: u32 = 1030;
pub const VDSO_CLOCK: &[u8] = b"__kernel_clock_gettime";
/// In perf's numbering: x29, x30, sp and pc.
pub const SAVED_REGISTER_MASK: u64 = 0b1111 << 29;
pub const SAVED_REGISTERS: usize = 4;
pub const SAVED_STACK_POINTER: usize = 2;
/// The offsets from the thread pointer at which libc may keep the thread's id.
pub const TID_SEARCH_RANGE: Range<isize> = -1792..0;

global_asm!(
    r#"
    .macro function name
        .globl \name
        .type \name, %function
    \name:
    .endm
    .macro address register, symbol
        adrp \register, \symbol
        add \register, \register, :lo12:\symbol
    .endm
    .text
    function tracewright_loader_hook
        b {modules_changed}

    .globl tracewright_early_start
    .type tracewright_early_start, %gnu_indirect_function
    tracewright_early_start:
        b {early_start}

    // Called as start(image, environment, thread_local_block), before anything is relocated.
    function tracewright_static_start
        mov x9, x0
        mov x10, x1
        mov x11, x2
        address x0, tracewright_data
        address x1, tracewright_data_end
        sub x1, x1, x0
        mov x2, 3
        mov x8, {mprotect}
        svc 0
        cbnz x0, 1f
        mov x0, x9
        mov x1, x10
        mov x2, x11
        address x3, tracewright_relocations
        address x4, tracewright_relocations_end
        b {static_start}
    1:  ret
    "#,
    modules_changed = sym crate::loader::modules_changed,
    early_start = sym crate::start::early_start,
    static_start = sym crate::start::static_start,
    mprotect = const sysno::MPROTECT,
);

/// Defines a function that passes its arguments and a number to `dispatch`, and jumps to the
/// result.
macro_rules! interposer {
    ($name:ident, $number:expr, $dispatch:path) => {
        core::arch::global_asm!(
            concat!(".globl ", stringify!($name), "\n.type ", stringify!($name), ", %function"),
            concat!(stringify!($name), ":\n.cfi_startproc"),
            "stp x0, x1, [sp, -80]!\n.cfi_adjust_cfa_offset 80",
            "stp x2, x3, [sp, 16]\nstp x4, x5, [sp, 32]\nstp x6, x7, [sp, 48]",
            "str x30, [sp, 64]\n.cfi_rel_offset x30, 64",
            "mov x0, sp\nmov x1, {}\nbl {}\nmov x16, x0",
            "ldp x2, x3, [sp, 16]\nldp x4, x5, [sp, 32]\nldp x6, x7, [sp, 48]",
            "ldr x30, [sp, 64]\n.cfi_restore x30",
            "ldp x0, x1, [sp], 80\n.cfi_adjust_cfa_offset -80",
            "br x16\n.cfi_endproc",
            const $number,
            sym $dispatch,
        );
    };
}
pub(crate) use interposer;

/// # Safety
/// The call and its arguments must be sound for this process.
#[inline]
pub unsafe fn syscall(number: usize, [a, b, c, d, e, f]: [usize; 6]) -> isize {
    let result: usize;
    // SAFETY: the caller guarantees the call, and the kernel changes only x0.
    unsafe {
        asm!("svc 0", in("x8") number, inout("x0") a => result, in("x1") b, in("x2") c, in("x3") d,
             in("x4") e, in("x5") f, options(nostack));
    }
    result.cast_signed()
}

macro_rules! read_word {
    ($($instruction:literal),+) => {{
        let value: usize;
        // SAFETY: it reads a register or the GOT, which are always there.
        unsafe { asm!($($instruction),+, out(reg) value, options(nostack, readonly)) };
        value
    }};
}

#[inline(always)]
pub fn thread_storage() -> usize {
    let offset = read_word!(
        "adrp {0}, :gottprel:tracewright_thread",
        "ldr {0}, [{0}, :gottprel_lo12:tracewright_thread]"
    );
    thread_pointer().wrapping_add(offset)
}

#[inline(always)]
pub fn thread_pointer() -> usize {
    read_word!("mrs {0}, tpidr_el0")
}

#[inline(always)]
pub fn stack_pointer() -> usize {
    read_word!("mov {0}, sp")
}

/// Makes code that has just been written fit to run.
pub fn sync_code(code: Range<usize>) {
    let sizes = read_word!("mrs {0}, ctr_el0");
    let line = 4 << (sizes & 15).min(sizes >> 16 & 15);
    let lines = || (code.start & !(line - 1)..code.end).step_by(line);
    // SAFETY: the lines are mapped, and their contents stay the same.
    unsafe {
        lines().for_each(|at| asm!("dc cvau, {}", in(reg) at, options(nostack)));
        asm!("dsb ish", options(nostack));
        lines().for_each(|at| asm!("ic ivau, {}", in(reg) at, options(nostack)));
        asm!("dsb ish", "isb", options(nostack));
    }
}

pub fn trap() -> ! {
    // SAFETY: it raises SIGILL.
    unsafe { asm!("udf 0", options(noreturn)) }
}

/// Calls a function with the caller's registers as a third argument, in the order of
/// [`SAVED_REGISTER_MASK`].
macro_rules! pass_registers {
    ($name:literal, $target:path) => {
        core::arch::global_asm!(
            concat!(".globl ", $name, "\n.type ", $name, ", %function\n", $name, ":"),
            ".cfi_startproc",
            "mov x2, sp",
            "stp x29, x30, [sp, -32]!",
            ".cfi_adjust_cfa_offset 32",
            ".cfi_rel_offset x30, 8",
            "stp x2, x30, [sp, 16]",
            "mov x2, sp",
            "bl {}",
            "ldp x29, x30, [sp], 32",
            ".cfi_adjust_cfa_offset -32",
            ".cfi_restore x30",
            "ret",
            ".cfi_endproc",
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
        "mov x3, x30\nmov x4, sp\nmov x5, x29\n"
    };
    ($name:expr $(, $site:ident)?) => {
        concat!(
            ".cfi_startproc\n",
            $(crate::arch::entry_stub!(@$site),)?
            "b {}\n.cfi_endproc",
        )
    };
}
#[cfg(waits)]
pub(crate) use entry_stub;

/// Where in an empty function a jump to `target` goes, and its bytes. `None` if it is not empty.
pub fn jump_from_empty_function(
    address: usize,
    code: &[u8; 16],
    target: usize,
) -> Option<(usize, [u8; 4])> {
    const RETURN: u32 = 0xd65f_03c0;
    let is_hint = |word: &u32| word & 0xffff_f01f == 0xd503_201f;
    let words = code.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes));
    let (index, _) =
        words.enumerate().find(|(_, word)| !is_hint(word)).filter(|it| it.1 == RETURN)?;
    let place = address + 4 * index;
    let jump = hooks::add_displacement(hooks::JUMP, target.wrapping_sub(place) as u32);
    (place.abs_diff(target) < hooks::REACH).then_some((place, jump.to_le_bytes()))
}

/// The registers of a sample, in perf's numbering.
pub const SAMPLED_REGISTER_MASK: u64 = (1 << 33) - 1;
/// Which word of a signal's context has the stack pointer.
pub const CONTEXT_STACK_POINTER: usize = 54;

/// Returns which words of a signal's context hold the registers of a sample.
pub fn sampled_words() -> impl Iterator<Item = usize> {
    23..56
}
