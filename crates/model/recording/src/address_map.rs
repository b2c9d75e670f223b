//! A hash table for the addresses of blocks.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

/// Neighbouring addresses have neighbouring entries. Allocators give them out in series, so with
/// millions of blocks this saves most misses of the cache and the TLB.
pub type AddressMap<V> = HashMap<u64, V, BuildHasherDefault<AddressHasher>>;

/// The hasher of an [`AddressMap`].
#[derive(Default)]
pub struct AddressHasher(u64);

impl Hasher for AddressHasher {
    fn write(&mut self, _: &[u8]) {
        unreachable!("its keys are of type u64")
    }

    #[inline(always)]
    fn write_u64(&mut self, address: u64) {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        // The table takes a position from the low bits, and tells entries apart by the top seven.
        let of_page = (address >> 12).wrapping_mul(GOLDEN_RATIO) >> 24;
        let position = of_page + (address >> 5 & 127);
        self.0 = address.wrapping_mul(GOLDEN_RATIO) & !(u64::MAX >> 7) | position;
    }

    #[inline(always)]
    fn finish(&self) -> u64 {
        self.0
    }
}
