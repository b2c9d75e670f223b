//! A private file that takes its name only once it is worth having.

use crate::Folder;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io;

/// Removed on drop, unless it has been published.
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
        Ok((Self { folder, working_name, name: name.as_ref().into() }, file))
    }

    /// Adds `suffix` to the name of whatever the draft would replace.
    pub fn set_aside(&self, suffix: &str) -> io::Result<()> {
        let mut other_name = self.name.clone();
        other_name.push(suffix);
        match self.folder.look_at(&self.name)? {
            Some(_) => self.folder.rename(&self.name, other_name),
            None => Ok(()),
        }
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
