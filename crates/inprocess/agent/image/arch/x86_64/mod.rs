//! All that is particular to x86-64.

pub mod execl;
pub mod hooks;
mod lttng;

pub use lttng::{INIT_THUNK_SIZE, VaList};

use core::arch::{asm, global_asm};
use tracewright_channel::step::Cursor;

/// The numbers of system calls.
pub mod sysno {
    pub const READ: usize = 0;
    pub const CLOSE: usize = 3;
    pub const MMAP: usize = 9;
    pub const MPROTECT: usize = 10;
    pub const MUNMAP: usize = 11;
    pub const SIGPROCMASK: usize = 14;
    pub const MADVISE: usize = 28;
    pub const SHMAT: usize = 30;
    pub const SHMDT: usize = 67;
    pub const GETPID: usize = 39;
    pub const GETCWD: usize = 79;
    pub const GETPPID: usize = 110;
    pub const SIGALTSTACK: usize = 131;
    pub const PRCTL: usize = 157;
    pub const GETTID: usize = 186;
    pub const FUTEX: usize = 202;
    pub const CLOCK_GETTIME: usize = 228;
    pub const FACCESSAT: usize = 269;
    pub const OPENAT: usize = 257;
    pub const READLINKAT: usize = 267;
    pub const SECCOMP: usize = 317;
    pub const MEMBARRIER: usize = 324;
    #[cfg(attached)]
    pub const GETDENTS: usize = 217;
    pub const SIGACTION: usize = 13;
    pub const TIMER_CREATE: usize = 222;
    pub const TIMER_SETTIME: usize = 223;
    pub const TIMER_DELETE: usize = 226;
    pub const TGKILL: usize = 234;
    pub const MLOCK2: usize = 325;
    pub const PRLIMIT: usize = 302;
    pub const PROCESS_VM_READV: usize = 310;
}

pub const MAP_NORESERVE: usize = 0x4000;
pub const RELOCATION_RELATIVE: u32 = 8;
pub const RELOCATION_THREAD_OFFSET: u32 = 18;
pub const VDSO_CLOCK: &[u8] = b"__vdso_clock_gettime";
/// In perf's numbering: rbx, rbp, rsp, rip, and r12 to r15.
pub const SAVED_REGISTER_MASK: u64 = 1 << 1 | 0b111 << 6 | 0b1111 << 20;
pub const SAVED_REGISTERS: usize = 8;
pub const SAVED_STACK_POINTER: usize = 2;
pub const WALKS_STACKS: bool = true;
/// The offsets from the thread pointer at which libc may keep the thread's id.
pub const TID_SEARCH_RANGE: core::ops::Range<isize> = 16..1024;

// The program may have hooked or replaced libc's. The version script keeps these local.
global_asm!(
    r#"
    .macro function name
        .globl \name
        .type \name, @function
    \name:
        .cfi_startproc
    .endm
    .text
    function memcpy
        mov rax, rdi
        cmp rdx, 256
        jae 4f
        cmp rdx, 16
        jb 2f
    1:  movups xmm0, [rsi + rdx - 16]
        movups [rdi + rdx - 16], xmm0
        sub rdx, 16
        cmp rdx, 16
        jae 1b
        movups xmm0, [rsi]
        movups [rdi], xmm0
        ret
    2:  cmp edx, 8
        jb 5f
        mov rcx, [rsi]
        mov rsi, [rsi + rdx - 8]
        mov [rdi], rcx
        mov [rdi + rdx - 8], rsi
        ret
    5:  sub rdx, 1
        jb 3f
        movzx ecx, byte ptr [rsi + rdx]
        mov [rdi + rdx], cl
        jmp 5b
    3:  ret
    4:  mov rcx, rdx
        rep movsb
        ret
    .cfi_endproc
    function memset
        mov r8, rdi
        mov eax, esi
        mov rcx, rdx
        rep stosb
        mov rax, r8
        ret
    .cfi_endproc
    function bcmp
    .cfi_endproc
    function memcmp
        xor eax, eax
        xor r8d, r8d
    1:  cmp r8, rdx
        je 2f
        movzx eax, byte ptr [rdi + r8]
        movzx ecx, byte ptr [rsi + r8]
        inc r8
        sub eax, ecx
        je 1b
    2:  ret
    .cfi_endproc
    function strlen
        lea rax, [rdi - 1]
    1:  inc rax
        cmp byte ptr [rax], 0
        jne 1b
        sub rax, rdi
        ret
    .cfi_endproc

    .macro save register
        push \register
        .cfi_adjust_cfa_offset 8
    .endm
    .macro restore register
        pop \register
        .cfi_adjust_cfa_offset -8
    .endm

    // Replaces an empty function of the loader's, whose callers may know that it is empty.
    function tracewright_loader_hook
        .irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11, rbp
            save \register
        .endr
        .cfi_rel_offset rbp, 0
        mov rbp, rsp
        .cfi_def_cfa_register rbp
        sub rsp, 512
        and rsp, -16
        fxsave64 [rsp]
        call {modules_changed}
        fxrstor64 [rsp]
        mov rsp, rbp
        .cfi_def_cfa_register rsp
        .irp register, rbp, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
            restore \register
        .endr
        .cfi_restore rbp
        ret
    .cfi_endproc

    .globl tracewright_early_start
    .type tracewright_early_start, @gnu_indirect_function
    tracewright_early_start:
        jmp {early_start}

    // Called as start(image, environment, thread_local_block), before anything is relocated.
    function tracewright_static_start
        .irp register, rdi, rsi, rdx
            save \register
        .endr
        lea rdi, [rip + tracewright_data]
        lea rsi, [rip + tracewright_data_end]
        sub rsi, rdi
        mov edx, 3
        mov eax, {mprotect}
        syscall
        .irp register, rdx, rsi, rdi
            restore \register
        .endr
        lea rcx, [rip + tracewright_relocations]
        lea r8, [rip + tracewright_relocations_end]
        test rax, rax
        jz {static_start}
        ret
    .cfi_endproc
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
            concat!(".globl ", stringify!($name), "\n.type ", stringify!($name), ", @function"),
            concat!(stringify!($name), ":\n.cfi_startproc"),
            ".irp register, rax, r9, r8, rcx, rdx, rsi, rdi",
            "push \\register\n.cfi_adjust_cfa_offset 8\n.endr",
            "mov rdi, rsp\nmov esi, {}\ncall {}\nmov r11, rax",
            ".irp register, rdi, rsi, rdx, rcx, r8, r9, rax",
            "pop \\register\n.cfi_adjust_cfa_offset -8\n.endr",
            "jmp r11\n.cfi_endproc",
            const $number,
            sym $dispatch,
        );
    };
}
pub(crate) use interposer;

/// # Safety
/// The call and its arguments must be sound for this process.
#[inline]
pub unsafe fn syscall(number: usize, arguments: [usize; 6]) -> isize {
    let [a, b, c, d, e, f] = arguments;
    let mut result = number as isize;
    // SAFETY: the caller guarantees the call, and the kernel changes only these registers.
    unsafe {
        asm!("syscall", inout("rax") result, in("rdi") a, in("rsi") b, in("rdx") c, in("r10") d,
             in("r8") e, in("r9") f, out("rcx") _, out("r11") _, options(nostack));
    }
    result
}

macro_rules! read_word {
    ($($instruction:literal),+) => {{
        let value: usize;
        // SAFETY: it reads a register, the GOT or the thread's header, which are always there.
        unsafe { asm!($($instruction),+, out(reg) value, options(nostack, readonly)) };
        value
    }};
}

#[inline(always)]
pub fn thread_storage() -> usize {
    read_word!("mov {0}, fs:0", "add {0}, [rip + tracewright_thread@GOTTPOFF]")
}

pub fn thread_pointer() -> usize {
    read_word!("mov {0}, fs:0")
}

#[inline(always)]
pub fn stack_pointer() -> usize {
    read_word!("mov {0}, rsp")
}

#[inline(always)]
pub fn cycles() -> u64 {
    // SAFETY: the recorder asks for cycles only where the kernel's own clock reads them.
    unsafe { core::arch::x86_64::_rdtsc() }
}

/// Prefetches the cache line 1 KiB ahead. The recorder's CPU read these lines last, and claiming
/// each only when it is written would triple the cost of an event where the two CPUs share no
/// cache.
#[inline(always)]
pub fn prefetch_for_write(place: *const u8) {
    // SAFETY: a prefetch never faults, and is a no-op on the CPUs that lack it.
    unsafe {
        asm!("prefetchw [{} + 1024]", in(reg) place, options(nostack, readonly, preserves_flags))
    }
}

/// Where the text's zero byte is, or `limit` if that comes first.
///
/// # Safety
/// The text is readable that far.
#[inline]
pub unsafe fn text_length(text: *const u8, limit: usize) -> usize {
    let mut block = text.addr() & !15;
    let mut skipped = text.addr() & 15;
    while block + skipped - text.addr() < limit {
        let zeros: u32;
        // SAFETY: an aligned block that holds a readable byte lies in a readable page.
        unsafe {
            asm!("pxor {0}, {0}", "pcmpeqb {0}, [{1}]", "pmovmskb {2:e}, {0}",
                 out(xmm_reg) _, in(reg) block, lateout(reg) zeros, options(nostack, readonly));
        }
        if zeros >> skipped != 0 {
            let end = block + skipped + (zeros >> skipped).trailing_zeros() as usize;
            return (end - text.addr()).min(limit);
        }
        block += 16;
        skipped = 0;
    }
    limit
}

/// Returns where a walk of the stack starts.
#[inline(always)]
pub fn cursor_of(&[_, fp, sp, pc, ..]: &[usize; SAVED_REGISTERS]) -> Option<Cursor> {
    Some(Cursor { pc: pc as u64, sp: sp as u64, fp: Some(fp as u64) })
}

/// The processor notices changed code by itself.
pub fn sync_code(_: core::ops::Range<usize>) {}

pub fn trap() -> ! {
    // SAFETY: it raises SIGILL.
    unsafe { asm!("ud2", options(noreturn)) }
}

/// Calls a function with the caller's registers as a third argument, in the order of
/// [`SAVED_REGISTER_MASK`].
macro_rules! pass_registers {
    ($name:literal, $target:path) => {
        core::arch::global_asm!(
            concat!(".globl ", $name, "\n.type ", $name, ", %function\n", $name, ":"),
            ".cfi_startproc",
            "sub rsp, 72",
            ".cfi_adjust_cfa_offset 72",
            "mov [rsp], rbx",
            "mov [rsp + 8], rbp",
            "lea rax, [rsp + 80]",
            "mov [rsp + 16], rax",
            "mov rax, [rsp + 72]",
            "mov [rsp + 24], rax",
            "mov [rsp + 32], r12",
            "mov [rsp + 40], r13",
            "mov [rsp + 48], r14",
            "mov [rsp + 56], r15",
            "mov rdx, rsp",
            "call {}",
            "add rsp, 72",
            ".cfi_adjust_cfa_offset -72",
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
        "mov rcx, [rsp]\nlea r8, [rsp + 8]\nmov r9, rbp\n"
    };
    ($name:expr $(, $site:ident)?) => {
        concat!(
            ".cfi_startproc\n",
            $(crate::arch::entry_stub!(@$site),)?
            "jmp {}\n.cfi_endproc",
        )
    };
}
#[cfg(waits)]
pub(crate) use entry_stub;

/// Where in an empty function a jump to `target` fits, and its bytes. `None` unless the function
/// is a return followed by padding.
pub fn jump_from_empty_function(
    address: usize,
    code: &[u8; 16],
    target: usize,
) -> Option<(usize, [u8; 5])> {
    const END_BRANCH: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];
    let body = code.strip_prefix(&END_BRANCH).unwrap_or(code);
    let padding = body.strip_prefix(&[0xc3]).or(body.strip_prefix(&[0xf3, 0xc3]))?;
    let is_padding = matches!(
        padding,
        [0x66, 0x66 | 0x2e | 0x0f, ..]
            | [0x0f, 0x1f, 0x40 | 0x44 | 0x80 | 0x84, ..]
            | [0x90, 0x90, 0x90, 0x90, ..]
            | [0xcc, 0xcc, 0xcc, 0xcc, ..]
    );
    let place = address + code.len() - body.len();
    let [a, b, c, d] = i32::try_from(target.wrapping_sub(place + 5) as isize).ok()?.to_le_bytes();
    is_padding.then_some((place, [0xe9, a, b, c, d]))
}

/// The registers of a sample, in perf's numbering.
pub const SAMPLED_REGISTER_MASK: u64 = 0x1ff | 0xff << 16;
/// Which word of a signal's context has the stack pointer.
pub const CONTEXT_STACK_POINTER: usize = 20;

/// Returns which words of a signal's context hold the registers of a sample.
pub fn sampled_words() -> impl Iterator<Item = usize> {
    [18, 16, 19, 17, 14, 13, 15, 20, 21].into_iter().chain(5..13)
}

// Unwinders know a signal's frame by these very bytes, where no table covers them.
global_asm!(
    ".text\nnop\n.globl tracewright_restorer\n.type tracewright_restorer, @function",
    "tracewright_restorer:\n.byte 0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05",
);

/// Where a signal handler returns to.
pub fn signal_restorer() -> Option<usize> {
    unsafe extern "C" {
        fn tracewright_restorer();
    }
    Some(tracewright_restorer as *const () as usize)
}
