//! The numbers and layouts of the kernel's tracepoints.

use rustix::fs::{Mode, OFlags, open, openat};
use rustix::mount::{FsMountFlags, FsOpenFlags, MountAttrFlags, fsconfig_create, fsmount, fsopen};
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;

pub struct Tracepoint {
    pub id: u64,
    format: String,
}

/// Where it is not mounted, as in a container, root can have a mount that is attached nowhere.
fn root() -> io::Result<OwnedFd> {
    let mounted =
        open("/sys/kernel/tracing/events/..", OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
    Ok(mounted.or_else(|_| {
        let context = fsopen("tracefs", FsOpenFlags::FSOPEN_CLOEXEC)?;
        fsconfig_create(&context)?;
        fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::MOUNT_ATTR_RDONLY)
    })?)
}

/// A tracepoint's fields number threads as the first pid namespace does.
pub fn has_our_pids() -> bool {
    const FIRST_NAMESPACE: u64 = 0xefff_fffc;
    std::fs::metadata("/proc/self/ns/pid").is_ok_and(|namespace| namespace.ino() == FIRST_NAMESPACE)
}

impl Tracepoint {
    /// `name` is as in `sched/sched_wakeup`. None without the right to read about it.
    pub fn find(name: &str) -> Option<Self> {
        let path = format!("events/{name}/format");
        let file =
            openat(root().ok()?, path, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty()).ok()?;
        let format = io::read_to_string(File::from(file)).ok()?;
        let id = format.lines().find_map(|line| line.strip_prefix("ID: ")?.parse().ok())?;
        Some(Self { id, format })
    }

    /// In its records' raw bytes.
    pub fn offset_of(&self, field: &str) -> Option<u16> {
        let (_, rest) = self.format.split_once(&format!(" {field};\toffset:"))?;
        rest.split(';').next()?.parse().ok()
    }
}
