//! Adds better names to a recording that has been finished.

use crate::chunk::{Header, kind};
use crate::names::NameEncoder;
use crate::{FrameId, Name, Recording};
use std::io::{self, Write};

const FRAMES_A_CHUNK: usize = 1024;

impl Recording {
    /// Its file has to be open for appending, and no name may have been set since it was opened.
    pub fn store_names(&self, renamed: &[(FrameId, Vec<Name>)]) -> io::Result<()> {
        // Without an end, the last chunk may be a part of one.
        let Some(mut file) = self.file.as_ref().filter(|_| self.counts().is_some()) else {
            return Ok(());
        };
        let mut encoder = NameEncoder::continuing(&self.names);
        for frames in renamed.chunks(FRAMES_A_CHUNK) {
            let mut payload = Vec::new();
            frames.iter().for_each(|(frame, names)| encoder.encode(&mut payload, *frame, names));
            let stored = zstd::bulk::compress(&payload, zstd::DEFAULT_COMPRESSION_LEVEL)?;
            let header = Header::describing(kind::NAMES, payload.len(), &stored, (0, 0));
            file.write_all(&[&header.to_bytes()[..], &stored].concat())?;
        }
        Ok(())
    }
}
