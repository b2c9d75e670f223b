//! Lets threads go on that wait at a probe while the script reads their memory.

use crate::agent::segment;
use std::sync::atomic::Ordering::SeqCst;
use tracewright_channel::counters::Counters;

/// Each waiting thread takes the next number, and sleeps until that many have been served.
pub struct Turns {
    counters: &'static Counters,
    served: u32,
}

impl Turns {
    pub fn new(counters: &'static Counters) -> Self {
        Self { counters, served: 0 }
    }

    /// If threads are waiting: the number to give [`Turns::serve`] once the script has had their hits.
    pub fn asked(&self) -> Option<u32> {
        Some(self.counters.script_waits_begun.load(SeqCst)).filter(|&asked| asked != self.served)
    }

    pub fn serve(&mut self, asked: u32) {
        self.served = asked;
        self.counters.script_waits_served.store(asked, SeqCst);
        segment::wake(&self.counters.script_waits_served, usize::MAX);
    }

    /// Wakes all, so that they see that the recording has ended.
    pub fn release_all(&self) {
        segment::announce(&self.counters.script_waits_served, usize::MAX);
    }
}
