//! A thread with namespaces of its own, from which one trial's processes start.
//!
//! They have a read-only Debian, a network with only loopback, and a `/tmp` in memory:
//!
//! | `work` | where the program runs, and what is compared afterwards |
//! | `home` | what it may write without that being compared |
//! | `kit` | `xtask/sweep` |
//! | `built` | what the program's `setup` made |
//! | `trial` | the program's output, and the recorder's |

use super::catalogue;
use crate::process::run;
use anyhow::{Context, Result};
use rustix::mount::{self, MountFlags, MountPropagationFlags, UnmountFlags};
use rustix::thread::{UnshareFlags, unshare_unsafe};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;

pub const WORK: &str = "/tmp/work";
pub const TRACEWRIGHT: &str = "/tmp/tracewright";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum User {
    Root = 0,
    Nobody = 65534,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    ReadOnly,
    Writable,
}

pub struct Mounts<'a> {
    pub root: &'a Path,
    pub built: &'a Path,
    pub executable: &'a Path,
    pub root_access: Access,
    pub built_access: Access,
}

/// Exists only on the thread that is inside.
pub struct Sandbox {
    user: User,
}

impl Sandbox {
    pub fn run<T: Send>(
        mounts: &Mounts,
        user: User,
        work: impl FnOnce(&Sandbox) -> Result<T> + Send,
    ) -> Result<T> {
        let inside = || {
            let sandbox = Self { user };
            sandbox.enter(mounts).context("cannot make the sandbox")?;
            work(&sandbox)
        };
        thread::scope(|scope| scope.spawn(inside).join()).expect("a trial does not panic")
    }

    fn enter(&self, mounts: &Mounts) -> Result<()> {
        use UnshareFlags as Flags;
        // SAFETY: the table of descriptors, which other threads rely on, stays shared.
        unsafe { unshare_unsafe(Flags::NEWNET | Flags::NEWNS | Flags::NEWIPC | Flags::NEWUTS) }?;
        // From here on, no mount reaches the host.
        mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
        rustix::system::sethostname(b"localhost")?;
        run(Command::new("ip").args(["link", "set", "lo", "up"]))?;

        let root = mounts.root;
        bind(root, root, mounts.root_access)?;
        for name in ["dev", "proc", "sys"] {
            mount::mount_bind_recursive(Path::new("/").join(name), root.join(name))?;
        }
        for name in ["tmp", "dev/shm"] {
            mount::mount("tmpfs", root.join(name), "tmpfs", MountFlags::empty(), None)?;
        }
        let tmp = root.join("tmp");
        for name in ["work", "home", "kit", "built", "trial"] {
            fs::create_dir(tmp.join(name))?;
            chown(tmp.join(name), Some(self.user as u32), Some(self.user as u32))?;
        }
        File::create(tmp.join("tracewright"))?;
        bind(mounts.executable, &tmp.join("tracewright"), Access::ReadOnly)?;
        bind(&catalogue::folder(), &tmp.join("kit"), Access::ReadOnly)?;
        bind(mounts.built, &tmp.join("built"), mounts.built_access)?;

        // Unlike `chroot`, this leaves the programs free to make user namespaces.
        rustix::process::chdir(root)?;
        rustix::process::pivot_root(".", ".")?;
        Ok(mount::unmount(".", UnmountFlags::DETACH)?)
    }

    /// It has a process group of its own, and nothing of our environment.
    pub fn command(&self, argv: &[impl AsRef<OsStr>]) -> Command {
        let mut command = Command::new(&argv[0]);
        command.args(&argv[1..]).current_dir(WORK).stdin(Stdio::null());
        command.uid(self.user as u32).gid(self.user as u32).process_group(0);
        command.env_clear().envs([
            ("PATH", "/usr/sbin:/usr/bin"),
            ("HOME", "/tmp/home"),
            ("LANG", "C.UTF-8"),
            ("TERM", "xterm"),
        ]);
        command
    }
}

fn bind(source: &Path, target: &Path, access: Access) -> Result<()> {
    mount::mount_bind(source, target)?;
    if access == Access::ReadOnly {
        mount::mount_remount(target, MountFlags::BIND | MountFlags::RDONLY, "")?;
    }
    Ok(())
}
