//! A folder's contents, in memory.

use crate::wire::wire_fields;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io::{ErrorKind, Result};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

const KIND: u32 = 0o170000;
const FOLDER: u32 = 0o040000;
const FILE: u32 = 0o100000;
const LINK: u32 = 0o120000;

#[derive(Clone, Debug, PartialEq)]
struct Entry {
    path: PathBuf,
    mode: u32,
    /// A file's bytes, or a link's target.
    contents: Vec<u8>,
}
wire_fields!(Entry: path, mode, contents);

/// Files, folders and symbolic links, each folder before what it holds.
#[derive(Debug, Default, PartialEq)]
pub struct Tree {
    entries: Vec<Entry>,
}
wire_fields!(Tree: entries);

/// The files that were removed, added or changed between two [`Tree`]s.
#[derive(Default)]
pub struct Changes {
    removed: Vec<PathBuf>,
    written: Tree,
}
wire_fields!(Changes: removed, written);

impl Tree {
    /// Reads everything below `root` for which `wanted` holds. That is given paths relative to
    /// `root`.
    pub fn read(root: &Path, wanted: impl Fn(&Path) -> bool) -> Result<Self> {
        let mut entries = Vec::new();
        let mut folders = vec![PathBuf::new()];
        while let Some(folder) = folders.pop() {
            for child in fs::read_dir(root.join(&folder))? {
                let path = folder.join(child?.file_name());
                if !wanted(&path) {
                    continue;
                }
                // Another command may be replacing it.
                let Some(entry) = unless_absent(Entry::read(root, path))?.flatten() else {
                    continue;
                };
                folders.extend((entry.mode & KIND == FOLDER).then(|| entry.path.clone()));
                entries.push(entry);
            }
        }
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(Self { entries })
    }

    /// Writes the entries below `root`, replacing files of the same names.
    pub fn write(&self, root: &Path) -> Result<()> {
        self.entries.iter().try_for_each(|entry| entry.write(root))
    }

    /// Returns the changes that turn `before` into this tree.
    pub fn changes_since(mut self, before: &Self) -> Changes {
        let mut old: HashMap<_, _> =
            before.entries.iter().map(|entry| (&entry.path, entry)).collect();
        self.entries.retain(|entry| old.remove(&entry.path) != Some(entry));
        let mut removed: Vec<_> = old.into_keys().cloned().collect();
        // A folder has to be emptied first.
        removed.sort_by(|a, b| b.cmp(a));
        Changes { removed, written: self }
    }
}

impl Changes {
    /// Makes these changes in the folder `root`.
    pub fn apply(&self, root: &Path) -> Result<()> {
        for path in self.removed.iter().map(|path| root.join(path)) {
            let is_folder = path.is_dir() && !path.is_symlink();
            unless_absent(if is_folder { fs::remove_dir(path) } else { fs::remove_file(path) })?;
        }
        self.written.write(root)
    }
}

impl Entry {
    /// Returns `None` for a socket, a pipe or a device.
    fn read(root: &Path, path: PathBuf) -> Result<Option<Self>> {
        let full = root.join(&path);
        let mode = full.symlink_metadata()?.mode();
        let contents = match mode & KIND {
            FOLDER => Vec::new(),
            FILE => fs::read(full)?,
            LINK => fs::read_link(full)?.into_os_string().into_vec(),
            _ => return Ok(None),
        };
        Ok(Some(Self { path, mode, contents }))
    }

    fn write(&self, root: &Path) -> Result<()> {
        let path = root.join(&self.path);
        if self.mode & KIND == FOLDER {
            return fs::create_dir_all(path);
        }
        // The old file may be running, so it is unlinked first, as a linker would do.
        unless_absent(fs::remove_file(&path))?;
        if self.mode & KIND == LINK {
            return symlink(OsStr::from_bytes(&self.contents), path);
        }
        fs::write(&path, &self.contents)?;
        fs::set_permissions(path, Permissions::from_mode(self.mode & 0o777))
    }
}

fn unless_absent<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Wire;

    fn tree(files: &[(&str, &str)]) -> Tree {
        let entry = |&(path, text): &(&str, &str)| Entry {
            path: path.into(),
            mode: FILE,
            contents: text.into(),
        };
        Tree { entries: files.iter().map(entry).collect() }
    }

    #[test]
    fn only_what_differs_is_sent() {
        let before = tree(&[("changed", "1"), ("gone", "1"), ("same", "1")]);
        let after = tree(&[("changed", "2"), ("new", "1"), ("same", "1")]);
        let mut bytes = Vec::new();
        after.changes_since(&before).put(&mut bytes);
        let changes = Changes::take(&mut &bytes[..]).unwrap();
        assert_eq!(changes.removed, [PathBuf::from("gone")]);
        assert_eq!(changes.written, tree(&[("changed", "2"), ("new", "1")]));
    }
}
