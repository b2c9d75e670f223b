//! Facts about a recording as a whole. They are stored as JSON, so that keys can be added.

use crate::{ContinuedCall, Counter};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Where, when and how a recording was made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Info {
    /// The clock's reading, in nanoseconds, that readers show as time zero.
    pub start: u64,
    /// The same moment in nanoseconds since 1970.
    pub unix_start: Option<u64>,
    /// The architecture, as `uname -m` gives it.
    pub machine: String,
    /// The host's name, if it is known.
    pub host: Option<String>,
    /// The kernel's release, if it is known.
    pub kernel: Option<String>,
    /// What the user said about it, such as a service or a version.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// The command that was launched, if one was.
    pub command: Vec<String>,
    /// Nanoseconds of CPU time between samples, if stacks were sampled.
    pub sample_period: Option<u64>,
    /// The other perf events that were sampled.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub counters: Vec<Counter>,
    /// Why the agent's timers took the samples, if they did so in place of perf events.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timer_cause: Option<String>,
    /// The pid that a process which was attached to has in its own namespace, if that is another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inner_pid: Option<u32>,
    /// Tracepoints were recorded, whether or not any fired.
    pub has_tracepoints: bool,
    /// Calls of hooked functions were counted.
    pub counts_calls: bool,
    /// The entries and returns of hooked functions were recorded.
    pub times_calls: bool,
    /// Timed calls have their arguments and results.
    pub has_arguments: bool,
    /// In nanoseconds. Timed calls that were shorter were left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_duration: Option<u64>,
    /// The calls whose entries are in an earlier file of a rotation. Each thread's come outermost
    /// first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub continued_calls: Vec<ContinuedCall>,
    /// System calls were recorded.
    pub has_syscalls: bool,
    /// Each has the stack that made it.
    pub has_syscall_stacks: bool,
    /// Which of them were kept, such as `--syscalls=%file --failed`, unless all were.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub syscall_choice: Option<String>,
    /// Allocations and frees were recorded.
    pub has_heap: bool,
    /// The mean bytes between sampled allocations. `None` if all were recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub heap_interval: Option<u64>,
    /// Waits for locks were recorded.
    pub has_locks: bool,
    /// Each time that a thread left a CPU was recorded.
    pub has_off_cpu: bool,
    /// Wake-ups were recorded. A sleep ends at its wake-up if the kernel reported that, and
    /// otherwise includes the wait for a CPU.
    pub has_wake_ups: bool,
    /// Sleeps say who or what ended them.
    pub has_wakers: bool,
    /// The polls and wakes of async tasks were recorded.
    pub has_tasks: bool,
}

/// How a recording ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ending {
    /// When it ended, on the same clock as [`Info::start`].
    pub time: u64,
    /// The recording was converted from a file that was itself cut short.
    pub source_was_cut: bool,
}

/// What the writer counted, so that a summary need not read the events.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    /// For each event type: how many the file holds, and how many of those left a span.
    pub events: Vec<(u64, u64)>,
    /// Samples and events that a flight recorder dropped to make room for newer ones.
    pub overwritten: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct EndChunk {
    #[serde(flatten)]
    pub ending: Ending,
    #[serde(flatten)]
    pub counts: Counts,
}
