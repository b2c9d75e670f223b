//! The bytes of a file. They are copied, since a mapping faults if the file is truncated.

use super::compression::zeroed;
use bytes::Bytes;
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};

pub(super) enum Source {
    File { file: File, at_open: Metadata },
    Memory(Bytes),
}

pub(super) fn regular(metadata: Metadata) -> io::Result<Metadata> {
    if metadata.is_file() { Ok(metadata) } else { Err(io::Error::other("not a regular file")) }
}

impl Source {
    pub fn file(file: File) -> io::Result<Self> {
        Ok(Self::File { at_open: regular(file.metadata()?)?, file })
    }

    pub fn size(&self) -> u64 {
        match self {
            Self::File { at_open, .. } => at_open.len(),
            Self::Memory(bytes) => bytes.len() as u64,
        }
    }

    pub fn identity(&self) -> Option<(u64, u64)> {
        match self {
            Self::File { at_open, .. } => Some((at_open.dev(), at_open.ino())),
            Self::Memory(_) => None,
        }
    }

    pub fn modified(&self) -> Option<std::time::SystemTime> {
        if let Self::File { at_open, .. } = self { at_open.modified().ok() } else { None }
    }

    pub fn read(&self, what: &str, offset: u64, size: u64) -> Result<Bytes, String> {
        let Some(end) = offset.checked_add(size).filter(|&end| end <= self.size()) else {
            return Err(format!("cut short or corrupt: the file ends before {what}"));
        };
        match self {
            Self::Memory(bytes) => Ok(bytes.slice(offset as usize..end as usize)),
            Self::File { file, at_open } => {
                let mut buffer = zeroed(size).map_err(|cause| format!("{what}: {cause}"))?;
                let outcome = file.read_exact_at(&mut buffer, offset);
                // Checked afterwards, to catch a change during the read too.
                if file.metadata().is_ok_and(|now| version(&now) != version(at_open)) {
                    return Err("the file was changed after it was opened".to_owned());
                }
                outcome.map_err(|error| format!("cannot read {what}: {error}"))?;
                Ok(buffer.into())
            }
        }
    }
}

fn version(metadata: &Metadata) -> (u64, i64, i64) {
    (metadata.len(), metadata.mtime(), metadata.mtime_nsec())
}
