//! The files that snapshots go to.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

/// Beside `trace.twr`, the first of `trace-1.twr`, `trace-2.twr` and so on that is not there.
pub fn create_next(recording: &Path) -> io::Result<(PathBuf, File)> {
    create_after(recording, 0).map(|(_, path, file)| (path, file))
}

/// The same, of those with a higher number, which it also gives.
pub fn create_after(recording: &Path, mut number: u64) -> io::Result<(u64, PathBuf, File)> {
    loop {
        number += 1;
        let mut name = recording.file_stem().unwrap_or_default().to_owned();
        name.push(format!("-{number}.twr"));
        let path = recording.with_file_name(name);
        match tracewright_privacy::create_new(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            created => return created.map(|file| (number, path, file)),
        }
    }
}

pub fn create(path: PathBuf, recording: &Path) -> io::Result<(PathBuf, File)> {
    if path.canonicalize().is_ok_and(|path| Some(path) == recording.canonicalize().ok()) {
        return Err(io::Error::other("that is the recording itself"));
    }
    let file = tracewright_privacy::create(&path)?;
    Ok((path, file))
}
