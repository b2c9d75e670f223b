//! The integers and strings that chunks are made of.

/// Bytes that are not what the format says; the text names the part that is wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub &'static str);

/// The result of reading bytes that may be damaged.
pub type Decoded<T> = Result<T, Malformed>;

/// Appends values in the form that [`Input`] reads.
pub trait Put {
    /// Appends an unsigned LEB128 number.
    fn put_varint(&mut self, value: u64);
    /// Appends the bytes alone.
    fn put_raw(&mut self, bytes: &[u8]);

    /// Appends the first `length` of the bytes. With more to spare, that may be quicker.
    #[inline(always)]
    fn put_start_of(&mut self, bytes: &[u8], length: usize) {
        self.put_raw(&bytes[..length]);
    }

    /// Appends a length, and then the bytes.
    fn put_bytes(&mut self, bytes: &[u8]) {
        self.put_varint(bytes.len() as u64);
        self.put_raw(bytes);
    }

    /// Appends a number in zigzag encoding.
    #[inline(always)]
    fn put_signed(&mut self, value: i64) {
        self.put_varint(zigzag(value));
    }

    /// Appends 0 for `None`, and otherwise the number plus 1.
    fn put_optional(&mut self, value: Option<u32>) {
        self.put_varint(value.map_or(0, |value| u64::from(value) + 1));
    }
}

/// Maps numbers near zero, of either sign, to small ones.
#[inline]
pub fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

/// The inverse of [`zigzag`].
#[inline(always)]
pub fn from_zigzag(value: u64) -> i64 {
    (value >> 1) as i64 ^ -((value & 1) as i64)
}

impl Put for Vec<u8> {
    #[inline]
    fn put_varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.push(value as u8);
    }

    #[inline]
    fn put_raw(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }
}

/// The most bytes that a number takes.
pub(crate) const MAX_VARINT_SIZE: usize = 10;

/// The most bytes that a [`Room`] takes.
pub(crate) const ROOM_SIZE: usize = 8192;
/// Copying this many bytes takes less time than guessing a shorter length wrong.
const SHORT_COPY: usize = 48;
/// A write may spill over the end.
pub(crate) type RoomBytes = [u8; ROOM_SIZE + SHORT_COPY];

/// Memory that is written in place, which is quicker than a `Vec`. Its user has to check for room, and
/// to count [`MAX_VARINT_SIZE`] for each number.
pub(crate) struct Room<'a> {
    pub bytes: &'a mut RoomBytes,
    /// How many of them have been written.
    pub used: usize,
    /// How many may be. It is at most [`ROOM_SIZE`].
    pub limit: usize,
}

impl Room<'_> {
    #[inline(always)]
    pub fn has(&self, size: usize) -> bool {
        self.used + size < self.limit
    }

    /// Returns the next bytes. The remainder changes nothing, but it spares a bounds check.
    #[inline(always)]
    fn next(&mut self, length: usize) -> &mut [u8] {
        &mut self.bytes[self.used % ROOM_SIZE..][..length]
    }

    /// Appends numbers that are likely all to take one byte.
    #[inline(always)]
    pub fn put_small<const N: usize>(&mut self, numbers: [u64; N]) {
        if numbers.iter().fold(0, |bits, number| bits | number) < 0x80 {
            for (place, number) in self.next(N).iter_mut().zip(numbers) {
                *place = number as u8;
            }
            self.used += N;
        } else {
            for number in numbers {
                self.put_varint(number);
            }
        }
    }
}

impl Put for Room<'_> {
    /// It has no loop, and no branch between the lengths of one and two bytes.
    #[inline(always)]
    fn put_varint(&mut self, value: u64) {
        let out = self.next(MAX_VARINT_SIZE);
        if value < 1 << 14 {
            let is_long = u64::from(value >= 0x80);
            let bytes = (value & 0x7f | is_long << 7 | (value >> 7) << 8) as u16;
            out[..2].copy_from_slice(&bytes.to_le_bytes());
            self.used += 1 + is_long as usize;
            return;
        }
        let length = value.ilog2() as usize / 7 + 1;
        let spread = (value & 0x0fff_ffff) | (value & 0x00ff_ffff_f000_0000) << 4;
        let spread = (spread & 0x0000_3fff_0000_3fff) | (spread & 0x0fff_c000_0fff_c000) << 2;
        let spread = (spread & 0x007f_007f_007f_007f) | (spread & 0x3f80_3f80_3f80_3f80) << 1;
        let continued = 0x8080_8080_8080_8080 & !u64::MAX.unbounded_shl(8 * (length as u32 - 1));
        out[..8].copy_from_slice(&(spread | continued).to_le_bytes());
        if length > 8 {
            // The top bit is a tenth byte, and also the ninth's mark that one follows.
            out[8] = (value >> 56) as u8;
            out[9] = 1;
        }
        self.used += length;
    }

    #[inline(always)]
    fn put_raw(&mut self, bytes: &[u8]) {
        self.next(bytes.len()).copy_from_slice(bytes);
        self.used += bytes.len();
    }

    #[inline(always)]
    fn put_start_of(&mut self, bytes: &[u8], length: usize) {
        match bytes.first_chunk::<SHORT_COPY>().filter(|_| length <= SHORT_COPY) {
            Some(short) => {
                self.next(SHORT_COPY).copy_from_slice(short);
                self.used += length;
            }
            None => self.put_raw(&bytes[..length]),
        }
    }
}

/// The bytes that are still to be read.
#[derive(Clone, Copy, Debug)]
pub struct Input<'a>(pub &'a [u8]);

pub(crate) const UNDEFINED: Malformed = Malformed("it refers to something that was never defined");
const CUT: Malformed = Malformed("a value runs past the end of its chunk");

impl<'a> Input<'a> {
    /// Whether everything has been read.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Reads one byte.
    #[inline]
    pub fn byte(&mut self) -> Decoded<u8> {
        let (&first, rest) = self.0.split_first().ok_or(CUT)?;
        self.0 = rest;
        Ok(first)
    }

    /// Reads an unsigned LEB128 number.
    #[inline(always)]
    pub fn varint(&mut self) -> Decoded<u64> {
        if let [low, high, ..] = *self.0
            && low & high < 0x80
        {
            let is_long = low >> 7;
            self.0 = &self.0[1 + usize::from(is_long)..];
            return Ok(u64::from(low & 0x7f) | u64::from(high * is_long) << 7);
        }
        self.long_varint()
    }

    fn long_varint(&mut self) -> Decoded<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(Malformed("an integer is longer than 64 bits"))
    }

    /// Reads an unsigned LEB128 number that has to fit in 32 bits.
    #[inline(always)]
    pub fn u32(&mut self) -> Decoded<u32> {
        self.varint()?.try_into().map_err(|_| Malformed("an integer is longer than 32 bits"))
    }

    /// Reads what [`Put::put_signed`] wrote.
    #[inline(always)]
    pub fn signed(&mut self) -> Decoded<i64> {
        self.varint().map(from_zigzag)
    }

    /// Reads what [`Put::put_optional`] wrote.
    pub fn optional(&mut self) -> Decoded<Option<u32>> {
        let stored = self.varint()?.checked_sub(1).map(u32::try_from).transpose();
        stored.map_err(|_| Malformed("an integer is longer than 32 bits"))
    }

    /// An index into a table of `count` entries.
    #[inline]
    pub fn index(&mut self, count: usize) -> Decoded<u32> {
        let index = self.u32()?;
        if index as usize >= count {
            return Err(UNDEFINED);
        }
        Ok(index)
    }

    /// Reads the next `length` bytes.
    #[inline]
    pub fn take(&mut self, length: u64) -> Decoded<&'a [u8]> {
        let length = usize::try_from(length).map_err(|_| CUT)?;
        let (taken, rest) = self.0.split_at_checked(length).ok_or(CUT)?;
        self.0 = rest;
        Ok(taken)
    }

    /// Reads a length, and then that many bytes.
    #[inline]
    pub fn bytes(&mut self) -> Decoded<&'a [u8]> {
        let length = self.varint()?;
        self.take(length)
    }

    /// Reads a length, and then that many bytes of UTF-8.
    pub fn text(&mut self) -> Decoded<&'a str> {
        str::from_utf8(self.bytes()?).map_err(|_| Malformed("a name is not UTF-8"))
    }

    /// Reads a variant of an enum, which is stored as its number.
    pub(crate) fn variant<T>(&mut self, from_number: impl Fn(u32) -> Option<T>) -> Decoded<T> {
        from_number(self.u32()?).ok_or(UNDEFINED)
    }

    /// Reads a variant whose number was written by [`Put::put_optional`].
    pub(crate) fn optional_variant<T>(
        &mut self,
        from_number: impl Fn(u32) -> Option<T>,
    ) -> Decoded<Option<T>> {
        let number = self.u32()?.checked_sub(1);
        number.map(|number| from_number(number).ok_or(UNDEFINED)).transpose()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_every_length_round_trip() {
        let numbers: Vec<u64> =
            (0..64).flat_map(|bit| [(1 << bit) - 1, 1 << bit]).chain([u64::MAX]).collect();
        let mut bytes = Vec::new();
        numbers.iter().for_each(|&number| bytes.put_varint(number));
        let mut input = Input(&bytes);
        for number in numbers {
            assert_eq!(input.varint(), Ok(number));
        }
        assert!(input.is_empty());
    }

    #[test]
    fn zigzag_keeps_small_numbers_small() {
        for (signed, stored) in [(0, 0), (-1, 1), (1, 2), (i64::MIN, u64::MAX)] {
            assert_eq!(zigzag(signed), stored);
            assert_eq!(from_zigzag(stored), signed);
        }
    }

    #[test]
    fn bad_bytes_are_errors() {
        assert_eq!(Input(&[0x80]).varint(), Err(CUT));
        assert_eq!(Input(&[3, b'a']).bytes(), Err(CUT));
        assert_eq!(Input(&[2]).index(2), Err(UNDEFINED));
        assert_eq!(Input(&[3]).variant(crate::State::from_number), Err(UNDEFINED));
        assert!(Input(&[0x80; 11]).varint().is_err());
        assert!(Input(&[1, 0xff]).text().is_err());
    }
}
