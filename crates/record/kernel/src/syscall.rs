//! Helpers for the system calls that neither `rustix` nor `libc` wraps.

use std::io;

/// Turns the return value of a call that sets `errno` into a result.
pub fn check(result: libc::c_long) -> io::Result<libc::c_long> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Repeats a call that a signal has interrupted. The BPF verifier reports that as `EAGAIN`.
pub fn retry<T>(mut call: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match call() {
            Err(error) if matches!(error.raw_os_error(), Some(libc::EINTR | libc::EAGAIN)) => {}
            result => return result,
        }
    }
}

/// A pointer as the kernel's attribute structures hold it: in 64 bits on every architecture.
pub fn address<T: ?Sized>(of: &T) -> u64 {
    std::ptr::from_ref(of).cast::<u8>().expose_provenance() as u64
}
