//! Reading the fields of ELF structures in the file's word size and byte order.

use tracewright_abi::{Arch, ByteOrder};

pub(crate) struct Fields<'a> {
    rest: &'a [u8],
    order: ByteOrder,
    /// Whether a word has 64 bits, and not 32.
    pub wide: bool,
}

impl<'a> Fields<'a> {
    pub fn new(order: ByteOrder, wide: bool, bytes: &'a [u8]) -> Self {
        Self { rest: bytes, order, wide }
    }

    pub fn of(arch: Arch, bytes: &'a [u8]) -> Self {
        Self::new(arch.byte_order(), arch.word_size() == 8, bytes)
    }

    pub fn remaining(&self) -> usize {
        self.rest.len()
    }

    pub fn bytes(&mut self, count: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..count)
    }

    fn little_endian<const N: usize>(&mut self) -> Option<[u8; N]> {
        let mut bytes: [u8; N] = self.bytes(N)?.try_into().ok()?;
        if self.order == ByteOrder::Big {
            bytes.reverse();
        }
        Some(bytes)
    }

    pub fn u8(&mut self) -> Option<u8> {
        self.little_endian().map(u8::from_le_bytes)
    }

    pub fn u16(&mut self) -> Option<u16> {
        self.little_endian().map(u16::from_le_bytes)
    }

    pub fn u32(&mut self) -> Option<u32> {
        self.little_endian().map(u32::from_le_bytes)
    }

    pub fn u64(&mut self) -> Option<u64> {
        self.little_endian().map(u64::from_le_bytes)
    }

    pub fn word(&mut self) -> Option<u64> {
        if self.wide { self.u64() } else { self.u32().map(u64::from) }
    }
}

/// The terminated string at `offset`, without its terminator.
pub(crate) fn c_string(table: &[u8], offset: usize) -> Option<&[u8]> {
    Some(std::ffi::CStr::from_bytes_until_nul(table.get(offset..)?).ok()?.to_bytes())
}
