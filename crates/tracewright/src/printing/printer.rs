//! What the text and the JSON printer have in common.

use tracewright_analysis::VisitedRecord;
use tracewright_recording::{Body, Recording, SyscallEnd};
use tracewright_schema::EventKind;

/// A format for records.
pub trait Printer {
    /// Appends one record to `out`.
    fn print(&mut self, out: &mut Vec<u8>, recording: &Recording, seen: &VisitedRecord);
}

/// The record's `kind` in JSON, which text also uses.
#[inline]
pub(super) fn kind(recording: &Recording, seen: &VisitedRecord) -> &'static str {
    match seen.record.body {
        Body::Sample { .. } => "sample",
        Body::Event { event_type, .. } => match recording.definitions.event_type(event_type).kind {
            EventKind::Event => "event",
            _ => "enter",
        },
        Body::Syscall(call) if call.end == SyscallEnd::Blocked => "blocked",
        Body::Syscall(_) => "syscall",
        Body::Leave { .. } => "leave",
        Body::Allocation(allocation) => allocation.name(),
        Body::Free(block) => block.name_of_end(),
        Body::Resident { .. } => "resident",
        Body::Calls { .. } => "calls",
        Body::Wait(wait) if recording.kind_of_wait(&wait).is_contention() => "contention",
        Body::Wait(_) => "wait",
        Body::Acquired { .. } => "acquired",
        Body::StateInterval { state, .. } => state.name(),
        Body::Task(step) => step.name(),
        Body::Fork { parent } if parent.pid == seen.record.thread.pid => "thread_start",
        Body::Fork { .. } => "fork",
        Body::Exec(_) => "exec",
        Body::Attach { .. } => "attach",
        Body::Exit { .. } => "exit",
        Body::ThreadExit => "thread_end",
        Body::Rename { .. } => "rename",
        Body::Cgroup { .. } => "cgroup",
        Body::Load { .. } => "load",
        Body::Unload { .. } => "unload",
        Body::Lost { .. } => "lost",
    }
}
