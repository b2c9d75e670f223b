//! Allocations and frees as bytes.
//!
//! An allocator mostly gives out an address that it has just got back, or the one after its last. And a
//! program mostly frees what it has just allocated. So both sides keep a history of the run, and most
//! records only point into that.

use crate::wire::{Decoded, Input, Malformed, Put, UNDEFINED};
use crate::{Allocation, Block, Body, Definitions, Pool, Recording, StackId};

/// The last tag before those of events. A second tag follows it.
pub const EXTENDED: u32 = 15;
/// The second tags of memory start here.
pub const FIRST_TAG: u64 = ALLOCATION;
const ALLOCATION: u64 = 2;
const FREE_OF_RECENT: u64 = 3;
const FREE_OF_NEIGHBOUR: u64 = 4;
const FREE_OF_OLD: u64 = 5;
const OTHER_BLOCK: u64 = 6;
const UNMAP: u64 = 7;
const RESIDENT: u64 = 8;

/// How many of a size class's freed addresses an allocation can point to. The numbers from here on
/// name one of [`History::bases`], and the one after those means a whole address.
const REUSABLE: usize = 16;
const BASES: usize = 3;
const ALIGNMENT: i64 = 8;
const LAST_CLASS: u64 = 66;
/// At this many allocations, the history starts afresh.
const MAX_BLOCKS: usize = 1 << 20;
const SLOT_BITS: u32 = 18;

/// The room that glibc takes for a block, with its header.
#[inline(always)]
fn room_for(size: u64) -> u64 {
    (size.saturating_add(23) & !15).max(32)
}

#[derive(Default)]
struct SizeClass {
    /// The latest comes last.
    freed: Vec<u64>,
    /// The last address that was not one of those.
    last_fresh: u64,
}

#[derive(Default)]
struct History {
    /// The address and the size of each allocation in the run. The last goes if it is freed.
    blocks: Vec<(u64, u64)>,
    classes: Vec<SizeClass>,
    /// Where the block after the last fresh one would be.
    next_fresh: u64,
    last_freed: u64,
    /// The index in `blocks` of the last one that was freed, and has stayed there.
    last_index: usize,
}

impl History {
    #[inline(always)]
    fn class(&mut self, size: u64) -> &mut SizeClass {
        let index = (room_for(size) / 16).min(LAST_CLASS) as usize;
        if index >= self.classes.len() {
            self.classes.resize_with(index + 1, SizeClass::default);
        }
        &mut self.classes[index]
    }

    /// The addresses that a fresh one is likely to be near.
    fn bases(&mut self, size: u64) -> [u64; BASES] {
        [self.next_fresh, self.class(size).last_fresh, self.last_freed]
    }

    /// Takes an address out of the freed ones, by how many have come after it.
    #[inline(always)]
    fn reuse(&mut self, size: u64, depth: usize) -> Option<u64> {
        let freed = &mut self.class(size).freed;
        if depth == 0 {
            freed.pop()
        } else {
            Some(freed.remove(freed.len().checked_sub(depth + 1)?))
        }
    }

    fn note_fresh(&mut self, address: u64, size: u64) {
        self.next_fresh = address.wrapping_add(room_for(size));
        self.class(size).last_fresh = address;
    }

    #[inline(always)]
    fn note_allocation(&mut self, address: u64, size: u64) {
        if self.blocks.len() == MAX_BLOCKS {
            *self = Self::default();
        }
        self.blocks.push((address, size));
    }

    /// Returns the block at that index, which is being freed.
    #[inline(always)]
    fn take_block(&mut self, index: usize) -> Option<(u64, u64)> {
        if index == self.blocks.len().wrapping_sub(1) {
            return self.blocks.pop();
        }
        self.last_index = index;
        self.blocks.get(index).copied()
    }

    #[inline(always)]
    fn note_free(&mut self, address: u64, size: u64) {
        self.last_freed = address;
        let freed = &mut self.class(size).freed;
        if freed.len() < MAX_BLOCKS {
            freed.push(address);
        }
    }
}

#[derive(Default)]
pub struct HeapEncoder {
    history: History,
    /// By the hash of an address, the index in the history where it may be.
    slots: Vec<u32>,
}

impl HeapEncoder {
    pub fn end_run(&mut self) {
        self.history = History::default();
    }

    #[inline(always)]
    fn slot(&mut self, address: u64) -> &mut u32 {
        if self.slots.is_empty() {
            self.slots = vec![0; 1 << SLOT_BITS];
        }
        // Neighbouring blocks share a line of the cache.
        &mut self.slots[(address >> 4 ^ address >> (4 + SLOT_BITS)) as usize % (1 << SLOT_BITS)]
    }

    #[inline(always)]
    pub fn encode(&mut self, out: &mut Vec<u8>, body: &Body) {
        out.push(EXTENDED as u8);
        let mut put = |numbers: &[u64]| numbers.iter().for_each(|&number| out.put_varint(number));
        match *body {
            Body::Allocation(Allocation { block, stack, is_carried: false })
                if block.pool == Pool::Heap =>
            {
                self.put_allocation(out, block, stack);
            }
            Body::Allocation(Allocation { block, stack, is_carried }) => {
                let flags = u64::from(block.pool == Pool::Mappings) | u64::from(is_carried) << 1;
                put(&[OTHER_BLOCK, flags, stack.0.into(), block.size, block.address]);
            }
            Body::Free(block @ Block { pool: Pool::Heap, .. }) => self.put_free(out, block),
            Body::Free(Block { address, size, .. }) => put(&[UNMAP, size, address]),
            Body::Resident { anonymous, files } => put(&[RESIDENT, anonymous, files]),
            _ => unreachable!("it is no record of memory"),
        }
    }

    #[inline(always)]
    fn put_allocation(
        &mut self,
        out: &mut Vec<u8>,
        Block { address, size, .. }: Block,
        stack: StackId,
    ) {
        let history = &mut self.history;
        out.push(ALLOCATION as u8);
        out.put_varint(stack.0.into());
        out.put_varint(size);
        let mut freed = history.class(size).freed.iter().rev().take(REUSABLE);
        if let Some(depth) = freed.position(|&it| it == address) {
            out.push(depth as u8);
            history.reuse(size, depth);
        } else {
            let distances =
                history.bases(size).map(|base| address.wrapping_sub(base).cast_signed());
            let aligned = distances.into_iter().enumerate().filter(|(_, it)| it % ALIGNMENT == 0);
            let nearest = aligned.min_by_key(|(_, distance)| distance.unsigned_abs());
            let (base, number) =
                nearest.map_or((BASES, address.cast_signed()), |(base, it)| (base, it / ALIGNMENT));
            out.push((REUSABLE + base) as u8);
            out.put_signed(number);
            history.note_fresh(address, size);
        }
        history.note_allocation(address, size);
        *self.slot(address) = self.history.blocks.len() as u32 - 1;
    }

    #[inline(always)]
    fn put_free(&mut self, out: &mut Vec<u8>, Block { address, size, .. }: Block) {
        let index = *self.slot(address) as usize;
        let history = &mut self.history;
        if history.blocks.get(index) == Some(&(address, size)) {
            let age = history.blocks.len() - 1 - index;
            let distance = index as i64 - history.last_index as i64;
            history.take_block(index);
            if age as u64 <= distance.unsigned_abs().max(REUSABLE as u64) {
                out.push(FREE_OF_RECENT as u8);
                out.put_varint(age as u64);
            } else {
                out.push(FREE_OF_NEIGHBOUR as u8);
                out.put_signed(distance);
            }
        } else {
            out.push(FREE_OF_OLD as u8);
            out.put_varint(size);
            out.put_signed(address.wrapping_sub(history.last_freed).cast_signed());
        }
        history.note_free(address, size);
    }
}

#[derive(Default)]
pub struct HeapDecoder(History);

impl HeapDecoder {
    #[inline(always)]
    pub fn decode(
        &mut self,
        tag: u64,
        input: &mut Input,
        defined: &Definitions,
    ) -> Decoded<Body<'static>> {
        let history = &mut self.0;
        let (address, size) = match tag {
            ALLOCATION => return self.allocation(input, defined),
            FREE_OF_RECENT | FREE_OF_NEIGHBOUR => {
                let index = match tag {
                    FREE_OF_RECENT => {
                        history.blocks.len().wrapping_sub(1).wrapping_sub(input.varint()? as usize)
                    }
                    _ => history.last_index.wrapping_add_signed(input.signed()? as isize),
                };
                history.take_block(index).ok_or(UNDEFINED)?
            }
            FREE_OF_OLD => {
                let size = input.varint()?;
                (history.last_freed.wrapping_add_signed(input.signed()?), size)
            }
            _ => return decode_rare(tag, input, defined),
        };
        history.note_free(address, size);
        Ok(Body::Free(Block { pool: Pool::Heap, address, size }))
    }

    /// Reads an allocation of the address that its class has last freed, and the free of that, if they come
    /// next. This is the commonest pair, and it leaves the history almost as it is.
    #[inline(always)]
    fn temporary(&mut self, input: &mut Input, defined: &Definitions) -> Option<Allocation> {
        const REUSED_AND_FREED: [u8; 5] = [0, 0, EXTENDED as u8, FREE_OF_RECENT as u8, 0];
        let history = &mut self.0;
        let mut after = *input;
        let stack = StackId(after.index(defined.stacks.count()).ok()?);
        let size = after.varint().ok()?;
        let rest = after
            .0
            .strip_prefix(&REUSED_AND_FREED)
            .filter(|_| history.blocks.len() < MAX_BLOCKS)?;
        let address = *history.class(size).freed.last()?;
        history.last_freed = address;
        input.0 = rest;
        Some(Allocation {
            block: Block { pool: Pool::Heap, address, size },
            stack,
            is_carried: false,
        })
    }

    #[inline(always)]
    fn allocation(&mut self, input: &mut Input, defined: &Definitions) -> Decoded<Body<'static>> {
        let history = &mut self.0;
        let stack = StackId(input.index(defined.stacks.count())?);
        let size = input.varint()?;
        let address = match usize::from(input.byte()?) {
            depth @ ..REUSABLE => history.reuse(size, depth).ok_or(UNDEFINED)?,
            place => {
                let number = input.signed()?;
                let address = match history.bases(size).get(place - REUSABLE) {
                    Some(base) => base.wrapping_add_signed(number.wrapping_mul(ALIGNMENT)),
                    None => number.cast_unsigned(),
                };
                history.note_fresh(address, size);
                address
            }
        };
        history.note_allocation(address, size);
        let block = Block { pool: Pool::Heap, address, size };
        Ok(Body::Allocation(Allocation { block, stack, is_carried: false }))
    }
}

/// One of [`PlainBlocks`].
pub enum PlainBlock {
    /// It stands for such a record.
    Allocation(Allocation),
    /// It stands for such a record.
    Free(Block),
    /// An allocation and its free, which is the next record and has the same time.
    Temporary(Allocation),
}

/// The next allocations and frees in a run, which can be read without the cost of a [`crate::Record`].
pub struct PlainBlocks<'a, 'input> {
    pub(crate) input: &'a mut Input<'input>,
    /// The time of the next record.
    pub(crate) time: &'a mut u64,
    pub(crate) horizon: u64,
    pub(crate) decoder: &'a mut HeapDecoder,
    pub(crate) recording: &'a Recording,
    pub(crate) outcome: &'a mut Decoded<()>,
}

impl PlainBlocks<'_, '_> {
    /// Gives each with its time, up to a record of another kind or thread.
    #[inline(always)]
    pub fn for_each(mut self, take: impl FnMut(u64, PlainBlock)) {
        *self.outcome = self.read(take);
    }

    #[inline(always)]
    fn read(&mut self, mut take: impl FnMut(u64, PlainBlock)) -> Decoded<()> {
        let Recording { definitions, info, .. } = self.recording;
        let mut input = *self.input;
        let mut time = *self.time;
        while time < self.horizon
            && let [first, tag, ref rest @ ..] = *input.0
            && first == EXTENDED as u8
            && (ALLOCATION..=FREE_OF_OLD).contains(&tag.into())
        {
            input.0 = rest;
            let now = time.saturating_sub(info.start);
            if u64::from(tag) == ALLOCATION
                && let Some(allocation) = self.decoder.temporary(&mut input, definitions)
            {
                take(now, PlainBlock::Temporary(allocation));
            } else {
                match self.decoder.decode(tag.into(), &mut input, definitions)? {
                    Body::Allocation(allocation) => take(now, PlainBlock::Allocation(allocation)),
                    Body::Free(block) => take(now, PlainBlock::Free(block)),
                    _ => unreachable!("those tags are of blocks"),
                }
            }
            if !input.is_empty() {
                time = time.saturating_add(input.varint()?);
                // Only the end of a record may be the end of its run.
                input.0.first().ok_or(UNDEFINED)?;
            }
        }
        *self.input = input;
        *self.time = time;
        Ok(())
    }
}

fn decode_rare(tag: u64, input: &mut Input, defined: &Definitions) -> Decoded<Body<'static>> {
    let block = |pool, input: &mut Input| {
        Ok(Block { pool, size: input.varint()?, address: input.varint()? })
    };
    Ok(match tag {
        OTHER_BLOCK => {
            let flags = input.varint()?;
            let stack = StackId(input.index(defined.stacks.count())?);
            let block = block(if flags & 1 == 0 { Pool::Heap } else { Pool::Mappings }, input)?;
            Body::Allocation(Allocation { block, stack, is_carried: flags & 2 != 0 })
        }
        UNMAP => Body::Free(block(Pool::Mappings, input)?),
        RESIDENT => Body::Resident { anonymous: input.varint()?, files: input.varint()? },
        _ => return Err(Malformed("a record is of an unknown kind")),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::StackEnd;

    #[test]
    fn any_series_of_records_is_read_back_and_a_steady_one_takes_few_bytes() {
        let mut state = 1_u64;
        let mut random = |bound: u64| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) % bound
        };
        let stack = StackId::empty(StackEnd::Complete);
        let record = |kind, pool, address, size| {
            let block = Block { pool, address, size };
            match kind {
                0..=9 => Body::Allocation(Allocation { block, stack, is_carried: kind == 0 }),
                10 => Body::Resident { anonymous: address, files: size },
                _ => Body::Free(block),
            }
        };
        let odd = (0..50_000).map(|_| {
            let address =
                [16 * random(300), random(5000), u64::MAX - random(99)][random(3) as usize];
            let pool = if random(20) == 0 { Pool::Mappings } else { Pool::Heap };
            record(random(20), pool, address, [8, 0, 40, 5000, u64::MAX][random(5) as usize])
        });
        let steady = (0..1000).map(|turn| record(1 + turn % 2 * 10, Pool::Heap, 1 << 40, 24));
        for (records, most_bytes) in [(Vec::from_iter(odd), usize::MAX), (steady.collect(), 4010)] {
            let mut bytes = Vec::new();
            let mut encoder = HeapEncoder::default();
            records.iter().for_each(|body| encoder.encode(&mut bytes, body));
            assert!(bytes.len() <= most_bytes);
            let mut input = Input(&bytes);
            let mut decoder = HeapDecoder::default();
            let defined = Definitions::default();
            for body in records {
                assert_eq!(input.u32(), Ok(EXTENDED));
                assert_eq!(decoder.decode(input.varint().unwrap(), &mut input, &defined), Ok(body));
            }
            assert!(input.is_empty());
        }
    }
}
