//! Appending short pieces of a line without calling `memcpy`, which would cost more than all the
//! rest of printing an event. Each piece is copied at a fixed size, and the excess is dropped.

const BLOCK: usize = 32;
const EIGHT_DIGITS: u64 = 100_000_000;

/// Text that is appended many times.
pub struct Piece {
    blocks: Vec<[u8; BLOCK]>,
    length: usize,
}

impl From<String> for Piece {
    fn from(text: String) -> Self {
        let length = text.len();
        let mut bytes = text.into_bytes();
        bytes.resize(length.next_multiple_of(BLOCK), 0);
        Self { blocks: bytes.as_chunks().0.to_vec(), length }
    }
}

impl Piece {
    #[inline(always)]
    pub fn put(&self, out: &mut Vec<u8>) {
        let end = out.len() + self.length;
        self.blocks.iter().for_each(|block| out.extend_from_slice(block));
        out.truncate(end);
    }
}

/// Each number below 10,000, with its leading zeros. Looking them up beats working them out.
static FOUR_DIGITS: [[u8; 4]; 10_000] = {
    let mut table = [[0; 4]; 10_000];
    let mut number = 0;
    while number < 10_000 {
        let [a, b, c, d] = [number / 1000, number / 100 % 10, number / 10 % 10, number % 10];
        table[number] = [b'0' + a as u8, b'0' + b as u8, b'0' + c as u8, b'0' + d as u8];
        number += 1;
    }
    table
};

/// The digits of a number below 100,000,000, one to a byte, with the first in the lowest.
#[inline(always)]
fn digits(number: u32) -> u64 {
    let half = |half: u32| u64::from(u32::from_le_bytes(FOUR_DIGITS[half as usize]));
    half(number / 10_000) | half(number % 10_000) << 32
}

/// Appends a number in decimal.
#[inline(always)]
pub fn put_decimal(out: &mut Vec<u8>, number: u64) {
    let below = |limits: [u64; 3]| limits.iter().filter(|&&limit| number < limit).count();
    let (digits, unused) = match number {
        ..10_000 => (
            u64::from(u32::from_le_bytes(FOUR_DIGITS[number as usize])) << 32,
            4 + below([10, 100, 1000]),
        ),
        10_000..EIGHT_DIGITS => (digits(number as u32), below([100_000, 1_000_000, 10_000_000])),
        _ => return out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()),
    };
    let end = out.len() + 8 - unused;
    out.extend_from_slice(&(digits >> (8 * unused)).to_le_bytes());
    out.truncate(end);
}

/// Appends a number below a billion, with its leading zeros.
#[inline(always)]
pub fn put_nine_digits(out: &mut Vec<u8>, number: u64) {
    out.push(b'0' + (number / EIGHT_DIGITS) as u8);
    out.extend_from_slice(&digits((number % EIGHT_DIGITS) as u32).to_le_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_as_the_standard_library_writes_them() {
        let halves =
            (0..10_000).flat_map(|half| [half, half * 10_000, half * 10_001, half * 100_003]);
        for number in halves {
            let mut out = Vec::new();
            put_decimal(&mut out, number);
            Piece::from(" ".to_owned()).put(&mut out);
            put_nine_digits(&mut out, number);
            assert_eq!(out, format!("{number} {number:09}").as_bytes());
        }
    }
}
