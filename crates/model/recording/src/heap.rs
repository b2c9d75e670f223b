//! Blocks of memory, and what a sampled one stands for.

use crate::{Info, StackId};

/// Where a block comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pool {
    /// An allocator such as `malloc`.
    Heap,
    /// A private, anonymous mapping of the program's own. Those are never sampled.
    Mappings,
}

/// A range of a process's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    /// Where it comes from.
    pub pool: Pool,
    /// Where it starts.
    pub address: u64,
    /// The bytes that were asked for. For a mapping, those of its whole pages.
    pub size: u64,
}

/// A block that is live from now on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allocation {
    /// The block.
    pub block: Block,
    /// The stack that asked for it.
    pub stack: StackId,
    /// It is not new. It is from an earlier file of a rotation, is what a failed `realloc` has left, or
    /// is the rest of a mapping that was partly unmapped.
    pub is_carried: bool,
}

impl Allocation {
    /// What such a record is called.
    pub fn name(&self) -> &'static str {
        match (self.block.pool, self.is_carried) {
            (Pool::Heap, false) => "alloc",
            (Pool::Heap, true) => "alloc_carried",
            (Pool::Mappings, false) => "map",
            (Pool::Mappings, true) => "map_carried",
        }
    }
}

impl Block {
    /// What the record of its end is called.
    pub fn name_of_end(&self) -> &'static str {
        if self.pool == Pool::Heap { "free" } else { "unmap" }
    }
}

impl Info {
    /// How many blocks like it this one stands for. `None` if it was not sampled.
    #[inline(always)]
    fn scale_of(&self, block: Block) -> Option<f64> {
        let interval = self.heap_interval.filter(|_| block.pool == Pool::Heap)?;
        Some(-1.0 / (-(block.size.max(1) as f64) / interval.max(1) as f64).exp_m1())
    }

    /// How many bytes a sampled block stands for. `None` if it was not sampled.
    #[inline(always)]
    pub fn estimated_bytes(&self, block: Block) -> Option<u64> {
        self.scale_of(block).map(|scale| (scale * block.size as f64).round() as u64)
    }

    /// How many bytes a block stands for, whether or not it was sampled.
    #[inline(always)]
    pub fn bytes_of(&self, block: Block) -> u64 {
        self.estimated_bytes(block).unwrap_or(block.size)
    }

    /// How many blocks one stands for. Always rounding the same way would bias the sums, so the time of
    /// its allocation decides which way.
    #[inline(always)]
    pub fn blocks_of(&self, block: Block, time: u64) -> u64 {
        self.scale_of(block).map_or(1, |scale| {
            let fraction = time.wrapping_mul(0x9e37_79b9_7f4a_7c15) as f64 / 2_f64.powi(64);
            (scale + fraction) as u64
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sampled_block_stands_for_itself_divided_by_its_chance() {
        let info = Info { heap_interval: Some(1000), ..Info::default() };
        let block = |size| Block { pool: Pool::Heap, address: 0, size };
        assert_eq!(
            [0, 1, 1000, 1 << 30].map(|size| info.bytes_of(block(size))),
            [0, 1001, 1582, 1 << 30]
        );
        let blocks: u64 = (0..10_000).map(|time| info.blocks_of(block(1000), 7 * time)).sum();
        assert!(blocks.abs_diff(15_820) < 20, "{blocks}");
        assert_eq!(info.bytes_of(Block { pool: Pool::Mappings, ..block(8) }), 8);
    }
}
