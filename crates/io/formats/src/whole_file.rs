//! Reads a file that has to fit in memory.

use std::fs::File;
use std::io::{self, Read};

/// `start`, which has been read already, and the rest. None if that is over `most` bytes.
pub fn read_at_most(most: u64, start: &[u8], file: File) -> io::Result<Option<Vec<u8>>> {
    if file.metadata()?.len() > most {
        return Ok(None);
    }
    // A pipe states no size.
    let mut bytes = Vec::new();
    start.chain(file).take(most + 1).read_to_end(&mut bytes)?;
    Ok((bytes.len() as u64 <= most).then_some(bytes))
}
