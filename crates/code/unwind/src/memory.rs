//! The memory of the unwound program.

use tracewright_abi::{Arch, ByteOrder, RuntimeAddress};

/// The memory of the program whose stack is unwound.
pub trait Memory {
    /// Fills all of `into` from `address`, and returns whether it could.
    fn read(&self, address: RuntimeAddress, into: &mut [u8]) -> bool;
}

/// Part of a stack. perf's copy starts exactly at the stack pointer, without the red zone.
#[derive(Clone, Copy)]
pub struct StackCopy<'a> {
    /// The address of the first byte.
    pub start: RuntimeAddress,
    /// The contents of the stack from there upwards.
    pub bytes: &'a [u8],
}

impl Memory for StackCopy<'_> {
    #[inline]
    fn read(&self, address: RuntimeAddress, into: &mut [u8]) -> bool {
        let offset = usize::try_from(address.0.wrapping_sub(self.start.0)).ok();
        let found = offset.and_then(|offset| self.bytes.get(offset..)?.get(..into.len()));
        found.map(|bytes| into.copy_from_slice(bytes)).is_some()
    }
}

/// Reads an unsigned integer of at most 8 bytes.
#[inline(always)]
pub(crate) fn read_integer(
    memory: &impl Memory,
    arch: Arch,
    address: u64,
    size: u8,
) -> Option<u64> {
    let address = RuntimeAddress(address);
    let size = usize::from(size);
    let mut bytes = [0; 8];
    match arch.byte_order() {
        ByteOrder::Little => {
            memory.read(address, bytes.get_mut(..size)?).then(|| u64::from_le_bytes(bytes))
        }
        ByteOrder::Big => {
            let low_bytes = &mut bytes[8usize.checked_sub(size)?..];
            memory.read(address, low_bytes).then(|| u64::from_be_bytes(bytes))
        }
    }
}

#[inline(always)]
pub(crate) fn read_word(memory: &impl Memory, arch: Arch, address: u64) -> Option<u64> {
    // A constant size turns the copy into one load.
    match arch.word_size() {
        8 => read_integer(memory, arch, address, 8),
        _ => read_integer(memory, arch, address, 4),
    }
}
