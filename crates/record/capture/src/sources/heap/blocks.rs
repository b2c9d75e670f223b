//! The live blocks of one process, by which the agent's steps become records.

use crate::item::HeapStep;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use tracewright_channel::heap::Step;
use tracewright_recording::{AddressMap, Allocation, Block, Body, Pool, StackId};

/// What is kept of a live block.
#[derive(Clone, Copy)]
struct Live {
    size: u64,
    stack: StackId,
    /// The thread that allocated it.
    tid: u32,
}

impl Live {
    fn block(self, pool: Pool, address: u64) -> Block {
        Block { pool, address, size: self.size }
    }

    fn allocation(self, pool: Pool, address: u64, is_carried: bool) -> Body<'static> {
        Body::Allocation(Allocation {
            block: self.block(pool, address),
            stack: self.stack,
            is_carried,
        })
    }
}

/// Takes a record, with the id of its thread.
pub trait Output: FnMut(u32, Body) {}

impl<T: FnMut(u32, Body)> Output for T {}

#[derive(Default)]
pub struct Blocks {
    heap: AddressMap<Live>,
    mappings: BTreeMap<u64, Live>,
    /// For each thread in a `realloc` or an `mremap`, the block that stays if that fails.
    replaced: FxHashMap<u32, (Pool, u64, Live)>,
}

impl Blocks {
    #[inline(always)]
    pub fn take(&mut self, step: &HeapStep, stack: StackId, write: &mut impl Output) {
        let HeapStep { address, size, .. } = *step;
        let tid = step.at.thread.tid;
        match step.step {
            Step::Allocated => self.allocate(address, Live { size, stack, tid }, false, write),
            Step::Freeing | Step::Reallocating => {
                let freed = self.heap.remove(&address);
                freed.inspect(|live| write(tid, Body::Free(live.block(Pool::Heap, address))));
                if step.step == Step::Reallocating {
                    self.note_replaced(tid, freed.map(|live| (Pool::Heap, address, live)));
                }
            }
            _ => self.take_rare(step, stack, write),
        }
    }

    #[inline(always)]
    fn allocate(&mut self, address: u64, live: Live, is_carried: bool, write: &mut impl Output) {
        // The free of an earlier block there was lost, or went through a function that has no hook.
        if let Some(earlier) = self.heap.insert(address, live) {
            write(live.tid, Body::Free(earlier.block(Pool::Heap, address)));
        }
        write(live.tid, live.allocation(Pool::Heap, address, is_carried));
    }

    fn note_replaced(&mut self, tid: u32, block: Option<(Pool, u64, Live)>) {
        match block {
            Some(block) => self.replaced.insert(tid, block),
            None => self.replaced.remove(&tid),
        };
    }

    fn take_rare(&mut self, step: &HeapStep, stack: StackId, write: &mut impl Output) {
        let page_size = rustix::param::page_size() as u64;
        let address = step.address;
        let tid = step.at.thread.tid;
        let size = step.size.checked_next_multiple_of(page_size).unwrap_or(0);
        let live = Live { size, stack, tid };
        match step.step {
            Step::Kept => match self.replaced.remove(&tid) {
                Some((Pool::Heap, address, live)) => self.allocate(address, live, true, write),
                Some((Pool::Mappings, address, live)) => self.map(address, live, true, write),
                None => {}
            },
            Step::Remapping => {
                let first = self.unmap(address, size, tid, write);
                self.note_replaced(
                    tid,
                    first.map(|it| (Pool::Mappings, address, Live { size, ..it })),
                );
            }
            Step::Mapped => self.map(address, live, false, write),
            Step::Remapped if self.replaced.remove(&tid).is_some() => {
                self.map(address, live, false, write)
            }
            _ => _ = self.unmap(address, size, tid, write),
        }
    }

    fn map(&mut self, address: u64, live: Live, is_carried: bool, write: &mut impl Output) {
        self.unmap(address, live.size, live.tid, write);
        self.mappings.insert(address, live);
        write(live.tid, live.allocation(Pool::Mappings, address, is_carried));
    }

    /// Ends each mapping that the range touches, and carries on what is left of it. Returns one of them.
    fn unmap(&mut self, start: u64, size: u64, tid: u32, write: &mut impl Output) -> Option<Live> {
        // The kernel refuses such a range.
        let is_valid = size > 0 && start.is_multiple_of(rustix::param::page_size() as u64);
        let end = start.checked_add(size).filter(|_| is_valid)?;
        let before_end = self.mappings.range(..end).rev().map(|(&address, &live)| (address, live));
        let touched: Vec<_> = before_end
            .take_while(|(address, it)| address.saturating_add(it.size) > start)
            .collect();
        for &(address, live) in &touched {
            self.mappings.remove(&address);
            write(tid, Body::Free(live.block(Pool::Mappings, address)));
            for rest in [address..start, end..address.saturating_add(live.size)] {
                if !rest.is_empty() {
                    let live = Live { size: rest.end - rest.start, ..live };
                    self.mappings.insert(rest.start, live);
                    write(live.tid, live.allocation(Pool::Mappings, rest.start, true));
                }
            }
        }
        touched.last().map(|&(_, live)| live)
    }

    pub fn end_thread(&mut self, tid: u32) {
        self.replaced.remove(&tid);
    }

    /// Writes all the blocks again, for a new file.
    pub fn carry_over(&self, write: &mut impl Output) {
        let heap = self.heap.iter().map(|block| (Pool::Heap, block));
        for (pool, (&address, live)) in
            heap.chain(self.mappings.iter().map(|it| (Pool::Mappings, it)))
        {
            write(live.tid, live.allocation(pool, address, true));
        }
    }
}
