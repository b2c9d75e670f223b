//! The file's framing: a header, then checksummed and compressed chunks.

use crate::wire::{Decoded, Malformed};

/// The bytes that every recording starts with.
pub const MAGIC: [u8; 8] = *b"\x89TWR\r\n\x1a\n";
/// The version that is written, which is also the newest that can be read.
pub const FORMAT_VERSION: u32 = 2;
pub const FILE_HEADER_SIZE: usize = MAGIC.len() + 4;
pub const HEADER_SIZE: usize = 36;
/// Writers aim far below this; it bounds what a damaged header can make a reader allocate.
pub const MAX_PAYLOAD: u32 = 256 << 20;
const VERSION: u16 = 1;

/// The numbers that say what a chunk holds.
pub mod kind {
    pub const INFO: u16 = 1;
    pub const MODULES: u16 = 2;
    pub const FRAMES: u16 = 3;
    pub const STACKS: u16 = 4;
    pub const NAMES: u16 = 5;
    pub const RECORDS: u16 = 6;
    pub const WARNING: u16 = 7;
    pub const CODE: u16 = 8;
    pub const END: u16 = 9;
    pub const EVENT_TYPES: u16 = 10;
    pub const SAMPLES: u16 = 11;
    pub const EVENTS: u16 = 12;
    pub const PAIRS: u16 = 13;
    pub const HOOKED: u16 = 14;
    pub const LOCKS: u16 = 15;
    pub const WAITS: u16 = 16;
    pub const TALLIES: u16 = 17;
    pub const SEGMENTS: u16 = 18;
    pub const HEAP: u16 = 19;
    pub const TASKS: u16 = 20;
    pub const LAST: u16 = TASKS;
}

/// What comes before each chunk's compressed payload.
#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub kind: u16,
    pub version: u16,
    pub stored_size: u32,
    pub size: u32,
    pub first_time: u64,
    pub last_time: u64,
    pub checksum: u32,
}

impl Header {
    pub fn describing(kind: u16, size: usize, stored: &[u8], times: (u64, u64)) -> Self {
        Self {
            kind,
            version: VERSION,
            stored_size: stored.len() as u32,
            size: size as u32,
            first_time: times.0,
            last_time: times.1,
            checksum: crc32fast::hash(stored),
        }
    }

    pub fn is_supported(&self) -> bool {
        self.version == VERSION
    }

    pub fn to_bytes(self) -> Vec<u8> {
        let mut bytes = [
            &self.kind.to_le_bytes()[..],
            &self.version.to_le_bytes(),
            &self.stored_size.to_le_bytes(),
            &self.size.to_le_bytes(),
            &self.first_time.to_le_bytes(),
            &self.last_time.to_le_bytes(),
            &self.checksum.to_le_bytes(),
        ]
        .concat();
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    pub fn parse(bytes: &[u8; HEADER_SIZE]) -> Decoded<Self> {
        fn at<const N: usize>(bytes: &[u8; HEADER_SIZE], offset: usize) -> [u8; N] {
            std::array::from_fn(|index| bytes[offset + index])
        }
        if crc32fast::hash(&bytes[..32]) != u32::from_le_bytes(at(bytes, 32)) {
            return Err(Malformed("a chunk's header fails its checksum"));
        }
        let header = Self {
            kind: u16::from_le_bytes(at(bytes, 0)),
            version: u16::from_le_bytes(at(bytes, 2)),
            stored_size: u32::from_le_bytes(at(bytes, 4)),
            size: u32::from_le_bytes(at(bytes, 8)),
            first_time: u64::from_le_bytes(at(bytes, 12)),
            last_time: u64::from_le_bytes(at(bytes, 20)),
            checksum: u32::from_le_bytes(at(bytes, 28)),
        };
        if header.size.max(header.stored_size) > MAX_PAYLOAD {
            return Err(Malformed("a chunk is larger than the limit of 256 MiB"));
        }
        Ok(header)
    }

    /// Decompresses into the memory of `payload`.
    pub fn unpack(&self, stored: &[u8], mut payload: Vec<u8>) -> Decoded<Vec<u8>> {
        if crc32fast::hash(stored) != self.checksum {
            return Err(Malformed("a chunk fails its checksum"));
        }
        payload.clear();
        payload
            .try_reserve_exact(self.size as usize)
            .map_err(|_| Malformed("there is no memory for a chunk"))?;
        zstd::bulk::Decompressor::new()
            .and_then(|mut decompressor| decompressor.decompress_to_buffer(stored, &mut payload))
            .map_err(|_| Malformed("a chunk does not decompress"))?;
        Ok(payload)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_round_trips_and_any_changed_byte_is_noticed() {
        let header = Header::describing(kind::SAMPLES, 100, b"stored", (5, 9));
        let bytes: [u8; HEADER_SIZE] = header.to_bytes().try_into().unwrap();
        assert_eq!(Header::parse(&bytes).unwrap().to_bytes(), bytes);
        for index in 0..HEADER_SIZE {
            let mut damaged = bytes;
            damaged[index] ^= 1;
            assert!(Header::parse(&damaged).is_err(), "byte {index}");
        }
    }
}
