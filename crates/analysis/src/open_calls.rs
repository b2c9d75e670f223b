//! Which timed calls each thread is in, as records go by.

use rustc_hash::FxHashMap;
use tracewright_recording::{Body, EventTypeId, LossSource, Record, Thread};

pub struct OpenCall<T> {
    function: EventTypeId,
    start: u64,
    pub about: T,
}

/// `T` is kept for each call, and `S` for each thread.
pub struct ThreadCalls<T, S> {
    thread: Thread,
    /// Outermost first.
    pub open: Vec<OpenCall<T>>,
    pub state: S,
}

pub struct OpenCalls<T, S = ()> {
    current: ThreadCalls<T, S>,
    others: FxHashMap<Thread, ThreadCalls<T, S>>,
}

impl<T, S: Default> ThreadCalls<T, S> {
    fn new(thread: Thread) -> Self {
        Self { thread, open: Vec::new(), state: S::default() }
    }

    #[inline(always)]
    pub fn enter(&mut self, function: EventTypeId, start: u64, about: T) {
        self.open.push(OpenCall { function, start, about });
    }

    #[inline(always)]
    pub fn leave_innermost(&mut self, function: EventTypeId, start: u64) -> Option<T> {
        self.open
            .pop_if(|call| call.function == function && call.start == start)
            .map(|call| call.about)
    }

    /// On a fiber, calls do not end in order.
    fn leave(&mut self, function: EventTypeId, start: u64) -> Option<T> {
        let position =
            self.open.iter().rposition(|call| call.function == function && call.start == start);
        Some(self.open.remove(position?).about)
    }
}

impl<T, S: Default> Default for OpenCalls<T, S> {
    fn default() -> Self {
        Self { current: ThreadCalls::new(Thread::default()), others: FxHashMap::default() }
    }
}

impl<T, S: Default> OpenCalls<T, S> {
    #[inline(always)]
    pub fn of(&mut self, thread: Thread) -> &mut ThreadCalls<T, S> {
        if self.current.thread != thread {
            self.switch_to(thread);
        }
        &mut self.current
    }

    fn switch_to(&mut self, thread: Thread) {
        let next = self.others.remove(&thread).unwrap_or_else(|| ThreadCalls::new(thread));
        let previous = std::mem::replace(&mut self.current, next);
        self.others.insert(previous.thread, previous);
    }

    /// None if its entry was not seen.
    #[inline(always)]
    pub fn leave(&mut self, record: &Record, function: EventTypeId, duration: u64) -> Option<T> {
        let start = record.time.saturating_sub(duration);
        self.of(record.thread).leave(function, start).or_else(|| {
            let mut siblings =
                self.others.values_mut().filter(|it| it.thread.pid == record.thread.pid);
            siblings.find_map(|sibling| sibling.leave(function, start))
        })
    }

    /// Gives the threads whose calls will not be seen to return, after this record.
    pub fn end(&mut self, &Record { thread, body, .. }: &Record) -> Vec<ThreadCalls<T, S>> {
        match body {
            Body::Exit { .. } | Body::Exec(_) => self.take(|other| other.pid == thread.pid),
            Body::ThreadExit | Body::Lost { source: LossSource::Events, .. } => {
                vec![std::mem::replace(self.of(thread), ThreadCalls::new(Thread::default()))]
            }
            _ => Vec::new(),
        }
    }

    pub fn take(&mut self, is_taken: impl Fn(Thread) -> bool) -> Vec<ThreadCalls<T, S>> {
        let previous = std::mem::replace(&mut self.current, ThreadCalls::new(Thread::default()));
        self.others.insert(previous.thread, previous);
        self.others.extract_if(|&thread, _| is_taken(thread)).map(|(_, calls)| calls).collect()
    }
}
