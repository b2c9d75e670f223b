//! Opens whatever a reading command is given as a recording, converting it if need be.

use crate::failure::Failure;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use tracewright_formats::perf_data;
use tracewright_ingest::name_missing_frames;
use tracewright_recording::{MAGIC, Recording, Writer};

pub const DEFAULT_FILE: &str = "trace.twr";

#[derive(clap::Args)]
pub struct Input {
    /// A recording or a perf.data, or - for standard input [default: trace.twr]
    file: Option<PathBuf>,
    /// The same as FILE, as perf spells it
    #[arg(short, long, value_name = "FILE", conflicts_with = "file", hide = true)]
    input: Option<PathBuf>,
}

impl Input {
    pub fn path(&self) -> &Path {
        self.file.as_deref().or(self.input.as_deref()).unwrap_or(DEFAULT_FILE.as_ref())
    }

    pub fn open(&self) -> Result<Recording, Failure> {
        open(self.path())
    }
}

pub fn open(path: &Path) -> Result<Recording, Failure> {
    let unreadable = |cause: io::Error| Failure::cannot("read", path, cause);
    let source = Source::open(path)?;
    let file = if source.magic == MAGIC && source.file.metadata().map_err(unreadable)?.is_file() {
        source.file
    } else {
        let scratch = std::env::temp_dir();
        let unwritable = |cause| Failure::cannot("write a file in", &scratch, cause);
        let converted = tempfile::tempfile().map_err(unwritable)?;
        source.convert(converted.try_clone().map_err(unwritable)?)?;
        converted
    };
    let mut recording =
        Recording::open(file).map_err(|cause| Failure::cannot("read", path, cause))?;
    name_missing_frames(&mut recording);
    Ok(recording)
}

/// A file of a kind that we read, just past its first eight bytes.
pub struct Source<'a> {
    path: &'a Path,
    file: File,
    magic: [u8; 8],
}

impl<'a> Source<'a> {
    pub fn open(path: &'a Path) -> Result<Self, Failure> {
        let opened = match path.to_str() {
            Some("-") => io::stdin().as_fd().try_clone_to_owned().map(File::from),
            _ => File::open(path),
        };
        let file = opened.map_err(|cause| {
            let failure = Failure::cannot("read", path, &cause);
            match cause.kind() {
                io::ErrorKind::NotFound if path == Path::new(DEFAULT_FILE) => {
                    failure.advise("make one with `tracewright record -- COMMAND`, or name a file")
                }
                _ => failure,
            }
        })?;
        let mut start = Vec::new();
        (&file)
            .take(8)
            .read_to_end(&mut start)
            .map_err(|cause| Failure::cannot("read", path, cause))?;
        match <[u8; 8]>::try_from(start.as_slice()) {
            Ok(magic) if magic == MAGIC || perf_data::recognises(&magic) => {
                Ok(Self { path, file, magic })
            }
            _ if start.is_empty() => Err(Failure::cannot("read", path, "it is empty")),
            _ if start.starts_with(b"\x7fELF") => {
                Err(Failure::cannot("read", path, "it is an ELF file, not a recording")
                    .advise("to profile a program, run `tracewright record -- COMMAND`"))
            }
            _ if MAGIC.starts_with(&start) => Err(Failure::cannot("read", path, "it is cut short")),
            _ => Err(Failure::cannot("read", path, "it is neither a recording nor a perf.data")),
        }
    }

    pub fn convert(mut self, mut out: File) -> Result<(), Failure> {
        let converted = if self.magic == MAGIC {
            let copied = out.write_all(&MAGIC).and_then(|()| io::copy(&mut self.file, &mut out));
            copied.map(drop).map_err(Into::into)
        } else {
            let writer = Writer::new(out).map_err(Into::into);
            writer.and_then(|writer| perf_data::import(&self.magic, self.file, writer))
        };
        converted.map_err(|cause| Failure::cannot("convert", self.path, cause))
    }
}
