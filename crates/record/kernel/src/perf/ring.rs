//! The ring buffer into which the events on one CPU write their records.

use super::{Attributes, Event, Target, flag, software};
use crate::mmap::Mmap;
use rustix::mm::{MapFlags, ProtFlags};
use rustix::param::page_size;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// The offsets of `data_head` and `data_tail` in `struct perf_event_mmap_page`.
const HEAD: usize = 1024;
const TAIL: usize = 1032;
/// The offset of the 16-bit `size` in `struct perf_event_header`, which starts each record.
const RECORD_SIZE: u64 = 6;

/// Which threads an event on a ring's CPU watches.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    /// The calling thread.
    OwnThread,
    /// The thread with this id.
    Thread(u32),
    /// Those in the cgroup whose folder this is, and below it.
    Cgroup(BorrowedFd<'a>),
    /// All of them.
    Machine,
}

/// One CPU's ring buffer, mapped into our memory.
pub struct Ring {
    /// A page with the head and the tail, and then the data.
    memory: Mmap,
    /// An idle event of our own. One on the program would hang up when its thread ends.
    owner: Arc<Event>,
    cpu: u32,
    data_offset: usize,
    size: usize,
}

impl Ring {
    /// Makes a ring of `size` bytes, which must be a power of two and is raised to at least a page.
    /// A poll of it wakes up once it holds `wakeup_watermark` bytes.
    pub fn new(cpu: u32, size: usize, wakeup_watermark: u32) -> io::Result<Self> {
        let flags = flag::DISABLED | flag::EXCLUDE_KERNEL | flag::WATERMARK;
        let idle = Attributes { wakeup_watermark, ..Attributes::software(software::DUMMY, flags) };
        let owner = Arc::new(Event::open(&idle, Target::OwnThreadOnCpu(cpu))?);
        let data_offset = page_size();
        let size = size.max(page_size());
        let access = ProtFlags::READ | ProtFlags::WRITE;
        let memory = Mmap::new(&owner, 0, data_offset + size, access, MapFlags::SHARED)?;
        Ok(Self { memory, owner, cpu, data_offset, size })
    }

    /// The number of the CPU whose records it holds.
    pub fn cpu(&self) -> u32 {
        self.cpu
    }

    /// How many bytes of records it can hold.
    pub fn size(&self) -> usize {
        self.size
    }

    /// A descriptor to poll, which can be used while another thread has the ring.
    pub fn descriptor(&self) -> impl AsFd + use<> {
        self.owner.clone()
    }

    /// Opens an event that writes into this ring. It watches its scope on the ring's CPU.
    pub fn open_event(&self, attributes: &Attributes, scope: Scope) -> io::Result<Event> {
        let cpu = self.cpu;
        let target = match scope {
            Scope::OwnThread => Target::OwnThreadOnCpu(cpu),
            Scope::Thread(tid) => Target::ThreadOnCpu { tid, cpu },
            Scope::Cgroup(folder) => Target::CgroupOnCpu { folder: folder.as_raw_fd(), cpu },
            Scope::Machine => Target::Cpu(cpu),
        };
        let event = Event::open(attributes, target)?;
        event.set_output(&self.owner)?;
        Ok(event)
    }

    /// Opens an event through which BPF programs on the ring's CPU write into it. It takes no samples
    /// by itself.
    pub fn open_output(&self, attributes: &Attributes) -> io::Result<Event> {
        assert_eq!(attributes.config, software::BPF_OUTPUT);
        self.open_event(attributes, Scope::Machine)
    }

    /// How many bytes of records wait to be drained.
    pub fn unread_bytes(&self) -> u64 {
        self.position(HEAD).load(Ordering::Relaxed) - self.position(TAIL).load(Ordering::Relaxed)
    }

    /// Passes each waiting record, with its header, to `on_record`, and then frees its room. Only a
    /// record that wraps around the ring's end is copied, into `scratch`.
    pub fn drain(&mut self, scratch: &mut Vec<u8>, mut on_record: impl FnMut(&[u8])) {
        // Acquire: the records before the head are whole.
        let head = self.position(HEAD).load(Ordering::Acquire);
        let mut tail = self.position(TAIL).load(Ordering::Relaxed);
        while tail < head {
            let size = self.read(tail + RECORD_SIZE, 2, scratch);
            let size = u16::from_ne_bytes([size[0], size[1]]);
            on_record(self.read(tail, size.into(), scratch));
            tail += u64::from(size);
            // Release: we have finished reading what the kernel may now overwrite.
            self.position(TAIL).store(tail, Ordering::Release);
        }
    }

    #[inline]
    fn position(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: HEAD and TAIL are aligned words in the first page, mapped while `self` lives.
        unsafe { &*self.memory.at(offset) }
    }

    /// The bytes of a range between tail and head, copied only if they wrap.
    #[inline]
    fn read<'a>(&'a self, position: u64, length: usize, scratch: &'a mut Vec<u8>) -> &'a [u8] {
        let start = (position % self.size as u64) as usize;
        let before_wrap = length.min(self.size - start);
        // SAFETY: both parts lie in the data area, since no record is larger than the ring, and
        // the kernel leaves them alone until the tail has moved past them.
        let (first, second) = unsafe {
            let data = self.memory.at::<u8>(self.data_offset);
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
}
