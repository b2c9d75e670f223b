//! The FDEs of one section, sorted by the address of their code.

use crate::Section;
use bytes::Bytes;
use gimli::{Endianity, RunTimeEndian};

#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub start: u64,
    pub fde_offset: usize,
}

pub(crate) enum Index {
    /// The linker's table in `.eh_frame_hdr`, used in place.
    Header {
        pairs: Bytes,
        base: u64,
        eh_frame: u64,
        endian: RunTimeEndian,
    },
    Built(Vec<Entry>),
}

const PAIR_SIZE: usize = 8;

impl Index {
    /// Uses the linker's index, or returns `None` unless it is whole and in the one encoding that
    /// linkers write.
    pub fn from_header(
        header: &Section,
        eh_frame: &Section,
        endian: RunTimeEndian,
    ) -> Option<Self> {
        // Version 1; a 4-byte pointer; a 4-byte count; pairs of 4-byte offsets from the header.
        let (fixed, pairs) = header.data.split_at_checked(12)?;
        if fixed[..4] != [1, 0x1b, 0x03, 0x3b] {
            return None;
        }
        let size = (endian.read_u32(&fixed[8..]) as usize).checked_mul(PAIR_SIZE)?;
        let pairs = header.data.slice_ref(pairs.get(..size)?);
        let base = header.address.0;
        let eh_frame = eh_frame.address.0;
        (size > 0).then_some(Self::Header { pairs, base, eh_frame, endian })
    }

    pub fn from_entries(mut entries: Vec<Entry>) -> Self {
        entries.sort_unstable_by_key(|entry| entry.start);
        Self::Built(entries)
    }

    /// The last entry that starts at or before `address`, and the first that starts after it.
    pub fn around(&self, address: u64) -> (Option<Entry>, Option<Entry>) {
        match self {
            Self::Built(entries) => around(entries, address, |entry| *entry),
            Self::Header { pairs, base, eh_frame, endian } => {
                let resolve =
                    |field: &[u8]| base.wrapping_add_signed(endian.read_i32(field).into());
                around(pairs.as_chunks::<PAIR_SIZE>().0, address, |pair| Entry {
                    start: resolve(&pair[..4]),
                    fde_offset: resolve(&pair[4..]).wrapping_sub(*eh_frame) as usize,
                })
            }
        }
    }
}

fn around<T>(
    sorted: &[T],
    address: u64,
    entry: impl Fn(&T) -> Entry,
) -> (Option<Entry>, Option<Entry>) {
    let after = sorted.partition_point(|item| entry(item).start <= address);
    (sorted[..after].last().map(&entry), sorted.get(after).map(&entry))
}
