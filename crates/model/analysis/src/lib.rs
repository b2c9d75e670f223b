//! Turns the records of a recording into profiles, trees and tables.
//!
//! Start with `charge.rs`, which turns each record into [`Charge`]s: values at stacks. A [`Metric`]
//! in `metric.rs` says which kinds of charge to add up, and in what unit. `pass.rs` reads a
//! recording once, applies a [`Selection`], and gives a [`Summary`] with the metric's [`Profile`].
//! The other modules make trees, tables and comparisons from that, or follow the records as the
//! pass goes by.
//!
//! All times are nanoseconds, and moments are counted from the recording's start.
//!
//! Internal to Tracewright; it may change in any release.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod advice;
mod async_tasks;
mod call_tree;
mod cgroups;
mod changes;
mod charge;
mod counter_metric;
mod critical;
mod during;
mod events;
mod files;
mod functions;
mod health;
mod heap;
mod heap_metrics;
mod hook_warnings;
mod interpreter;
mod language;
mod latency;
mod live;
mod lock_changes;
mod locks;
mod matching;
mod metric;
mod named;
mod open_calls;
mod own_code;
mod own_leaders;
mod pass;
mod percent;
mod place_changes;
mod polls;
mod process_tree;
mod profile;
mod schedule;
mod seen;
mod selection;
mod shaper;
mod shaping;
mod slices;
mod slowest;
mod stack_filter;
mod stack_quality;
mod summary;
mod syscalls_within;
mod task_filter;
mod tasks;
#[cfg(test)]
mod testing;
mod timed_stacks;
mod tree;
mod unmatched;
mod unnamed_code;

pub use async_tasks::{AsyncTaskTable, LongestPoll, TaskTotals};
pub use cgroups::{CgroupRow, CgroupTable};
pub use changes::{Change, ChangedNode, Changes, Figures, Side, changed_tree, merged_trees};
pub use charge::{Blame, Charge, ChargeKind, LockKey, blame};
pub use critical::{
    Contrast, ContrastRow, CriticalPaths, Group, PathRow, PathState, PathTable, Piece, SleepEnd,
};
pub use during::Operation;
pub use events::{Durations, EventTally, EventTotals, Percentile};
pub use files::{FileTable, FileTotals};
pub use functions::{Edge, FunctionRow, FunctionTable};
pub use health::Health;
pub use heap::{
    Amount, HeapPlace, HeapSummary, HeapTotals, HighPoint, Level, heap_paths, heap_places,
};
pub use hook_warnings::hook_warnings;
pub use language::{Language, LanguageReader};
pub use latency::{Growth, Latency, Runs};
pub use live::{LiveFunction, LiveProfile, LiveRow, Neighbours};
pub use lock_changes::{LockChange, changed_locks};
pub use locks::{LockRow, LockTable, LockTotals};
pub use metric::{Aggregation, METRICS, Metric, Source, Unit};
pub use named::NameMatches;
pub use open_calls::{OpenCall, OpenCalls, ThreadCalls};
pub use own_code::OwnCode;
pub use own_leaders::own_leaders;
pub use pass::Detail;
pub use percent::percent;
pub use place_changes::{
    EdgeChange, LineChange, ModuleChange, changed_edges, changed_lines, changed_modules,
};
pub use polls::{Poll, Track};
pub use process_tree::{ProcessNode, process_tree};
pub use profile::{Cost, Profile, ProfilesByComm, Weight};
pub use schedule::{Pause, ReadiedBy, Schedule, ScheduledTask, Turn};
pub use seen::VisitedRecord;
pub use selection::Selection;
pub use shaper::ShapedStacks;
pub use shaping::{HIDDEN, NO_OWN_CODE, Shaping};
pub use slices::{Slice, SliceEnd, Slices};
pub use slowest::{EntryValues, LockWait, RankedCall, SlowCall, Slowest, TimeBreakdown};
pub use stack_quality::StackQuality;
pub use summary::{RecordCounts, Summary};
pub use syscalls_within::SyscallTime;
pub use tasks::{Task, TaskTable};
pub use tracewright_pattern::{Glob, Target, nearest};
pub use tree::{Label, Node, Tree};
