//! Who has ended a sleep, where the kernel may not say: a lock's holder, a thread or child that exited, or
//! the clock.

use super::history::{Cause, History, SleepEnd, Stop};
use rustc_hash::FxHashMap;
use tracewright_recording::{Body, Record, Recording, StackId, State, Thread};

/// An exit ends a wait for it within this many nanoseconds, which include the wait for a CPU.
const LONGEST_DELAY: u64 = 10_000_000;
/// A stack that ends in one of these is waiting for the clock.
const TIMERS: [&str; 4] = ["sleep", "usleep", "nanosleep", "clock_nanosleep"];

pub struct Inference<'a> {
    recording: &'a Recording,
    /// Each process's parent, by pid.
    parents: FxHashMap<u32, u32>,
    /// For each process, the time and the lane of the latest exit among its threads and its children.
    exits: FxHashMap<u32, (u64, u32)>,
}

impl<'a> Inference<'a> {
    pub fn new(recording: &'a Recording) -> Self {
        Self { recording, parents: FxHashMap::default(), exits: FxHashMap::default() }
    }

    /// Takes every record with its thread's lane, once the history has it.
    pub fn follow(&mut self, record: &Record, lane: u32, history: &mut History) {
        let Record { time, thread, body } = *record;
        let stops = &mut history.lanes[lane as usize].stops;
        match body {
            Body::Fork { parent } if parent.pid != thread.pid => {
                self.parents.insert(thread.pid, parent.pid);
            }
            Body::ThreadExit => _ = self.exits.insert(thread.pid, (time, lane)),
            Body::Exit { .. } if let Some(parent) = self.parents.remove(&thread.pid) => {
                self.exits.insert(parent, (time, lane));
            }
            Body::StateInterval { state: State::Sleeping, .. } => {
                let Some(stop) = stops.last_mut() else { return };
                if self.waits_for_the_clock(stop.stack) {
                    stop.cause = Cause::Other(SleepEnd::Interrupt);
                } else if let Some(&(exit, exited)) = self.exits.get(&thread.pid)
                    && (stop.start..=stop.woken).contains(&exit)
                    && stop.woken - exit <= LONGEST_DELAY
                {
                    stop.woken = exit;
                    stop.cause = Cause::Waker(exited);
                }
            }
            Body::Wait(wait) => {
                let holder = wait.blame().next().and_then(|(holder, _)| holder.thread());
                let holder =
                    holder.and_then(|tid| history.lane_indices.get(&Thread { tid, ..thread }));
                let start = time.saturating_sub(wait.duration);
                let inside = stops.iter_mut().rev().take_while(|stop| stop.start >= start);
                if let Some(&holder) = holder.filter(|&&holder| holder != lane) {
                    inside.filter(is_unexplained).for_each(|it| it.cause = Cause::Waker(holder));
                }
            }
            _ => {}
        }
    }

    fn waits_for_the_clock(&self, stack: StackId) -> bool {
        let innermost = self.recording.locations(stack).next();
        innermost
            .is_some_and(|(_, at)| TIMERS.contains(&self.recording.names.source_name(at.function)))
    }
}

fn is_unexplained(stop: &&mut Stop) -> bool {
    stop.cause == Cause::Other(SleepEnd::Unexplained)
}
