//! The first pass over a recording, which finds what there is, so that room can be shared out.

use rustc_hash::FxHashMap;
use std::convert::Infallible;
use tracewright_analysis::{Health, Life, Lives, LockRow, LockTable, Profile, Selection, blame};
use tracewright_recording::{Body, Recording, Thread};

pub struct Survey<'a> {
    pub recording: &'a Recording,
    pub selection: &'a Selection,
    pub health: Health,
    pub(crate) processes: Vec<Life>,
    pub(crate) threads: Vec<Life>,
    /// How many records each thread has.
    pub(crate) activity: FxHashMap<Thread, u64>,
    pub(crate) locks: Vec<LockRow>,
    /// Of samples, of sleeps, of lock waits and of events.
    pub(crate) stacks: [Profile; 4],
}

impl<'a> Survey<'a> {
    pub fn of(recording: &'a Recording, selection: &'a Selection) -> Self {
        let (mut lives, mut locks) = (Lives::default(), LockTable::default());
        let (mut activity, mut stacks) = (FxHashMap::default(), <[Profile; 4]>::default());
        let [sampled, slept, waited, fired] = &mut stacks;
        let Ok(health) = selection.visit(recording, |seen| {
            lives.add(seen);
            locks.add(recording, seen);
            match seen.record.body {
                _ if !seen.is_selected => return Ok(()),
                Body::Sample { stack, weight } => sampled.add(stack, weight),
                Body::Stretch { stack, duration, .. } => slept.add(stack, duration),
                Body::Wait(wait) => {
                    waited.add(wait.stack, wait.duration);
                    blame(&wait).for_each(|(_, stack, time)| waited.add(stack, time));
                }
                Body::Event { stack, .. } => {
                    stack.into_iter().for_each(|stack| fired.add(stack, 1))
                }
                Body::Leave { .. } => {}
                _ => return Ok(()),
            }
            *activity.entry(seen.record.thread).or_default() += 1;
            Ok::<_, Infallible>(())
        });
        let ([processes, threads], locks) = (lives.into_both(), locks.into_rows(recording));
        Self { recording, selection, health, processes, threads, activity, locks, stacks }
    }
}
