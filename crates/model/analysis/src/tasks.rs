//! The history of processes and threads: what each was, how long it lived, and where its time went.

use crate::charge::ChargeKind;
use crate::metric::Metric;
use crate::pass::Detail;
use crate::profile::Weight;
use crate::seen::VisitedRecord;
use crate::selection::Selection;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::sync::Arc;
use tracewright_recording::{
    Body, CounterId, ModuleId, ProcessTable, Record, Recording, State, Thread,
};
use tracewright_sort::SharedSort;

/// What a process did before an exec keeps an entry of its own if it took this many nanoseconds.
const NOTABLE_BEFORE_EXEC: u64 = 5_000_000;

/// A process or a thread. Its times are those in the selection.
#[derive(Clone, Debug, Default)]
pub struct Task {
    /// The thread itself, or a process's main thread.
    pub thread: Thread,
    /// The last name that it had. `None` if the recording does not say.
    pub comm: Option<Arc<str>>,
    /// A process's parent. `None` for a thread, or if it is not known.
    pub parent_pid: Option<u32>,
    /// A process's command line. `None` for a thread, or if it is not known.
    pub argv: Option<Vec<String>>,
    /// A process's program. `None` for a thread, or if it is not known.
    pub executable: Option<ModuleId>,
    /// A process's exit status, as a shell gives it. Only the launched program's is known.
    pub status: Option<u32>,
    /// When it began, or 0 if it was there from the start.
    pub start: u64,
    /// When it ended. `None` if it outlived the recording.
    pub end: Option<u64>,
    /// The CPU time that its samples stand for, and their number.
    pub cpu: Weight,
    /// Its part of the counter, or of the metric of memory, that the table was made for.
    pub counted: u64,
    /// Nanoseconds asleep.
    pub sleeping: u64,
    /// Nanoseconds ready to run, without a CPU.
    pub preempted: u64,
    /// Nanoseconds of running that samples missed.
    pub unsampled: u64,
    is_selected: bool,
}

impl Task {
    /// The name of a task that may not be known, or else `[unknown]`.
    pub fn name_of(task: Option<&Self>) -> &str {
        task.and_then(|task| task.comm.as_deref()).unwrap_or("[unknown]")
    }

    fn add_time(&mut self, body: &Body, counter: Option<CounterId>) {
        match *body {
            Body::Sample { weight, counted, .. } => {
                self.cpu += Weight { value: weight, count: 1 };
                let wanted = counted.filter(|it| Some(it.counter) == counter);
                self.counted = self.counted.saturating_add(wanted.map_or(0, |it| it.count));
            }
            Body::StateInterval { state, duration, .. } => {
                let time = match state {
                    State::Sleeping => &mut self.sleeping,
                    State::Preempted => &mut self.preempted,
                    State::Unsampled => &mut self.unsampled,
                };
                *time = time.saturating_add(duration);
            }
            _ => {}
        }
    }
}

/// Tasks in the order in which they began. The kernel reuses ids, so several may share one.
#[derive(Default)]
struct Tasks {
    all: Vec<Task>,
    /// For each id, the index of the latest task that had it.
    latest: FxHashMap<Thread, usize>,
}

impl Tasks {
    fn begin(&mut self, task: Task) -> &mut Task {
        self.latest.insert(task.thread, self.all.len());
        self.all.push(task);
        self.all.last_mut().expect("it was just pushed")
    }

    fn get(&self, thread: Thread) -> Option<&Task> {
        self.latest.get(&thread).map(|&index| &self.all[index])
    }

    /// A task that was never seen to begin has been there from the start.
    fn get_or_add(&mut self, thread: Thread) -> &mut Task {
        match self.latest.get(&thread) {
            Some(&index) => &mut self.all[index],
            None => self.begin(Task { thread, ..Task::default() }),
        }
    }

    fn retain_selected(&mut self) {
        self.all.retain(|task| task.is_selected);
        self.latest = self.all.iter().map(|task| task.thread).zip(0..).collect();
    }

    fn into_busiest_first(mut self) -> Vec<Task> {
        self.all.retain(|task| task.is_selected);
        self.all.shared_sort_by_key(|task| (Reverse((task.counted, task.cpu)), task.start));
        self.all
    }
}

/// The processes and threads of a recording, as far as a pass has read it.
#[derive(Default)]
pub struct TaskTable {
    /// It knows what a child inherits, and what an exec keeps.
    live: ProcessTable,
    processes: Tasks,
    threads: Tasks,
    counter: Option<CounterId>,
    charged: &'static [ChargeKind],
}

impl TaskTable {
    /// A table that also adds up this metric, if it is a counter or one of memory. The latter needs a
    /// pass with [`Detail::Charges`].
    pub fn counting(metric: &'static Metric) -> Self {
        let charged = if metric.is_of_memory() { metric.kinds } else { &[] };
        Self { counter: metric.counter(), charged, ..Self::default() }
    }

    /// Reads a whole recording, so that each process and thread has its last name and its end.
    pub fn of(recording: &Recording) -> Self {
        let mut table = Self::default();
        Selection::default().scan(recording, Detail::Totals, |seen| table.add(seen));
        table
    }

    /// Takes every record of a pass, selected or not.
    pub fn add(&mut self, seen: &VisitedRecord) {
        let thread = seen.record.thread;
        let main = Thread::main_of(thread.pid);
        if let Body::Lost { .. } = seen.record.body {
            return;
        } else if ProcessTable::is_changed_by(seen.record.body) {
            self.add_change(seen.record);
        }
        for task in [self.processes.get_or_add(main), self.threads.get_or_add(thread)] {
            // The charge of a level may come when its thread, and with that its name, has gone.
            let is_late = !seen.is_selected && !seen.charges.is_empty();
            if task.thread == thread && task.comm.as_ref() != seen.comm && !is_late {
                task.comm = seen.comm.cloned();
            }
            for charge in seen.charges.iter().filter(|it| self.charged.contains(&it.kind)) {
                task.is_selected = true;
                task.counted = task.counted.saturating_add(charge.value);
            }
            if seen.is_selected {
                task.is_selected = true;
                task.add_time(&seen.record.body, self.counter);
            }
        }
    }

    /// Begins and ends tasks.
    fn add_change(&mut self, record: &Record) {
        let Record { time, thread, body } = *record;
        let main = Thread::main_of(thread.pid);
        let new_task = |thread| Task { thread, start: time, ..Task::default() };
        match body {
            Body::Fork { parent } => {
                self.threads.begin(new_task(thread));
                if parent.pid != thread.pid {
                    self.processes.begin(new_task(thread));
                }
            }
            Body::Exec(_) => {
                let before = self.processes.get_or_add(main);
                if before.cpu.value.saturating_add(before.sleeping) >= NOTABLE_BEFORE_EXEC {
                    before.end = Some(time);
                    self.processes.begin(new_task(main));
                }
                self.threads.get_or_add(main).end = None;
            }
            Body::ThreadExit => self.threads.get_or_add(thread).end = Some(time),
            Body::Exit { status } => {
                self.threads.get_or_add(main).end.get_or_insert(time);
                let process = self.processes.get_or_add(main);
                process.end = Some(time);
                process.status = status;
            }
            _ => {}
        }
        if self.live.update(record)
            && let Some(process) = self.live.get(thread.pid)
        {
            let task = self.processes.get_or_add(main);
            task.parent_pid = process.parent;
            task.executable = process.executable;
            task.argv = process.argv();
        }
        self.live.remove_exited(record);
    }

    /// The latest process with this id. `None` if there has been none.
    pub fn process(&self, pid: u32) -> Option<&Task> {
        self.processes.get(Thread::main_of(pid))
    }

    /// The latest thread with these ids. `None` if there has been none.
    pub fn thread(&self, thread: Thread) -> Option<&Task> {
        self.threads.get(thread)
    }

    /// All threads, in the order in which they began.
    pub fn threads(&self) -> &[Task] {
        &self.threads.all
    }

    /// Counts a thread and its process as selected.
    pub fn select(&mut self, thread: Thread) {
        self.processes.get_or_add(Thread::main_of(thread.pid)).is_selected = true;
        self.threads.get_or_add(thread).is_selected = true;
    }

    /// Forgets the processes and threads that have no selected record.
    pub fn retain_selected(&mut self) {
        self.processes.retain_selected();
        self.threads.retain_selected();
    }

    /// The selected processes, with the most CPU time first.
    pub fn into_processes(self) -> Vec<Task> {
        self.processes.into_busiest_first()
    }

    /// The selected threads, with the most CPU time first.
    pub fn into_threads(self) -> Vec<Task> {
        self.threads.into_busiest_first()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{MAIN, record};
    use tracewright_recording::{Program, StackId};

    const CHILD: Thread = Thread { pid: 7, tid: 7 };

    fn exec(arguments: &[u8]) -> Body<'_> {
        Body::Exec(Program { comm: "", executable: None, arguments: Some(arguments) })
    }

    /// The command of each entry for a child that uses this much CPU time before its exec.
    fn commands_of_child(weight: u64) -> Vec<String> {
        let mut table = TaskTable::default();
        for record in [
            record(0, MAIN, exec(b"sh\0")),
            record(1, CHILD, Body::Fork { parent: MAIN }),
            record(2, CHILD, Body::Sample { stack: StackId(0), weight, counted: None }),
            record(3, CHILD, exec(b"cc\0")),
        ] {
            table.add(&VisitedRecord::of(&record, None));
        }
        assert_eq!(table.process(CHILD.pid).unwrap().parent_pid, Some(MAIN.pid));
        let entries = table.into_processes().into_iter().filter(|task| task.thread == CHILD);
        entries.map(|task| task.argv.unwrap().concat()).collect()
    }

    #[test]
    fn only_notable_work_before_an_exec_keeps_the_parents_command() {
        assert_eq!(commands_of_child(NOTABLE_BEFORE_EXEC - 1), ["cc"]);
        assert_eq!(commands_of_child(NOTABLE_BEFORE_EXEC), ["sh", "cc"]);
    }
}
