//! Carries the live processes and threads over from one file of a rotation to the next.

use crate::owned_body::OwnedBody;
use crate::{Body, ProcessTable, Record, Thread};
use tracewright_sort::SharedSort;

/// A table of processes that takes records in any order, as the writer does.
#[derive(Default)]
pub struct LiveProcesses {
    /// These wait, with their times, until the file ends and they can be sorted.
    changes: Vec<(u64, Thread, OwnedBody)>,
    table: ProcessTable,
}

impl LiveProcesses {
    pub fn add(&mut self, record: &Record) {
        if ProcessTable::is_changed_by(record.body) {
            self.changes.push((record.time, record.thread, OwnedBody::copy_of(record.body)));
        }
    }

    /// The records that the next file starts with.
    pub fn records_at(&mut self, time: u64) -> impl Iterator<Item = Record<'_>> {
        self.changes.shared_sort_by_key(|change| change.0);
        for (time, thread, change) in std::mem::take(&mut self.changes) {
            // An unknown process may be in another pid namespace, and its exit may never be seen.
            let is_known = match change.as_body() {
                Body::Fork { parent } => self.table.get(parent.pid).is_some(),
                Body::Rename { .. } => self.table.get(thread.pid).is_some(),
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
    use crate::Program;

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
