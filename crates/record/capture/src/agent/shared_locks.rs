//! Tells that locks in two processes are one, by the file and the offset behind their addresses.

use crate::procfs;
use rustc_hash::FxHashMap;

const PAGE: u64 = 4096;
const MAX_PAGES: usize = 1 << 16;

/// Each page's file and offset, if it is shared.
#[derive(Default)]
pub struct SharedMemory {
    of_process: FxHashMap<(u32, u64), Option<(u64, u64)>>,
    /// For a process that has gone already. It mostly had its parent's addresses.
    of_any: FxHashMap<u64, Option<(u64, u64)>>,
}

impl SharedMemory {
    /// For a new lock, the page may have been mapped afresh.
    pub fn locate(&mut self, pid: u32, address: u64, is_new: bool) -> Option<(u64, u64)> {
        let page = address / PAGE * PAGE;
        if self.of_process.len() >= MAX_PAGES {
            *self = Self::default();
        } else if is_new {
            self.of_process.remove(&(pid, page));
        }
        let found = self.of_process.entry((pid, page)).or_insert_with(|| {
            let known = self.of_any.entry(page).or_default();
            *known = procfs::shared_location(pid, page).unwrap_or(*known);
            *known
        });
        found.map(|(file, offset)| (file, offset.wrapping_add(address % PAGE)))
    }
}
