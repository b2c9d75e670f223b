//! Reads the records of one file, a piece at a time, and unpacks those that are compressed.

use super::stream::RecordStream;
use super::{Error, MAX_SECTION_BYTES};
use std::io::Read;
use tracewright_ingest::perf_event::{Fields, Header};
use zstd::stream::raw::{Decoder, InBuffer, Operation, OutBuffer};

// The kinds of record that are not whole in themselves.
pub const TRACING_DATA: u32 = 66;
const HARDWARE_TRACE: u32 = 71;
const COMPRESSED: u32 = 81;
const COMPRESSED_PADDED: u32 = 83;

/// Where a series of records is.
pub struct Part {
    /// What to call it in a warning.
    pub name: String,
    pub data: Box<dyn Read>,
    /// The byte of its file at which `data` starts.
    pub offset: u64,
    /// `None` if it goes on to the file's end.
    pub size: Option<u64>,
}

pub struct Reader {
    part: Part,
    outer: RecordStream,
    /// All compressed records together are one zstd stream, and records span them.
    inner: RecordStream,
    decoder: Decoder<'static>,
    /// The header of tracing data whose bytes are still coming.
    awaited: Option<Header>,
    /// The latest time among its records so far.
    pub time: u64,
}

impl Reader {
    pub fn new(part: Part) -> Result<Self, Error> {
        let decoder = Decoder::new()?;
        Ok(Self {
            part,
            outer: RecordStream::new(),
            inner: RecordStream::new(),
            decoder,
            awaited: None,
            time: 0,
        })
    }

    /// Gives `take` the records of the next piece. It returns false at the end.
    pub fn read_piece(
        &mut self,
        mut take: impl FnMut(Header, &[u8]) -> Result<(), Error>,
    ) -> Result<bool, Error> {
        let Self { part, outer, inner, decoder, awaited, .. } = self;
        if !outer.refill(|room| part.data.read(room))? {
            return Ok(false);
        }
        loop {
            if let Some(payload) = outer.payload()
                && let Some(header) = awaited.take()
            {
                take(header, &payload)?;
            }
            let Some((header, body)) = outer.next()? else { return Ok(true) };
            let mut fields = Fields(body);
            match header.kind {
                TRACING_DATA => {
                    let size = fields.u32()?.into();
                    if size > MAX_SECTION_BYTES {
                        return Err(Error::TooLarge);
                    }
                    *awaited = Some(header);
                    outer.keep(size);
                }
                HARDWARE_TRACE => fields.u64().map(|size| outer.skip(size))?,
                COMPRESSED => decompress(body, decoder, inner, &mut take)?,
                COMPRESSED_PADDED => {
                    let size = fields.u64()?;
                    decompress(fields.take(size)?, decoder, inner, &mut take)?;
                }
                _ => take(header, body)?,
            }
        }
    }

    /// Whether, having ended, it lacks some of its records.
    pub fn is_cut(&self) -> bool {
        self.outer.is_mid_record() || self.part.size.is_some_and(|size| size != self.outer.consumed)
    }

    /// Says what is wrong at the place that it has reached.
    pub fn describe(&self, damage: &str) -> String {
        format!(
            "{} is {damage} near byte {}",
            self.part.name,
            self.part.offset + self.outer.consumed
        )
    }
}

fn decompress(
    compressed: &[u8],
    decoder: &mut Decoder,
    stream: &mut RecordStream,
    take: &mut impl FnMut(Header, &[u8]) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut input = InBuffer::around(compressed);
    loop {
        let produced = stream.refill(|room| {
            let mut output = OutBuffer::around(room);
            decoder.run(&mut input, &mut output).map(|_| output.pos())
        })?;
        while let Some((header, body)) = stream.next()? {
            take(header, body)?;
        }
        if !produced && input.pos() == compressed.len() {
            return Ok(());
        }
    }
}
