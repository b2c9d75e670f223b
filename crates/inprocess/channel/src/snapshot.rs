//! What a fetch program has captured at a probe: registers and pieces of memory, in any order.
//!
//! An entry is two words, and then the bytes of its room. The first word is a register's value or
//! an address. The second is an [`EntryInfo`].

/// The number of a pseudo-register whose value is the module's load bias.
pub const BIAS: u16 = u16::MAX;
/// The number of a pseudo-register that is present if the thread waits for the script.
pub const WAITING: u16 = u16::MAX - 1;
/// The size of an entry's two words, in bytes.
pub const ENTRY_SIZE: usize = 16;

/// What an entry holds.
pub mod entry_kind {
    /// A register's value. The entry's `length` is its DWARF number.
    pub const REGISTER: u8 = 1;
    /// `length` bytes of memory.
    pub const MEMORY: u8 = 2;
    /// A whole string, without the zero byte that follows it.
    pub const TEXT: u8 = 3;
    /// The start of a string, up to the limit or to memory that cannot be read.
    pub const CUT_TEXT: u8 = 4;
    /// Nothing, since the `length` bytes at the address could not be read.
    pub const FAULT: u8 = 5;
}

/// An entry's second word. From the lowest bit, it has 8 bits for the [`entry_kind`], 24 for the
/// length, and 32 for the room.
#[derive(Clone, Copy)]
pub struct EntryInfo(pub u64);

impl EntryInfo {
    /// Packs the word. `room` is a multiple of 8, and may be more than `length`.
    #[inline]
    pub const fn new(entry_kind: u8, length: usize, room: usize) -> Self {
        Self((room as u64) << 32 | (length as u64) << 8 | entry_kind as u64)
    }

    /// Returns how many bytes lie between this word and the next entry.
    pub fn room(self) -> usize {
        (self.0 >> 32) as usize
    }

    /// Returns how many bytes were wanted or captured, or else a register's number.
    pub fn length(self) -> usize {
        (self.0 as u32 >> 8) as usize
    }
}

/// One decoded entry of a snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry<'a> {
    /// One of the [`entry_kind`] constants.
    pub entry_kind: u8,
    /// The register's value, or the address of the memory.
    pub word: u64,
    /// How many bytes were wanted or captured, or else the register's number.
    pub length: usize,
    /// The captured memory. It is empty for a register and for a fault.
    pub bytes: &'a [u8],
}

/// Decodes a snapshot's entries, and stops at the first that is damaged.
#[inline]
pub fn entries(mut rest: &[u8]) -> impl Iterator<Item = Entry<'_>> {
    core::iter::from_fn(move || {
        let (word, after) = rest.split_first_chunk()?;
        let (about, after) = after.split_first_chunk()?;
        let word = u64::from_ne_bytes(*word);
        let about = EntryInfo(u64::from_ne_bytes(*about));
        let (room, later) = after.split_at_checked(about.room())?;
        rest = later;
        let entry_kind = about.0 as u8;
        let length = about.length();
        let has_bytes = !matches!(entry_kind, entry_kind::REGISTER | entry_kind::FAULT);
        Some(Entry {
            entry_kind,
            word,
            length,
            bytes: if has_bytes { room.get(..length)? } else { &[] },
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_are_read_up_to_the_first_that_is_damaged() {
        let text = u64::from_ne_bytes(*b"teapot..");
        let words = [
            7,
            EntryInfo::new(entry_kind::REGISTER, 5, 0).0,
            0x1000,
            EntryInfo::new(entry_kind::TEXT, 3, 8).0,
            text,
            0x2000,
            EntryInfo::new(entry_kind::MEMORY, 9, 8).0,
            0,
        ]
        .map(u64::to_ne_bytes);
        let mut found = entries(words.as_flattened());
        assert_eq!(
            found.next(),
            Some(Entry { entry_kind: entry_kind::REGISTER, word: 7, length: 5, bytes: b"" })
        );
        assert_eq!(
            found.next(),
            Some(Entry { entry_kind: entry_kind::TEXT, word: 0x1000, length: 3, bytes: b"tea" })
        );
        assert_eq!(found.next(), None);
    }
}
