//! The table of processes, which follows forks, execs, thread names and exits as records go by.

use crate::{Body, ModuleId, Program, Record, Thread, ThreadNames};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// What a [`ProcessTable`] knows of one process.
#[derive(Clone, Debug, Default)]
pub struct Process {
    /// The parent's pid, or `None` if no record has given it.
    pub parent: Option<u32>,
    /// The module of the program that it runs, if that is known.
    pub executable: Option<ModuleId>,
    /// Each argument is followed by a zero byte.
    arguments: Option<Arc<[u8]>>,
    /// The tids of its live threads, other than the main one.
    other_threads: BTreeSet<u32>,
}

/// The processes that are alive, and the names of threads.
///
/// Give each record, in time order, to [`ProcessTable::update`] and then to
/// [`ProcessTable::remove_exited`]. Between the two, a process that exits can still be looked up.
#[derive(Default)]
pub struct ProcessTable {
    processes: BTreeMap<u32, Process>,
    /// Kept apart, since a thread may have a name although its process is not known.
    names: ThreadNames,
}

impl Process {
    /// Its command line as separate strings, if that is known.
    pub fn argv(&self) -> Option<Vec<String>> {
        Program { comm: "", executable: None, arguments: self.arguments.as_deref() }.argv()
    }
}

impl ProcessTable {
    /// Whether the table has to be given a record with this body. It ignores all others.
    #[inline]
    pub fn is_changed_by(body: Body) -> bool {
        matches!(
            body,
            Body::Exec(_)
                | Body::Attach { .. }
                | Body::Fork { .. }
                | Body::Rename { .. }
                | Body::ThreadExit
                | Body::Exit { .. }
        )
    }

    /// Applies a fork, an exec, an attach or a rename. Returns whether the record's process is new or
    /// runs a new program, so that anything cached for its pid is stale.
    pub fn update(&mut self, record: &Record) -> bool {
        self.names.update(record);
        let thread = record.thread;
        match record.body {
            Body::Exec(program) => self.start_program(thread.pid, None, program),
            Body::Attach { parent_pid, program } => {
                self.start_program(thread.pid, parent_pid, program)
            }
            Body::Fork { parent } if parent.pid != thread.pid => self.fork(thread.pid, parent.pid),
            Body::Fork { .. } | Body::Rename { .. } => {
                if !thread.is_main()
                    && let Some(process) = self.processes.get_mut(&thread.pid)
                {
                    process.other_threads.insert(thread.tid);
                }
                return false;
            }
            _ => return false,
        }
        true
    }

    fn start_program(&mut self, pid: u32, parent: Option<u32>, program: Program) {
        let process = self.processes.entry(pid).or_default();
        process.parent = parent.or(process.parent);
        process.executable = program.executable;
        process.arguments = program.arguments.map(Arc::from);
        process.other_threads.clear();
    }

    fn fork(&mut self, pid: u32, parent_pid: u32) {
        let parent = self.get(parent_pid);
        let child = Process {
            parent: Some(parent_pid),
            executable: parent.and_then(|parent| parent.executable),
            arguments: parent.and_then(|parent| parent.arguments.clone()),
            other_threads: BTreeSet::new(),
        };
        self.processes.insert(pid, child);
    }

    /// Removes the process or thread whose exit this record is. Its name stays, for late records.
    pub fn remove_exited(&mut self, record: &Record) {
        let Thread { pid, tid } = record.thread;
        match record.body {
            Body::Exit { .. } => {
                self.processes.remove(&pid);
            }
            Body::ThreadExit => {
                if let Some(process) = self.processes.get_mut(&pid) {
                    process.other_threads.remove(&tid);
                }
            }
            _ => {}
        }
    }

    /// Returns `None` if the process has exited, or if no fork, exec or attach has introduced it.
    #[inline]
    pub fn get(&self, pid: u32) -> Option<&Process> {
        self.processes.get(&pid)
    }

    /// The thread's name or, if it has none, that of its main thread.
    #[inline]
    pub fn thread_name(&self, thread: Thread) -> Option<&str> {
        self.names.of(thread).map(|name| &**name)
    }

    /// Forgets the names of all threads but the live ones, which bounds the table's size.
    pub(crate) fn prune_names(&mut self) {
        let others = self.processes.values().flat_map(|process| &process.other_threads);
        let live: BTreeSet<&u32> = self.processes.keys().chain(others).collect();
        self.names.retain(|tid| live.contains(&tid));
    }

    /// The records that a recording would start with, had it attached to each process at `time`.
    pub(crate) fn attach_records(&self, time: u64) -> impl Iterator<Item = Record<'_>> {
        self.processes.iter().flat_map(move |(&pid, process)| {
            let main = Thread::main_of(pid);
            let program = Program {
                comm: self.thread_name(main).unwrap_or_default(),
                executable: process.executable,
                arguments: process.arguments.as_deref(),
            };
            let body = Body::Attach { parent_pid: process.parent, program };
            let renames = process.other_threads.iter().map(move |&tid| {
                let thread = Thread { pid, tid };
                let comm = self.thread_name(thread).unwrap_or_default();
                Record { time, thread, body: Body::Rename { comm } }
            });
            std::iter::once(Record { time, thread: main, body }).chain(renames)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHELL: Program =
        Program { comm: "sh", executable: Some(ModuleId(3)), arguments: Some(b"sh\0") };
    const CAT: Program = Program { comm: "cat", executable: Some(ModuleId(4)), arguments: None };

    fn record(pid: u32, tid: u32, body: Body) -> Record {
        Record { time: 0, thread: Thread { pid, tid }, body }
    }

    fn table_after(records: &[Record]) -> ProcessTable {
        let mut table = ProcessTable::default();
        for record in records {
            table.update(record);
            table.remove_exited(record);
        }
        table
    }

    #[test]
    fn a_child_inherits_its_program_and_keeps_its_parent_across_an_exec() {
        let mut table = table_after(&[
            record(1, 1, Body::Exec(SHELL)),
            record(2, 2, Body::Fork { parent: Thread::main_of(1) }),
        ]);
        let child = |program| record(2, 2, Body::Attach { parent_pid: Some(1), program });
        assert_eq!(table.attach_records(0).last(), Some(child(SHELL)));
        assert!(table.update(&record(2, 2, Body::Exec(CAT))));
        assert_eq!(table.attach_records(0).last(), Some(child(CAT)));
    }

    #[test]
    fn a_process_can_be_looked_up_at_its_exit() {
        let mut table = table_after(&[record(1, 1, Body::Exec(SHELL))]);
        let exit = record(1, 1, Body::Exit { status: None });
        assert!(!table.update(&exit));
        assert_eq!(table.get(1).unwrap().executable, SHELL.executable);
        table.remove_exited(&exit);
        assert!(table.get(1).is_none());
    }

    #[test]
    fn a_rename_names_a_thread_but_introduces_no_process() {
        let table = table_after(&[record(7, 8, Body::Rename { comm: "worker" })]);
        assert_eq!(table.thread_name(Thread { pid: 7, tid: 8 }), Some("worker"));
        assert!(table.get(7).is_none());
    }

    #[test]
    fn pruning_keeps_only_the_names_of_live_threads() {
        let mut table = table_after(&[
            record(1, 1, Body::Exec(SHELL)),
            record(1, 2, Body::Rename { comm: "live" }),
            record(1, 3, Body::Rename { comm: "ended" }),
            record(1, 3, Body::ThreadExit),
            record(4, 4, Body::Exec(CAT)),
            record(4, 4, Body::Exit { status: None }),
        ]);
        table.prune_names();
        assert_eq!(table.thread_name(Thread { pid: 1, tid: 2 }), Some("live"));
        assert_eq!(table.thread_name(Thread { pid: 1, tid: 3 }), Some("sh"));
        assert_eq!(table.thread_name(Thread::main_of(4)), None);
    }
}
