//! All that is particular to ARMv7. The agent itself is ARM code, and is called from Thumb code
//! too.

mod lttng;

pub use lttng::{INIT_THUNK_SIZE, VaList};

use core::arch::{asm, global_asm};
use core::ops::Range;

/// The numbers of system calls.
pub mod sysno {
    pub const READ: usize = 3;
    pub const CLOSE: usize = 6;
    pub const MMAP: usize = 192;
    pub const MPROTECT: usize = 125;
    pub const MUNMAP: usize = 91;
    pub const SIGPROCMASK: usize = 175;
    pub const MADVISE: usize = 220;
    pub const SHMAT: usize = 305;
    pub const SHMDT: usize = 306;
    pub const GETPID: usize = 20;
    pub const GETCWD: usize = 183;
    pub const GETPPID: usize = 64;
    pub const SIGALTSTACK: usize = 186;
    pub const PRCTL: usize = 172;
    pub const GETTID: usize = 224;
    pub const FUTEX: usize = 240;
    pub const CLOCK_GETTIME: usize = 263;
    pub const FACCESSAT: usize = 334;
    pub const OPENAT: usize = 322;
    pub const READLINKAT: usize = 332;
    pub const SECCOMP: usize = 383;
    pub const MEMBARRIER: usize = 389;
    pub const SIGACTION: usize = 174;
    pub const TIMER_CREATE: usize = 257;
    pub const TIMER_SETTIME: usize = 258;
    pub const TIMER_DELETE: usize = 261;
    pub const TGKILL: usize = 268;
    pub const MLOCK2: usize = 390;
    pub const PRLIMIT: usize = 369;
    pub const PROCESS_VM_READV: usize = 376;
    pub const CACHEFLUSH: usize = 0xf_0002;
}

pub const MAP_NORESERVE: usize = 0x4000;
pub const RELOCATION_RELATIVE: u32 = 23;
pub const RELOCATION_THREAD_OFFSET: u32 = 19;
pub const VDSO_CLOCK: &[u8] = b"__vdso_clock_gettime";
/// In perf's numbering: r4 to r11, sp, lr and pc.
pub const SAVED_REGISTER_MASK: u64 = 0xff << 4 | 0b111 << 13;
pub const SAVED_REGISTERS: usize = 11;
pub const SAVED_STACK_POINTER: usize = 8;
/// The offsets from the thread pointer at which libc may keep the thread's id.
pub const TID_SEARCH_RANGE: Range<isize> = -1216..0;

global_asm!(
    r#"
    .macro function name, type=function
        .globl \name
        .type \name, %\type
    \name:
    .endm
    .macro address register, symbol
        movw \register, :lower16:(\symbol - (9f + 8))
        movt \register, :upper16:(\symbol - (9f + 8))
    9:  add \register, pc, \register
    .endm
    .text
    .balign 4
    // Its first word is for Thumb code to jump to.
    .thumb
        bx pc
        nop
    .arm
    function tracewright_loader_hook
        b {modules_changed}

    function tracewright_early_start, gnu_indirect_function
        b {early_start}

    // Called as start(image, environment, thread_local_block), before anything is relocated.
    function tracewright_static_start
        push {{r0, r1, r2, r7, r11, lr}}
        address r0, tracewright_data
        address r1, tracewright_data_end
        sub r1, r1, r0
        mov r2, #3
        mov r7, #{mprotect}
        svc #0
        cmp r0, #0
        ldm sp, {{r0, r1, r2}}
        address r3, tracewright_relocations
        address r12, tracewright_relocations_end
        str r12, [sp]
        bne 1f
        bl {static_start}
    1:  pop {{r0, r1, r2, r7, r11, pc}}

    // Unwind tables name these, but an unwinder uses its own.
    function __aeabi_unwind_cpp_pr0
    function __aeabi_unwind_cpp_pr1
        udf #0
    "#,
    modules_changed = sym crate::loader::modules_changed,
    early_start = sym crate::start::early_start,
    static_start = sym crate::start::static_start,

    mprotect = const sysno::MPROTECT,
);

/// Defines a function that passes its arguments and a number to `dispatch`, and jumps to the
/// result. Once pushed, the first four lie just below the rest.
macro_rules! interposer {
    ($name:ident, $number:expr, $dispatch:path) => {
        core::arch::global_asm!(
            concat!(".globl ", stringify!($name), "\n.type ", stringify!($name), ", %function"),
            concat!(stringify!($name), ":\n.fnstart"),
            ".pad #16\npush {{r0-r3}}\nmov r0, sp\n.save {{r4, lr}}\npush {{r4, lr}}",
            "mov r1, #{}\nbl {}\nmov r12, r0",
            "pop {{r4, lr}}\npop {{r0-r3}}\nbx r12\n.fnend",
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
            ".fnstart\nmov r12, sp\n.save {{lr}}\npush {{lr}}",
            ".pad #44\npush {{lr}}\npush {{r4-r12, lr}}\nmov r2, sp\nbl {}",
            "add sp, sp, #44\npop {{pc}}\n.fnend",
            sym $target,
        );
    };
}
pub(super) use pass_registers;

/// The body of a function that goes on to `{}`. With `site`, the fourth to sixth arguments become
/// the caller's return address, stack pointer and Thumb's frame pointer. The last two go on the
/// stack.
#[cfg(waits)]
macro_rules! entry_stub {
    ($name:expr) => {
        ".fnstart\nb {}\n.fnend"
    };
    ($name:expr, site) => {
        concat!(
            ".fnstart\nmov r3, lr\nmov r12, sp\n.save {{r4, lr}}\npush {{r4, lr}}\n",
            ".pad #8\npush {{r7}}\npush {{r12}}\nbl {}\nadd sp, sp, #8\npop {{r4, pc}}\n.fnend",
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
    // SAFETY: the caller guarantees the call, and the kernel changes only r0.
    unsafe {
        asm!("svc #0", in("r7") number, inout("r0") a => result, in("r1") b, in("r2") c, in("r3") d,
             in("r4") e, in("r5") f, options(nostack));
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
        "ldr {0}, 3f",
        "b 4f",
        "3: .long tracewright_thread(GOTTPOFF) + (3b - (4f + 8))",
        "4: ldr {0}, [pc, {0}]"
    );
    thread_pointer().wrapping_add(offset)
}

#[inline(always)]
pub fn thread_pointer() -> usize {
    read_word!("mrc p15, 0, {0}, c13, c0, 3")
}

#[inline(always)]
pub fn stack_pointer() -> usize {
    read_word!("mov {0}, sp")
}

/// Makes code that has just been written fit to run.
pub fn sync_code(code: Range<usize>) {
    // SAFETY: it changes no contents.
    unsafe { syscall(sysno::CACHEFLUSH, [code.start, code.end, 0, 0, 0, 0]) };
}

pub fn trap() -> ! {
    // SAFETY: it raises SIGILL.
    unsafe { asm!("udf #0", options(noreturn)) }
}

/// Where in an empty function a jump to `target` goes, and its bytes. `None` if it is not empty, or
/// is Thumb code with no padding.
pub fn jump_from_empty_function(
    address: usize,
    code: &[u8; 16],
    target: usize,
) -> Option<(usize, [u8; 4])> {
    const REACH: usize = (1 << 24) - 16;
    let jump = match (address & 1, code) {
        (0, [0x1e, 0xff, 0x2f, 0xe1, ..]) => {
            0xea00_0000 | target.wrapping_sub(address + 8) as u32 >> 2 & 0xff_ffff
        }
        (1, [0x70, 0x47, 0x00, 0xbf, ..]) => {
            let halves = (target - 4).wrapping_sub(address + 3) as u32 >> 1;
            let sign = halves >> 23 & 1;
            let [j1, j2] = [22, 21].map(|bit| (!halves >> bit ^ sign) & 1);
            (0xf000 | sign << 10 | halves >> 11 & 0x3ff)
                | (0x9000 | j1 << 13 | j2 << 11 | halves & 0x7ff) << 16
        }
        _ => return None,
    };
    (address.abs_diff(target) < REACH).then_some((address & !1, jump.to_le_bytes()))
}

/// The registers of a sample, in perf's numbering.
pub const SAMPLED_REGISTER_MASK: u64 = 0xffff;
/// Which word of a signal's context has the stack pointer.
pub const CONTEXT_STACK_POINTER: usize = 21;

/// Returns which words of a signal's context hold the registers of a sample.
pub fn sampled_words() -> impl Iterator<Item = usize> {
    8..24
}
