//! The initramfs of one boot: Debian's files, then ours.

use super::arch::Arch;
use super::cross::RELAY;
use super::debian::{self, System};
use super::host_tools;
use crate::process::run;
use anyhow::{Context, Result};
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use tracewright_testkit::{Scratch, program, workspace_root};

/// What the scenarios read, at the paths that are compiled into them.
const DATA: [&str; 3] = ["tests", "crates/tracewright/tests/recordings", "xtask/guest"];
const EXAMPLES: &str = "/usr/share/systemtap/examples";

pub struct Image<'a> {
    arch: &'a Arch,
    scratch: Scratch,
}

impl<'a> Image<'a> {
    pub fn new(arch: &'a Arch, relay: &Path) -> Result<Self> {
        let image = Self { arch, scratch: Scratch::new() };
        fs::copy(workspace_root().join("xtask/guest/init.sh"), image.place("/init")?)?;
        let data = DATA.map(|folder| workspace_root().join(folder));
        for folder in data.into_iter().chain([EXAMPLES.into()]) {
            run(Command::new("cp").arg("-RT").arg(&folder).arg(image.place(&folder)?))?;
        }
        image.add_program(relay)?;
        for tool in host_tools::names() {
            symlink(RELAY, image.place(Path::new("/usr/local/bin").join(tool))?)?;
        }
        Ok(image)
    }

    /// Adds a program at the path that it has on the host, and puts it on `PATH` too.
    pub fn add_program(&self, path: &Path) -> Result<()> {
        let copy = self.place(path)?;
        run(Command::new(self.arch.tool("strip")).arg("-g").arg(path).arg("-o").arg(&copy))?;
        let name = path.file_name().context("a program has a name")?;
        Ok(fs::hard_link(copy, self.place(Path::new("/usr/local/bin").join(name))?)?)
    }

    /// Returns the initramfs, which lasts as long as `self`.
    pub fn finish(&self, system: &System, temp_dir: &Path, job: &str) -> Result<PathBuf> {
        let environment = format!(
            "export TRACEWRIGHT_GUEST={} TMPDIR={} PROGRAMS={}\n",
            self.arch.name,
            quote(&temp_dir.to_string_lossy()),
            quote(&program("").to_string_lossy()),
        );
        fs::write(self.place("/etc/guest/environment")?, environment)?;
        fs::write(self.place("/etc/guest/job")?, job)?;
        let initramfs = self.scratch.path("initramfs");
        fs::copy(system.archive(), &initramfs)?;
        debian::pack(
            &self.scratch.path("root"),
            "",
            File::options().append(true).open(&initramfs)?,
        )?;
        Ok(initramfs)
    }

    /// Where to put a file for it to have this path in the guest.
    fn place(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let place = self.scratch.path("root").join(path.as_ref().strip_prefix("/")?);
        fs::create_dir_all(place.parent().context("a file has a folder")?)?;
        Ok(place)
    }
}

/// Quotes text as one word for a shell.
pub fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}
