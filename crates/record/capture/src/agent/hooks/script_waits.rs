//! Lets threads go on that wait at a probe while the script reads their memory.

use crate::agent::segment;
use std::sync::atomic::Ordering::SeqCst;
use tracewright_channel::counters::Counters;

/// Each waiting thread takes the next number, and sleeps until that many have been served.
pub struct ScriptWaits {
    counters: &'static Counters,
    served: u32,
}

impl ScriptWaits {
    pub fn new(counters: &'static Counters) -> Self {
        Self { counters, served: 0 }
    }

    /// If threads are waiting: the number to give [`ScriptWaits::serve`] once the script has had their hits.
    pub fn begun(&self) -> Option<u32> {
        Some(self.counters.script_waits_begun.load(SeqCst)).filter(|&begun| begun != self.served)
    }

    pub fn serve(&mut self, begun: u32) {
        self.served = begun;
        self.counters.script_waits_served.store(begun, SeqCst);
        segment::wake(&self.counters.script_waits_served, usize::MAX);
    }

    /// Wakes all, so that they see that the recording has ended.
    pub fn release_all(&self) {
        segment::announce(&self.counters.script_waits_served, usize::MAX);
    }
}
