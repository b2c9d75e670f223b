//! A private file that takes its name only once it is worth having.

use crate::Folder;
use rustix::fs::OFlags;
use std::ffi::{OsStr, OsString};
use std::fs::{File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Removed on drop, unless it has been published. Its file is locked for as long as it is open.
pub struct Draft {
    folder: Folder,
    working_name: String,
    name: OsString,
}

impl Draft {
    /// Of its name until it is published.
    pub const PREFIX: &str = ".tracewright-";

    pub fn new(folder: &Folder, name: impl AsRef<OsStr>) -> io::Result<(Self, File)> {
        let folder = Folder { handle: folder.handle.try_clone()?, path: folder.path.clone() };
        let working_name = format!("{}{:016x}", Self::PREFIX, RandomState::new().hash_one(()));
        let file = folder.create_new(&working_name)?;
        // Not every file system has locks.
        let _ = file.try_lock();
        Ok((Self { folder, working_name, name: name.as_ref().into() }, file))
    }

    /// Where it will be, with any links followed.
    pub fn path(&self) -> PathBuf {
        self.folder.path.join(&self.name)
    }

    /// Publishes it, and keeps a file that had the name, with `.old` added. If that one is still being
    /// written, this one gets a numbered name instead. Gives the name that it has got.
    pub fn publish_beside_others(self) -> io::Result<OsString> {
        // Two that start together must not both find the name free.
        let turn = self.folder.open_with(".".as_ref(), OFlags::RDONLY);
        turn.iter().for_each(wait_briefly_for_lock);
        let earlier = self.folder.open(&self.name);
        if earlier.is_ok_and(|it| matches!(it.try_lock_shared(), Err(TryLockError::WouldBlock))) {
            return self.publish_numbered();
        }
        if self.folder.look_at(&self.name)?.is_some() {
            let old = Path::new(&self.name).with_added_extension("old");
            let naming_it = |cause| io::Error::other(format!("{}: {cause}", old.display()));
            self.folder.rename(&self.name, &old).map_err(naming_it)?;
        }
        let name = self.name.clone();
        self.publish().map(|()| name)
    }

    /// As [`Folder::rename_to_numbered`].
    pub fn publish_numbered(self) -> io::Result<OsString> {
        self.folder.rename_to_numbered(&self.working_name, &self.name, 0).map(|(_, name)| name)
    }

    pub fn publish(self) -> io::Result<()> {
        self.folder.rename(&self.working_name, &self.name)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _gone_if_published = self.folder.remove(&self.working_name);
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
