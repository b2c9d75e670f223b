//! Cuts a stream of bytes into records, wherever the pieces that it arrives in happen to end.

use std::io;
use tracewright_ingest::perf_event::{HEADER_SIZE, Header};

/// Larger than any record, and small enough to stay in the cache.
const CAPACITY: usize = 256 << 10;

pub struct RecordStream {
    buffer: Box<[u8]>,
    start: usize,
    end: usize,
    /// Bytes still to come that belong to no record.
    to_skip: u64,
    /// Those of them that have come, if they are wanted.
    kept: Option<Vec<u8>>,
    /// How many bytes the records so far took.
    pub consumed: u64,
}

impl RecordStream {
    pub fn new() -> Self {
        Self {
            buffer: vec![0; CAPACITY].into(),
            start: 0,
            end: 0,
            to_skip: 0,
            kept: None,
            consumed: 0,
        }
    }

    /// Lets `source` add bytes, and says whether it did.
    pub fn refill(
        &mut self,
        source: impl FnOnce(&mut [u8]) -> io::Result<usize>,
    ) -> io::Result<bool> {
        self.buffer.copy_within(self.start..self.end, 0);
        self.end -= self.start;
        self.start = 0;
        let added = source(&mut self.buffer[self.end..])?;
        self.end += added;
        Ok(added > 0)
    }

    pub fn skip(&mut self, bytes: u64) {
        self.to_skip = bytes;
    }

    /// Like [`Self::skip`], but [`Self::payload`] will give the bytes.
    pub fn keep(&mut self, bytes: u64) {
        self.to_skip = bytes;
        self.kept = Some(Vec::new());
    }

    /// The bytes that were to be kept, once all have come.
    pub fn payload(&mut self) -> Option<Vec<u8>> {
        self.pass_skipped();
        self.kept.take_if(|_| self.to_skip == 0)
    }

    fn pass_skipped(&mut self) {
        let skipped = self.to_skip.min((self.end - self.start) as u64);
        if let Some(kept) = &mut self.kept {
            kept.extend(&self.buffer[self.start..][..skipped as usize]);
        }
        self.to_skip -= skipped;
        self.start += skipped as usize;
        self.consumed += skipped;
    }

    pub fn next(&mut self) -> io::Result<Option<(Header, &[u8])>> {
        self.pass_skipped();
        let waiting = &self.buffer[self.start..self.end];
        let Some(header) = waiting.first_chunk().copied().map(Header::parse) else {
            return Ok(None);
        };
        if header.size < HEADER_SIZE {
            return Err(io::Error::other("a record is shorter than its header"));
        }
        let Some(body) = waiting.get(HEADER_SIZE..header.size) else { return Ok(None) };
        self.start += header.size;
        self.consumed += header.size as u64;
        Ok(Some((header, body)))
    }

    pub fn is_mid_record(&self) -> bool {
        self.start != self.end
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn feed(stream: &mut RecordStream, mut bytes: &[u8]) {
        assert!(stream.refill(|room| io::Read::read(&mut bytes, room)).unwrap());
    }

    #[test]
    fn a_record_may_arrive_in_pieces_after_skipped_bytes() {
        let mut stream = RecordStream::new();
        stream.skip(2);
        feed(&mut stream, &[0xff, 0xff, 9, 0, 0, 0, 0, 0, 10, 0, b'a']);
        assert!(stream.next().unwrap().is_none());
        assert!(stream.is_mid_record());

        feed(&mut stream, b"b");
        let (header, body) = stream.next().unwrap().unwrap();
        assert_eq!(header.kind, 9);
        assert_eq!(body, b"ab");
        assert_eq!(stream.consumed, 12);
    }

    #[test]
    fn a_record_shorter_than_its_header_is_an_error() {
        let mut stream = RecordStream::new();
        feed(&mut stream, &[9, 0, 0, 0, 0, 0, 4, 0]);
        assert!(stream.next().is_err());
    }
}
