//! The frames in a chain of addresses that the kernel walked.
//!
//! On PowerPC the second entry is the link register, and the third the first saved return address.
//! The kernel cannot tell which of them is stale, so it gives both. In its own code, it zeroes one
//! that is a repeat or no code.

use tracewright_abi::{Arch, RuntimeAddress};
use tracewright_unwind::Frame;

pub fn of_kernel(arch: Arch, chain: &[u64]) -> impl DoubleEndedIterator<Item = Frame> {
    let is_uncertain = arch == Arch::Ppc64Le && !chain.iter().take(3).any(|&address| address == 0);
    entries(arch, chain).map(move |(index, frame)| Frame {
        guessed: is_uncertain && matches!(index, 1 | 2),
        ..frame
    })
}

pub fn of_user(arch: Arch, chain: &[u64]) -> impl Iterator<Item = Frame> {
    entries(arch, chain).map(|(index, frame)| Frame { guessed: index > 0, ..frame })
}

fn entries(arch: Arch, chain: &[u64]) -> impl DoubleEndedIterator<Item = (usize, Frame)> {
    let thumb_bit = u64::from(arch == Arch::Arm);
    let is_stale = move |index, address| {
        arch == Arch::Ppc64Le && (address == 0 || index == 2 && address == chain[1])
    };
    let live = chain.iter().enumerate().filter(move |&(index, &address)| !is_stale(index, address));
    live.map(move |(index, address)| {
        let address = RuntimeAddress(address & !thumb_bit);
        (index, Frame::new(address, index > 0))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn powerpc_chains_lose_their_repeats_and_admit_doubt() {
        let kernel = |chain: &[u64]| -> Vec<_> {
            of_kernel(Arch::Ppc64Le, chain).map(|it| (it.address.0, it.guessed)).collect()
        };
        assert_eq!(kernel(&[4, 8, 0, 16]), [(4, false), (8, false), (16, false)]);
        assert_eq!(kernel(&[4, 8, 12, 16]), [(4, false), (8, true), (12, true), (16, false)]);
        assert!(of_user(Arch::Ppc64Le, &[4, 8, 8, 8]).map(|it| it.address.0).eq([4, 8, 8]));
    }
}
