//! Makes room for an export without destroying anything else.

use super::metadata::PREAMBLE;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use tracewright_privacy::Folder;

const METADATA: &str = "metadata";
const STREAM: &str = "stream_0";

/// The metadata file and the stream file, both new.
pub fn create(directory: &Path) -> io::Result<(File, File)> {
    let folder = Folder::make(directory).map_err(|error| match error.kind() {
        ErrorKind::NotADirectory if directory.exists() => {
            io::Error::new(ErrorKind::NotADirectory, "it is a file, and a CTF trace is a folder")
        }
        _ => error,
    })?;
    let earlier = folder.names()?;
    for name in &earlier {
        let could_be_ours = (name == METADATA || name == STREAM) && folder.open(name).is_ok();
        if !(could_be_ours && is_ours(&folder)) {
            let message = format!("the folder holds {name:?}, which is not from an earlier export");
            return Err(io::Error::new(ErrorKind::DirectoryNotEmpty, message));
        }
    }
    earlier.iter().try_for_each(|name| folder.remove(name))?;
    Ok((folder.create_new(METADATA)?, folder.create_new(STREAM)?))
}

fn is_ours(folder: &Folder) -> bool {
    let mut start = [0; PREAMBLE.len()];
    folder.open(METADATA).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == PREAMBLE.as_bytes()
}
