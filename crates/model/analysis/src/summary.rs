//! What one pass over a recording finds.

use crate::call_tree::CallTally;
use crate::critical::{CriticalPaths, PathTable};
use crate::events::EventTally;
use crate::health::Health;
use crate::heap::HeapSummary;
use crate::metric::Metric;
use crate::profile::{Profile, ProfilesByComm};
use tracewright_diagnostic::Diagnostic;

/// How many records of some kinds are in the selection.
#[derive(Default)]
pub struct RecordCounts {
    /// Waits for a lock that another thread held.
    pub contended_waits: u64,
    /// Times that a thread went to sleep.
    pub sleeps: u64,
    /// Polls of async tasks.
    pub polls: u64,
    /// Recorded allocations, each of which may be a sample.
    pub allocations: u64,
}

/// The sums of the selected part of a recording.
pub struct Summary {
    /// What `profile` measures.
    pub metric: &'static Metric,
    /// The metric at each selected stack. Timed calls are in it only after
    /// `Selection::summarize`, since their stacks have to be added to the recording.
    pub profile: Profile,
    /// The same for each thread name. It is empty except with `Detail::ThreadNames`.
    pub by_comm: ProfilesByComm,
    /// How many of the metric's occurrences have no stack, and so are not in `profile`.
    pub without_stack: u64,
    /// The totals of each tracepoint and each recorded function.
    pub events: EventTally,
    /// The numbers of other records.
    pub counts: RecordCounts,
    /// What became of the selected blocks of memory, whatever the metric.
    pub heap: HeapSummary,
    /// The critical path. It is empty unless it is the metric.
    pub path: PathTable,
    /// The paths of any calls. `None` unless the pass's `Detail` asked for them.
    pub paths: Option<CriticalPaths>,
    /// How far these sums can be trusted.
    pub health: Health,
    /// What the user should know about the recording, and about the selection.
    pub warnings: Vec<Diagnostic>,
    /// The self time of each path of timed calls, whatever the metric.
    pub(crate) timed: Profile,
    pub(crate) calls: CallTally,
}

impl Summary {
    /// The number of selected calls that `--count` counted.
    pub fn counted_calls(&self) -> u64 {
        self.calls.pairs.iter().fold(0, |sum, totals| sum.saturating_add(totals.counted))
    }
}
