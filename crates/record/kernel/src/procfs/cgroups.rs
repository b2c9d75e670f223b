//! The hierarchy of cgroups that perf events go by.

use super::Task;
use super::task::{entries, read_text};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// One cgroup, as it is now.
pub struct Cgroup {
    /// The inode number of its folder.
    pub inode: u64,
    /// Its path from the root of the hierarchy.
    pub path: PathBuf,
    /// The threads that are in it, and not below it, where those are listed.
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

/// A folder of the hierarchy, where it is mounted.
pub struct CgroupFolder {
    folder: PathBuf,
    mount: Mount,
}

impl CgroupFolder {
    /// Returns `None` if that folder is not in the hierarchy.
    pub fn at(folder: &Path) -> Option<Self> {
        let folder = folder.canonicalize().ok().filter(|it| it.is_dir())?;
        let mount = own_mounts().into_iter().rfind(|it| folder.starts_with(&it.point))?;
        Some(Self { folder, mount })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.folder
    }

    /// Returns `None` if the folder has been removed.
    fn describe(&self, folder: &Path) -> Option<Cgroup> {
        let below_mount = folder.components().skip(self.mount.point.components().count());
        let path = self.mount.root.components().chain(below_mount).collect();
        Some(Cgroup { inode: folder.metadata().ok()?.ino(), path, threads: Vec::new() })
    }

    /// This cgroup and all below it.
    pub fn subtree(&self) -> Vec<Cgroup> {
        let list = if self.mount.is_version_1 { "tasks" } else { "cgroup.threads" };
        let mut cgroups = Vec::new();
        let mut unread = vec![self.folder.clone()];
        while let Some(folder) = unread.pop() {
            let threads = read_text(folder.join(list)).unwrap_or_default();
            let threads = threads.lines().filter_map(|tid| tid.parse().ok()).collect();
            cgroups.extend(self.describe(&folder).map(|cgroup| Cgroup { threads, ..cgroup }));
            let children = entries(folder).filter(|it| it.file_type().is_ok_and(|it| it.is_dir()));
            unread.extend(children.map(|child| child.path()));
        }
        cgroups
    }

    /// The cgroup of the same mount that a thread is in now, without its threads.
    pub fn cgroup_of(&self, tid: u32) -> Option<Cgroup> {
        let wanted = if self.mount.is_version_1 { "perf_event" } else { "" };
        let memberships = Task::thread(tid).read_text("cgroup")?;
        let path = memberships.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            controllers.split(',').any(|it| it == wanted).then_some(path)
        })?;
        self.describe(&self.mount.point.join(Path::new(path).strip_prefix(&self.mount.root).ok()?))
    }

    /// This cgroup's inode number, if perf events may give it for threads that are below it. They
    /// do so until the root has first enabled a controller.
    pub fn inode_that_may_hide_others(&self) -> Option<u64> {
        let enabled = read_text(self.folder.join("cgroup.subtree_control"))?;
        Some(self.describe(&self.folder)?.inode).filter(|_| enabled.trim().is_empty())
    }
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
