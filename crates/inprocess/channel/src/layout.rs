//! Where each part of the channel lies in its segment.

use crate::Header;
use crate::catalog::Catalog;
use crate::pool::{Chunk, Counters, MAX_SLOTS, Pool, Slot};
use crate::rules::Rules;
use core::ptr::NonNull;
use core::sync::atomic::AtomicU64;

const MAX_CHUNKS: usize = 512;
const SMALLEST_CHUNK: usize = 4096;

/// The part of the segment whose size is fixed. The chunks' bytes follow it.
#[repr(C, align(4096))]
struct Fixed {
    header: Header,
    counters: Counters,
    chunks: [Chunk; MAX_CHUNKS],
    slots: [Slot; MAX_SLOTS],
    catalog: Catalog,
    rules: Rules,
}

/// How the pool's memory is divided.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    /// How many chunks the pool has.
    pub chunk_count: u32,
    /// The size of each chunk in bytes, which is a multiple of 64.
    pub chunk_size: u32,
}

impl Geometry {
    /// The least size of a pool, in bytes.
    pub const SMALLEST_POOL: usize = 16 * SMALLEST_CHUNK;
    /// The greatest size of a pool, in bytes.
    pub const LARGEST_POOL: usize = 1 << 30;

    /// Divides about that many bytes into chunks, after bringing the size within the limits.
    pub fn for_pool_of(bytes: usize) -> Self {
        let bytes = bytes.clamp(Self::SMALLEST_POOL, Self::LARGEST_POOL);
        let count = (bytes / SMALLEST_CHUNK).min(MAX_CHUNKS);
        Self { chunk_count: count as u32, chunk_size: (bytes / count / 64 * 64) as u32 }
    }

    /// Returns whether [`Self::for_pool_of`] can have made it. The agent checks what it reads.
    pub fn is_plausible(self) -> bool {
        self == Self::for_pool_of(self.pool_size())
    }

    /// Returns the size of all chunks together, in bytes.
    pub fn pool_size(self) -> usize {
        self.chunk_count as usize * self.chunk_size as usize
    }

    /// Returns the size of the whole segment, in bytes. Only the pages that are used take memory.
    pub fn size(self) -> usize {
        size_of::<Fixed>() + self.pool_size()
    }
}

/// A mapped channel. It keeps its own copy of the geometry, out of the program's reach.
#[derive(Clone, Copy)]
pub struct Channel {
    fixed: NonNull<Fixed>,
    geometry: Geometry,
}

// SAFETY: it points to atomics, and to bytes that it only hands out as raw pointers.
unsafe impl Send for Channel {}
// SAFETY: as above.
unsafe impl Sync for Channel {}

impl Channel {
    /// Views a mapped segment as a channel. All zeros is an empty one.
    ///
    /// # Safety
    /// `base` is page-aligned, and `geometry.size()` bytes there stay mapped and writable for as
    /// long as this value, a copy of it or anything borrowed from them is used.
    pub unsafe fn new(base: NonNull<u8>, geometry: Geometry) -> Self {
        Self { fixed: base.cast(), geometry }
    }

    #[inline]
    fn fixed(&self) -> &Fixed {
        // SAFETY: `new` was promised the memory, and `Fixed` is all atomics, valid with any bits.
        unsafe { self.fixed.as_ref() }
    }

    /// Returns the geometry that the channel was opened with, whatever the header says by now.
    #[inline]
    pub fn geometry(&self) -> Geometry {
        self.geometry
    }

    /// Returns the settings and the counters.
    #[inline]
    pub fn header(&self) -> &Header {
        &self.fixed().header
    }

    /// Returns the table of descriptions and answers.
    #[inline]
    pub fn catalog(&self) -> &Catalog {
        &self.fixed().catalog
    }

    /// Returns the rules by which the agent walks stacks.
    #[inline]
    pub fn rules(&self) -> &Rules {
        &self.fixed().rules
    }

    /// Returns the state of the chunks and of their writers.
    #[inline]
    pub fn pool(&self) -> Pool<'_> {
        let Fixed { counters, chunks, slots, .. } = self.fixed();
        let count = (self.geometry.chunk_count as usize).min(MAX_CHUNKS);
        Pool { counters, chunks: &chunks[..count], slots }
    }

    /// Returns a chunk's contents for the recorder. They are atomics, since the program can change
    /// even what it has committed. Panics if there is no such chunk.
    pub fn chunk_words(&self, index: usize) -> &[AtomicU64] {
        assert!(index < self.pool().chunks.len());
        let words = self.geometry.chunk_size as usize / 8;
        // SAFETY: that is an aligned part of the memory that `new` was promised.
        unsafe { core::slice::from_raw_parts(self.chunk_bytes(index).cast(), words) }
    }

    /// Returns the address of a chunk's `chunk_size` bytes, for its writer. `index` is not checked.
    #[inline]
    pub fn chunk_bytes(&self, index: usize) -> *mut u8 {
        let offset = size_of::<Fixed>() + index * self.geometry.chunk_size as usize;
        self.fixed.as_ptr().cast::<u8>().wrapping_add(offset)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pool_is_kept_within_its_limits() {
        assert_eq!(Geometry::for_pool_of(0).pool_size(), Geometry::SMALLEST_POOL);
        assert_eq!(Geometry::for_pool_of(usize::MAX).pool_size(), Geometry::LARGEST_POOL);
    }

    #[test]
    fn only_geometries_that_the_recorder_makes_are_plausible() {
        for bytes in [0, 100_000, 1 << 20, 12_345_678, usize::MAX] {
            assert!(Geometry::for_pool_of(bytes).is_plausible(), "{bytes}");
        }
        assert!(!Geometry { chunk_count: 0, chunk_size: 0 }.is_plausible());
        assert!(!Geometry { chunk_count: 16, chunk_size: 4100 }.is_plausible());
    }
}
