//! Appending short pieces of a line without calling `memcpy`, which would cost more than all the
//! rest of printing an event. Each piece is copied at a fixed size, and the excess is dropped.

const BLOCK: usize = 32;
const EIGHT_DIGITS: u64 = 100_000_000;
const ZEROS: u64 = u64::from_ne_bytes([b'0'; 8]);

/// Text that is appended many times.
pub struct Piece {
    blocks: Vec<[u8; BLOCK]>,
    length: usize,
}

impl From<String> for Piece {
    fn from(text: String) -> Self {
        let (length, mut bytes) = (text.len(), text.into_bytes());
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

/// The digits of a number below 100,000,000, one to a byte, with the first in the lowest.
#[inline(always)]
fn digits(number: u64) -> u64 {
    let halves = (number / 10_000) | ((number % 10_000) << 32);
    let hundreds = ((halves * 10_486) >> 20) & 0x7f_0000_007f;
    let pairs = hundreds | (halves - 100 * hundreds) << 16;
    let tens = ((pairs * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | (pairs - 10 * tens) << 8
}

#[inline(always)]
pub fn put_decimal(out: &mut Vec<u8>, number: u64) {
    if number >= EIGHT_DIGITS {
        return out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
    }
    // Counted apart from the digits, so that where the next piece goes does not wait for them.
    let unused = (1..8).filter(|&power| number < 10u64.pow(power)).count();
    let end = out.len() + 8 - unused;
    out.extend_from_slice(&((digits(number) | ZEROS) >> (8 * unused)).to_le_bytes());
    out.truncate(end);
}

/// For a number below a billion, with its leading zeros.
#[inline(always)]
pub fn put_nine_digits(out: &mut Vec<u8>, number: u64) {
    out.push(b'0' + (number / EIGHT_DIGITS) as u8);
    out.extend_from_slice(&(digits(number % EIGHT_DIGITS) | ZEROS).to_le_bytes());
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
