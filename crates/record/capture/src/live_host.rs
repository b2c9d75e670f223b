//! Lets the converter look at the running processes.

use crate::{clock, procfs};
use tracewright_ingest::LiveHost;

pub const THIS_MACHINE: LiveHost = LiveHost {
    now: clock::now,
    cycles: clock::cycles,
    open_memory: |pid| {
        procfs::open_memory(procfs::live_thread(pid), procfs::MemoryAccess::Read).ok()
    },
    inner_pid: procfs::id_in_own_namespace,
    other_root: |pid| {
        let is_other = procfs::in_other_namespace(pid, procfs::NamespaceKind::Mount);
        is_other.then(|| procfs::Task::Id(pid).path("root"))
    },
    age: procfs::age,
};
