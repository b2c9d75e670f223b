//! A folder that is held open, so that nobody can swap it for another.

use crate::owners::{could_be_changed, is_ours_alone, is_root};
use crate::walk::Walk;
use rustix::fs::{AtFlags, Dir, Mode, OFlags, openat, renameat, unlinkat};
use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub struct Folder {
    pub(crate) handle: File,
    pub(crate) path: PathBuf,
}

impl Folder {
    pub fn at(path: &Path) -> io::Result<Self> {
        Walk::default().enter(None, path)
    }

    /// Folders that are missing are made, for their user alone.
    pub fn make(path: &Path) -> io::Result<Self> {
        Walk::making(0o700).enter(None, path)
    }

    /// The same, for what anyone may read.
    pub fn make_public(path: &Path) -> io::Result<Self> {
        Walk::making(0o755).enter(None, path)
    }

    /// A folder in which no other user can plant a file. If it is missing, it is made with `mode`.
    /// For root, nobody else may be able to change a folder above it either.
    pub fn make_own(path: &Path, mode: u32) -> io::Result<Self> {
        let mut walk = Walk { only_through_roots: is_root(), ..Walk::making(mode) };
        let folder = walk.enter(None, &std::path::absolute(path)?)?;
        match is_ours_alone(&folder.handle.metadata()?) {
            true => Ok(folder),
            false => Err(could_be_changed(&folder.path)),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn names(&self) -> io::Result<Vec<OsString>> {
        let entries = Dir::new(self.open_with(".".as_ref(), OFlags::RDONLY)?)?;
        let names = entries.map(|it| Ok(OsStr::from_bytes(it?.file_name().to_bytes()).to_owned()));
        names.filter(|name| !matches!(name, Ok(name) if name == "." || name == "..")).collect()
    }

    /// A regular file, and not a link to one.
    pub fn open(&self, name: impl AsRef<OsStr>) -> io::Result<File> {
        // Opening a device can have side effects, and opening a FIFO can block.
        let is_file = self.open_with(name.as_ref(), OFlags::PATH)?.metadata()?.is_file();
        match is_file {
            true => self.open_with(name.as_ref(), OFlags::RDONLY | OFlags::NONBLOCK),
            false => Err(io::Error::other("not a regular file")),
        }
    }

    /// The same, if only we can have written it.
    pub fn open_own(&self, name: impl AsRef<OsStr>) -> io::Result<File> {
        let file = self.open(&name)?;
        match is_ours_alone(&file.metadata()?) {
            true => Ok(file),
            false => Err(could_be_changed(&self.path.join(name.as_ref()))),
        }
    }

    /// A private file, under a name that nothing has yet.
    pub fn create_new(&self, name: impl AsRef<OsStr>) -> io::Result<File> {
        self.open_with(name.as_ref(), OFlags::RDWR | OFlags::CREATE | OFlags::EXCL)
    }

    pub fn remove(&self, name: impl AsRef<OsStr>) -> io::Result<()> {
        Ok(unlinkat(&self.handle, name.as_ref(), AtFlags::empty())?)
    }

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

    /// Of the entry itself, even if it is a link.
    pub(crate) fn look_at(&self, name: &OsStr) -> io::Result<Option<(File, Metadata)>> {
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
