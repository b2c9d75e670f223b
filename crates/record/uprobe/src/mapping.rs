//! A part of a file in our memory.

use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap, munmap};
use std::ffi::c_void;
use std::io;
use std::os::fd::AsFd;

pub struct Mapping {
    start: *mut c_void,
    length: usize,
}

// SAFETY: the memory belongs to no thread in particular.
unsafe impl Send for Mapping {}

impl Mapping {
    pub fn new(
        file: impl AsFd,
        offset: usize,
        length: usize,
        protection: ProtFlags,
        flags: MapFlags,
    ) -> io::Result<Self> {
        let anywhere = std::ptr::null_mut();
        // SAFETY: the kernel picks a free address.
        let start = unsafe { mmap(anywhere, length, protection, flags, file, offset as u64) }?;
        let mapping = Self { start, length };
        // SAFETY: no child of ours uses it. Copying its page tables would only slow a launch.
        unsafe { madvise(start, length, Advice::LinuxDontFork) }?;
        Ok(mapping)
    }

    pub fn at<T>(&self, offset: usize) -> *const T {
        self.start.wrapping_byte_add(offset).cast()
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: it is ours, and nothing borrowed from it outlives it.
        let _ = unsafe { munmap(self.start, self.length) };
    }
}
