//! The hierarchy of cgroups that perf events go by.

use super::Task;
use super::task::{entries, read_text};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// One cgroup, as it is now.
pub struct Cgroup {
    /// The inode number of its folder.
    pub inode: u64,
    /// Its path from the root of the hierarchy.
    pub path: PathBuf,
    /// The threads that are in it, and not below it.
    pub threads: Vec<u32>,
}

#[derive(Debug, PartialEq)]
struct Mount {
    /// The cgroup that is mounted.
    root: PathBuf,
    point: PathBuf,
    is_version_1: bool,
}

/// Perf events go by version 2, unless their controller has been given to version 1.
fn mounts(mountinfo: &str) -> Vec<Mount> {
    let parse = |line: &str| {
        let (own, filesystem) = line.split_once(" - ")?;
        let is_version_1 = filesystem.starts_with("cgroup ")
            && filesystem.split([' ', ',']).any(|it| it == "perf_event");
        let mut paths = own
            .split(' ')
            .skip(3)
            .map(|path| path.replace("\\040", " ").replace("\\134", "\\").into());
        let mount = Mount { root: paths.next()?, point: paths.next()?, is_version_1 };
        (is_version_1 || filesystem.starts_with("cgroup2 ")).then_some(mount)
    };
    let mut mounts: Vec<_> = mountinfo.lines().filter_map(parse).collect();
    let uses_version_1 = mounts.iter().any(|mount| mount.is_version_1);
    mounts.retain(|mount| mount.is_version_1 == uses_version_1);
    mounts
}

fn own_mounts() -> Vec<Mount> {
    mounts(&Task::OwnProcess.read_text("mountinfo").unwrap_or_default())
}

/// Where the hierarchy is mounted, if it is.
pub fn cgroup_root() -> Option<PathBuf> {
    Some(own_mounts().into_iter().min_by_key(|mount| mount.root.components().count())?.point)
}

/// The cgroup at `folder` and all below it. It is `None` if that is not in the hierarchy.
pub fn cgroups_below(folder: &Path) -> io::Result<Option<Vec<Cgroup>>> {
    let folder = folder.canonicalize()?;
    let Some(mount) = own_mounts().into_iter().rfind(|it| folder.starts_with(&it.point)) else {
        return Ok(None);
    };
    let list = if mount.is_version_1 { "tasks" } else { "cgroup.threads" };
    let mut cgroups = Vec::new();
    let mut unread = vec![folder];
    while let Some(folder) = unread.pop() {
        // It may have been removed since it was listed.
        let Ok(metadata) = folder.metadata() else { continue };
        let below_mount = folder.components().skip(mount.point.components().count());
        let threads = read_text(folder.join(list)).unwrap_or_default();
        cgroups.push(Cgroup {
            inode: metadata.ino(),
            path: mount.root.components().chain(below_mount).collect(),
            threads: threads.lines().filter_map(|tid| tid.parse().ok()).collect(),
        });
        let children = entries(folder).filter(|it| it.file_type().is_ok_and(|it| it.is_dir()));
        unread.extend(children.map(|child| child.path()));
    }
    Ok(Some(cgroups))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_counts_only_if_it_has_the_controller() {
        let mut text = "1 0 0:1 /a /my\\040cg rw shared:1 - cgroup2 none rw\n\
                        2 0 0:2 / /cpu rw - cgroup cgroup rw,cpu\n"
            .to_owned();
        assert_eq!(
            mounts(&text),
            [Mount { root: "/a".into(), point: "/my cg".into(), is_version_1: false }]
        );
        text += "3 0 0:3 / /perf rw - cgroup cgroup rw,perf_event\n";
        assert_eq!(
            mounts(&text),
            [Mount { root: "/".into(), point: "/perf".into(), is_version_1: true }]
        );
    }
}
