//! Decides whose files, links and folders are trusted.

use rustix::process::geteuid;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{env, io};

const WRITABLE_BY_ALL: u32 = 0o002;
const WRITABLE_BY_OTHERS: u32 = 0o022;
const STICKY: u32 = 0o1000;

/// Whether the effective user is root.
pub fn is_root() -> bool {
    geteuid().is_root()
}

pub(crate) fn is_ours(found: &Metadata) -> bool {
    found.uid() == geteuid().as_raw()
}

/// Whether `user` is the one who started this process through sudo.
pub(crate) fn is_sudoer(user: u32) -> bool {
    user != 0 && is_root() && env::var("SUDO_UID").is_ok_and(|id| id.parse() == Ok(user))
}

fn is_trusted(user: u32) -> bool {
    user == 0 || user == geteuid().as_raw() || is_sudoer(user)
}

/// In a user namespace, the machine's own root shows as an id that the namespace does not map.
fn is_outside_namespace(user: u32) -> bool {
    let holds_user = |line: &str| {
        let numbers: Vec<u64> = line.split_whitespace().flat_map(str::parse).collect();
        matches!(numbers[..], [first, _, count] if (first..first + count).contains(&user.into()))
    };
    fs::read_to_string("/proc/self/uid_map").is_ok_and(|map| !map.lines().any(holds_user))
}

pub(crate) fn refusal(message: String) -> io::Error {
    io::Error::new(io::ErrorKind::PermissionDenied, message)
}

/// Whether another user may have planted a link or a FIFO for us to open. For an ordinary user this
/// is the rule of the sysctl `fs.protected_symlinks`, which may be off.
pub(crate) fn is_planted(found: &Metadata, folder: &Metadata) -> bool {
    let owner = found.uid();
    let is_shared = folder.mode() & WRITABLE_BY_ALL != 0;
    if is_trusted(owner) {
        false
    } else if is_root() {
        is_shared || !is_outside_namespace(owner)
    } else {
        is_shared && owner != folder.uid()
    }
}

/// Whether only root and its group can replace what root has put in a folder.
pub(crate) fn is_writable_only_by_root(folder: &Metadata) -> bool {
    let strangers = if folder.gid() == 0 { WRITABLE_BY_ALL } else { WRITABLE_BY_OTHERS };
    (folder.uid() == 0 || is_outside_namespace(folder.uid()))
        && (folder.mode() & strangers == 0 || folder.mode() & STICKY != 0)
}

pub(crate) fn is_writable_only_by_us(found: &Metadata) -> bool {
    is_ours(found) && found.mode() & WRITABLE_BY_OTHERS == 0
}

/// Fails if anyone but a trusted user or one of `authors` could have written the file.
pub fn check_author(file: &Metadata, authors: &[u32]) -> io::Result<()> {
    if !is_trusted(file.uid()) && !authors.contains(&file.uid()) {
        Err(refusal(format!("it belongs to another user (uid {})", file.uid())))
    } else if file.is_file() && file.mode() & WRITABLE_BY_ALL != 0 {
        Err(refusal("any user can change it".into()))
    } else {
        Ok(())
    }
}

pub(crate) fn could_be_changed(path: &Path) -> io::Error {
    refusal(format!("another user could change {}", path.display()))
}
