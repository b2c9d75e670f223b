//! Tells which processes would be harmed if we followed them with ptrace.

use crate::procfs;
use rustc_hash::FxHashMap;
use std::os::unix::fs::MetadataExt;
use tracewright_binary::Binary;

/// A debugger traces its children, and LeakSanitizer its own threads.
const SYMBOLS: [&str; 3] = ["ptrace", "__asan_init", "__lsan_init"];

/// What is known of each program, by its device and inode.
#[derive(Default)]
pub struct PtraceUsers(FxHashMap<(u64, u64), bool>);

impl PtraceUsers {
    /// Why the process cannot be followed, if it cannot.
    pub fn obstacle(&mut self, pid: u32) -> Option<&'static str> {
        let tracer = procfs::Status::of(pid)?.tracer.unwrap_or(0);
        if tracer != 0 && procfs::Status::of(tracer).map(|it| it.pid) != Some(std::process::id()) {
            return Some("is being debugged");
        }
        let link = procfs::Task::Id(procfs::live_thread(pid)).path("exe");
        let metadata = link.metadata().ok()?;
        let uses_ptrace = || Binary::open(&link).is_ok_and(|it| it.has_dynamic_symbol(&SYMBOLS));
        let known = self.0.entry((metadata.dev(), metadata.ino())).or_insert_with(uses_ptrace);
        known.then_some("may use ptrace itself")
    }
}
