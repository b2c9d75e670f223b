//! What `/proc` says about threads.

use std::fmt::Display;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;

pub struct Status {
    pub pid: u32,
    pub parent: u32,
    /// The thread that traces it, or 0.
    pub tracer: u32,
    pub has_ended: bool,
}

impl Status {
    pub fn of(tid: u32) -> Option<Self> {
        // A thread's name need not be UTF-8.
        let bytes = fs::read(format!("/proc/{tid}/status")).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let field = |name| text.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
        let number = |name| field(name)?.parse().ok();
        Some(Self {
            pid: number("Tgid:")?,
            parent: number("PPid:")?,
            tracer: number("TracerPid:")?,
            has_ended: field("State:")?.starts_with(['Z', 'X']),
        })
    }
}

/// Oldest first.
pub fn threads(pid: u32) -> Vec<u32> {
    let entries = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// Whether a thread that is stopped on its way out leaves the rest of its process running.
pub fn exits_alone(tid: u32) -> bool {
    let call = fs::read_to_string(format!("/proc/{tid}/syscall")).unwrap_or_default();
    let number = call.split(' ').next().and_then(|number| number.parse().ok());
    number.is_none_or(|number: libc::c_long| number == libc::SYS_exit)
}

/// It may say no in error, on a file system that gives one file two identities.
pub fn maps_code_of(tid: u32, file: &File) -> bool {
    let Ok(about) = file.metadata() else { return false };
    let (major, minor) = (libc::major(about.dev()), libc::minor(about.dev()));
    let identity = format!(" {major:02x}:{minor:02x} {} ", about.ino());
    let maps = fs::read(format!("/proc/{tid}/maps")).unwrap_or_default();
    let is_code = |line: &str| line.contains(" r-xp ") && line.contains(&identity);
    String::from_utf8_lossy(&maps).lines().any(is_code)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PidNamespace {
    /// As the kernel encodes it for itself.
    pub device: u64,
    pub inode: u64,
}

impl PidNamespace {
    pub fn of(thread: impl Display) -> io::Result<Self> {
        let about = fs::metadata(format!("/proc/{thread}/ns/pid"))?;
        let device = libc::major(about.dev()) << 20 | libc::minor(about.dev());
        Ok(Self { device: device.into(), inode: about.ino() })
    }

    pub fn is_first(self) -> bool {
        self.inode == 0xEFFF_FFFC
    }
}
