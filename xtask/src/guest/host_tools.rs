//! Running a guest's compiler commands on the host, with the cross tools.

use super::arch::Arch;
use crate::cache;
use anyhow::{Context, Result, bail, ensure};
use std::collections::HashMap;
use std::ffi::OsString;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use tempfile::TempDir;
use tracewright_relay::{Reply, Request, Tree, shell_status};

const COMPILERS: [&str; 7] = ["gcc", "g++", "cc", "c++", "clang", "clang++", "rustc"];
const BINUTILS: [&str; 11] = [
    "addr2line",
    "ar",
    "as",
    "c++filt",
    "ld",
    "nm",
    "objcopy",
    "objdump",
    "readelf",
    "size",
    "strip",
];
/// These read the files of any architecture.
const READERS: [&str; 1] = ["babeltrace2"];

pub fn names() -> impl Iterator<Item = &'static str> {
    COMPILERS.into_iter().chain(BINUTILS).chain(READERS)
}

pub struct HostTools {
    arch: &'static Arch,
    /// The host's copy of the guest's root filesystem.
    root: PathBuf,
    rust_sysroot: Option<PathBuf>,
    temp_dir: TempDir,
    folder_locks: Mutex<HashMap<PathBuf, Arc<Mutex<()>>>>,
}

impl HostTools {
    pub fn new(arch: &'static Arch, root: PathBuf, rust_sysroot: Option<PathBuf>) -> Result<Self> {
        // A short name, since tests put sockets below it.
        let temp_dir = tempfile::Builder::new().prefix("tw").tempdir_in("/tmp")?;
        Ok(Self { arch, root, rust_sysroot, temp_dir, folder_locks: Mutex::default() })
    }

    /// The guest's `TMPDIR`. The host has the same path, so the paths in DWARF are true in both.
    pub fn temp_dir(&self) -> &Path {
        self.temp_dir.path()
    }

    pub fn answer(&self, request: &Request) -> Reply {
        self.run(request).unwrap_or_else(|error| Reply {
            client: request.client,
            status: 127,
            stderr: format!("{}, on the host: {error:#}\n", request.tool.display()).into(),
            ..Reply::default()
        })
    }

    fn run(&self, request: &Request) -> Result<Reply> {
        let folder = &request.folder;
        let is_scratch = folder.parent() == Some(self.temp_dir()) && folder.file_name().is_some();
        ensure!(is_scratch, "{} is not in {}", folder.display(), self.temp_dir().display());
        // Commands in one folder take turns, since each starts from its own copy of it.
        let folder_lock =
            Arc::clone(self.folder_locks.lock().unwrap().entry(folder.clone()).or_default());
        let _guard = folder_lock.lock().unwrap();
        cache::recreate(folder)?;
        request.files.write(folder)?;
        let before = Tree::read(folder, |_| true)?;

        let mut stdin = tempfile::tempfile()?;
        stdin.write_all(&request.stdin)?;
        stdin.rewind()?;
        let mut command = self.command(&request.tool.to_string_lossy(), &request.args)?;
        command.args(request.args.iter().map(|arg| self.locate(arg)));
        command.current_dir(&request.working_dir).env("PWD", &request.working_dir);
        let output = command.env_remove("LD_LIBRARY_PATH").stdin(stdin).output();
        let output = output.with_context(|| format!("cannot start {command:?}"))?;
        Ok(Reply {
            client: request.client,
            status: shell_status(output.status).into(),
            stdout: output.stdout,
            stderr: output.stderr,
            changes: Tree::read(folder, |_| true)?.changes_since(&before),
        })
    }

    /// An argument that names a system file, such as libc, means the guest's.
    fn locate(&self, arg: &OsString) -> OsString {
        let copy = Path::new(arg).strip_prefix("/").map(|path| self.root.join(path));
        copy.ok().filter(|copy| copy.is_file()).map_or_else(|| arg.clone(), PathBuf::into_os_string)
    }

    fn command(&self, tool: &str, args: &[OsString]) -> Result<Command> {
        let arch = self.arch;
        let (program, flags) = match tool {
            _ if !names().any(|name| name == tool) => bail!("it is not a tool that guests may run"),
            _ if arch.is_host() || READERS.contains(&tool) => (tool.into(), Vec::new()),
            "gcc" | "cc" => (arch.tool("gcc"), self.c_flags(args)),
            "g++" | "c++" => (arch.tool("g++"), self.c_flags(args)),
            "clang" | "clang++" => {
                let target =
                    vec![format!("--target={}", arch.triplet), "-Qunused-arguments".into()];
                (tool.into(), [target, self.c_flags(args)].concat())
            }
            "rustc" => (tool.into(), self.rust_flags()),
            _ => (arch.tool(tool), Vec::new()),
        };
        let mut command = Command::new(program);
        command.args(flags);
        Ok(command)
    }

    fn c_flags(&self, args: &[OsString]) -> Vec<String> {
        let root = self.root.display();
        let triplet = self.arch.triplet;
        let mut flags = vec![
            format!("-idirafter{root}/usr/include/{triplet}"),
            format!("-idirafter{root}/usr/include"),
            format!("-L{root}/usr/lib/{triplet}"),
            format!("-Wl,-rpath-link,{root}/usr/lib/{triplet}"),
        ];
        // The kernel cannot probe Thumb code, which is Debian's default.
        if self.arch.name == "armv7" && !args.iter().any(|arg| arg == "-mthumb") {
            flags.push("-marm".into());
        }
        flags
    }

    fn rust_flags(&self) -> Vec<String> {
        let target = format!("--target={}", self.arch.rust_target);
        let linker = format!("-Clinker={}", self.arch.tool("gcc"));
        let sysroot = self.rust_sysroot.iter().map(|path| format!("--sysroot={}", path.display()));
        [target, linker].into_iter().chain(sysroot).collect()
    }
}
