//! Reads perf.data: as a file, as a folder or as a pipe's contents, plain or compressed, whole or cut.

mod events;
mod features;
mod files;
mod import;
mod machine;
mod reader;
mod samples;
mod stream;
mod tracing_data;

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use tracewright_ingest::perf_event::{Fields, Short};
use tracewright_recording::Writer;

use events::Events;
use features::Features;
use import::Import;
use reader::Part;

const MAGIC: &[u8; 8] = b"PERFILE2";
const BIG_ENDIAN_MAGIC: &[u8; 8] = b"2ELIFREP";
const NAME: &str = "the perf.data";
const PIPE_HEADER_SIZE: u64 = 16;
const FILE_HEADER_SIZE: usize = 104;
/// No section that we read comes near this.
const MAX_SECTION_BYTES: u64 = 64 << 20;

/// Why a perf.data could not be imported. Damage after the first sample is only a warning in the
/// recording.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file could not be read, or the recording could not be written.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The header or the descriptions of the events are incomplete.
    #[error("this perf.data is cut or damaged before its first sample")]
    BadHeader,
    /// A section claims a size that no real file has.
    #[error("this perf.data's list of events is damaged, or over the limit of 64 MiB")]
    TooLarge,
    /// The file is of a kind that cannot be imported. The text is the whole message.
    #[error("{0}")]
    Unsupported(String),
}

impl From<Short> for Error {
    fn from(Short: Short) -> Self {
        Self::BadHeader
    }
}

/// Whether a file that starts with these bytes is a perf.data, in either byte order.
pub fn recognises(magic: &[u8; 8]) -> bool {
    magic == MAGIC || magic == BIG_ENDIAN_MAGIC
}

/// The file that describes the others in a folder of `perf record --threads`, if this is one.
pub fn file_in_folder(folder: &Path) -> Option<PathBuf> {
    Some(folder.join("data")).filter(|file| file.is_file() && folder.join("data.0").is_file())
}

/// Converts `file` into a recording, and finishes `writer`. The caller has opened it at `path`, and
/// has already read `magic` from it. It may be a pipe. Binaries are looked for under `sysroot`, or on this machine
/// if that is `None`.
pub fn import(
    magic: &[u8; 8],
    mut file: File,
    path: &Path,
    sysroot: Option<&Path>,
    writer: Writer,
) -> Result<(), Error> {
    if magic != MAGIC {
        return Err(machine::refuse_big_endian(&file));
    }
    let mut size = [0; 8];
    file.read_exact(&mut size).map_err(|_| Error::BadHeader)?;
    if u64::from_le_bytes(size) == PIPE_HEADER_SIZE {
        let import = Import::new(Events::default(), Features::default(), sysroot, writer);
        let part =
            Part { name: NAME.into(), data: Box::new(file), offset: PIPE_HEADER_SIZE, size: None };
        return import.run(vec![part]);
    }
    if !file.metadata()?.is_file() {
        let advice = "this perf.data cannot be read from a pipe; name the file itself";
        return Err(Error::Unsupported(advice.into()));
    }

    let header = section(&file, 0, FILE_HEADER_SIZE as u64)?;
    let mut fields = Fields(&header[16..]);
    let entry_size = usize::try_from(fields.u64()?).map_err(|_| Error::BadHeader)?;
    let attributes = section_at(&file, &mut fields)?;
    let data_start = fields.u64()?;
    let data_size = fields.u64()?;
    let _event_types = fields.take(16)?;
    let present = fields.u64()?;

    let mut events = Events::default();
    let attribute_size = entry_size.checked_sub(16).ok_or(Error::BadHeader)?;
    for entry in attributes.chunks_exact(entry_size) {
        let (attribute, ids) = entry.split_at(attribute_size);
        events.add(attribute, &section_at(&file, &mut Fields(ids))?)?;
    }
    // perf fills in the size, and writes the features after the data, only as it finishes.
    let mut features = Features::default();
    let table_size = 16 * u64::from(present.count_ones());
    let table = section(&file, data_start.saturating_add(data_size), table_size);
    let table = table.ok().filter(|_| data_size != 0).unwrap_or_default();
    let numbers = (0..64).filter(|number| present >> number & 1 == 1);
    for (number, entry) in numbers.zip(table.chunks(16)).filter(|(n, _)| Features::wants(*n)) {
        if let Ok(bytes) = section_at(&file, &mut Fields(entry)) {
            features.add(number, &bytes);
        }
    }
    io::Seek::seek(&mut file, io::SeekFrom::Start(data_start)).map_err(|_| Error::BadHeader)?;
    let data = file.take(if data_size == 0 { u64::MAX } else { data_size });
    let mut parts = vec![Part {
        name: NAME.into(),
        data: Box::new(data),
        offset: data_start,
        size: Some(data_size),
    }];
    if present >> features::FOLDER & 1 == 1 {
        parts.extend(parts_beside(path)?);
    }
    Import::new(events, features, sysroot, writer).run(parts)
}

/// Opens `data.0`, `data.1` and so on.
fn parts_beside(path: &Path) -> Result<Vec<Part>, Error> {
    /// perf writes at most one for each CPU.
    const MAX_PARTS: usize = 8192;
    let names = (0..MAX_PARTS).map(|number| format!("data.{number}"));
    let mut parts = Vec::new();
    let mut missing = None;
    for name in names {
        let path = path.with_file_name(&name);
        if !path.is_file() {
            missing.get_or_insert(name);
        } else if missing.is_none() {
            let data = Box::new(tracewright_privacy::open(&path)?);
            parts.push(Part { name: format!("{NAME}'s `{name}`"), data, offset: 0, size: None });
        } else {
            parts.clear();
            break;
        }
    }
    match missing.filter(|_| parts.is_empty()) {
        Some(name) => Err(Error::Unsupported(format!(
            "it is from `perf record --threads`, and `{name}` is missing beside it"
        ))),
        None => Ok(parts),
    }
}

/// Reads the section whose offset and size come next in `place`.
fn section_at(file: &File, place: &mut Fields) -> Result<Vec<u8>, Error> {
    section(file, place.u64()?, place.u64()?)
}

fn section(file: &File, offset: u64, size: u64) -> Result<Vec<u8>, Error> {
    if size > MAX_SECTION_BYTES {
        return Err(Error::TooLarge);
    }
    let mut bytes = vec![0; size as usize];
    file.read_exact_at(&mut bytes, offset).map_err(|_| Error::BadHeader)?;
    Ok(bytes)
}
