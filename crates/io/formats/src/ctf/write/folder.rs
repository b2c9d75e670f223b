//! Makes room for an export without destroying anything else.

use super::metadata::PREAMBLE;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use tracewright_privacy::{Draft, Folder};

const METADATA: &str = "metadata";
const STREAM: &str = "stream_0";

/// Drafts of the metadata file and the stream file. An earlier export lasts until they are published.
pub fn create(directory: &Path) -> io::Result<[(Draft, File); 2]> {
    let folder = Folder::make(directory).map_err(|error| match error.kind() {
        ErrorKind::NotADirectory if directory.exists() => {
            io::Error::new(ErrorKind::NotADirectory, "it is a file, and a CTF trace is a folder")
        }
        _ => error,
    })?;
    let mut earlier = folder.names()?;
    // An export that was killed has left its drafts. Readers pass over hidden files.
    earlier.retain(|name| !name.to_string_lossy().starts_with(Draft::PREFIX));
    for name in &earlier {
        let could_be_ours = (name == METADATA || name == STREAM) && folder.open(name).is_ok();
        if !(could_be_ours && is_ours(&folder)) {
            let message = format!("the folder holds {name:?}, which is not from an earlier export");
            return Err(io::Error::new(ErrorKind::DirectoryNotEmpty, message));
        }
    }
    Ok([Draft::new(&folder, METADATA)?, Draft::new(&folder, STREAM)?])
}

fn is_ours(folder: &Folder) -> bool {
    let mut start = [0; PREAMBLE.len()];
    folder.open(METADATA).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == PREAMBLE.as_bytes()
}
