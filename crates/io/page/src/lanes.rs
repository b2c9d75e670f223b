//! Which threads get a row of the timeline. Those with nothing to show get none.

use crate::Survey;
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::cmp::Reverse;
use tracewright_recording::Thread;
use tracewright_sort::SharedSort;

#[derive(Serialize)]
pub struct Lane {
    name: String,
    process: String,
    /// Both are 0 for the lane that the least busy threads share.
    pid: u32,
    tid: u32,
    start: u64,
    end: u64,
}

#[derive(Default)]
pub struct Lanes {
    pub all: Vec<Lane>,
    pub sharing: usize,
    places: FxHashMap<Thread, u32>,
}

impl Lanes {
    pub fn of(survey: &Survey, most: usize) -> Self {
        let mut threads: Vec<_> = survey.activity.keys().copied().collect();
        threads.shared_sort_by_key(|thread| (Reverse(survey.activity[thread]), *thread));
        let sharing = threads.len().saturating_sub(most);
        threads.truncate(most);
        // The busiest process comes first, so that a build's compilers are not below its shells.
        let mut ranks = FxHashMap::default();
        threads.iter().enumerate().for_each(|(rank, it)| _ = ranks.entry(it.pid).or_insert(rank));
        threads.shared_sort_by_key(|thread| (ranks[&thread.pid], !thread.is_main(), thread.tid));

        let processes: FxHashMap<_, _> =
            survey.processes.iter().map(|it| (it.thread.pid, it)).collect();
        let firsts: FxHashMap<_, _> =
            survey.threads.iter().rev().map(|it| (it.thread, it)).collect();
        let lasts: FxHashMap<_, _> = survey.threads.iter().map(|it| (it.thread, it)).collect();
        let end = survey.recording.duration();
        let lane = |thread: &Thread| {
            let (life, process) = (lasts.get(thread), processes.get(&thread.pid));
            let command = process.and_then(|it| Some(it.argv.as_ref()?.join(" ")));
            let command = command.as_deref().or(process.and_then(|it| it.comm.as_deref()));
            Lane {
                name: life.and_then(|it| it.comm.as_deref()).unwrap_or("[unknown]").into(),
                process: command.unwrap_or("[unknown]").chars().take(500).collect(),
                pid: thread.pid,
                tid: thread.tid,
                start: firsts.get(thread).map_or(0, |it| it.start),
                end: life.and_then(|it| it.end).unwrap_or(end),
            }
        };
        let mut all: Vec<_> = threads.iter().map(lane).collect();
        if sharing > 0 {
            let (name, process) = (format!("{sharing} other threads"), "The least busy".into());
            all.push(Lane { name, process, pid: 0, tid: 0, start: 0, end });
        }
        Self { all, sharing, places: threads.into_iter().zip(0..).collect() }
    }

    pub fn place(&self, thread: Thread) -> u32 {
        self.places.get(&thread).copied().unwrap_or(self.places.len() as u32)
    }
}
