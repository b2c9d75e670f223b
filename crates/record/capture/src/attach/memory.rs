//! Reads and writes another process's memory.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use tracewright_abi::RuntimeAddress;
use tracewright_channel::attach::{Change, InjectedCall, Journal};

/// A process's open `/proc/PID/mem`.
pub struct RemoteMemory(pub File);

/// Plain old data, which can be copied to and from another process as bytes.
///
/// # Safety
///
/// The type must have no padding, and any bytes must be a valid value.
pub unsafe trait Pod: Copy + Default {}

macro_rules! plain {
    ($($type:ty),+) => {
        // SAFETY: each is an integer, or is made of integers that leave no gaps.
        $(unsafe impl Pod for $type {})+
    };
}
plain!(u8, u16, u32, u64, Change, Journal, InjectedCall);

pub fn bytes_of<T: Pod>(values: &[T]) -> &[u8] {
    // SAFETY: plain values have no padding.
    unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) }
}

impl RemoteMemory {
    /// Reads `count` values, or as many of them as are readable.
    pub fn read_array<T: Pod>(&self, address: u64, count: usize) -> Vec<T> {
        let mut values = vec![T::default(); count];
        // SAFETY: any bytes are valid there.
        let bytes = unsafe {
            std::slice::from_raw_parts_mut(values.as_mut_ptr().cast(), count * size_of::<T>())
        };
        let read = self.0.read_at(bytes, address).unwrap_or(0);
        values.truncate(read / size_of::<T>());
        values
    }

    /// Returns `None` if the memory is not readable.
    pub fn read_value<T: Pod>(&self, address: u64) -> Option<T> {
        self.read_array(address, 1).pop()
    }

    /// Writes even where the process itself may not, as in its code.
    pub fn write<T: Pod>(&self, address: u64, values: &[T]) -> io::Result<()> {
        self.0.write_all_at(bytes_of(values), address)
    }
}

impl tracewright_unwind::Memory for RemoteMemory {
    fn read(&self, address: RuntimeAddress, into: &mut [u8]) -> bool {
        self.0.read_exact_at(into, address.0).is_ok()
    }
}

/// Writes only where the thread itself could, and so never into a stack's guard page.
pub fn write_if_writable(tid: u32, address: u64, bytes: &[u8]) -> io::Result<()> {
    let local = libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
    let remote = libc::iovec { iov_base: address as _, iov_len: bytes.len() };
    // SAFETY: of our own memory, it only reads `bytes`.
    match unsafe { libc::process_vm_writev(tid as _, &local, 1, &remote, 1, 0) } {
        ..0 => Err(io::Error::last_os_error()),
        written if written as usize == bytes.len() => Ok(()),
        _ => Err(io::Error::from_raw_os_error(libc::EFAULT)),
    }
}
