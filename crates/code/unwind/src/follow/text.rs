//! A module's instructions, fetched piece by piece.

use super::Position;
use crate::{CodeReader, Section};
use std::cell::RefCell;
use tracewright_abi::ElfAddress;

pub(crate) struct Text<'a> {
    reader: &'a dyn CodeReader,
    pieces: RefCell<Vec<Section>>,
}

impl<'a> Text<'a> {
    pub fn new(reader: &'a dyn CodeReader) -> Self {
        Self { reader, pieces: RefCell::default() }
    }

    pub fn half(&self, at: Position) -> Option<u16> {
        self.read(at, 2, |bytes| u16::from_le_bytes([bytes[0], bytes[1]]))
    }

    pub fn words<const N: usize>(&self, at: Position) -> Option<[u32; N]> {
        self.read(at, 4 * N, |bytes| {
            std::array::from_fn(|i| u32::from_le_bytes(bytes.as_chunks().0[i]))
        })
    }

    /// The bytes at that place, with zeros for any past the end of the code.
    pub fn bytes<const N: usize>(&self, at: Position) -> Option<[u8; N]> {
        let padded = |bytes: &[u8]| std::array::from_fn(|index| *bytes.get(index).unwrap_or(&0));
        self.read(at, N, padded).or_else(|| {
            let pieces = self.pieces.borrow();
            let last = pieces.last()?;
            Some(padded(&last.data[last.offset_of(at.address)?..]))
        })
    }

    pub fn holds(&self, at: Position, code: &[u8]) -> bool {
        self.read(at, code.len(), |bytes| bytes == code) == Some(true)
    }

    fn read<T>(&self, at: Position, size: usize, parse: impl Fn(&[u8]) -> T) -> Option<T> {
        let read =
            |piece: &Section| piece.data[piece.offset_of(at.address)?..].get(..size).map(&parse);
        let mut pieces = self.pieces.borrow_mut();
        pieces.iter().rev().find_map(read).or_else(|| {
            pieces.push(self.reader.around(ElfAddress(at.address))?);
            pieces.last().and_then(read)
        })
    }
}
