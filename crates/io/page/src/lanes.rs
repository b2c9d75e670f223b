//! Which threads get a row of the timeline. Those with nothing to show get none.

use crate::survey::Survey;
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::cmp::Reverse;
use tracewright_analysis::Task;
use tracewright_recording::Thread;
use tracewright_sort::SharedSort;

/// One row of the timeline.
#[derive(Serialize)]
pub struct Lane {
    name: String,
    process: String,
    /// This and `tid` are 0 for the lane that the least busy threads share.
    pid: u32,
    tid: u32,
    start: u64,
    end: u64,
}

#[derive(Default)]
pub struct Lanes {
    pub all: Vec<Lane>,
    /// How many threads share the last lane.
    pub sharing: usize,
    indices: FxHashMap<Thread, u32>,
}

impl Lanes {
    /// Gives the `most` busiest threads a lane each.
    pub fn of(survey: &Survey, most: usize) -> Self {
        let mut threads: Vec<_> = survey.activity.keys().copied().collect();
        threads.shared_sort_by_key(|thread| (Reverse(survey.activity[thread]), *thread));
        let sharing = threads.len().saturating_sub(most);
        threads.truncate(most);
        // The busiest process comes first, so that a build's compilers are not below its shells.
        let mut ranks = FxHashMap::default();
        threads.iter().enumerate().for_each(|(rank, it)| _ = ranks.entry(it.pid).or_insert(rank));
        threads.shared_sort_by_key(|thread| (ranks[&thread.pid], !thread.is_main(), thread.tid));

        // Threads that had the same id share a lane, which starts with the first of them.
        let starts: FxHashMap<_, _> =
            survey.processes.threads().iter().rev().map(|it| (it.thread, it.start)).collect();
        let end = survey.recording.duration();
        let lane = |thread: &Thread| {
            let task = survey.processes.thread(*thread);
            let process = survey.processes.process(thread.pid);
            let command = process.and_then(|it| Some(it.argv.as_ref()?.join(" ")));
            let command = command.as_deref().unwrap_or(Task::name_of(process));
            Lane {
                name: Task::name_of(task).into(),
                process: command.chars().take(500).collect(),
                pid: thread.pid,
                tid: thread.tid,
                start: starts.get(thread).copied().unwrap_or(0),
                end: task.and_then(|it| it.end).unwrap_or(end),
            }
        };
        let mut all: Vec<_> = threads.iter().map(lane).collect();
        if sharing > 0 {
            let name = format!("{sharing} other threads");
            let process = "The least busy".into();
            all.push(Lane { name, process, pid: 0, tid: 0, start: 0, end });
        }
        Self { all, sharing, indices: threads.into_iter().zip(0..).collect() }
    }

    /// The tid and the name of each lane's thread.
    pub fn names(&self) -> impl Iterator<Item = (u32, &str)> {
        self.all.iter().map(|lane| (lane.tid, lane.name.as_str()))
    }

    /// The index of a thread's lane.
    pub fn index_of(&self, thread: Thread) -> u32 {
        self.indices.get(&thread).copied().unwrap_or(self.indices.len() as u32)
    }
}
