//! Reads a file that has to fit in memory.

use std::fs::File;
use std::io::{self, Read};

/// Returns `start`, which has been read already, followed by the rest of the file. Returns `None`
/// if that is over `max_bytes`.
pub fn read_at_most(max_bytes: u64, start: &[u8], file: File) -> io::Result<Option<Vec<u8>>> {
    if file.metadata()?.len() > max_bytes {
        return Ok(None);
    }
    // A pipe states no size.
    let mut bytes = Vec::new();
    start.chain(file).take(max_bytes + 1).read_to_end(&mut bytes)?;
    Ok((bytes.len() as u64 <= max_bytes).then_some(bytes))
}
