//! Turns the `procname` of every event into a `Rename` where it changes.

use std::collections::HashMap;
use tracewright_recording::{Body, Record, Thread, Writer};

/// Collects the names until all streams have been read. A thread moves between the CPUs' streams,
/// so its first event is known only then.
#[derive(Default)]
pub struct ThreadNames {
    all: Vec<Name>,
    /// For each thread in the current stream, the index in `all` of its latest name.
    latest: HashMap<Thread, usize>,
    /// The index in `all` that the previous event matched, which saves most lookups.
    current: Option<usize>,
}

/// A thread's name, and when a stream first showed it. These sort by thread, and then by time.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Name {
    thread: Thread,
    time: u64,
    comm: Vec<u8>,
}

impl ThreadNames {
    pub fn begin_stream(&mut self) {
        self.latest.clear();
        self.current = None;
    }

    #[inline]
    pub fn note(&mut self, thread: Thread, time: u64, comm: &[u8]) {
        let is_known =
            |index: &usize| self.all[*index].thread == thread && self.all[*index].comm == comm;
        let known = self.current.filter(is_known);
        self.current = known.or_else(|| self.latest.get(&thread).copied().filter(is_known));
        if self.current.is_none() {
            self.latest.insert(thread, self.all.len());
            self.all.push(Name { thread, time, comm: comm.into() });
        }
    }

    pub fn write(mut self, writer: &mut Writer) {
        self.all.sort();
        self.all.dedup_by(|later, earlier| {
            later.thread == earlier.thread && later.comm == earlier.comm
        });
        self.all.sort_by_key(|name| name.time);
        for Name { thread, time, comm } in self.all {
            // With the event's own time, the name would be read after the event, which was written
            // first.
            let time = time.saturating_sub(1);
            let comm = &*String::from_utf8_lossy(&comm);
            writer.record(&Record { time, thread, body: Body::Rename { comm } });
        }
    }
}
