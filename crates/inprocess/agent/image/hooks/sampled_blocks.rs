//! The addresses of the sampled blocks that are live, so that the frees of all others go unreported.
//!
//! It is a hash table with no lock. Each bucket's count is apart, in an array that is small enough to
//! stay in the cache, and nearly every free finds a 0 there.

use crate::sys;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize};

pub const BUCKET_BITS: u32 = 16;
pub const HASH_FACTOR: u32 = 0x9e37_79b1;
/// In a count, it marks a bucket that has been too small. All its frees are reported from then on.
const HAS_OVERFLOWED: u8 = 0x80;

#[repr(C)]
struct Table {
    counts: [AtomicU8; 1 << BUCKET_BITS],
    buckets: [[AtomicU64; 4]; 1 << BUCKET_BITS],
}

/// The address of the table, which starts with the counts. It is never freed.
pub static TABLE: AtomicUsize = AtomicUsize::new(0);
/// Otherwise every free is reported.
pub static IS_USED: AtomicBool = AtomicBool::new(false);

/// Returns whether there is a table.
pub fn prepare() -> bool {
    if TABLE.load(Relaxed) == 0 {
        TABLE.store(sys::allocate_table(size_of::<Table>()).unwrap_or(0), Relaxed);
    }
    TABLE.load(Relaxed) != 0
}

#[inline(always)]
fn bucket_of(address: u64) -> Option<(&'static AtomicU8, &'static [AtomicU64; 4])> {
    // SAFETY: it is null, or zeroed memory of that size.
    let table = unsafe { (TABLE.load(Relaxed) as *const Table).as_ref() };
    let table = table.filter(|_| IS_USED.load(Relaxed))?;
    let index = ((address as u32).wrapping_mul(HASH_FACTOR) >> (32 - BUCKET_BITS)) as usize;
    Some((&table.counts[index], &table.buckets[index]))
}

fn replace(bucket: &[AtomicU64], old: u64, new: u64) -> bool {
    let mut places = bucket.iter().filter(|place| place.load(Relaxed) == old);
    places.any(|place| place.compare_exchange(old, new, Relaxed, Relaxed).is_ok())
}

#[inline(always)]
pub fn insert(address: u64) {
    match bucket_of(address) {
        Some((count, bucket)) if replace(bucket, 0, address) => _ = count.fetch_add(1, Relaxed),
        Some((count, _)) => _ = count.fetch_or(HAS_OVERFLOWED, Relaxed),
        None => {}
    }
}

/// Returns whether the block may have been sampled.
#[inline(always)]
pub fn remove(address: u64) -> bool {
    let Some((count, bucket)) = bucket_of(address) else { return true };
    let seen = count.load(Relaxed);
    if seen != 0 && replace(bucket, address, 0) {
        count.fetch_sub(1, Relaxed);
        return true;
    }
    seen & HAS_OVERFLOWED != 0
}
