//! A process's memory as it is now, which is some milliseconds after its samples were taken.

use crate::LiveHost;
use rustc_hash::FxHashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Mutex;
use tracewright_abi::{ElfAddress, RuntimeAddress};
use tracewright_unwind::{CodeReader, Memory, Section, StackCopy};

const PAGE: usize = 4096;
/// At this many, the pages are dropped.
const MAX_PAGES: usize = 4096;
/// A page is read again after this many nanoseconds. Samples are converted in bursts that are shorter.
const PAGE_LIFETIME: u64 = 10_000_000;

struct Page {
    bytes: Box<[u8; PAGE]>,
    read_at: u64,
}

pub struct LiveMemory {
    file: File,
    now: fn() -> u64,
    /// They outlast the process, whose last samples are converted after its end.
    pages: Mutex<FxHashMap<u64, Page>>,
}

impl LiveMemory {
    /// Returns `None` if the process cannot be read.
    pub fn open(pid: u32, host: LiveHost) -> Option<Self> {
        Some(Self { file: (host.open_memory)(pid)?, now: host.now, pages: Mutex::default() })
    }
}

impl Memory for LiveMemory {
    /// It reads only within one page.
    fn read(&self, address: RuntimeAddress, into: &mut [u8]) -> bool {
        let start = address.0 & !(PAGE as u64 - 1);
        let now = (self.now)();
        let mut pages = self.pages.lock().expect("reading does not panic");
        if pages.get(&start).is_none_or(|page| page.read_at + PAGE_LIFETIME < now) {
            if pages.len() >= MAX_PAGES {
                pages.clear();
            }
            let mut bytes = Box::new([0; PAGE]);
            if self.file.read_exact_at(&mut *bytes, start).is_ok() {
                pages.insert(start, Page { bytes, read_at: now });
            }
        }
        let read = |page: &Page| {
            StackCopy { start: RuntimeAddress(start), bytes: &*page.bytes }.read(address, into)
        };
        pages.get(&start).is_some_and(read)
    }
}

impl CodeReader for LiveMemory {
    fn around(&self, address: ElfAddress) -> Option<Section> {
        const PIECE: usize = 512;
        let start = address.0 & !(PIECE as u64 - 1);
        let mut bytes = vec![0; 2 * PIECE];
        let (first, second) = bytes.split_at_mut(PIECE);
        self.read(RuntimeAddress(start), first).then_some(())?;
        // An instruction may reach into the next piece.
        if !self.read(RuntimeAddress(start.wrapping_add(PIECE as u64)), second) {
            bytes.truncate(PIECE);
        }
        Some(Section { address: ElfAddress(start), data: bytes.into() })
    }
}
