//! Makes room for an export without destroying anything else.

use super::metadata::PREAMBLE;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::Path;

const METADATA: &str = "metadata";
const STREAM: &str = "stream_0";

/// The metadata file and the stream file, both new.
pub fn create(directory: &Path) -> io::Result<(File, File)> {
    fs::create_dir_all(directory).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => {
            io::Error::new(ErrorKind::NotADirectory, "it is a file, and a CTF trace is a folder")
        }
        _ => error,
    })?;
    let (metadata, stream) = (directory.join(METADATA), directory.join(STREAM));
    let mut earlier = Vec::new();
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let name = entry.file_name();
        let could_be_ours = entry.file_type()?.is_file() && (name == METADATA || name == STREAM);
        if !(could_be_ours && is_ours(&metadata)) {
            let message = format!("the folder holds {name:?}, which is not from an earlier export");
            return Err(io::Error::new(ErrorKind::DirectoryNotEmpty, message));
        }
        earlier.push(entry.path());
    }
    earlier.iter().try_for_each(fs::remove_file)?;
    Ok((File::create_new(metadata)?, File::create_new(stream)?))
}

fn is_ours(metadata: &Path) -> bool {
    let mut start = [0; PREAMBLE.len()];
    // Opening a FIFO would hang.
    metadata.is_file()
        && File::open(metadata).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == PREAMBLE.as_bytes()
}
