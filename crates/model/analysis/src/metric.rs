//! What the stack views measure: CPU time, or some kind of waiting.

use crate::Profile;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::sync::Arc;
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::{
    Body, Info, LockKind, Record, Recording, StackEnd, StackId, State, Thread, ThreadNames, Wait,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Measure {
    #[default]
    Cpu,
    Sleep,
    Wall,
    /// Contention, at the waiters' stacks.
    Wait,
    /// The same, at the holders'.
    Blame,
}

impl Measure {
    pub fn fitting(info: &Info) -> Self {
        match info {
            Info { sample_period: Some(_), .. } | Info { times_calls: true, .. } => Self::Cpu,
            Info { has_off_cpu: true, .. } => Self::Sleep,
            Info { has_locks: true, .. } => Self::Wait,
            _ => Self::Cpu,
        }
    }

    /// As in "3 s of CPU time".
    pub fn noun(self) -> &'static str {
        match self {
            Self::Cpu => "CPU time",
            Self::Sleep => "sleep",
            Self::Wall => "threads' wall time",
            Self::Wait => "waiting for locks",
            Self::Blame => "waiting that holders caused",
        }
    }

    pub(crate) fn lacks_source(self, info: &Info) -> Option<Diagnostic> {
        let (what, flags) = match self {
            Self::Cpu if Self::fitting(info) != Self::Cpu => ("samples", "--cpu"),
            Self::Sleep | Self::Wall if !info.has_off_cpu => ("sleeps", "--off-cpu"),
            Self::Wall if info.sample_period.is_none() => {
                ("samples, so wall time leaves out running", "--cpu --off-cpu")
            }
            Self::Wait | Self::Blame if !info.has_locks => ("locks", "--locks"),
            _ => return None,
        };
        Some(Diagnostic::new(
            format!("the recording has no {what}"),
            format!("record with {flags}"),
        ))
    }
}

/// Remembers what the futexes at each stack are for.
#[derive(Default)]
pub(crate) struct WaitKinds(FxHashMap<StackId, LockKind>);

impl WaitKinds {
    pub fn of(&mut self, recording: &Recording, wait: &Wait) -> LockKind {
        match recording.definitions.lock(wait.lock).kind {
            LockKind::Futex => {
                *self.0.entry(wait.stack).or_insert_with(|| recording.kind_of_wait(wait))
            }
            kind => kind,
        }
    }
}

/// Each holder's stack with its part of a wait. An empty one stands for what is not known.
pub fn blame(wait: &Wait) -> impl Iterator<Item = (Option<u32>, StackId, u64)> {
    let unknown = StackId::empty(StackEnd::NotRecorded);
    let known = wait
        .blame()
        .map(move |(holder, time)| (holder.thread(), holder.stack.unwrap_or(unknown), time));
    known.chain(wait.blame().next().is_none().then_some((None, unknown, wait.duration)))
}

/// Time by thread name and stack, for any measure but CPU time.
#[derive(Default)]
pub(crate) struct Weigher {
    pub measure: Measure,
    pub by_comm: BTreeMap<Option<Arc<str>>, Profile>,
}

impl Weigher {
    /// `keep` gives what the selectors leave of a stack.
    pub fn add(
        &mut self,
        record: &Record,
        kind: Option<LockKind>,
        names: &ThreadNames,
        keep: impl Fn(StackId) -> Option<StackId>,
    ) {
        let mut charge = |thread: Option<Thread>, stack, time| {
            if let Some(stack) = keep(stack) {
                let comm = thread.and_then(|thread| names.of(thread)).cloned();
                self.by_comm.entry(comm).or_default().add(stack, time);
            }
        };
        let is_contention = kind.is_some_and(LockKind::is_contention);
        match (self.measure, record.body) {
            (
                Measure::Wall,
                Body::Sample { stack, weight: duration } | Body::Stretch { duration, stack, .. },
            )
            | (Measure::Sleep, Body::Stretch { state: State::Sleeping, duration, stack }) => {
                charge(Some(record.thread), stack, duration)
            }
            (Measure::Wait, Body::Wait(wait)) if is_contention => {
                charge(Some(record.thread), wait.stack, wait.duration)
            }
            (Measure::Blame, Body::Wait(wait)) if is_contention => {
                blame(&wait).for_each(|(tid, stack, time)| {
                    charge(tid.map(|tid| Thread { tid, ..record.thread }), stack, time)
                });
            }
            _ => {}
        }
    }
}
