//! The buffers, one for each CPU, that the kernel writes records into.

use super::duplicates::Duplicates;
use super::event::{Attributes, DUMMY, Event, flag};
use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};
use rustix::param::page_size;
use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use tracewright_ingest::perf_event::{HEADER_SIZE, Header, Layout};
use tracewright_ingest::{KernelRecord, Kind};
use tracewright_recording::LossSource;

/// Offsets in `struct perf_event_mmap_page`.
const HEAD: usize = 1024;
const TAIL: usize = 1032;

struct Ring {
    /// An idle event of our own. One on the program would hang up when its thread ends.
    owner: Arc<Event>,
    cpu: u32,
    base: *mut u8,
    size: usize,
    duplicates: Option<Duplicates>,
}

// SAFETY: the mapping belongs to this value alone, and any thread may read or unmap it.
unsafe impl Send for Ring {}

impl Ring {
    fn map(cpu: u32, size: usize, wakeup_bytes: u32) -> io::Result<Self> {
        let flags = flag::DISABLED | flag::EXCLUDE_KERNEL | flag::WATERMARK;
        let attributes = Attributes { wakeup_bytes, ..Attributes::software(DUMMY, flags) };
        let owner = Arc::new(Event::open(&attributes, 0, cpu)?);
        let (length, access) = (page_size() + size, ProtFlags::READ | ProtFlags::WRITE);
        // SAFETY: the kernel chooses the address, so no existing memory is replaced.
        let base =
            unsafe { mmap(std::ptr::null_mut(), length, access, MapFlags::SHARED, &owner, 0)? };
        Ok(Self { owner, cpu, base: base.cast(), size, duplicates: None })
    }

    fn position(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: HEAD and TAIL are aligned words in the first page, mapped while `self` lives.
        unsafe { AtomicU64::from_ptr(self.base.add(offset).cast()) }
    }

    /// The bytes of a range between tail and head, copied only if they wrap.
    fn read<'a>(&'a self, position: u64, length: usize, scratch: &'a mut Vec<u8>) -> &'a [u8] {
        let start = (position % self.size as u64) as usize;
        let before_wrap = length.min(self.size - start);
        // SAFETY: both parts lie in the data area, since no record is larger than the ring, and
        // the kernel leaves them alone until the tail has moved past them.
        let (first, second) = unsafe {
            let data = self.base.add(page_size());
            let first = std::slice::from_raw_parts(data.add(start), before_wrap);
            (first, std::slice::from_raw_parts(data, length - before_wrap))
        };
        if second.is_empty() {
            return first;
        }
        scratch.clear();
        scratch.extend_from_slice(first);
        scratch.extend_from_slice(second);
        scratch
    }

    fn drain(&mut self, layout: &Layout, scratch: &mut Vec<u8>, out: &mut Vec<KernelRecord>) {
        let mut duplicates = self.duplicates.take();
        // Acquire: the records before the head are whole.
        let head = self.position(HEAD).load(Ordering::Acquire);
        let mut tail = self.position(TAIL).load(Ordering::Relaxed);
        while tail < head {
            let header = self.read(tail, HEADER_SIZE, scratch).try_into();
            let header = Header::parse(header.expect("a whole header was read"));
            let body = &self.read(tail, header.size, scratch)[HEADER_SIZE..];
            let record = layout.parse(header, body).expect("the kernel keeps to the layout");
            out.extend(record.filter(|record| {
                let id = || layout.event_id(header, body);
                duplicates.as_mut().is_none_or(|duplicates| duplicates.admit(record, id()))
            }));
            tail += header.size as u64;
            // Release: we have finished reading what the kernel may now overwrite.
            self.position(TAIL).store(tail, Ordering::Release);
        }
        self.duplicates = duplicates;
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // SAFETY: this is the mapping made in `map`, and no borrow of it outlives `self`.
        let _ = unsafe { munmap(self.base.cast(), page_size() + self.size) };
    }
}

/// One ring on each CPU, all holding records of one layout.
pub struct Rings {
    rings: Vec<Ring>,
    layout: Layout,
    pub source: LossSource,
    scratch: Vec<u8>,
}

impl Rings {
    /// Of each one, in bytes.
    pub fn size(&self) -> usize {
        self.rings.first().map_or(0, |ring| ring.size)
    }

    pub(super) fn cpus(&self) -> Vec<u32> {
        self.rings.iter().map(|ring| ring.cpu).collect()
    }

    pub(super) fn map(
        cpus: &[u32],
        (size, wakeup_bytes): (usize, u32),
        layout: Layout,
        source: LossSource,
    ) -> io::Result<Self> {
        let size = size.max(page_size());
        let rings = cpus.iter().map(|&cpu| Ring::map(cpu, size, wakeup_bytes));
        Ok(Self { rings: rings.collect::<io::Result<_>>()?, layout, source, scratch: Vec::new() })
    }

    /// Opens an event on a thread for each CPU, writing into these rings.
    pub(super) fn watch(&self, attributes: &Attributes, tid: u32) -> io::Result<Vec<Event>> {
        let open = |ring: &Ring| {
            let event = Event::open(attributes, tid, ring.cpu)?;
            event.write_into(&ring.owner).map(|()| event)
        };
        self.rings.iter().map(open).collect()
    }

    pub(super) fn expect_duplicates(&mut self) {
        self.rings.iter_mut().for_each(|ring| ring.duplicates = Some(Duplicates::default()));
    }

    /// What to poll. They can be polled while another thread has the rings.
    pub fn descriptors(&self) -> Vec<impl AsFd + use<>> {
        self.rings.iter().map(|ring| ring.owner.clone()).collect()
    }

    /// A drain is woken before that, so it means that the drain is late.
    pub fn is_any_half_full(&self) -> bool {
        self.rings.iter().any(|ring| {
            let [head, tail] = [HEAD, TAIL].map(|at| ring.position(at).load(Ordering::Relaxed));
            head - tail >= ring.size as u64 / 2
        })
    }

    pub fn drain(&mut self) -> Vec<KernelRecord> {
        let mut records = Vec::new();
        for ring in &mut self.rings {
            ring.drain(&self.layout, &mut self.scratch, &mut records);
        }
        for record in &mut records {
            match &mut record.kind {
                Kind::Lost { source, .. } => *source = self.source,
                Kind::Sample(sample) if self.source == LossSource::SwitchStacks => {
                    record.kind = Kind::SwitchStack(Box::new(std::mem::take(&mut sample.user)));
                }
                _ => {}
            }
        }
        records
    }
}
