//! What a fetch program took: registers and pieces of memory, in any order.
//!
//! An entry is two words, and then `room` bytes. The first word is a register's value, or an
//! address. The second is an [`About`].

/// In place of a register's number.
pub const BIAS: u16 = u16::MAX;
/// Likewise. It is there if the thread waits until the script has had its turn.
pub const WAITING: u16 = u16::MAX - 1;
pub const ENTRY_SIZE: usize = 16;

pub mod held {
    /// `length` is its DWARF number.
    pub const REGISTER: u8 = 1;
    pub const MEMORY: u8 = 2;
    /// A string, which the next byte ends.
    pub const TEXT: u8 = 3;
    /// The start of a string, up to the limit or to memory that cannot be read.
    pub const CUT_TEXT: u8 = 4;
    /// `length` bytes there could not be read.
    pub const FAULT: u8 = 5;
}

/// From the lowest bit: 8 for what is [`held`], 24 for its length, and 32 for its room.
#[derive(Clone, Copy)]
pub struct About(pub u64);

impl About {
    /// `room` is a multiple of 8, and may be more than is used.
    #[inline]
    pub const fn new(held: u8, length: usize, room: usize) -> Self {
        Self((room as u64) << 32 | (length as u64) << 8 | held as u64)
    }

    pub fn room(self) -> usize {
        (self.0 >> 32) as usize
    }

    pub fn length(self) -> usize {
        (self.0 as u32 >> 8) as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry<'a> {
    pub held: u8,
    pub word: u64,
    pub length: usize,
    pub bytes: &'a [u8],
}

/// Up to the first that is damaged.
#[inline]
pub fn entries(mut rest: &[u8]) -> impl Iterator<Item = Entry<'_>> {
    core::iter::from_fn(move || {
        let (word, after) = rest.split_first_chunk()?;
        let (about, after) = after.split_first_chunk()?;
        let word = u64::from_ne_bytes(*word);
        let about = About(u64::from_ne_bytes(*about));
        let (room, later) = after.split_at_checked(about.room())?;
        rest = later;
        let held = about.0 as u8;
        let length = about.length();
        let has_bytes = !matches!(held, held::REGISTER | held::FAULT);
        Some(Entry { held, word, length, bytes: if has_bytes { room.get(..length)? } else { &[] } })
    })
}
