//! The sums of a path's pieces, and the warnings about what it leaves unexplained.

use super::history::{PathState, Piece, SleepEnd};
use crate::percent::percent;
use crate::profile::{Profile, Weight};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::sync::Arc;
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::{Recording, StackId, Thread, ThreadNames};

/// Unexplained sleep is a warning above one part in this many of the path.
const NOTABLE_PARTS: u64 = 100;

/// The path's time on one thread, in one state and at one path of calls.
pub struct PathRow {
    /// The thread.
    pub thread: Thread,
    /// Its last name.
    pub comm: Option<Arc<str>>,
    /// The stack that names the task's future, if the time is a task's.
    pub future: Option<StackId>,
    /// What was going on.
    pub state: PathState,
    /// `None` unless the state is sleeping.
    pub sleep_end: Option<SleepEnd>,
    /// Where.
    pub stack: StackId,
    /// For how long in all, in nanoseconds.
    pub time: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Key {
    thread: Thread,
    future: Option<StackId>,
    state: PathState,
    sleep_end: Option<SleepEnd>,
}

/// Adds up pieces.
#[derive(Default)]
pub struct PathTable {
    /// How many calls or spans the path is of. `None` for the whole run.
    pub calls: Option<usize>,
    profiles: FxHashMap<Key, Profile>,
    comms: FxHashMap<Thread, Arc<str>>,
}

impl PathTable {
    pub(crate) fn add(&mut self, piece: &Piece) {
        let Piece { thread, state, sleep_end, .. } = *piece;
        let future = piece.task.map(|(_, future)| future.name);
        let key = Key { thread, future, state, sleep_end };
        self.profiles.entry(key).or_default().add(piece.stack, piece.time);
    }

    pub(crate) fn name_threads(&mut self, names: &ThreadNames) {
        let named = |key: &Key| Some((key.thread, names.of(key.thread)?.clone()));
        self.comms = self.profiles.keys().filter_map(named).collect();
    }

    /// The sums of the threads. Each may come several times.
    pub(crate) fn by_thread(&self) -> impl Iterator<Item = (Thread, Weight)> {
        self.profiles.iter().map(|(key, profile)| (key.thread, profile.sum()))
    }

    fn time_where(&self, is_counted: impl Fn(&Key) -> bool) -> u64 {
        let counted = self.profiles.iter().filter(|(key, _)| is_counted(key));
        counted.map(|(_, profile)| profile.sum().value).fold(0, u64::saturating_add)
    }

    /// The path's time in one state, in nanoseconds.
    pub fn time_in(&self, state: PathState) -> u64 {
        self.time_where(|key| key.state == state)
    }

    /// Its time in sleeps whose waker is not known.
    pub fn unexplained(&self) -> u64 {
        self.time_where(|key| key.sleep_end == Some(SleepEnd::Unexplained))
    }

    /// The rows, longest first.
    pub fn rows(&self, recording: &Recording) -> Vec<PathRow> {
        let mut rows = Vec::new();
        for (&Key { thread, future, state, sleep_end }, profile) in &self.profiles {
            let comm = self.comms.get(&thread);
            rows.extend(profile.by_path(recording).into_iter().map(|(stack, weight)| {
                let comm = comm.cloned();
                PathRow { thread, comm, future, state, sleep_end, stack, time: weight.value }
            }));
        }
        rows.sort_unstable_by_key(|row| (Reverse(row.time), row.thread, row.state, row.stack));
        rows
    }

    pub(crate) fn warnings(&self, recording: &Recording) -> Vec<Diagnostic> {
        let whole = self.time_where(|_| true);
        let part = |time| format!("{} of the critical path", percent(time, whole));
        let mut warnings = Vec::new();
        let unknown = self.time_in(PathState::Unknown);
        if !recording.info.has_off_cpu {
            warnings.push(Diagnostic::new(
                "the recording has no sleeps, so all time without samples is unknown",
                "record with --cpu --off-cpu",
            ));
        } else if unknown > whole / (NOTABLE_PARTS * NOTABLE_PARTS) {
            warnings.push(Diagnostic::new(
                format!(
                    "{} is unknown, as its records were lost, or come after the file's end",
                    part(unknown)
                ),
                "it may lead to other threads there, and so may what comes before it",
            ));
        }
        let unexplained = self.unexplained();
        if unexplained > whole / NOTABLE_PARTS {
            let advice = match recording.info.has_wakers {
                true => "those wake-ups were lost, or came after the recording",
                false => {
                    "without the kernel's wake-ups, only --locks, forks and exits tell who ended a \
                     sleep; record as root to see them all"
                }
            };
            let message =
                format!("{} is unexplained: sleep with no known waker", part(unexplained));
            warnings.push(Diagnostic::new(message, advice));
        }
        warnings
    }
}
