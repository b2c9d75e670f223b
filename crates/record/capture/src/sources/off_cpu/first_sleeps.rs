//! The stacks of the sleeps that began before the recording did.

use crate::clock;
use crate::mapped::MappedFiles;
use crate::snapshot::{ProcessMemory, ThreadCopy};
use rustc_hash::FxHashMap;
use tracewright_ingest::Converter;
use tracewright_kernel::procfs;
use tracewright_recording::{StackId, Thread};

#[derive(Default)]
pub struct FirstSleeps {
    /// Each copy, with the time by which it had been made.
    copies: FxHashMap<Thread, (ThreadCopy, u64)>,
    /// Whether a thread may be stopped for its registers.
    may_stop: bool,
    files: MappedFiles,
}

impl FirstSleeps {
    /// Copies the stacks of those processes' sleeping threads, where we may.
    pub fn read(pids: &[u32], may_stop: bool) -> Self {
        let mut copies = FxHashMap::default();
        let mut files = MappedFiles::default();
        for &pid in pids {
            let Ok(memory) = ProcessMemory::open(pid, &mut files) else { continue };
            for tid in procfs::threads(pid) {
                let copy = memory.copy_sleeper(tid);
                copies.extend(copy.map(|copy| (Thread { pid, tid }, (copy, clock::now()))));
            }
        }
        Self { copies, may_stop, files }
    }

    /// The thread's stack, and when it was read. It is given only once.
    pub fn take(&mut self, thread: Thread, converter: &mut Converter) -> Option<(StackId, u64)> {
        let (mut copy, time) = self.copies.remove(&thread)?;
        if self.may_stop
            && copy.needs_registers(thread.pid, converter)
            && copy.is_current(thread.tid)
            && let Ok(memory) = ProcessMemory::open(thread.pid, &mut self.files)
            && let Ok(Some(whole)) = memory.copy_stopped(thread.tid)
            && whole.place == copy.place
        {
            copy = whole;
        }
        Some((converter.stack(thread.pid, &copy.user, false, |_| {}), time))
    }
}
