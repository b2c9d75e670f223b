//! What only x86-64 has in assembly. The program may have hooked or replaced libc's `mem*`, so the
//! agent has its own; volatile accesses keep the compiler from turning them into calls to
//! themselves.

#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Word(usize);

#[unsafe(no_mangle)]
unsafe extern "C" fn memcpy(to: *mut u8, from: *const u8, length: usize) -> *mut u8 {
    let words = length / size_of::<Word>();
    // SAFETY: the caller guarantees both ranges.
    unsafe {
        (0..words).for_each(|it| {
            to.cast::<Word>().add(it).write_volatile(from.cast::<Word>().add(it).read_volatile())
        });
        (words * size_of::<Word>()..length)
            .for_each(|it| to.add(it).write_volatile(from.add(it).read_volatile()));
    }
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memset(to: *mut u8, byte: i32, length: usize) -> *mut u8 {
    // SAFETY: the caller guarantees the range.
    (0..length).for_each(|index| unsafe { to.add(index).write_volatile(byte as u8) });
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memcmp(a: *const u8, b: *const u8, length: usize) -> i32 {
    // SAFETY: the caller guarantees both ranges.
    let byte = |start: *const u8, index| i32::from(unsafe { start.add(index).read_volatile() });
    (0..length).map(|index| byte(a, index) - byte(b, index)).find(|&it| it != 0).unwrap_or(0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn bcmp(a: *const u8, b: *const u8, length: usize) -> i32 {
    // SAFETY: it has the same contract.
    unsafe { memcmp(a, b, length) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn strlen(text: *const u8) -> usize {
    // SAFETY: the text ends with a zero byte.
    unsafe { text_length(text, usize::MAX) }
}

/// Where the text's zero byte is, or `limit` if that comes first.
///
/// # Safety
/// The text is readable that far.
#[inline]
pub unsafe fn text_length(text: *const u8, limit: usize) -> usize {
    // SAFETY: the caller guarantees it.
    (0..limit).find(|&index| unsafe { text.add(index).read_volatile() } == 0).unwrap_or(limit)
}

/// This is never called, since the recorder asks for cycles only on x86-64.
pub fn cycles() -> u64 {
    0
}

#[inline(always)]
pub fn prefetch_for_write(_: *const u8) {}

/// Returns `None`, since the kernel supplies the code that a handler returns to.
pub fn signal_restorer() -> Option<usize> {
    None
}

/// A return address may be in a register here, or be signed, so stacks are copied.
pub const WALKS_STACKS: bool = false;

pub fn cursor_of(_: &[usize; super::SAVED_REGISTERS]) -> Option<tracewright_channel::step::Cursor> {
    None
}
