//! The ids and layouts of the kernel's tracepoints, from tracefs.

use rustix::fs::{Mode, OFlags, open, openat};
use rustix::mount::{FsMountFlags, FsOpenFlags, MountAttrFlags, fsconfig_create, fsmount, fsopen};
use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;

/// One of the kernel's tracepoints. Its fields number threads as the initial pid namespace does.
pub struct Tracepoint {
    /// The `config` of a perf event on it.
    pub id: u64,
    /// The text that describes its fields.
    pub format: String,
}

/// Opens the root of tracefs. Where it is not mounted, as in a container, root can make a mount
/// that is attached nowhere.
fn root() -> io::Result<OwnedFd> {
    let mounted =
        open("/sys/kernel/tracing/events/..", OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
    Ok(mounted.or_else(|_| {
        let context = fsopen("tracefs", FsOpenFlags::FSOPEN_CLOEXEC)?;
        fsconfig_create(&context)?;
        fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::MOUNT_ATTR_RDONLY)
    })?)
}

fn read(path: &str) -> io::Result<String> {
    let file = openat(root()?, path, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?;
    io::read_to_string(File::from(file))
}

impl Tracepoint {
    /// Looks up a name such as `sched/sched_wakeup`. Returns `None` if there is no such tracepoint,
    /// or we may not read tracefs.
    pub fn find(name: &str) -> Option<Self> {
        Self::parse(read(&format!("events/{name}/format")).ok()?)
    }

    /// Every tracepoint's name, in the form `sched:sched_wakeup`, and sorted.
    pub fn names() -> io::Result<Vec<String>> {
        let listed = read("available_events")?;
        Ok(BTreeSet::from_iter(listed.lines()).into_iter().map(Into::into).collect())
    }

    fn parse(format: String) -> Option<Self> {
        let id = format.lines().find_map(|line| line.strip_prefix("ID: ")?.parse().ok())?;
        Some(Self { id, format })
    }

    /// The offset of a field in a sample's raw bytes, or `None` if there is no such field.
    pub fn offset_of(&self, field: &str) -> Option<u16> {
        let (_, rest) = self.format.split_once(&format!(" {field};\toffset:"))?;
        rest.split(';').next()?.parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_found_by_its_whole_name() {
        let format = "name: sched_wakeup\nID: 318\nformat:\n\
                      \tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\
                      \tfield:pid_t pid;\toffset:24;\tsize:4;\tsigned:1;\n";
        let tracepoint = Tracepoint::parse(format.into()).unwrap();
        assert_eq!(tracepoint.id, 318);
        assert_eq!(tracepoint.offset_of("pid"), Some(24));
        assert_eq!(tracepoint.offset_of("prio"), None);
    }
}
