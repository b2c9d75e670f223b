//! Finds a ppc64le kernel function's local entry from its first instructions.

use std::io;
use std::os::unix::fs::FileExt;
use tracewright_kernel::procfs;

const PT_LOAD: u32 = 1;
const SEGMENT_SIZE: u64 = 56;

/// Returns the local entry of the function whose global entry is at `address`.
pub fn find(address: u64) -> io::Result<u64> {
    let core = procfs::open_kcore()?;
    let word = |offset: u64| {
        let mut bytes = [0; 8];
        core.read_exact_at(&mut bytes, offset).map(|()| u64::from_le_bytes(bytes))
    };
    let table = word(32)?;
    let count = word(56)? & 0xffff;
    for segment in (0..count).map(|index| table + index * SEGMENT_SIZE) {
        let within = address.wrapping_sub(word(segment + 16)?);
        if word(segment)? as u32 == PT_LOAD && within < word(segment + 32)? {
            return Ok(address + distance(word(word(segment + 8)? + within)?));
        }
    }
    Err(io::Error::other("it has no such address"))
}

/// The offset of the local entry, given a function's first two instructions. A global
/// entry is `addis r2,r12,N` or `lis r2,N`, and then `addi r2,r2,N`.
fn distance(instructions: u64) -> u64 {
    match ((instructions >> 16) as u16, (instructions >> 48) as u16) {
        (0x3c4c | 0x3c40, 0x3842) => 8,
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_function_that_sets_up_r2_has_a_later_local_entry() {
        const MFLR_R0: u64 = 0x7c08_02a6;
        assert_eq!(distance(0x3842_1234 << 32 | 0x3c4c_0100), 8);
        assert_eq!(distance(0x3842_1234 << 32 | 0x3c40_0100), 8);
        assert_eq!(distance(0x3842_1234 << 32 | MFLR_R0), 0);
    }
}
