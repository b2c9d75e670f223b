//! What `--task` keeps of a pass.

use crate::polls::Poll;
use crate::selection::{Selection, is_task};
use crate::unmatched::unmatched_task;
use rustc_hash::FxHashSet;
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::{Body, Future, Record, Recording, StackId, TaskId, TaskStep};

pub(crate) struct TaskFilter<'a> {
    recording: &'a Recording,
    selection: &'a Selection,
    /// The latest task, and whether it is selected.
    latest: Option<(TaskId, StackId, bool)>,
    /// For each glob, whether it has matched.
    has_matched: Vec<bool>,
    futures: FxHashSet<StackId>,
}

impl<'a> TaskFilter<'a> {
    pub fn new(recording: &'a Recording, selection: &'a Selection) -> Self {
        let has_matched = vec![false; selection.tasks.len()];
        Self { recording, selection, latest: None, has_matched, futures: FxHashSet::default() }
    }

    /// Whether the record is in a selected task's poll, or drops such a task.
    pub fn keeps(&mut self, record: &Record, poll: Option<&Poll>) -> bool {
        match (record.body, poll) {
            (Body::Task(TaskStep::Cancel(id, future)), _) => self.judge(id, future),
            (_, Some(poll)) => self.judge(poll.task, poll.future),
            _ => false,
        }
    }

    fn judge(&mut self, id: TaskId, future: Future) -> bool {
        if let Some((_, _, verdict)) = self.latest.filter(|it| (it.0, it.1) == (id, future.name)) {
            return verdict;
        }
        let mut verdict = false;
        for (glob, has_matched) in self.selection.tasks.iter().zip(&mut self.has_matched) {
            let matches = is_task(self.recording, (id, future), glob);
            *has_matched |= matches;
            verdict |= matches;
        }
        self.futures.insert(future.name);
        self.latest = Some((id, future.name, verdict));
        verdict
    }

    /// A warning for each glob that has matched no task.
    pub fn warnings(&self) -> impl Iterator<Item = Diagnostic> {
        let names = || self.futures.iter().filter_map(|&it| self.recording.future_name(it));
        let globs = self.selection.tasks.iter().zip(&self.has_matched);
        globs.filter(|(_, it)| !**it).map(move |(glob, _)| unmatched_task(glob, names().collect()))
    }
}
