//! Gives better names to a recording that has been finished.

use crate::chunk::{Header, kind};
use crate::names::NameEncoder;
use crate::{FrameId, Name, Recording};
use std::io::{self, Write};
use tracewright_pattern::without_remarks;

const FRAMES_PER_CHUNK: usize = 1024;

impl Recording {
    /// Replaces the names of these frames in memory. [`Recording::store_names`] changes the file.
    pub fn rename(&mut self, renamed: &[(FrameId, Vec<Name>)]) {
        let Self { definitions, names, .. } = self;
        renamed.iter().for_each(|(id, new)| names.set(*id, definitions.frame(*id).module, new));
        self.name_calls();
    }

    /// A hooked function takes the name that its entry is shown by, so that its calls and its samples
    /// stay in one row. One that was asked for by an alias keeps that.
    pub(crate) fn name_calls(&mut self) {
        let Self { definitions, names, .. } = self;
        for pair in &definitions.pairs {
            let Some(entry) = names.locations(pair.entry).last() else { continue };
            let address = format!("+{:#x}", definitions.frame(pair.entry).address);
            let name = &mut definitions.event_types[pair.function.0 as usize].name;
            if without_remarks(name) == without_remarks(names.source_name(entry.function))
                || names.identity(entry.function).shares_code_with.is_some()
                || (names.function(entry.function).unnamed.is_none() && name.ends_with(&address))
            {
                *name = names.function_name(entry.function).into();
            }
        }
    }

    /// Appends names to a finished recording's file, which has to be open for appending. No name
    /// may have been set since it was opened.
    pub fn store_names(&self, renamed: &[(FrameId, Vec<Name>)]) -> io::Result<()> {
        // Without an end, the last chunk may be a part of one.
        let Some(mut file) = self.file.as_ref().filter(|_| self.counts().is_some()) else {
            return Ok(());
        };
        let mut encoder = NameEncoder::continuing(&self.names);
        for frames in renamed.chunks(FRAMES_PER_CHUNK) {
            let mut payload = Vec::new();
            frames.iter().for_each(|(frame, names)| encoder.encode(&mut payload, *frame, names));
            let stored = zstd::bulk::compress(&payload, zstd::DEFAULT_COMPRESSION_LEVEL)?;
            let header = Header::describing(kind::NAMES, payload.len(), &stored, (0, 0));
            file.write_all(&[&header.to_bytes()[..], &stored].concat())?;
        }
        Ok(())
    }
}
