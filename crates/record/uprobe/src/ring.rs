//! The BPF maps that all programs share, and reading hits from the ring buffer among them.

use rustix::mm::{MapFlags, ProtFlags};
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};
use tracewright_kernel::bpf::{MapSpec, Table, create_map};
use tracewright_kernel::mmap::Mmap;

/// The kernel starts each record with its length, and this bit while it is being written.
const BUSY: u32 = 1 << 31;
const PREFIX_SIZE: usize = 8;
/// A ring of this size still holds a few hits with their stacks.
const LEAST_USEFUL_BYTES: u32 = 512 << 10;
/// The size of [`Maps::generations`]. An entry has to last only from one probe to the next within a
/// hit.
const GENERATION_ENTRIES: u32 = 16 << 10;

/// One firing of a probe.
#[derive(Clone, Copy, Debug)]
pub struct Hit<'a> {
    /// The number that the site was given.
    pub site: u32,
    /// When it fired, in nanoseconds on `CLOCK_MONOTONIC`.
    pub time: u64,
    /// The process that it fired in, as our pid namespace numbers it.
    pub pid: u32,
    /// The thread that it fired in, numbered likewise.
    pub tid: u32,
    /// The registers and memory that its fetch program has read, in the format of
    /// [`tracewright_channel::snapshot`].
    pub snapshot: &'a [u8],
}

/// The start of each record that our programs write.
#[repr(C)]
pub struct Header {
    pub time: u64,
    /// The pid in the upper half, and the tid in the lower.
    pub ids: u64,
    pub site: u32,
    /// The offset in the record at which the snapshot starts.
    pub snapshot: u32,
}

/// The value of the map that both the programs and the recorder update.
#[repr(C)]
pub struct Counters {
    /// How many hits have found the ring full.
    pub lost: AtomicU64,
    /// Not zero if a program has woken the recorder since the last drain.
    pub has_woken: AtomicU64,
    /// How many new threads could not be added to the scope.
    pub unfollowed: AtomicU64,
    /// How many system calls of 32-bit programs a script has passed over.
    pub narrow_calls: AtomicU64,
}

/// The descriptors of the maps, which programs refer to when they are loaded.
pub struct Maps {
    pub ring: OwnedFd,
    pub ring_bytes: u32,
    pub counters: OwnedFd,
    /// For a thread and a site, the newest generation of probes that has fired.
    pub generations: OwnedFd,
}

/// The recorder's view of the ring buffer and the counters.
pub struct Ring {
    maps: Arc<Maps>,
    counters: Mmap,
    /// A page that starts with the position up to which we have read.
    consumer: Mmap,
    /// A page with the position up to which the kernel has written, and then the data twice over,
    /// so that no record is split.
    producer: Mmap,
}

/// Creates a ring buffer of at most `size` bytes, and returns it with its size.
fn largest_ring(size: u32) -> io::Result<(OwnedFd, u32)> {
    match create_map(MapSpec::RingBuffer { size }) {
        Err(error) if error.kind() == io::ErrorKind::OutOfMemory && size > LEAST_USEFUL_BYTES => {
            largest_ring(size / 2)
        }
        created => Ok((created?, size)),
    }
}

impl Ring {
    pub fn new(bytes: u32) -> io::Result<Self> {
        let page = rustix::param::page_size();
        let (ring, ring_bytes) =
            largest_ring(bytes.clamp(page as u32, 512 << 20).next_power_of_two())?;
        let generations = Table { key_size: 16, value_size: 8, max_entries: GENERATION_ENTRIES };
        let maps = Maps {
            ring,
            ring_bytes,
            counters: create_map(MapSpec::MappableValue { size: size_of::<Counters>() as u32 })?,
            generations: create_map(MapSpec::LruHash(generations))?,
        };
        let share = |map, offset, length, protection| {
            Mmap::new(map, offset, length, protection, MapFlags::SHARED)?.exclude_from_forks()
        };
        let writable = ProtFlags::READ | ProtFlags::WRITE;
        Ok(Self {
            counters: share(&maps.counters, 0, page, writable)?,
            consumer: share(&maps.ring, 0, page, writable)?,
            producer: share(&maps.ring, page, page + 2 * ring_bytes as usize, ProtFlags::READ)?,
            maps: Arc::new(maps),
        })
    }

    pub fn maps(&self) -> &Arc<Maps> {
        &self.maps
    }

    pub fn counters(&self) -> &Counters {
        // SAFETY: the map's one value starts the mapping, and is all atomics.
        unsafe { &*self.counters.at(0) }
    }

    pub fn lost(&self) -> u64 {
        self.counters().lost.load(Relaxed)
    }

    pub fn drain(&mut self, on_hit: impl FnMut(Hit)) {
        self.drain_until(u64::MAX, on_hit);
    }

    /// Stops at the first hit that is later than `limit`.
    #[inline]
    pub fn drain_until(&mut self, limit: u64, mut on_hit: impl FnMut(Hit)) {
        // SAFETY: the mapping starts with a position, which is a kernel `long`.
        let consumed: &AtomicUsize = unsafe { &*self.consumer.at(0) };
        // SAFETY: so does this one.
        let produced: &AtomicUsize = unsafe { &*self.producer.at(0) };
        let data = rustix::param::page_size();
        let mask = self.maps.ring_bytes as usize - 1;
        let mut position = consumed.load(Relaxed);
        let end = load_read_only(|| produced.load(Relaxed));
        while position != end {
            let start = data + (position & mask);
            // SAFETY: a record starts here, aligned to 8.
            let prefix: &AtomicU32 = unsafe { &*self.producer.at(start) };
            let length = load_read_only(|| prefix.load(Relaxed));
            if length & BUSY != 0 {
                break;
            }
            // SAFETY: our programs discard nothing and start with a header, and the kernel leaves
            // a finished record alone until the position has passed it.
            let (header, record): (&Header, &[u8]) = unsafe {
                let record = self.producer.at::<u8>(start + PREFIX_SIZE);
                (&*record.cast(), std::slice::from_raw_parts(record, length as usize))
            };
            let Header { time, ids, site, snapshot } = *header;
            if time > limit {
                break;
            }
            let snapshot = &record[snapshot as usize..];
            on_hit(Hit { site, time, pid: (ids >> 32) as u32, tid: ids as u32, snapshot });
            position = position.wrapping_add(PREFIX_SIZE + record.len());
            // Each store takes the cache line from the CPUs that write records.
            if position.wrapping_sub(consumed.load(Relaxed)) > mask / 64 {
                consumed.store(position, Release);
            }
        }
        consumed.store(position, Release);
        self.counters().has_woken.store(0, Relaxed);
    }
}

/// Rust allows only relaxed loads from read-only memory, so the ordering comes from a fence.
fn load_read_only<T>(load: impl FnOnce() -> T) -> T {
    let value = load();
    std::sync::atomic::fence(Acquire);
    value
}
