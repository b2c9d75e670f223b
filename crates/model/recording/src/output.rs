//! Where finished chunks go: into the file, or for a flight recorder into memory until it is saved.

use crate::chunk::{self, HEADER_SIZE, Header, kind};
use crate::info::EndChunk;
use crate::reader::holds_records;
use crate::stream::Batch;
use crate::{Counts, Ending, Tap, TapMessage};
use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use zstd::bulk::Compressor;

const COMPRESSION_LEVEL: i32 = 1;
/// Records of memory, and the paths of system calls, repeat over longer distances than that level looks.
const THOROUGH_COMPRESSION_LEVEL: i32 = 6;
/// Little more than a copy.
const FAST_COMPRESSION_LEVEL: i32 = -1000;

/// A flight recorder's newest batches of records.
struct Ring {
    capacity: usize,
    size: usize,
    batches: VecDeque<Batch>,
    /// The chunks that are never dropped: definitions, and the records of processes and losses.
    kept: Vec<u8>,
}

/// After a failed write nothing more is written, so the file stays readable up to that point.
pub struct Output {
    /// None if all goes only to the tap.
    file: Option<File>,
    failure: Option<io::Error>,
    chunk_writer: ChunkWriter,
    ring: Option<Ring>,
    /// If files are rotated: the chunks of definitions so far, with which each starts.
    preamble: Option<Vec<u8>>,
    /// How many bytes of records this file has.
    pub stored_records: u64,
    counts: Counts,
    pub tap: Option<Tap>,
    pub compresses_fast: bool,
    pub has_syscalls: bool,
}

fn write_start(file: &mut File) -> io::Result<()> {
    file.write_all(&[&chunk::MAGIC[..], &chunk::FORMAT_VERSION.to_le_bytes()].concat())
}

impl Output {
    pub fn new(mut file: Option<File>) -> io::Result<Self> {
        file.iter_mut().try_for_each(write_start)?;
        let chunk_writer =
            ChunkWriter { compressor: Compressor::new(COMPRESSION_LEVEL)?, chunk: Vec::new() };
        let counts = Counts::default();
        Ok(Self {
            file,
            failure: None,
            chunk_writer,
            ring: None,
            preamble: None,
            stored_records: 0,
            counts,
            tap: None,
            compresses_fast: false,
            has_syscalls: false,
        })
    }

    pub fn keep_newest(&mut self, capacity: usize) {
        self.ring = Some(Ring { capacity, size: 0, batches: VecDeque::new(), kept: Vec::new() });
    }

    pub fn keep_definitions(&mut self) {
        self.preamble = Some(Vec::new());
    }

    /// Ends the file, and goes on in another, which starts with all that has been defined.
    pub fn rotate_to(&mut self, mut next: File, ending: &Ending, info: &[u8]) -> io::Result<()> {
        write_start(&mut next)?;
        self.chunk_writer.put(&mut next, kind::INFO, info, (0, 0))?;
        next.write_all(self.preamble.as_deref().unwrap_or_default())?;
        self.end_file(ending)?;
        self.file = Some(next);
        self.counts = Counts::default();
        self.stored_records = 0;
        Ok(())
    }

    pub fn has_file(&self) -> bool {
        self.file.is_some()
    }

    pub fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    pub fn write_definitions(&mut self, kind: u16, payload: &[u8]) {
        if let Some(tap) = &mut self.tap {
            tap(TapMessage::Definitions { kind, payload: payload.to_vec() });
        }
        self.store(kind, payload, (0, 0));
    }

    pub fn write_records(&mut self, batch: &Batch) {
        let counts = &mut self.counts;
        counts.events.resize(counts.events.len().max(batch.events.len()), (0, 0));
        for (sum, (records, leaves)) in counts.events.iter_mut().zip(&batch.events) {
            *sum = (sum.0 + records, sum.1 + leaves);
        }
        let Some(ring) =
            self.ring.as_mut().filter(|_| !matches!(batch.kind, kind::RECORDS | kind::TALLIES))
        else {
            return self.store(batch.kind, &batch.runs, batch.times);
        };
        ring.size += batch.runs.len();
        ring.batches.push_back(batch.clone());
        while ring.size > ring.capacity && ring.batches.len() > 1 {
            let oldest = ring.batches.pop_front().expect("there are several");
            ring.size -= oldest.runs.len();
            counts.overwritten += oldest.records;
            for (sum, (records, leaves)) in counts.events.iter_mut().zip(&oldest.events) {
                *sum = (sum.0 - records, sum.1 - leaves);
            }
        }
    }

    fn store(&mut self, kind: u16, payload: &[u8], times: (u64, u64)) {
        if let Some(file) = &mut self.file
            && self.failure.is_none()
        {
            let level = match kind {
                kind::HEAP => THOROUGH_COMPRESSION_LEVEL,
                _ if self.compresses_fast => FAST_COMPRESSION_LEVEL,
                kind::EVENTS if self.has_syscalls => THOROUGH_COMPRESSION_LEVEL,
                _ => COMPRESSION_LEVEL,
            };
            let out: &mut dyn Write = match &mut self.ring {
                Some(ring) => &mut ring.kept,
                None => file,
            };
            let levelled = self.chunk_writer.compressor.set_compression_level(level);
            self.failure =
                levelled.and_then(|()| self.chunk_writer.put(out, kind, payload, times)).err();
            match &mut self.preamble {
                _ if holds_records(kind) => {
                    self.stored_records += self.chunk_writer.chunk.len() as u64
                }
                Some(preamble) if kind != kind::INFO => preamble.extend(&self.chunk_writer.chunk),
                _ => {}
            }
        }
    }

    /// Writes a whole recording of what there is now.
    pub fn snapshot(&mut self, out: &mut File, ending: &Ending) -> io::Result<()> {
        let file =
            self.file.as_ref().ok_or_else(|| io::Error::other("this run keeps no recording"))?;
        let mut buffer = vec![0; 1 << 20];
        let mut copied = 0;
        while let read @ 1.. = file.read_at(&mut buffer, copied)? {
            out.write_all(&buffer[..read])?;
            copied += read as u64;
        }
        self.write_rest(out, ending)
    }

    pub fn finish(mut self, ending: &Ending) -> io::Result<()> {
        match self.failure.take() {
            Some(failure) => Err(failure),
            None => self.end_file(ending),
        }
    }

    fn end_file(&mut self, ending: &Ending) -> io::Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        self.write_rest(&mut file.try_clone()?, ending)
    }

    fn write_rest(&mut self, out: &mut File, ending: &Ending) -> io::Result<()> {
        self.chunk_writer.compressor.set_compression_level(COMPRESSION_LEVEL)?;
        if let Some(ring) = &self.ring {
            out.write_all(&ring.kept)?;
            for batch in &ring.batches {
                self.chunk_writer.put(out, batch.kind, &batch.runs, batch.times)?;
            }
        }
        let end = EndChunk { ending: ending.clone(), counts: self.counts.clone() };
        self.chunk_writer.put(out, kind::END, &serde_json::to_vec(&end)?, (0, 0))
    }
}

struct ChunkWriter {
    compressor: Compressor<'static>,
    /// The last chunk that was written, with its header.
    chunk: Vec<u8>,
}

impl ChunkWriter {
    fn put(
        &mut self,
        out: &mut dyn Write,
        kind: u16,
        payload: &[u8],
        times: (u64, u64),
    ) -> io::Result<()> {
        self.chunk.clear();
        self.chunk.reserve(HEADER_SIZE + zstd::zstd_safe::compress_bound(payload.len()));
        self.chunk.resize(HEADER_SIZE, 0);
        let mut after_header = io::Cursor::new(&mut self.chunk);
        after_header.set_position(HEADER_SIZE as u64);
        self.compressor.compress_to_buffer(payload, &mut after_header)?;
        let (header, stored) = self.chunk.split_at_mut(HEADER_SIZE);
        header.copy_from_slice(&Header::describing(kind, payload.len(), stored, times).to_bytes());
        out.write_all(&self.chunk)
    }
}
