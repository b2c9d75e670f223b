//! The processes and threads of a recording, which other tools want to know before their records.

use rustc_hash::FxHashMap;
use std::convert::Infallible;
use tracewright_analysis::{Life, Lives, Selection};
use tracewright_recording::{Recording, Thread};

/// Each goes by the last name that it had.
pub struct Cast {
    processes: FxHashMap<u32, Life>,
    threads: FxHashMap<Thread, Life>,
    nobody: Life,
}

impl Cast {
    pub fn of(recording: &Recording) -> Self {
        let mut lives = Lives::default();
        let Ok(_) = Selection::default().visit_some(recording, false, |seen| {
            lives.add(seen);
            Ok::<_, Infallible>(())
        });
        let [processes, threads] = lives.into_both();
        Self {
            processes: processes.into_iter().map(|life| (life.thread.pid, life)).collect(),
            threads: threads.into_iter().map(|life| (life.thread, life)).collect(),
            nobody: Life::default(),
        }
    }

    pub fn process(&self, pid: u32) -> &Life {
        self.processes.get(&pid).unwrap_or(&self.nobody)
    }

    pub fn thread(&self, thread: Thread) -> &Life {
        self.threads.get(&thread).unwrap_or(&self.nobody)
    }
}

pub fn name(life: &Life) -> &str {
    life.comm.as_deref().unwrap_or("[unknown]")
}
