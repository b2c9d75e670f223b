//! A folder that is held open, so that nobody can swap it for another.

use crate::owners::{could_be_changed, is_root, is_writable_only_by_us};
use crate::walk::Walk;
use rustix::fs::{AtFlags, Dir, Mode, OFlags, openat, renameat, unlinkat};
use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// An open folder. Its methods take names of entries, and do not follow symbolic links.
pub struct Folder {
    pub(crate) handle: File,
    pub(crate) path: PathBuf,
}

impl Folder {
    /// Opens an existing folder, unless the path leads through a link that another user planted.
    pub fn at(path: &Path) -> io::Result<Self> {
        Walk::default().enter(None, path)
    }

    /// Opens a folder at the top of another process's root, which is a link in `/proc`. The folder itself
    /// may not be a link, since that would lead into our own root.
    pub fn in_root(root: &Path, name: &str) -> io::Result<Self> {
        let path = root.join(name);
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        Ok(Self { handle: rustix::fs::open(&path, flags, Mode::empty())?.into(), path })
    }

    /// Opens a folder, and creates any missing part of its path with mode 0700.
    pub fn make(path: &Path) -> io::Result<Self> {
        Walk::creating(0o700).enter(None, path)
    }

    /// Opens a folder, and creates any missing part of its path with mode 0755.
    pub fn make_public(path: &Path) -> io::Result<Self> {
        Walk::creating(0o755).enter(None, path)
    }

    /// Opens a folder in which no other user can plant a file, and creates it with `mode` if it is
    /// missing. For root, nobody else may be able to change a folder above it either.
    pub fn make_own(path: &Path, mode: u32) -> io::Result<Self> {
        let mut walk = Walk { requires_root_folders: is_root(), ..Walk::creating(mode) };
        let folder = walk.enter(None, &std::path::absolute(path)?)?;
        match is_writable_only_by_us(&folder.handle.metadata()?) {
            true => Ok(folder),
            false => Err(could_be_changed(&folder.path)),
        }
    }

    /// The path by which the folder was reached, with its links followed.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Lists the folder's entries, apart from `.` and `..`.
    pub fn names(&self) -> io::Result<Vec<OsString>> {
        let entries = Dir::new(self.open_with(".".as_ref(), OFlags::RDONLY)?)?;
        let names = entries.map(|it| Ok(OsStr::from_bytes(it?.file_name().to_bytes()).to_owned()));
        names.filter(|name| !matches!(name, Ok(name) if name == "." || name == "..")).collect()
    }

    /// Opens a regular file for reading. Anything else is refused, even a link to one.
    pub fn open(&self, name: impl AsRef<OsStr>) -> io::Result<File> {
        // Opening a device can have side effects, and opening a FIFO can block.
        let is_file = self.open_with(name.as_ref(), OFlags::PATH)?.metadata()?.is_file();
        match is_file {
            true => self.open_with(name.as_ref(), OFlags::RDONLY | OFlags::NONBLOCK),
            false => Err(io::Error::other("not a regular file")),
        }
    }

    /// Like [`Self::open`], but also refuses a file that another user owns or could have written.
    pub fn open_own(&self, name: impl AsRef<OsStr>) -> io::Result<File> {
        let file = self.open(&name)?;
        match is_writable_only_by_us(&file.metadata()?) {
            true => Ok(file),
            false => Err(could_be_changed(&self.path.join(name.as_ref()))),
        }
    }

    /// Creates a file with mode 0600. It fails if the name is taken.
    pub fn create_new(&self, name: impl AsRef<OsStr>) -> io::Result<File> {
        self.open_with(name.as_ref(), OFlags::RDWR | OFlags::CREATE | OFlags::EXCL)
    }

    /// Removes a file or a link.
    pub fn remove(&self, name: impl AsRef<OsStr>) -> io::Result<()> {
        Ok(unlinkat(&self.handle, name.as_ref(), AtFlags::empty())?)
    }

    /// Renames an entry within the folder, and replaces any that is called `to`.
    pub fn rename(&self, from: impl AsRef<OsStr>, to: impl AsRef<OsStr>) -> io::Result<()> {
        Ok(renameat(&self.handle, from.as_ref(), &self.handle, to.as_ref())?)
    }

    /// Gives `from` the first free name that is like `like`, with a number above `after`: for
    /// `trace.twr`, `trace-1.twr` and so on. Returns the number and the name.
    pub fn rename_to_numbered(
        &self,
        from: impl AsRef<OsStr>,
        like: &OsStr,
        after: u64,
    ) -> io::Result<(u64, OsString)> {
        let mut number = after;
        loop {
            number += 1;
            let mut name = Path::new(like).file_stem().unwrap_or_default().to_owned();
            name.push(format!("-{number}.twr"));
            // Not every file system can rename without replacing, so an empty file reserves the name.
            match self.create_new(&name) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => continue,
                reserved => drop(reserved?),
            }
            let renamed = self.rename(&from, &name).inspect_err(|_| drop(self.remove(&name)));
            return renamed.map(|()| (number, name));
        }
    }

    /// Returns an `O_PATH` handle and the metadata of the entry itself, even if it is a link.
    /// `None` means that there is no such entry.
    pub(crate) fn inspect(&self, name: &OsStr) -> io::Result<Option<(File, Metadata)>> {
        match self.open_with(name, OFlags::PATH) {
            Ok(handle) => handle.metadata().map(|found| Some((handle, found))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub(crate) fn open_with(&self, name: &OsStr, flags: OFlags) -> io::Result<File> {
        self.open_through_link(name, flags | OFlags::NOFOLLOW)
    }

    pub(crate) fn open_through_link(&self, name: &OsStr, flags: OFlags) -> io::Result<File> {
        let flags = flags | OFlags::CLOEXEC | OFlags::NOCTTY;
        Ok(openat(&self.handle, name, flags, Mode::RUSR | Mode::WUSR)?.into())
    }
}
