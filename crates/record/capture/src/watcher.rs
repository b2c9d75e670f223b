//! Looks at a process while it is still there: its command line and its files may be gone a
//! millisecond after the kernel has announced them.

use crate::item::Item;
use crate::mapped::MappedFiles;
use crate::runtimes::Runtimes;
use crate::{Error, clock, procfs};
use rustc_hash::FxHashSet;
use tracewright_ingest::{InputRecord, Kind, TimeOrder};
use tracewright_recording::{State, Thread};
use tracewright_sort::SharedSort;

pub struct Watcher {
    pub files: MappedFiles,
    without_arguments: FxHashSet<u32>,
    /// `None` unless the kernel sends extras with its stacks.
    pub runtimes: Option<Runtimes>,
}

impl Watcher {
    pub fn new() -> Self {
        Self {
            files: MappedFiles::default(),
            without_arguments: FxHashSet::default(),
            runtimes: None,
        }
    }

    /// There is something to look at again soon, even if no record comes.
    pub fn is_waiting(&self) -> bool {
        !self.without_arguments.is_empty()
    }

    pub fn complete(&mut self, records: &mut Vec<InputRecord>) {
        records.shared_sort_by_key(|record| record.time);
        for InputRecord { thread, kind, .. } in records.iter() {
            match kind {
                Kind::Exec { .. } => _ = self.without_arguments.insert(thread.pid),
                Kind::Exit if thread.is_main() => _ = self.without_arguments.remove(&thread.pid),
                _ => {}
            }
        }
        self.read_arguments(records);
        for record in records {
            if let Kind::Map(mapping) = &mut record.kind {
                self.files.resolve(record.thread.tid, mapping);
            }
            self.runtimes.iter_mut().for_each(|runtimes| runtimes.observe(record));
        }
    }

    fn read_arguments(&mut self, records: &mut Vec<InputRecord>) {
        self.without_arguments.retain(|&pid| {
            let time = clock::now();
            let Some(bytes) = procfs::command_line(pid) else { return procfs::is_running(pid) };
            let kind = Kind::Arguments { bytes, read_by: clock::now() };
            records.push(InputRecord { time, thread: Thread::main_of(pid), kind });
            false
        });
    }

    /// Tells the kernel's filters of the runtimes in those running processes.
    pub fn find_runtimes(&mut self, pids: &[u32]) {
        if self.runtimes.is_some() {
            pids.iter().for_each(|&pid| drop(self.records_so_far(pid, 0)));
        }
    }

    /// Adds the records that would have come, had we watched the processes from their start. The first
    /// `named` of them have to be there.
    pub fn catch_up(
        &mut self,
        pids: &[u32],
        named: usize,
        time: u64,
        order: &mut TimeOrder<Item>,
    ) -> Result<(), Error> {
        for (index, &pid) in pids.iter().enumerate() {
            match self.records_so_far(pid, time) {
                Ok(records) => records.into_iter().for_each(|it| order.push(Item::Record(it))),
                Err(error) if index < named => return Err(error),
                // It may have ended since it was listed.
                Err(_) => {}
            }
        }
        Ok(())
    }

    pub fn records_so_far(&mut self, pid: u32, time: u64) -> Result<Vec<InputRecord>, Error> {
        let threads = procfs::threads(pid);
        let live = *threads.first().unwrap_or(&pid);
        let record = |tid, kind| InputRecord { time, thread: Thread { pid, tid }, kind };
        let attach = Kind::Attach {
            parent_pid: procfs::Status::of(pid).map(|it| it.parent),
            comm: procfs::comm(pid).unwrap_or_default(),
            arguments: procfs::command_line(live),
        };
        let mut records = vec![record(live, attach)];
        for mapping in self.files.all_of(live)? {
            records.push(record(live, Kind::Map(Box::new(mapping))));
        }
        if let Some(runtimes) = &mut self.runtimes {
            records.iter().for_each(|record| runtimes.observe(record));
        }
        // One that is running now will be seen to stop, and one that is not, to start.
        let states =
            threads.iter().map(|&tid| (tid, procfs::is_asleep(tid).then_some(State::Sleeping)));
        records.extend(states.map(|(tid, state)| record(tid, Kind::Switch(state))));
        let named = threads.into_iter().filter_map(|tid| Some((tid, procfs::comm(tid)?)));
        records.extend(named.map(|(tid, comm)| record(tid, Kind::Rename { comm })));
        Ok(records)
    }
}
