//! Follows a path a step at a time, since the kernel would follow anyone's links.

use crate::Folder;
use crate::owners::{could_be_changed, is_planted, is_sudoer, is_writable_only_by_root, refusal};
use rustix::fs::{Mode, OFlags, PROC_SUPER_MAGIC, fchmod, fstatfs, mkdirat, readlinkat};
use rustix::io::Errno;
use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

/// The kernel's own limit on the links in one path.
const MAX_LINKS: u32 = 40;
const FOLDER: OFlags = OFlags::PATH.union(OFlags::DIRECTORY);

/// The state of resolving one path.
#[derive(Default)]
pub struct Walk {
    /// The mode for folders that are missing, if they are to be made.
    pub create_mode: Option<u32>,
    /// Refuses to pass through a folder that anyone but root could change.
    pub requires_root_folders: bool,
    /// How many links have been followed so far.
    pub links: u32,
}

/// The last component of a resolved path.
pub struct Entry {
    pub folder: Folder,
    pub name: OsString,
    /// The entry's metadata, or `None` if it does not exist. It describes a link only where that is
    /// one of /proc's links to an open file.
    pub found: Option<Metadata>,
}

impl Walk {
    pub fn creating(mode: u32) -> Self {
        Self { create_mode: Some(mode), ..Self::default() }
    }

    /// Opens the folder at `path`, which is relative to `from` or else to the working directory.
    pub fn enter(&mut self, from: Option<Folder>, path: &Path) -> io::Result<Folder> {
        let start = |name: &str, path: &str| {
            let handle = rustix::fs::open(name, FOLDER | OFlags::CLOEXEC, Mode::empty())?;
            io::Result::Ok(Folder { handle: handle.into(), path: path.into() })
        };
        let mut folder = match from {
            _ if path.is_absolute() => start("/", "/")?,
            Some(folder) => folder,
            None => start(".", "")?,
        };
        for part in path.components() {
            if matches!(part, Component::Normal(_) | Component::ParentDir) {
                folder = self.step(folder, part.as_os_str())?;
            }
        }
        Ok(folder)
    }

    /// The folder that holds a path's last name, and that name.
    pub fn split(&mut self, from: Option<Folder>, path: &Path) -> io::Result<(Folder, OsString)> {
        match path.parent().zip(path.file_name()) {
            Some((parent, name)) if !path.as_os_str().as_bytes().ends_with(b"/") => {
                Ok((self.enter(from, parent)?, name.into()))
            }
            _ if path == Path::new("") => Err(Errno::NOENT.into()),
            _ => Ok((self.enter(from, path)?, ".".into())),
        }
    }

    /// Resolves `path` to its last entry, and follows that too if it is a link.
    pub fn find(&mut self, from: Option<Folder>, path: &Path) -> io::Result<Entry> {
        let (folder, name) = self.split(from, path)?;
        let found = folder.inspect(&name)?;
        if let Some((link, _)) = found.as_ref().filter(|(_, found)| found.is_symlink())
            && let Some(target) = self.read_link(&folder, &name, link)?
        {
            return self.find(Some(folder), &target);
        }
        Ok(Entry { folder, name, found: found.map(|(_, found)| found) })
    }

    fn step(&mut self, folder: Folder, name: &OsStr) -> io::Result<Folder> {
        if self.requires_root_folders && !is_writable_only_by_root(&folder.handle.metadata()?) {
            return Err(could_be_changed(&folder.path));
        }
        let handle = match (folder.open_with(name, FOLDER), self.create_mode) {
            (Err(error), Some(mode)) if error.kind() == ErrorKind::NotFound => {
                make(&folder, name, Mode::from_raw_mode(mode))?
            }
            (Err(error), _) if error.kind() == ErrorKind::NotADirectory => {
                let found = folder.inspect(name)?.filter(|(_, found)| found.is_symlink());
                match self.read_link(&folder, name, &found.ok_or(error)?.0)? {
                    Some(target) => return self.enter(Some(folder), &target),
                    None => folder.open_through_link(name, FOLDER)?,
                }
            }
            (opened, _) => opened?,
        };
        Ok(Folder { handle, path: folder.path.join(name) })
    }

    /// Returns a link's target, or refuses a planted link. `None` stands for a link in /proc, which
    /// only the kernel can follow.
    fn read_link(
        &mut self,
        folder: &Folder,
        name: &OsStr,
        link: &File,
    ) -> io::Result<Option<PathBuf>> {
        let found = link.metadata()?;
        if is_planted(&found, &folder.handle.metadata()?)
            || (self.requires_root_folders && is_sudoer(found.uid()))
        {
            let path = folder.path.join(name);
            let owner = found.uid();
            let path = path.display();
            return Err(refusal(format!("{path} is a link of another user's (uid {owner})")));
        }
        self.links += 1;
        if self.links > MAX_LINKS {
            return Err(Errno::LOOP.into());
        } else if fstatfs(link)?.f_type == PROC_SUPER_MAGIC {
            return Ok(None);
        }
        Ok(Some(OsString::from_vec(readlinkat(link, "", [])?.into_bytes()).into()))
    }
}

fn make(parent: &Folder, name: &OsStr, mode: Mode) -> io::Result<File> {
    let made = mkdirat(&parent.handle, name, mode);
    if made == Err(Errno::EXIST) {
        return parent.open_with(name, FOLDER);
    }
    made?;
    let handle = parent.open_with(name, OFlags::RDONLY | OFlags::DIRECTORY)?;
    // The umask may have cleared some bits. Not every file system has modes.
    let _ = fchmod(&handle, mode);
    Ok(handle)
}
