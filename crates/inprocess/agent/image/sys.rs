//! The system calls that the agent makes.

use crate::arch::{self, sysno};
use crate::{memory_lock, sandbox};
use core::ffi::CStr;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU32};

pub const READ: usize = 1;
pub const WRITE: usize = 2;
pub const EXECUTE: usize = 4;
const CURRENT_DIRECTORY: usize = -100isize as usize;
const TIMED_OUT: isize = 110;
const BAD_ADDRESS: isize = 14;

static IS_UNDER_VALGRIND: AtomicBool = AtomicBool::new(false);

pub fn note_valgrind() {
    IS_UNDER_VALGRIND.store(true, Relaxed);
}

pub fn is_under_valgrind() -> bool {
    IS_UNDER_VALGRIND.load(Relaxed)
}

/// Makes a system call. The error is the errno, or 0 if the call was not made because of seccomp.
///
/// # Safety
/// The call and its arguments must be sound for this process.
pub unsafe fn syscall<const N: usize>(
    number: usize,
    arguments: [usize; N],
) -> Result<usize, isize> {
    if sandbox::is_active() {
        return Err(0);
    }
    let all = core::array::from_fn(|index| *arguments.get(index).unwrap_or(&0));
    // SAFETY: the caller guarantees it.
    match unsafe { arch::syscall(number, all) } {
        failure @ -4095..0 => Err(-failure),
        result => Ok(result as usize),
    }
}

fn query_id(number: usize) -> Option<u32> {
    // SAFETY: these calls take no arguments and change nothing.
    unsafe { syscall(number, []) }.ok().map(|id| id as u32)
}

pub fn pid() -> Option<u32> {
    query_id(sysno::GETPID)
}

pub fn parent_pid() -> Option<u32> {
    query_id(sysno::GETPPID)
}

pub fn tid() -> Option<u32> {
    query_id(sysno::GETTID)
}

pub fn thread_name() -> Option<[u8; 16]> {
    const GET_NAME: usize = 16;
    let mut name = [0; 16];
    // SAFETY: the kernel writes at most 16 bytes.
    unsafe { syscall(sysno::PRCTL, [GET_NAME, name.as_mut_ptr() as usize]) }.ok().map(|_| name)
}

/// The inode of the process's pid namespace.
pub fn pid_namespace() -> Option<u64> {
    let mut link = [0; 32];
    let digits = read_link(c"/proc/thread-self/ns/pid", &mut link)?.strip_prefix(b"pid:[")?;
    Some(number(digits, 10).0)
}

/// Parses the digits that `text` starts with, and returns their value and what follows them.
pub fn number(text: &[u8], radix: u32) -> (u64, &[u8]) {
    let mut value = 0u64;
    let mut rest = text;
    while let Some(digit) = rest.first().and_then(|&byte| char::from(byte).to_digit(radix)) {
        value = value.wrapping_mul(radix.into()).wrapping_add(digit.into());
        rest = &rest[1..];
    }
    (value, rest)
}

pub fn read_link<'a>(path: &CStr, into: &'a mut [u8]) -> Option<&'a [u8]> {
    let arguments =
        [CURRENT_DIRECTORY, path.as_ptr() as usize, into.as_mut_ptr() as usize, into.len()];
    // SAFETY: the kernel writes only within `into`.
    into.get(..unsafe { syscall(sysno::READLINKAT, arguments) }.ok()?)
}

pub fn current_directory(into: &mut [u8]) -> Option<&[u8]> {
    // SAFETY: the kernel writes only within `into`.
    let length =
        unsafe { syscall(sysno::GETCWD, [into.as_mut_ptr() as usize, into.len()]) }.ok()?;
    into.get(..length.checked_sub(1)?)
}

/// Passes a descriptor for reading the file to `work`, and closes it again.
pub fn with_file<T>(path: &CStr, work: impl FnOnce(usize) -> T) -> Option<T> {
    const CLOSE_ON_EXEC: usize = 0o2000000;
    const NEVER_WAITS: usize = 0o4000;
    let arguments = [CURRENT_DIRECTORY, path.as_ptr() as usize, CLOSE_ON_EXEC | NEVER_WAITS];
    // SAFETY: the kernel only reads the path.
    let fd = unsafe { syscall(sysno::OPENAT, arguments) }.ok()?;
    let result = work(fd);
    // SAFETY: the descriptor is ours to close.
    let _ = unsafe { syscall(sysno::CLOSE, [fd]) };
    Some(result)
}

pub fn may_execute(path: &CStr) -> bool {
    const MAY_EXECUTE: usize = 1;
    // SAFETY: the kernel only reads the path.
    unsafe { syscall(sysno::FACCESSAT, [CURRENT_DIRECTORY, path.as_ptr() as usize, MAY_EXECUTE]) }
        .is_ok()
}

pub fn read_start_of<'a>(path: &CStr, into: &'a mut [u8]) -> Option<&'a [u8]> {
    // SAFETY: the kernel writes only within `into`.
    let read = |fd| unsafe { syscall(sysno::READ, [fd, into.as_mut_ptr() as usize, into.len()]) };
    let length = with_file(path, read)?.ok()?;
    into.get(..length)
}

/// Passes each byte of a whole file to `take`.
pub fn read_bytes_of(path: &CStr, take: &mut dyn FnMut(u8)) -> Option<()> {
    let mut buffer = [0u8; 512];
    with_file(path, |fd| {
        while let length @ 1.. =
            // SAFETY: the kernel writes only within the buffer.
            unsafe {
                syscall(sysno::READ, [fd, buffer.as_mut_ptr() as usize, buffer.len()])
            }
            .ok()?
        {
            buffer.iter().take(length).for_each(|&byte| take(byte));
        }
        Some(())
    })?
}

/// Returns the soft `RLIMIT_AS`, in bytes.
pub fn address_space_limit() -> u64 {
    const ADDRESS_SPACE: usize = 9;
    let mut limits = [u64::MAX; 2];
    // SAFETY: the kernel writes the two limits.
    let _ = unsafe { syscall(sysno::PRLIMIT, [0, ADDRESS_SPACE, 0, limits.as_mut_ptr() as usize]) };
    limits[0]
}

/// Copies from this process's memory, and leaves zeros for what is not mapped.
///
/// # Safety
/// That many bytes at `to` are the caller's to write.
pub unsafe fn copy_what_is_mapped(pid: u32, from: usize, to: *mut u8, length: usize) {
    // SAFETY: the caller guarantees the bytes that are written.
    let into = unsafe { core::slice::from_raw_parts_mut(to, length) };
    let copied = copy_mapped(pid, from, into);
    into.iter_mut().skip(copied).for_each(|byte| *byte = 0);
}

/// Copies from this process's memory up to the first page that is not mapped, and returns how much.
pub fn copy_mapped(pid: u32, from: usize, into: &mut [u8]) -> usize {
    let local = [into.as_mut_ptr().addr(), into.len()];
    let remote = [from, into.len()];
    let arguments = [pid as usize, local.as_ptr() as usize, 1, remote.as_ptr() as usize, 1];
    // SAFETY: the kernel writes only `into`.
    unsafe { syscall(sysno::PROCESS_VM_READV, arguments) }.unwrap_or(0)
}

/// Maps zeroed memory, and returns its address.
pub fn allocate(size: usize) -> Option<usize> {
    allocate_at(0, size)
}

/// Maps zeroed memory for a table that is mostly untouched. It is never freed, and never locked.
pub fn allocate_table(size: usize) -> Option<usize> {
    allocate(size).inspect(|&address| memory_lock::exempt(address, size))
}

/// Maps zeroed memory at `hint` if that is free, and otherwise anywhere.
pub fn allocate_at(hint: usize, size: usize) -> Option<usize> {
    const PRIVATE_UNRESERVED: usize = 0x22 | arch::MAP_NORESERVE;
    // SAFETY: the kernel chooses the address, so no memory is replaced.
    unsafe { syscall(sysno::MMAP, [hint, size, READ | WRITE, PRIVATE_UNRESERVED, usize::MAX]) }.ok()
}

/// Takes the faults of pages that are about to be written. Before Linux 5.14, it does nothing.
#[cfg(not(target_arch = "arm"))]
pub fn populate(address: usize, size: usize) {
    const POPULATE_WRITE: usize = 23;
    // SAFETY: it changes no contents.
    let _ = unsafe { syscall(sysno::MADVISE, [address, size, POPULATE_WRITE]) };
}

/// # Safety
/// It came from [`allocate`], and is not used again.
pub unsafe fn release(address: usize, size: usize) {
    // SAFETY: the caller guarantees it.
    let _ = unsafe { syscall(sysno::MUNMAP, [address, size]) };
}

/// Maps zeroed memory that is zeroed again in the child of a fork.
pub fn allocate_wiped_on_fork(size: usize) -> Option<usize> {
    const WIPE_ON_FORK: usize = 18;
    let address = allocate_table(size)?;
    // SAFETY: the memory is ours.
    unsafe { syscall(sysno::MADVISE, [address, size, WIPE_ON_FORK]) }.ok().map(|_| address)
}

/// # Safety
/// Whatever uses those pages must be able to go on doing so.
pub unsafe fn protect(address: usize, size: usize, access: usize) -> bool {
    // SAFETY: the caller guarantees it.
    unsafe { syscall(sysno::MPROTECT, [address, size, access]) }.is_ok()
}

pub fn attach_segment(id: usize) -> Option<usize> {
    // SAFETY: the kernel chooses the address, so no memory is replaced.
    unsafe { syscall(sysno::SHMAT, [id]) }.ok()
}

/// # Safety
/// Nothing may use the segment afterwards.
pub unsafe fn detach_segment(address: usize) {
    // SAFETY: the caller guarantees it.
    let _ = unsafe { syscall(sysno::SHMDT, [address]) };
}

pub fn register_for_membarrier() -> bool {
    const REGISTER_GLOBAL_EXPEDITED: usize = 4;
    // SAFETY: it only lets other processes interrupt this one's CPUs.
    unsafe { syscall(sysno::MEMBARRIER, [REGISTER_GLOBAL_EXPEDITED]) }.is_ok()
}

pub fn membarrier() -> bool {
    const GLOBAL_EXPEDITED: usize = 2;
    // SAFETY: it only interrupts CPUs.
    unsafe { syscall(sysno::MEMBARRIER, [GLOBAL_EXPEDITED]) }.is_ok()
}

/// Returns whether 8 bytes can be read there, or `None` if seccomp rules out asking.
pub fn is_readable(address: usize) -> Option<bool> {
    const NO_SUCH_OPERATION: usize = usize::MAX;
    // Valgrind would report the call below as the program's error.
    if is_under_valgrind() {
        let mut word = 0u64;
        let local = [&raw mut word as usize, 8];
        let remote = [address, 8];
        let arguments = [pid()? as usize, local.as_ptr() as usize, 1, remote.as_ptr() as usize, 1];
        // SAFETY: the kernel writes only `word`.
        return Some(unsafe { syscall(sysno::PROCESS_VM_READV, arguments) } == Ok(8));
    }
    // SAFETY: the kernel copies the set in, and then fails without using it.
    match unsafe { syscall(sysno::SIGPROCMASK, [NO_SUCH_OPERATION, address, 0, 8]) } {
        Err(0) => None,
        result => Some(address != 0 && result != Err(BAD_ADDRESS)),
    }
}

/// Returns whether the thread is on its signal stack, or `None` if seccomp rules out asking.
pub fn is_on_alternate_stack() -> Option<bool> {
    const ON_STACK: i32 = 1;
    #[repr(C)]
    struct Stack {
        start: usize,
        flags: i32,
        size: usize,
    }
    let mut stack = Stack { start: 0, flags: 0, size: 0 };
    // SAFETY: the kernel writes one `stack_t`.
    unsafe { syscall(sysno::SIGALTSTACK, [0, &raw mut stack as usize]) }.ok()?;
    Some(stack.flags & ON_STACK != 0)
}

pub fn monotonic_time(time: &mut [isize; 2]) {
    // SAFETY: the kernel writes one timespec.
    let _ = unsafe { syscall(sysno::CLOCK_GETTIME, [1, time.as_mut_ptr() as usize]) };
}

pub fn wake_all(word: &AtomicU32) {
    // SAFETY: waking changes no memory.
    let _ = unsafe { syscall(sysno::FUTEX, [word.as_ptr() as usize, 1, i32::MAX as usize]) };
}

/// Waits while `word` holds `seen`, for about `milliseconds` at most. Returns false on a timeout.
/// Under seccomp it spins instead.
pub fn wait_while(word: &AtomicU32, seen: u32, milliseconds: u32) -> bool {
    const SPINS_PER_MILLISECOND: u32 = 40_000;
    let limit = [0, milliseconds.min(999) as isize * 1_000_000];
    // SAFETY: the kernel only reads the word and the limit.
    match unsafe {
        syscall(sysno::FUTEX, [word.as_ptr() as usize, 0, seen as usize, limit.as_ptr() as usize])
    } {
        Err(0) => (0..milliseconds * SPINS_PER_MILLISECOND).any(|_| {
            core::hint::spin_loop();
            word.load(Relaxed) != seen
        }),
        result => result != Err(TIMED_OUT),
    }
}
