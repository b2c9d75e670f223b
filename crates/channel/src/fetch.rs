//! A way from an argument to a value in memory, which the agent follows at a function's entry.

/// So many pointers can be followed.
pub const DEEPEST: usize = 8;
/// For one function.
pub const MOST_FETCHES: usize = 10;

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Fetch {
    /// Each is added to a pointer. The next pointer is there, or after the last one the value.
    pub offsets: [i32; DEEPEST],
    pub depth: u8,
    /// The argument's [`crate::hooks::place`].
    pub place: u8,
    /// Below 8, and with `bits` at most 64.
    pub first_bit: u8,
    /// With none, the value is the address itself.
    pub bits: u8,
    pub flags: u32,
}

impl Fetch {
    pub const IS_SIGNED: u32 = 1;
    /// The string that the value points to is taken too.
    pub const IS_TEXT: u32 = 2;

    /// The value, or the address that `read` has failed on. It is given a size in bytes.
    pub fn follow(&self, argument: u64, read: impl Fn(u64, u8) -> Option<u64>) -> Result<u64, u64> {
        let mut address = argument;
        for (index, &offset) in self.offsets.iter().take(self.depth.into()).enumerate() {
            let pointer = if index == 0 { address } else { read(address, 8).ok_or(address)? };
            address = pointer.wrapping_add_signed(offset.into());
        }
        if self.bits == 0 {
            return Ok(address);
        }
        let end = self.first_bit + self.bits;
        let at_top = read(address, end.div_ceil(8)).ok_or(address)? << (64 - end);
        Ok(match self.flags & Self::IS_SIGNED {
            0 => at_top >> (64 - self.bits),
            _ => (at_top.cast_signed() >> (64 - self.bits)).cast_unsigned(),
        })
    }

    /// As it lies in memory.
    pub fn bytes(&self) -> impl Iterator<Item = u8> {
        let offsets = self.offsets.into_iter().flat_map(i32::to_ne_bytes);
        offsets
            .chain([self.depth, self.place, self.first_bit, self.bits])
            .chain(self.flags.to_ne_bytes())
    }
}
