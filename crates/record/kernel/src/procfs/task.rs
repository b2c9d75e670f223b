//! Names a folder in `/proc`, and reads what is in it.

use std::fs;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::path::{Path, PathBuf};

/// A process or a thread, as `/proc` has a folder for it. A bare id converts to [`Task::Id`].
#[derive(Clone, Copy, Debug)]
pub enum Task {
    /// `/proc/ID`. A thread's id works too, though `/proc` does not list it.
    Id(u32),
    /// `/proc/PID/task/TID`, which exists only while the thread belongs to that process.
    Thread {
        /// The id of its process.
        pid: u32,
        /// The id of the thread.
        tid: u32,
    },
    /// `/proc/self`.
    OwnProcess,
    /// `/proc/thread-self`. A thread can be in other namespaces than the rest of its process.
    OwnThread,
}

impl From<u32> for Task {
    fn from(id: u32) -> Self {
        Self::Id(id)
    }
}

impl Task {
    /// The path of an entry in its folder, such as `exe` or `root`.
    pub fn path(self, entry: &str) -> PathBuf {
        PathBuf::from(match self {
            Self::Id(id) => format!("/proc/{id}/{entry}"),
            Self::Thread { pid, tid } => format!("/proc/{pid}/task/{tid}/{entry}"),
            Self::OwnProcess => format!("/proc/self/{entry}"),
            Self::OwnThread => format!("/proc/thread-self/{entry}"),
        })
    }

    /// The folder of one thread alone. `/proc/TID` describes the whole process in some files.
    pub(super) fn thread(tid: u32) -> Self {
        Self::Thread { pid: tid, tid }
    }

    pub(super) fn read(self, entry: &str) -> Option<Vec<u8>> {
        fs::read(self.path(entry)).ok()
    }

    pub(super) fn read_text(self, entry: &str) -> Option<String> {
        read_text(self.path(entry))
    }
}

/// A path to a file that we have open. It works even when the file has been deleted.
pub fn own_fd_path(fd: BorrowedFd) -> PathBuf {
    Task::OwnProcess.path(&format!("fd/{}", fd.as_raw_fd()))
}

/// Reads a file, and replaces any bytes that are not UTF-8.
pub(super) fn read_text(path: impl AsRef<Path>) -> Option<String> {
    let text = String::from_utf8(fs::read(path).ok()?);
    Some(text.unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}

/// The entries of a folder, or none if it cannot be read.
pub(super) fn entries(folder: PathBuf) -> impl Iterator<Item = fs::DirEntry> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

/// The entries of a folder whose names are numbers.
pub(super) fn ids_in(folder: PathBuf) -> impl Iterator<Item = u32> {
    entries(folder).filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}
