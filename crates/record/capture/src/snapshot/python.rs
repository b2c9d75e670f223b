//! Reads the Python frames of another process's thread, which has to stand still meanwhile.

use crate::procfs;
use crate::runtimes::LoadedPython;
use std::fs::File;
use std::os::unix::fs::FileExt;
use tracewright_channel::extras::LONGEST_ENTRY;
use tracewright_channel::python::{Memory, SEEN_KEYS, ThreadIdentity, Walk};
use tracewright_ingest::Extras;

struct Remote<'a>(&'a File);

impl Memory for Remote<'_> {
    fn read(&mut self, address: u64, into: &mut [u8]) -> bool {
        self.0.read_exact_at(into, address).is_ok()
    }
}

/// An address in glibc's record of the thread: the head of its list of robust futexes. musl has none until
/// it needs one.
fn robust_list(tid: u32) -> Option<u64> {
    let mut head = 0_usize;
    let mut size = 0_usize;
    // SAFETY: the kernel writes one word to each.
    let result =
        unsafe { libc::syscall(libc::SYS_get_robust_list, tid, &raw mut head, &raw mut size) };
    (result == 0 && head != 0).then_some(head as u64)
}

pub fn frames(python: &LoadedPython, memory: &File, pid: u32, tid: u32) -> Extras {
    let by_tid = || ThreadIdentity::Tid(procfs::id_in_own_namespace(tid).unwrap_or(tid));
    let mut room = vec![0; 32 * LONGEST_ENTRY];
    let mut walk = Walk {
        layout: &python.layout,
        memory: Remote(memory),
        pid,
        seen: &mut [0; SEEN_KEYS],
        hint: &mut 0,
        room: &mut room,
        used: 0,
    };
    walk.run(python.runtime, robust_list(tid).map_or_else(by_tid, ThreadIdentity::Near));
    let mut extras = Extras::default();
    extras.read(&walk.room[..walk.used]).expect("a walk writes whole entries");
    extras
}
