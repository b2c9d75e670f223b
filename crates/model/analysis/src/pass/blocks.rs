//! The part of a pass that takes allocations and frees, and the levels that follow from them.

use super::{CurrentThread, Detail, MetricSums, Pass};
use crate::charge::Charge;
use crate::seen::VisitedRecord;
use tracewright_recording::{
    Allocation, Block, Body, PlainBlock, PlainBlocks, Pool, Record, StackId, ThreadNames,
};

/// Where the charges of levels go, long after their records. A visitor that wants them gets each with a
/// record that is not selected, and cannot fail.
#[inline(always)]
pub(super) fn level_sink<E>(
    sums: &mut MetricSums,
    names: &ThreadNames,
    detail: Detail,
    visitor: &mut impl FnMut(&VisitedRecord) -> Result<(), E>,
) -> impl FnMut(Charge) {
    move |charge| {
        sums.add(&charge, names);
        if detail.has_charges() {
            let thread = charge.thread;
            let body = Body::Free(Block { pool: Pool::Heap, address: 0, size: 0 });
            let record = Record { time: charge.end, thread, body };
            let plain = VisitedRecord::of(&record, names.of(thread));
            _ = visitor(&VisitedRecord {
                charges: &[charge],
                is_selected: false,
                is_eligible: false,
                ..plain
            });
        }
    }
}

impl Pass<'_> {
    /// Takes a run of allocations and frees on the current thread, unless they are needed as records.
    #[inline(never)]
    pub(super) fn add_plain_blocks(&mut self, blocks: PlainBlocks) {
        let is_plain = !self.detail.has_records() && !self.selection.selects_operations();
        let Some(CurrentThread { thread, is_selected: is_eligible, .. }) = self.selectors.current
        else {
            return;
        };
        let Some(mut heap) = self.heap.take_if(|_| is_plain) else { return };
        let mut process = heap.process(thread.pid);
        blocks.for_each(
            #[inline(always)]
            |time, plain| {
                let (allocation, is_temporary) = match plain {
                    PlainBlock::Allocation(allocation) => (allocation, false),
                    PlainBlock::Temporary(allocation) => (allocation, true),
                    PlainBlock::Free(block) => {
                        let add = &mut |charge| self.sums.add(&charge, &self.selectors.names);
                        return process.free(time, block, add);
                    }
                };
                let record = &Record { time, thread, body: Body::Allocation(allocation) };
                let stack = self.stack_of(&allocation).filter(|_| is_eligible);
                if is_eligible && self.selectors.is_in_window(time) {
                    self.add_charges(record, None);
                    if stack.is_some() {
                        self.count(record, None);
                    }
                }
                if is_temporary {
                    process.allocate_and_free(record, &allocation, stack);
                } else {
                    process.allocate(record, &allocation, stack);
                }
            },
        );
        self.heap = Some(heap);
    }

    /// The allocation's stack as the selectors and the shaping leave it.
    #[inline(always)]
    pub(super) fn stack_of(&self, allocation: &Allocation) -> Option<StackId> {
        let stack = self.selectors.stacks.apply(allocation.stack)?;
        Some(self.shaped.map_or(stack, |shaped| shaped.get(stack)))
    }
}
