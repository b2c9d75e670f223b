//! A private file that is written under a temporary name, and renamed once it is worth keeping.

use crate::Folder;
use rustix::fs::OFlags;
use std::ffi::{OsStr, OsString};
use std::fs::{File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The temporary name of a file that is being written. Dropping it removes the file, unless it has
/// been published. The file is locked for as long as it is open.
pub struct Draft {
    folder: Folder,
    temporary_name: String,
    name: OsString,
}

impl Draft {
    /// The start of every draft's temporary name.
    pub const PREFIX: &str = ".tracewright-";

    /// Creates a private file in `folder`, which will be called `name` once it is published.
    pub fn new(folder: &Folder, name: impl AsRef<OsStr>) -> io::Result<(Self, File)> {
        let folder = Folder { handle: folder.handle.try_clone()?, path: folder.path.clone() };
        let temporary_name = format!("{}{:016x}", Self::PREFIX, RandomState::new().hash_one(()));
        let file = folder.create_new(&temporary_name)?;
        // Not every file system has locks.
        let _ = file.try_lock();
        Ok((Self { folder, temporary_name, name: name.as_ref().into() }, file))
    }

    /// The path that the file will have once it is published, with any links followed.
    pub fn path(&self) -> PathBuf {
        self.folder.path.join(&self.name)
    }

    /// Publishes the draft, and keeps any earlier file of that name by adding `.old` to it. If the
    /// earlier file is still being written, the draft gets a numbered name instead. Returns the
    /// name that the draft got.
    pub fn publish_beside_others(self) -> io::Result<OsString> {
        // Two recorders that start together must not both find the name free.
        let folder_lock = self.folder.open_with(".".as_ref(), OFlags::RDONLY);
        folder_lock.iter().for_each(wait_briefly_for_lock);
        let earlier = self.folder.open(&self.name);
        if earlier.is_ok_and(|it| matches!(it.try_lock_shared(), Err(TryLockError::WouldBlock))) {
            return self.publish_numbered();
        }
        if self.folder.inspect(&self.name)?.is_some() {
            let old = Path::new(&self.name).with_added_extension("old");
            let naming_it = |cause| io::Error::other(format!("{}: {cause}", old.display()));
            self.folder.rename(&self.name, &old).map_err(naming_it)?;
        }
        let name = self.name.clone();
        self.publish().map(|()| name)
    }

    /// Publishes the draft under the first free numbered name, and returns that name. See
    /// [`Folder::rename_to_numbered`].
    pub fn publish_numbered(self) -> io::Result<OsString> {
        self.folder.rename_to_numbered(&self.temporary_name, &self.name, 0).map(|(_, name)| name)
    }

    /// Gives the file its final name, and replaces any file that had it.
    pub fn publish(self) -> io::Result<()> {
        self.folder.rename(&self.temporary_name, &self.name)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _gone_if_published = self.folder.remove(&self.temporary_name);
    }
}

/// Anyone can lock a folder for good, so this gives up after a tenth of a second.
fn wait_briefly_for_lock(folder: &File) {
    for _ in 0..100 {
        if !matches!(folder.try_lock(), Err(TryLockError::WouldBlock)) {
            return;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}
