//! What the tracer thread has for the recorder: execs and problems.

use crate::poller::Wake;
use std::sync::Mutex;

const MAX_PROBLEMS: usize = 1000;

/// A process that is stopped at an exec.
pub(super) struct HeldExec {
    pub pid: u32,
    /// Tells this exec from all others.
    pub number: u64,
}

/// Queues that the tracer thread fills and the recorder empties. Each addition wakes the recorder.
pub struct Notifications {
    execs: Mutex<Vec<HeldExec>>,
    problems: Mutex<Vec<String>>,
    wake: Wake,
}

impl Notifications {
    pub(super) fn new(wake: Wake) -> Self {
        Self { execs: Mutex::default(), problems: Mutex::default(), wake }
    }

    pub fn report(&self, problem: String) {
        let mut problems = self.problems.lock().expect("no holder panics");
        match problems.len() {
            ..MAX_PROBLEMS => problems.push(problem),
            MAX_PROBLEMS => problems.push("more problems with probes are not listed".into()),
            _ => {}
        }
        drop(problems);
        (self.wake)();
    }

    pub fn take_problems(&self) -> Vec<String> {
        std::mem::take(&mut self.problems.lock().expect("no holder panics"))
    }

    pub(super) fn take_execs(&self) -> Vec<HeldExec> {
        std::mem::take(&mut self.execs.lock().expect("no holder panics"))
    }

    pub(super) fn announce_exec(&self, pid: u32, number: u64) {
        self.execs.lock().expect("no holder panics").push(HeldExec { pid, number });
        (self.wake)();
    }
}
