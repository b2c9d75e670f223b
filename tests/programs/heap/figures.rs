//! Allocations with figures that the test knows. `--cfg` chooses another global allocator.

use std::alloc::{GlobalAlloc, Layout};
use std::hint::black_box;

#[cfg(any(jemalloc, own))]
#[global_allocator]
static ALLOCATOR: Other = Other;

#[allow(dead_code)]
struct Other;

/// As jemalloc's crate does it, with a prefix that keeps it apart from `malloc`.
#[cfg(not(own))]
unsafe impl GlobalAlloc for Other {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe extern "C" {
            fn _rjem_mallocx(size: usize, flags: i32) -> *mut u8;
        }
        // SAFETY: the size is not 0, and the flags hold only an alignment.
        unsafe { _rjem_mallocx(layout.size(), layout.align().ilog2() as i32) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe extern "C" {
            fn _rjem_sdallocx(block: *mut u8, size: usize, flags: i32);
        }
        // SAFETY: it was allocated with that size and those flags.
        unsafe { _rjem_sdallocx(block, layout.size(), layout.align().ilog2() as i32) }
    }
}

#[cfg(own)]
unsafe impl GlobalAlloc for Other {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        use std::sync::atomic::{AtomicUsize, Ordering};
        static mut ARENA: [u8; 1 << 20] = [0; 1 << 20];
        static USED: AtomicUsize = AtomicUsize::new(0);
        let offset = USED.fetch_add(layout.size() + layout.align(), Ordering::Relaxed);
        let start = (&raw mut ARENA).cast::<u8>().wrapping_add(offset);
        start.wrapping_add(start.align_offset(layout.align()))
    }

    unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
}

#[repr(align(256))]
struct Wide(#[allow(dead_code)] [u8; 512]);

#[inline(never)]
#[unsafe(no_mangle)]
fn boxes() {
    (0..100).for_each(|number| drop(black_box(Box::new([number as u64; 3]))));
    Box::leak(black_box(Box::new(Wide([1; 512]))));
    black_box(());
}

#[inline(never)]
#[unsafe(no_mangle)]
fn vector() {
    let mut bytes = black_box(vec![0_u8; 1000]);
    bytes.reserve_exact(2000);
    black_box(bytes.leak());
}

fn main() {
    boxes();
    std::thread::spawn(vector).join().unwrap();
}
