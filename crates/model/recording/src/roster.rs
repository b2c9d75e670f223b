//! The processes and threads that are alive, with which each file of a rotation starts.

use crate::{Body, ModuleId, Program, Record, Thread};
use std::collections::BTreeMap;
use tracewright_sort::SharedSort;

#[derive(Clone, Default)]
struct Process {
    parent: Option<u32>,
    executable: Option<ModuleId>,
    arguments: Option<Vec<u8>>,
    /// By tid.
    names: BTreeMap<u32, String>,
}

enum Change {
    Start(Process),
    Fork(Thread),
    Rename(String),
    ThreadExit,
    Exit,
}

#[derive(Default)]
pub struct Roster {
    /// Records come out of order, so these wait until the file ends.
    changes: Vec<(u64, Thread, Change)>,
    live: BTreeMap<u32, Process>,
}

impl Roster {
    pub fn note(&mut self, &Record { time, thread, body }: &Record) {
        let start = |parent, Program { comm, executable, arguments }| {
            let names = [(thread.pid, comm.into())].into();
            Change::Start(Process {
                parent,
                executable,
                arguments: arguments.map(Into::into),
                names,
            })
        };
        let change = match body {
            Body::Exec(program) => start(None, program),
            Body::Attach { parent_pid, program } => start(parent_pid, program),
            Body::Fork { parent } => Change::Fork(parent),
            Body::Rename { comm } => Change::Rename(comm.into()),
            Body::ThreadExit => Change::ThreadExit,
            Body::Exit { .. } => Change::Exit,
            _ => return,
        };
        self.changes.push((time, thread, change));
    }

    fn apply(&mut self, Thread { pid, tid }: Thread, change: Change) {
        match change {
            Change::Start(process) => {
                let parent = process.parent.or(self.live.get(&pid).and_then(|it| it.parent));
                self.live.insert(pid, Process { parent, ..process });
            }
            Change::Fork(from) => {
                let Some(parent) = self.live.get(&from.pid) else { return };
                let name = parent.names.get(&from.tid).or(parent.names.get(&from.pid)).cloned();
                if from.pid != pid {
                    let child =
                        Process { parent: Some(from.pid), names: [].into(), ..parent.clone() };
                    self.live.insert(pid, child);
                }
                self.apply(Thread { pid, tid }, Change::Rename(name.unwrap_or_default()));
            }
            Change::Rename(name) => {
                _ = self.live.get_mut(&pid).map(|it| it.names.insert(tid, name))
            }
            Change::ThreadExit if tid == pid => {}
            Change::ThreadExit => _ = self.live.get_mut(&pid).map(|it| it.names.remove(&tid)),
            Change::Exit => _ = self.live.remove(&pid),
        }
    }

    /// The records that a recording would have, had it attached to each process at that time.
    pub fn records_at(&mut self, time: u64) -> impl Iterator<Item = Record<'_>> {
        self.changes.shared_sort_by_key(|change| change.0);
        for (_, thread, change) in std::mem::take(&mut self.changes) {
            self.apply(thread, change);
        }
        self.live.iter().flat_map(
            move |(&pid, Process { parent, executable, arguments, names })| {
                let comm = names.get(&pid).map_or("", String::as_str);
                let program =
                    Program { comm, executable: *executable, arguments: arguments.as_deref() };
                let others = names.iter().filter(move |(tid, _)| **tid != pid);
                [(pid, Body::Attach { parent_pid: *parent, program })]
                    .into_iter()
                    .chain(others.map(|(&tid, comm)| (tid, Body::Rename { comm })))
                    .map(move |(tid, body)| Record { time, thread: Thread { pid, tid }, body })
            },
        )
    }
}
