//! An event that the recorder filters itself, since no agent has done so.

use tracewright_recording::Thread;
use tracewright_schema::Values;

/// An event, as a filter sees it.
pub struct Candidate<'a> {
    pub values: Values<'a>,
    pub thread: Thread,
    pub comm: &'a str,
}

impl tracewright_filter::Event for Candidate<'_> {
    fn bits(&self, field: usize) -> Option<u64> {
        self.values.words.get(field).copied()
    }

    fn bytes(&self, field: usize) -> Option<&[u8]> {
        self.values.bytes(self.bits(field)?)
    }

    fn vpid(&self) -> u32 {
        self.thread.pid
    }

    fn vtid(&self) -> u32 {
        self.thread.tid
    }

    fn procname(&self) -> &[u8] {
        self.comm.as_bytes()
    }
}
