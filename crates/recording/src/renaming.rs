//! Gives better names to a recording that has been finished.

use crate::chunk::{Header, kind};
use crate::names::NameEncoder;
use crate::{FrameId, Name, Recording};
use std::io::{self, Write};

const FRAMES_A_CHUNK: usize = 1024;

impl Recording {
    /// A function that was hooked without a symbol takes the one that its entry now has, so that its
    /// calls and its samples stay in one row.
    pub fn rename(&mut self, renamed: &[(FrameId, Vec<Name>)]) {
        let Self { definitions, names, .. } = self;
        renamed.iter().for_each(|(id, new)| names.set(*id, definitions.frame(*id).module, new));
        for pair in &definitions.pairs {
            let place = format!("+{:#x}", definitions.frame(pair.entry).address);
            let name = &mut definitions.event_types[pair.function.0 as usize].name;
            if let Some(entry) = names.locations(pair.entry).last()
                && names.function(entry.function).unnamed.is_none()
                && name.ends_with(&place)
            {
                *name = names.function_name(entry.function).into();
            }
        }
    }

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
