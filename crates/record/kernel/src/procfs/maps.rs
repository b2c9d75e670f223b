//! `/proc/PID/maps`: what a process has mapped, and how to reach the files behind that.

use super::task::entries;
use super::{Task, live_thread};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// A snapshot of a process's mappings.
#[derive(Default)]
pub struct Maps(Vec<u8>);

/// One mapping.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MapEntry<'a> {
    /// The addresses that it covers.
    pub range: Range<u64>,
    /// Its permissions as the kernel prints them, such as `r-xp`.
    permissions: &'a str,
    /// The file offset of its first byte.
    pub offset: u64,
    /// The major number of the device that the file is on.
    pub device_major: u32,
    /// The minor number of that device.
    pub device_minor: u32,
    /// The file's inode number, the id of a System V segment, or 0 for anonymous memory.
    pub inode: u64,
    /// The file's path, which ends in ` (deleted)` if it has been; a name such as `[vdso]`; or empty.
    pub path: &'a Path,
}

impl Maps {
    /// Reads them through one of the process's threads.
    pub fn of(tid: u32) -> io::Result<Self> {
        fs::read(Task::Id(tid).path("maps")).map(Self)
    }

    /// The mappings, in order of address.
    pub fn entries(&self) -> impl Iterator<Item = MapEntry<'_>> {
        self.0.split(|&byte| byte == b'\n').filter_map(MapEntry::parse)
    }
}

impl<'a> MapEntry<'a> {
    fn parse(line: &'a [u8]) -> Option<Self> {
        let mut columns = line.splitn(6, |&byte| byte == b' ');
        let mut next = || str::from_utf8(columns.next()?).ok();
        let hex = |digits| u64::from_str_radix(digits, 16).ok();
        let (start, end) = next()?.split_once('-')?;
        let permissions = next()?;
        let offset = hex(next()?)?;
        let (major, minor) = next()?.split_once(':')?;
        let inode = next()?.parse().ok()?;
        let path = columns.next().unwrap_or_default().trim_ascii_start();
        Some(Self {
            range: hex(start)?..hex(end)?,
            permissions,
            offset,
            device_major: hex(major)? as u32,
            device_minor: hex(minor)? as u32,
            inode,
            path: Path::new(OsStr::from_bytes(path)),
        })
    }

    /// Whether the process may run code in it.
    pub fn is_executable(&self) -> bool {
        self.permissions.contains('x')
    }

    /// Whether other processes that map the same file see what is written to it.
    pub fn is_shared(&self) -> bool {
        self.permissions.ends_with('s')
    }

    fn is_shm_segment(&self, name: &str, id: i32) -> bool {
        u64::try_from(id) == Ok(self.inode)
            && self.path.as_os_str().as_bytes().starts_with(name.as_bytes())
    }
}

/// Whether the thread has `file` mapped as private, read-only code. It may say no in error, on a
/// file system that gives one file two identities.
pub fn has_code_mapped(tid: u32, file: &File) -> bool {
    let Ok(metadata) = file.metadata() else { return false };
    Maps::of(tid).unwrap_or_default().entries().any(|entry| {
        entry.permissions == "r-xp"
            && entry.inode == metadata.ino()
            && entry.device_major == libc::major(metadata.dev())
            && entry.device_minor == libc::minor(metadata.dev())
    })
}

/// Whether the process has mapped the System V shared memory segment with that key and id.
pub fn has_shm_segment(pid: u32, key: i32, id: i32) -> bool {
    let name = format!("/SYSV{key:08x}");
    let maps = Maps::of(live_thread(pid)).unwrap_or_default();
    maps.entries().any(|entry| entry.is_shm_segment(&name, id))
}

/// Other paths that may lead to the file that the thread has mapped from `path` at `range`. They
/// reach one that is in another mount namespace, deleted, or a memfd. Some lead to other files, so
/// the caller has to check each. Folders are listed only if the iterator gets that far.
pub fn paths_to_mapped_file(
    tid: u32,
    path: &Path,
    range: Range<u64>,
) -> impl Iterator<Item = PathBuf> + use<> {
    let task = Task::Id(tid);
    let mut in_its_root = task.path("root");
    in_its_root.as_mut_os_string().push(path);
    // The loader splits a mapping after the kernel has reported it, which changes its name in
    // `map_files`. So every link there is looked at too.
    let path = path.to_owned();
    let links = ["map_files", "fd"].into_iter().flat_map(move |folder| entries(task.path(folder)));
    let links = links.map(|entry| entry.path()).filter(move |link| {
        fs::read_link(link).is_ok_and(|target| {
            target.as_os_str().as_bytes().starts_with(path.as_os_str().as_bytes())
        })
    });
    [in_its_root, task.map_file(range), task.path("exe")].into_iter().chain(links)
}

impl Task {
    /// The link to the file behind the mapping with exactly that range. Only root can open it.
    pub fn map_file(self, range: Range<u64>) -> PathBuf {
        self.path(&format!("map_files/{:x}-{:x}", range.start, range.end))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_keeps_its_spaces_and_its_bytes() {
        let line = b"7f00-7f80 r-xp 00002000 103:1a2 5000000000     /a b/\xff.so (deleted)";
        let expected = MapEntry {
            range: 0x7f00..0x7f80,
            permissions: "r-xp",
            offset: 0x2000,
            device_major: 0x103,
            device_minor: 0x1a2,
            inode: 5_000_000_000,
            path: Path::new(OsStr::from_bytes(b"/a b/\xff.so (deleted)")),
        };
        assert!(expected.is_executable() && !expected.is_shared());
        assert_eq!(MapEntry::parse(line), Some(expected));
    }

    #[test]
    fn anonymous_memory_has_no_path_and_a_damaged_line_is_skipped() {
        let maps = Maps(b"10-20 rw-p 0 00:00 0 \n20-30 rw-p 0\n30-40 rw-s 0 00:00 0\n".into());
        let found = maps.entries().map(|it| (it.range.start, it.is_shared(), it.path.as_os_str()));
        assert_eq!(Vec::from_iter(found), [(0x10, false, "".as_ref()), (0x30, true, "".as_ref())]);
    }

    #[test]
    fn a_segment_needs_both_its_key_and_its_id() {
        let entry = MapEntry::parse(b"10-20 rw-s 0 00:01 7    /SYSV0000beef (deleted)").unwrap();
        assert!(entry.is_shm_segment("/SYSV0000beef", 7));
        assert!(!entry.is_shm_segment("/SYSV0000beef", 8));
        assert!(!entry.is_shm_segment("/SYSV0000f00d", 7));
    }
}
