//! Carries the live processes and threads over from one file of a rotation to the next.

use crate::{Body, ModuleId, ProcessTable, Program, Record, Thread};
use tracewright_sort::SharedSort;

/// An owned copy of a record's body that changes the table of processes.
enum Change {
    /// An exec or an attach.
    Start {
        parent_pid: Option<u32>,
        comm: String,
        executable: Option<ModuleId>,
        arguments: Option<Vec<u8>>,
    },
    Fork {
        parent: Thread,
    },
    Rename {
        comm: String,
    },
    ThreadExit,
    Exit,
}

impl Change {
    fn from_body(body: Body) -> Option<Self> {
        let start = |parent_pid, program: Program| Self::Start {
            parent_pid,
            comm: program.comm.into(),
            executable: program.executable,
            arguments: program.arguments.map(Vec::from),
        };
        Some(match body {
            Body::Exec(program) => start(None, program),
            Body::Attach { parent_pid, program } => start(parent_pid, program),
            Body::Fork { parent } => Self::Fork { parent },
            Body::Rename { comm } => Self::Rename { comm: comm.into() },
            Body::ThreadExit => Self::ThreadExit,
            Body::Exit { .. } => Self::Exit,
            _ => return None,
        })
    }

    fn as_body(&self) -> Body<'_> {
        match self {
            Self::Start { parent_pid, comm, executable, arguments } => {
                let program =
                    Program { comm, executable: *executable, arguments: arguments.as_deref() };
                Body::Attach { parent_pid: *parent_pid, program }
            }
            Self::Fork { parent } => Body::Fork { parent: *parent },
            Self::Rename { comm } => Body::Rename { comm },
            Self::ThreadExit => Body::ThreadExit,
            Self::Exit => Body::Exit { status: None },
        }
    }
}

/// A table of processes that takes records in any order, as the writer does.
#[derive(Default)]
pub struct LiveProcesses {
    /// These wait, with their times, until the file ends and they can be sorted.
    changes: Vec<(u64, Thread, Change)>,
    table: ProcessTable,
}

impl LiveProcesses {
    pub fn add(&mut self, record: &Record) {
        if let Some(change) = Change::from_body(record.body) {
            self.changes.push((record.time, record.thread, change));
        }
    }

    /// The records that the next file starts with.
    pub fn records_at(&mut self, time: u64) -> impl Iterator<Item = Record<'_>> {
        self.changes.shared_sort_by_key(|change| change.0);
        for (time, thread, change) in std::mem::take(&mut self.changes) {
            // An unknown process may be in another pid namespace, and its exit may never be seen.
            let is_known = match change {
                Change::Fork { parent } => self.table.get(parent.pid).is_some(),
                Change::Rename { .. } => self.table.get(thread.pid).is_some(),
                _ => true,
            };
            if is_known {
                let record = Record { time, thread, body: change.as_body() };
                self.table.update(&record);
                self.table.remove_exited(&record);
            }
        }
        self.table.prune_names();
        self.table.attach_records(time)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_file_starts_with_what_is_alive_whatever_the_order_of_records() {
        let program = Program { comm: "server", executable: None, arguments: None };
        let main = Thread::main_of(1);
        let worker = Thread { pid: 1, tid: 2 };
        let child = Thread::main_of(3);
        let mut live = LiveProcesses::default();
        for (time, thread, body) in [
            (4, child, Body::Exit { status: Some(0) }),
            (2, worker, Body::Fork { parent: main }),
            (3, child, Body::Fork { parent: worker }),
            (5, Thread::main_of(9), Body::Fork { parent: Thread::main_of(8) }),
            (1, main, Body::Exec(program)),
        ] {
            live.add(&Record { time, thread, body });
        }
        let expected = [
            Record { time: 6, thread: main, body: Body::Attach { parent_pid: None, program } },
            Record { time: 6, thread: worker, body: Body::Rename { comm: "server" } },
        ];
        assert_eq!(live.records_at(6).collect::<Vec<_>>(), expected);
    }
}
