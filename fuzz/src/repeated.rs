//! A program's memory, for readers that follow pointers.

use tracewright_fetch::Memory;

/// These bytes, over and over, so that any address has something.
pub struct Repeated<'a>(pub &'a [u8]);

impl Memory for Repeated<'_> {
    fn read(&self, address: u64, into: &mut [u8]) -> usize {
        let Some(start) = address.checked_rem(self.0.len() as u64) else { return 0 };
        let bytes = self.0[start as usize..].iter().chain(self.0.iter().cycle());
        into.iter_mut().zip(bytes).for_each(|(place, byte)| *place = *byte);
        into.len()
    }
}
