//! Maps a file, a perf event or a BPF map into our memory.

use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap, munmap};
use std::ffi::c_void;
use std::io;
use std::os::fd::AsFd;

/// A mapping, which is unmapped when this is dropped.
pub struct Mmap {
    start: *mut c_void,
    length: usize,
}

// SAFETY: the memory belongs to no thread in particular.
unsafe impl Send for Mmap {}

impl Mmap {
    /// Maps `length` bytes of `file`, from `offset` on, at an address that the kernel chooses.
    pub fn new(
        file: impl AsFd,
        offset: usize,
        length: usize,
        protection: ProtFlags,
        flags: MapFlags,
    ) -> io::Result<Self> {
        assert!(!flags.contains(MapFlags::FIXED));
        let anywhere = std::ptr::null_mut();
        // SAFETY: the kernel picks a free address, so no existing memory is replaced.
        let start = unsafe { mmap(anywhere, length, protection, flags, file, offset as u64) }?;
        Ok(Self { start, length })
    }

    /// Keeps the mapping out of our children. Copying its page tables would only slow a launch.
    pub fn exclude_from_forks(self) -> io::Result<Self> {
        // SAFETY: the range is our own mapping, and the advice changes nothing in this process.
        unsafe { madvise(self.start, self.length, Advice::LinuxDontFork) }?;
        Ok(self)
    }

    /// A pointer to the byte at `offset`. The offset is not checked.
    pub fn at<T>(&self, offset: usize) -> *const T {
        self.start.wrapping_byte_add(offset).cast()
    }
}

impl Drop for Mmap {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and nothing borrowed from it outlives `self`.
        let _ = unsafe { munmap(self.start, self.length) };
    }
}
