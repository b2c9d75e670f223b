//! Which namespaces a process is in, and what follows from that for its ids.

use super::{Status, Task};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

/// The kinds of namespace that the recorder cares about.
#[derive(Clone, Copy)]
pub enum NamespaceKind {
    /// It decides which System V segments can be attached.
    Ipc,
    /// It decides which files a path leads to.
    Mount,
    /// It decides how processes and threads are numbered.
    Pid,
}

impl NamespaceKind {
    fn link(self, task: Task) -> PathBuf {
        task.path(match self {
            Self::Ipc => "ns/ipc",
            Self::Mount => "ns/mnt",
            Self::Pid => "ns/pid",
        })
    }
}

/// The identity of a namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Namespace {
    /// The device number of nsfs, in the kernel's internal encoding, as BPF helpers take it.
    pub device: u64,
    /// The inode number, by which a namespace is usually named.
    pub inode: u64,
}

impl Namespace {
    /// The namespace of that kind that the task is in. This takes the right to debug the task.
    pub fn of(task: impl Into<Task>, kind: NamespaceKind) -> io::Result<Self> {
        let metadata = fs::metadata(kind.link(task.into()))?;
        let device = libc::major(metadata.dev()) << 20 | libc::minor(metadata.dev());
        Ok(Self { device: device.into(), inode: metadata.ino() })
    }

    /// Opens the task's namespace of that kind, for setns(2).
    pub fn open(task: impl Into<Task>, kind: NamespaceKind) -> io::Result<File> {
        File::open(kind.link(task.into()))
    }
}

/// Our pid namespace, or `None` if that is the host's, whose ids the kernel's tracepoints and BPF
/// helpers give.
pub fn nested_pid_namespace() -> Option<Namespace> {
    const PROC_PID_INIT_INO: u64 = 0xefff_fffc;
    let ours = Namespace::of(Task::OwnProcess, NamespaceKind::Pid).ok()?;
    (ours.inode != PROC_PID_INIT_INO).then_some(ours)
}

/// Whether the process is known to be in another namespace of that kind than the calling thread.
pub fn in_other_namespace(pid: u32, kind: NamespaceKind) -> bool {
    Namespace::of(pid, kind).is_ok_and(|theirs| {
        Namespace::of(Task::OwnThread, kind).is_ok_and(|ours| theirs.inode != ours.inode)
    })
}

/// The id that the thread has in its own pid namespace. Returns `None` if that namespace is ours.
pub fn id_in_own_namespace(tid: u32) -> Option<u32> {
    let ids = Status::of(tid)?.namespace_ids;
    let our_depth = Status::of(Task::OwnProcess).map_or(0, |ours| ours.namespace_ids.len());
    ids.get(our_depth.max(1)..)?.last().copied()
}

/// How many seccomp filters the first process of that process's container has. Returns 0 if the
/// process is in our own pid namespace.
pub fn container_seccomp_filters(pid: u32) -> u32 {
    let ancestors = std::iter::successors(Some(pid), |&pid| Some(Status::of(pid)?.parent));
    let first = ancestors.take_while(|&pid| id_in_own_namespace(pid).is_some()).last();
    first.and_then(Status::of).map_or(0, |status| status.seccomp.filters)
}
