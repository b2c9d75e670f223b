//! Opening the files that a user names.

use crate::owners::{is_ours, is_planted, refusal};
use crate::walk::{Entry, Walk};
use crate::{Draft, Folder};
use rustix::fs::{Mode, OFlags, fchmod};
use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

/// Opens a file for reading, unless the path leads through a link that another user planted.
pub fn open(path: &Path) -> io::Result<File> {
    Entry::at(path)?.open(OFlags::RDONLY)
}

/// Opens a file for reading and appending. It must be a regular file of this user's, with no other
/// hard link.
pub fn open_own(path: &Path) -> io::Result<File> {
    let entry = Entry::at(path)?;
    match &entry.found {
        Some(found) if !is_our_unshared_file(found) => Err(refusal("it is not ours alone".into())),
        _ => entry.open(OFlags::RDWR | OFlags::APPEND),
    }
}

/// Creates an empty, private file in place of any that has the name. If the name is that of a
/// device or a pipe, this opens it instead.
pub fn create(path: &Path) -> io::Result<File> {
    let entry = Entry::at(path)?;
    match &entry.found {
        None => entry.folder.create_new(&entry.name),
        Some(found) if found.is_symlink() => entry.open(OFlags::WRONLY | OFlags::TRUNC),
        Some(found) if !found.is_file() => entry.open(OFlags::WRONLY),
        Some(found) if is_our_unshared_file(found) => {
            let file = entry.open(OFlags::WRONLY)?;
            // Not every file system has modes.
            let _ = fchmod(&file, Mode::RUSR | Mode::WUSR);
            file.set_len(0).map(|()| file)
        }
        // Writing into it would show its owner the contents, or change a file that has other names.
        Some(_) => {
            entry.folder.remove(&entry.name).and_then(|()| entry.folder.create_new(&entry.name))
        }
    }
}

/// Where output goes, so that an earlier file is not replaced until the new one is complete.
pub enum Destination {
    /// A regular file, which has a temporary name until it is published.
    Draft(Draft),
    /// A device, a pipe, or an open file that /proc links to, as `/dev/stdout` does.
    InPlace,
}

impl Destination {
    /// Opens `path` for writing. If it is a link, the link stays and its target gets replaced.
    pub fn open(path: &Path) -> io::Result<(Self, File)> {
        let entry = Entry::at(path)?;
        match &entry.found {
            Some(found) if !found.is_file() => {
                Ok((Self::InPlace, entry.open(OFlags::WRONLY | OFlags::TRUNC)?))
            }
            _ => Self::draft(&entry.folder, &entry.name),
        }
    }

    /// Creates a draft that will replace `path` itself, even if that is a link or a device.
    pub fn beside(path: &Path) -> io::Result<(Self, File)> {
        let (folder, name) = Walk::default().split(None, path)?;
        Self::draft(&folder, &name)
    }

    fn draft(folder: &Folder, name: &OsStr) -> io::Result<(Self, File)> {
        Draft::new(folder, name).map(|(draft, file)| (Self::Draft(draft), file))
    }

    /// Gives a draft its final name. Call it once everything has been written.
    pub fn publish(self) -> io::Result<()> {
        match self {
            Self::Draft(draft) => draft.publish(),
            Self::InPlace => Ok(()),
        }
    }
}

fn is_our_unshared_file(found: &Metadata) -> bool {
    found.is_file() && is_ours(found) && found.nlink() == 1
}

impl Entry {
    fn at(path: &Path) -> io::Result<Self> {
        Walk::default().find(None, path)
    }

    /// Opens the file, and checks that it is still the one that was inspected.
    fn open(&self, flags: OFlags) -> io::Result<File> {
        let Some(found) = &self.found else { return Err(rustix::io::Errno::NOENT.into()) };
        if found.is_symlink() {
            return self.folder.open_through_link(&self.name, flags);
        } else if found.file_type().is_fifo() && is_planted(found, &self.folder.handle.metadata()?)
        {
            return Err(refusal(format!("it is a FIFO of another user's (uid {})", found.uid())));
        }
        let file = self.folder.open_with(&self.name, flags)?;
        let identity = |it: &Metadata| (it.dev(), it.ino(), it.uid());
        match identity(&file.metadata()?) == identity(found) {
            true => Ok(file),
            false => Err(io::Error::other("it was replaced while being opened")),
        }
    }
}
