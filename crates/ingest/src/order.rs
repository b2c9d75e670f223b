//! Puts records from several CPUs' rings in time order.

use crate::KernelRecord;

#[derive(Default)]
pub struct TimeOrder(Vec<KernelRecord>);

impl TimeOrder {
    pub fn push(&mut self, record: KernelRecord) {
        self.0.push(record);
    }

    pub fn waiting(&self) -> usize {
        self.0.len()
    }

    /// A time up to which half of the waiting records can be released.
    pub fn median_time(&mut self) -> u64 {
        self.0.sort_by_key(|record| record.time);
        self.0.get(self.0.len() / 2).map_or(0, |record| record.time)
    }

    /// The records up to and including `time`. Those with equal times keep their order.
    pub fn release(&mut self, time: u64) -> impl Iterator<Item = KernelRecord> {
        self.0.sort_by_key(|record| record.time);
        let ready = self.0.partition_point(|record| record.time <= time);
        self.0.drain(..ready)
    }
}
