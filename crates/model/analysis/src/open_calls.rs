//! The one place where a reader pairs entries with returns.
//!
//! A return's record has its function and its duration, which give the time of its entry. Calls
//! mostly nest, but those on fibers can end in any order, and even on another thread.

use rustc_hash::FxHashMap;
use tracewright_recording::{Body, EventTypeId, LossSource, Record, Thread};

/// A call or a span that has been entered, and not yet left.
pub struct OpenCall<T> {
    /// The function or the span.
    pub function: EventTypeId,
    /// When it was entered.
    pub start: u64,
    /// What the reader stored at its entry.
    pub data: T,
}

/// The entry that a return was paired with.
pub(crate) struct Paired<T> {
    pub data: T,
    /// Whether the call lay inside all of its thread's other open calls.
    pub is_nested: bool,
}

/// The open calls of one thread. The reader keeps a `T` for each call, and an `S` for the thread.
pub struct ThreadCalls<T, S> {
    pub(crate) thread: Thread,
    /// Outermost first, and so in order of time. A call that ends out of turn leaves a hole, with
    /// `None`. Holes are removed when they are last, or when they come to be the majority.
    open: Vec<OpenCall<Option<T>>>,
    holes: usize,
    /// When the thread exited, if it did so with open calls.
    pub(crate) exit_time: Option<u64>,
    pub(crate) state: S,
}

/// The open calls of all threads, as records go by.
pub struct OpenCalls<T, S = ()> {
    /// Records come in runs from one thread, so that thread needs no look-up.
    current: ThreadCalls<T, S>,
    others: FxHashMap<Thread, ThreadCalls<T, S>>,
}

impl<T, S: Default> ThreadCalls<T, S> {
    fn new(thread: Thread) -> Self {
        Self { thread, open: Vec::new(), holes: 0, exit_time: None, state: S::default() }
    }

    /// How many calls are open.
    #[inline(always)]
    pub fn depth(&self) -> usize {
        self.open.len() - self.holes
    }

    /// What was stored for the latest open call. `None` if no call is open.
    #[inline(always)]
    pub fn innermost(&self) -> Option<&T> {
        self.open.last()?.data.as_ref()
    }

    /// The open calls, innermost first.
    pub fn into_open(self) -> impl Iterator<Item = OpenCall<T>> {
        let all = self.open.into_iter().rev();
        all.filter_map(|it| {
            Some(OpenCall { function: it.function, start: it.start, data: it.data? })
        })
    }

    /// Opens a call, and stores a value for it until it ends.
    #[inline(always)]
    pub fn enter(&mut self, function: EventTypeId, start: u64, data: T) {
        self.open.push(OpenCall { function, start, data: Some(data) });
    }

    /// Closes the innermost call, if that is the one described.
    #[inline(always)]
    pub(crate) fn leave_innermost(&mut self, function: EventTypeId, start: u64) -> Option<T> {
        let call = self.open.pop_if(|call| call.function == function && call.start == start)?;
        if self.holes > 0 {
            self.remove_holes();
        }
        call.data
    }

    /// Closes the call whose start is nearest to `start`, within `slack` nanoseconds.
    #[inline(always)]
    fn leave(&mut self, function: EventTypeId, start: u64, slack: u64) -> Option<Paired<T>> {
        let mut paired = match self.leave_innermost(function, start) {
            Some(data) => Paired { data, is_nested: true },
            None => self.search(function, start, slack)?,
        };
        paired.is_nested &= self.open.last().is_none_or(|outer| outer.start < start);
        Some(paired)
    }

    #[cold]
    fn search(&mut self, function: EventTypeId, start: u64, slack: u64) -> Option<Paired<T>> {
        let first = self.open.partition_point(|call| call.start < start.saturating_sub(slack));
        let end = self.open.partition_point(|call| call.start <= start.saturating_add(slack));
        let is_candidate =
            |&it: &usize| self.open[it].function == function && self.open[it].data.is_some();
        let candidates = (first..end).rev().filter(is_candidate);
        let index = candidates.min_by_key(|&it| self.open[it].start.abs_diff(start))?;
        let data = self.open[index].data.take()?;
        let is_nested = index + 1 == self.open.len();
        self.holes += 1;
        self.remove_holes();
        Some(Paired { data, is_nested })
    }

    fn remove_holes(&mut self) {
        while self.open.pop_if(|call| call.data.is_none()).is_some() {
            self.holes -= 1;
        }
        if 2 * self.holes > self.open.len() {
            self.open.retain(|call| call.data.is_some());
            self.holes = 0;
        }
    }
}

impl<T, S: Default> Default for OpenCalls<T, S> {
    fn default() -> Self {
        Self { current: ThreadCalls::new(Thread::default()), others: FxHashMap::default() }
    }
}

impl<T, S: Default> OpenCalls<T, S> {
    /// The open calls of one thread.
    #[inline(always)]
    pub fn of(&mut self, thread: Thread) -> &mut ThreadCalls<T, S> {
        if self.current.thread != thread {
            self.switch_to(thread);
        }
        &mut self.current
    }

    /// Forgets a thread if it has no open calls, for a reader that will not see it exit.
    pub fn forget_if_idle(&mut self, thread: Thread) {
        if self.of(thread).depth() == 0 {
            self.current = ThreadCalls::new(Thread::default());
        }
    }

    fn switch_to(&mut self, thread: Thread) {
        let next = self.others.remove(&thread).unwrap_or_else(|| ThreadCalls::new(thread));
        let previous = std::mem::replace(&mut self.current, next);
        self.others.insert(previous.thread, previous);
    }

    /// Closes the call that this record returns from, and gives what was stored for it. `None` if
    /// its entry was not seen.
    #[inline(always)]
    pub fn leave(&mut self, record: &Record, function: EventTypeId, duration: u64) -> Option<T> {
        let start = record.time.saturating_sub(duration);
        Some(self.leave_near(record.thread, function, start, 0)?.data)
    }

    /// Like [`Self::leave`], for a start that may be off by `slack` nanoseconds.
    #[inline(always)]
    pub(crate) fn leave_near(
        &mut self,
        thread: Thread,
        function: EventTypeId,
        start: u64,
        slack: u64,
    ) -> Option<Paired<T>> {
        self.of(thread).leave(function, start, slack).or_else(|| {
            // A fiber or a task may have moved to this thread.
            let mut siblings = self.others.values_mut().filter(|it| it.thread.pid == thread.pid);
            let paired = siblings.find_map(|sibling| sibling.leave(function, start, slack))?;
            Some(Paired { is_nested: false, ..paired })
        })
    }

    /// Takes any record but an entry or a return. Removes and gives the threads whose open calls
    /// can no longer be seen to return.
    pub fn end(&mut self, record: &Record) -> Vec<ThreadCalls<T, S>> {
        let thread = record.thread;
        match record.body {
            Body::Exit { .. } | Body::Exec(_) => self.take(|other| other.pid == thread.pid),
            Body::ThreadExit if self.leaves_orphans(record) => {
                self.of(thread).exit_time = Some(record.time);
                Vec::new()
            }
            // A new thread may have the id of one that has exited.
            Body::ThreadExit
            | Body::Fork { .. }
            | Body::Lost { source: LossSource::Events, .. } => {
                vec![std::mem::replace(self.of(thread), ThreadCalls::new(Thread::default()))]
            }
            _ => Vec::new(),
        }
    }

    /// Whether the record is the exit of a thread that has open calls. Those stay open, since they
    /// may be on fibers that other threads resume.
    pub fn leaves_orphans(&mut self, record: &Record) -> bool {
        matches!(record.body, Body::ThreadExit) && self.of(record.thread).depth() > 0
    }

    /// Removes and gives the threads that `is_taken` picks.
    pub fn take(&mut self, is_taken: impl Fn(Thread) -> bool) -> Vec<ThreadCalls<T, S>> {
        let previous = std::mem::replace(&mut self.current, ThreadCalls::new(Thread::default()));
        self.others.insert(previous.thread, previous);
        self.others.extract_if(|&thread, _| is_taken(thread)).map(|(_, calls)| calls).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{MAIN, WORKER, record};

    const FUNCTION: EventTypeId = EventTypeId(0);

    /// Recursive calls on the worker at these times, each of which stores its time.
    fn entered_at(starts: &[u64]) -> OpenCalls<u64> {
        let mut calls = OpenCalls::default();
        starts.iter().for_each(|&start| calls.of(WORKER).enter(FUNCTION, start, start));
        calls
    }

    fn leave(calls: &mut OpenCalls<u64>, thread: Thread, start: u64) -> Option<(u64, bool)> {
        calls.leave_near(thread, FUNCTION, start, 0).map(|it| (it.data, it.is_nested))
    }

    fn abandoned(calls: &mut OpenCalls<u64>, thread: Thread, body: Body) -> Vec<u64> {
        let threads = calls.end(&record(100, thread, body)).into_iter();
        threads.flat_map(ThreadCalls::into_open).map(|call| call.data).collect()
    }

    #[test]
    fn returns_find_their_entries_in_any_order() {
        let calls = &mut entered_at(&[10, 20, 30]);
        assert_eq!(leave(calls, WORKER, 20), Some((20, false)));
        assert_eq!(calls.of(WORKER).depth(), 2);
        assert_eq!(leave(calls, WORKER, 20), None);
        assert_eq!(leave(calls, WORKER, 30), Some((30, true)));
        assert_eq!(calls.of(WORKER).innermost(), Some(&10));
    }

    #[test]
    fn slack_takes_the_nearest_start() {
        let calls = &mut entered_at(&[10, 14, 30]);
        assert!(calls.leave_near(WORKER, FUNCTION, 20, 5).is_none());
        assert_eq!(calls.leave_near(WORKER, FUNCTION, 11, 5).unwrap().data, 10);
    }

    #[test]
    fn a_fiber_outlives_its_thread_but_stays_in_its_process() {
        let calls = &mut entered_at(&[10, 20]);
        assert!(abandoned(calls, WORKER, Body::ThreadExit).is_empty());
        assert_eq!(leave(calls, Thread::main_of(9), 20), None);
        assert_eq!(leave(calls, MAIN, 20), Some((20, false)));
        assert_eq!(abandoned(calls, MAIN, Body::Exit { status: None }), [10]);
    }

    #[test]
    fn lost_events_and_a_reused_id_abandon_a_threads_calls() {
        let lost = Body::Lost { count: 1, source: LossSource::Events, duration: 0 };
        for body in [lost, Body::Fork { parent: MAIN }] {
            let calls = &mut entered_at(&[10, 20]);
            assert!(abandoned(calls, MAIN, body).is_empty());
            assert_eq!(abandoned(calls, WORKER, body), [20, 10]);
        }
    }
}
