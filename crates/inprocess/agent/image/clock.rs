//! Timestamps: the cycle counter where that is the kernel's clock, and otherwise `CLOCK_MONOTONIC`.

use crate::elf::Module;
use crate::{arch, sys};
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;
use tracewright_channel::monotonic_offset;

/// The nanoseconds that the process's time namespace adds to the machine's clock.
static NAMESPACE_OFFSET: AtomicU64 = AtomicU64::new(0);

type ClockGetTime = unsafe extern "C" fn(i32, &mut [isize; 2]) -> i32;

/// How timestamps are read, from the quickest way to the slowest.
#[derive(Clone, Copy)]
pub enum Clock {
    Cycles,
    Vdso(ClockGetTime),
    SystemCall,
}

impl Clock {
    pub fn new(uses_cycles: bool, vdso: usize) -> Self {
        if uses_cycles {
            return Self::Cycles;
        }
        let mut buffer = [0; 128];
        let offsets = sys::read_start_of(c"/proc/self/timens_offsets", &mut buffer);
        NAMESPACE_OFFSET.store(monotonic_offset(offsets.unwrap_or_default()), Relaxed);
        // SAFETY: the kernel gave the address, and never unmaps its vDSO.
        let vdso = (vdso != 0).then(|| unsafe { Module::starting_at(vdso) }).flatten();
        vdso.and_then(|vdso| vdso.function(arch::VDSO_CLOCK)).map_or(Self::SystemCall, |address| {
            // SAFETY: that is the function's type.
            Self::Vdso(unsafe { core::mem::transmute::<usize, ClockGetTime>(address) })
        })
    }

    #[inline(always)]
    pub fn stamp(self) -> u64 {
        if matches!(self, Self::Cycles) { arch::cycles() } else { self.nanoseconds() }
    }

    fn nanoseconds(self) -> u64 {
        const MONOTONIC: i32 = 1;
        let mut time = [0; 2];
        match self {
            // SAFETY: it writes one timespec.
            Self::Vdso(read) => drop(unsafe { read(MONOTONIC, &mut time) }),
            _ => sys::monotonic_time(&mut time),
        }
        let time = time[0] as u64 * 1_000_000_000 + time[1] as u64;
        time.wrapping_sub(NAMESPACE_OFFSET.load(Relaxed))
    }
}
