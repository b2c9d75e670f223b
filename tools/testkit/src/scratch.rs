//! A folder for one test's files.

use crate::{Finished, program, run_ok};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A temporary folder, which is removed on drop. Any user may write in it, since some tests drop
/// privileges.
pub struct Scratch(tempfile::TempDir);

impl Default for Scratch {
    fn default() -> Self {
        Self::new()
    }
}

impl Scratch {
    /// Creates an empty folder in the system's temporary directory.
    pub fn new() -> Self {
        let dir = tempfile::Builder::new().prefix("tracewright-test-").tempdir().unwrap();
        fs::set_permissions(dir.path(), fs::Permissions::from_mode(0o777)).unwrap();
        Self(dir)
    }

    /// The path of the folder itself.
    pub fn dir(&self) -> &Path {
        self.0.path()
    }

    /// The path of `name` in the folder. The file need not exist.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.dir().join(name)
    }

    /// Writes a file, with any folders that lead to it, and returns its path.
    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// A command that runs in this folder, with `$PROGRAMS` naming the test programs' sources.
    pub fn command(&self, executable: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(executable);
        command.current_dir(self.dir()).env("PROGRAMS", program("")).env_remove("LD_LIBRARY_PATH");
        command.env_remove("DEBUGINFOD_URLS");
        command
    }

    /// Runs shell lines that all have to succeed, such as `gcc -O2 $PROGRAMS/spin.c -o spin`.
    #[track_caller]
    pub fn sh(&self, script: &str) -> Finished {
        run_ok(self.command("sh").args(["-ec", script]))
    }
}
