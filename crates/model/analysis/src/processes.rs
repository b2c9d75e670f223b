//! Each process and thread: what it was, how long it lived, and the CPU time that it used.

use crate::{Seen, Weight};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::sync::Arc;
use tracewright_recording::{Body, ModuleId, Program, State, Thread};
use tracewright_sort::SharedSort;

/// What a process did before an exec is shown apart once it took this many nanoseconds.
const WORTH_A_ROW: u64 = 5_000_000;

#[derive(Clone, Debug, Default)]
pub struct Life {
    pub thread: Thread,
    pub comm: Option<Arc<str>>,
    pub parent_pid: Option<u32>,
    pub argv: Option<Vec<String>>,
    pub executable: Option<ModuleId>,
    pub status: Option<u32>,
    pub start: u64,
    pub end: Option<u64>,
    pub cpu: Weight,
    /// For each [`State`].
    pub stretches: [u64; 3],
    is_selected: bool,
}

#[derive(Default)]
struct Roll {
    all: Vec<Life>,
    living: FxHashMap<u32, usize>,
}

impl Roll {
    fn begin(&mut self, life: Life) -> &mut Life {
        self.living.insert(life.thread.tid, self.all.len());
        self.all.push(life);
        self.all.last_mut().expect("it was just pushed")
    }

    /// One that was never seen to begin has been there from the start.
    fn of(&mut self, thread: Thread) -> &mut Life {
        match self.living.get(&thread.tid) {
            Some(&index) => &mut self.all[index],
            None => self.begin(Life { thread, ..Life::default() }),
        }
    }

    fn selected(mut self) -> Vec<Life> {
        self.all.retain(|life| life.is_selected);
        self.all.shared_sort_by_key(|life| (Reverse(life.cpu), life.start));
        self.all
    }
}

#[derive(Default)]
pub struct Lives {
    processes: Roll,
    threads: Roll,
}

impl Lives {
    pub fn add(&mut self, seen: &Seen) {
        let (time, thread) = (seen.record.time, seen.record.thread);
        let main = Thread::main_of(thread.pid);
        match seen.record.body {
            Body::Lost { .. } => return,
            Body::Fork { parent } => {
                self.threads.begin(Life { thread, start: time, ..Life::default() });
                if parent.pid != thread.pid {
                    let Life { argv, executable, .. } =
                        self.processes.of(Thread::main_of(parent.pid)).clone();
                    let parent_pid = Some(parent.pid);
                    let child = Life {
                        thread,
                        parent_pid,
                        argv,
                        executable,
                        start: time,
                        ..<_>::default()
                    };
                    self.processes.begin(child);
                }
            }
            Body::Exec(program) => {
                let before = self.processes.of(main);
                let asleep = before.stretches[State::Sleeping as usize];
                if before.cpu.time.saturating_add(asleep) >= WORTH_A_ROW {
                    before.end = Some(time);
                    let parent_pid = before.parent_pid;
                    self.processes.begin(Life {
                        thread,
                        parent_pid,
                        start: time,
                        ..<_>::default()
                    });
                }
                self.run(main, program);
                self.threads.of(main).end = None;
            }
            Body::Attach { parent_pid, program } => self.run(main, program).parent_pid = parent_pid,
            Body::ThreadExit => self.threads.of(thread).end = Some(time),
            Body::Exit { status } => {
                self.threads.of(main).end.get_or_insert(time);
                let process = self.processes.of(main);
                (process.end, process.status) = (Some(time), status);
            }
            _ => {}
        }
        for life in [self.processes.of(main), self.threads.of(thread)] {
            life.is_selected |= seen.is_selected;
            if life.thread == thread && life.comm.as_ref() != seen.comm {
                life.comm = seen.comm.cloned();
            }
            match seen.record.body {
                _ if !seen.is_selected => {}
                Body::Sample { weight, .. } => life.cpu += Weight { time: weight, samples: 1 },
                Body::Stretch { state, duration, .. } => {
                    life.stretches[state as usize] =
                        life.stretches[state as usize].saturating_add(duration);
                }
                _ => {}
            }
        }
    }

    fn run(&mut self, main: Thread, program: Program) -> &mut Life {
        let process = self.processes.of(main);
        (process.argv, process.executable) = (program.argv(), program.executable);
        process
    }

    /// The processes and the threads, each in the order in which they began.
    pub fn into_both(self) -> [Vec<Life>; 2] {
        [self.processes, self.threads]
            .map(|roll| roll.all.into_iter().filter(|life| life.is_selected).collect())
    }

    /// Busiest first.
    pub fn into_processes(self) -> Vec<Life> {
        self.processes.selected()
    }

    /// Busiest first.
    pub fn into_threads(self) -> Vec<Life> {
        self.threads.selected()
    }
}
