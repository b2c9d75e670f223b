//! Which timed calls each thread is in, as records go by.

use rustc_hash::FxHashMap;
use tracewright_recording::{Body, EventTypeId, LossSource, Record, Thread};

pub struct OpenCall<T> {
    pub function: EventTypeId,
    pub start: u64,
    pub about: T,
}

/// `T` is kept for each call, and `S` for each thread.
pub struct ThreadCalls<T, S> {
    pub thread: Thread,
    /// Outermost first, and so in order of time. One that has ended out of turn, as on a fiber, has
    /// nothing kept. It stays in place, unless it is the last or such ones come to be the most.
    open: Vec<OpenCall<Option<T>>>,
    ended: usize,
    pub state: S,
}

pub struct OpenCalls<T, S = ()> {
    current: ThreadCalls<T, S>,
    others: FxHashMap<Thread, ThreadCalls<T, S>>,
}

impl<T, S: Default> ThreadCalls<T, S> {
    fn new(thread: Thread) -> Self {
        Self { thread, open: Vec::new(), ended: 0, state: S::default() }
    }

    #[inline(always)]
    pub fn depth(&self) -> usize {
        self.open.len() - self.ended
    }

    #[inline(always)]
    pub fn innermost(&self) -> Option<&T> {
        self.open.last()?.about.as_ref()
    }

    /// Innermost first.
    pub fn into_open(self) -> impl Iterator<Item = OpenCall<T>> {
        let all = self.open.into_iter().rev();
        all.filter_map(|it| {
            Some(OpenCall { function: it.function, start: it.start, about: it.about? })
        })
    }

    #[inline(always)]
    pub fn enter(&mut self, function: EventTypeId, start: u64, about: T) {
        self.open.push(OpenCall { function, start, about: Some(about) });
    }

    #[inline(always)]
    pub fn leave_innermost(&mut self, function: EventTypeId, start: u64) -> Option<T> {
        let call = self.open.pop_if(|call| call.function == function && call.start == start)?;
        if self.ended > 0 {
            self.tidy();
        }
        call.about
    }

    /// Takes the call whose start is nearest, within `slack`. Also says whether it lay inside all the others.
    #[inline(always)]
    fn leave(&mut self, function: EventTypeId, start: u64, slack: u64) -> Option<(T, bool)> {
        let (about, was_innermost) = match self.leave_innermost(function, start) {
            Some(about) => (about, true),
            None => self.search(function, start, slack)?,
        };
        Some((about, was_innermost && self.open.last().is_none_or(|outer| outer.start < start)))
    }

    #[cold]
    fn search(&mut self, function: EventTypeId, start: u64, slack: u64) -> Option<(T, bool)> {
        let first = self.open.partition_point(|call| call.start < start.saturating_sub(slack));
        let end = self.open.partition_point(|call| call.start <= start.saturating_add(slack));
        let is_alike =
            |&it: &usize| self.open[it].function == function && self.open[it].about.is_some();
        let alike = (first..end).rev().filter(is_alike);
        let position = alike.min_by_key(|&it| self.open[it].start.abs_diff(start))?;
        let found = (self.open[position].about.take()?, position + 1 == self.open.len());
        self.ended += 1;
        self.tidy();
        Some(found)
    }

    fn tidy(&mut self) {
        while self.open.pop_if(|call| call.about.is_none()).is_some() {
            self.ended -= 1;
        }
        if 2 * self.ended > self.open.len() {
            self.open.retain(|call| call.about.is_some());
            self.ended = 0;
        }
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
        Some(self.leave_near(record.thread, function, start, 0)?.0)
    }

    /// For a start that may be off by `slack`. Also says whether it lay inside all of its thread's others.
    #[inline(always)]
    pub(crate) fn leave_near(
        &mut self,
        thread: Thread,
        function: EventTypeId,
        start: u64,
        slack: u64,
    ) -> Option<(T, bool)> {
        self.of(thread).leave(function, start, slack).or_else(|| {
            // A fiber may have moved to this thread.
            let mut siblings = self.others.values_mut().filter(|it| it.thread.pid == thread.pid);
            siblings.find_map(|sibling| Some((sibling.leave(function, start, 0)?.0, false)))
        })
    }

    /// Gives the threads whose calls will not be seen to return, after this record.
    pub fn end(&mut self, &Record { thread, body, .. }: &Record) -> Vec<ThreadCalls<T, S>> {
        match body {
            Body::Exit { .. } | Body::Exec(_) => self.take(|other| other.pid == thread.pid),
            Body::ThreadExit | Body::Lost { source: LossSource::Events, .. } => {
                vec![self.take_thread(thread)]
            }
            _ => Vec::new(),
        }
    }

    pub(crate) fn take_thread(&mut self, thread: Thread) -> ThreadCalls<T, S> {
        std::mem::replace(self.of(thread), ThreadCalls::new(Thread::default()))
    }

    /// Whether the record ends a thread that has open calls. They may be on fibers that others resume.
    pub fn leaves_orphans(&mut self, record: &Record) -> bool {
        matches!(record.body, Body::ThreadExit) && self.of(record.thread).depth() > 0
    }

    pub fn take(&mut self, is_taken: impl Fn(Thread) -> bool) -> Vec<ThreadCalls<T, S>> {
        let previous = std::mem::replace(&mut self.current, ThreadCalls::new(Thread::default()));
        self.others.insert(previous.thread, previous);
        self.others.extract_if(|&thread, _| is_taken(thread)).map(|(_, calls)| calls).collect()
    }
}
