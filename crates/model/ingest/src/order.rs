//! Puts records from several CPUs' rings in time order.

use crate::{KernelRecord, Kind, UserState};

#[derive(Default)]
pub struct TimeOrder {
    records: Vec<KernelRecord>,
    stack_bytes: usize,
}

fn stack_bytes(record: &KernelRecord) -> usize {
    match &record.kind {
        Kind::Event(event) if let UserState::Copy { stack, .. } = &event.user => {
            512 + stack.len() + event.data.len() + 8 * event.words.len()
        }
        // Only the agent's samples have one, and only those hold their writers up.
        Kind::Sample(sample)
            if let Some((_, outer)) = &sample.outer_stack
                && let UserState::Copy { stack, .. } = &sample.user =>
        {
            512 + stack.len() + outer.len()
        }
        Kind::Hit { snapshot, .. } => snapshot.len(),
        Kind::Waiting { body, .. } => 128 + body.len(),
        _ => 0,
    }
}

impl TimeOrder {
    pub fn push(&mut self, record: KernelRecord) {
        self.stack_bytes += stack_bytes(&record);
        self.records.push(record);
    }

    /// About how much memory the waiting events take, with their stacks.
    pub fn stack_bytes(&self) -> usize {
        self.stack_bytes
    }

    pub fn waiting(&self) -> usize {
        self.records.len()
    }

    /// A time up to which half of the waiting records can be released.
    pub fn median_time(&mut self) -> u64 {
        self.records.sort_by_key(|record| record.time);
        self.records.get(self.records.len() / 2).map_or(0, |record| record.time)
    }

    /// The records up to and including `time`. Those with equal times keep their order.
    pub fn release(&mut self, time: u64) -> impl Iterator<Item = KernelRecord> {
        self.records.sort_by_key(|record| record.time);
        let ready = self.records.partition_point(|record| record.time <= time);
        self.stack_bytes -= self.records[..ready].iter().map(stack_bytes).sum::<usize>();
        self.records.drain(..ready)
    }
}
