//! Unpacking Debian's packages into a folder, with an apt state that leaves the host's alone.

use crate::process::{pipeline, run, stdout_of};
use anyhow::{Context, Result};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(Clone, Copy, Hash, PartialEq, Eq)]
pub enum Suite {
    /// What the host's own sources have.
    Stable,
    Unstable,
}

impl Suite {
    pub fn name(self) -> &'static str {
        match self {
            Self::Stable => "stable",
            Self::Unstable => "unstable",
        }
    }
}

/// Downloads packages into one folder, as if none were installed.
pub struct Apt {
    folder: PathBuf,
    state: PathBuf,
    options: Vec<String>,
}

impl Apt {
    pub fn new(folder: &Path, architecture: &str, suite: Suite) -> Result<Self> {
        let state = folder.join("apt");
        fs::create_dir_all(state.join("lists/partial"))?;
        let mut options = vec![
            format!("APT::Architecture={architecture}"),
            format!("APT::Architectures={architecture}"),
            format!("Dir::State={}", state.display()),
            format!("Dir::Cache={}", state.display()),
            format!("Dir::Cache::Archives={}", folder.display()),
            "Dir::Cache::pkgcache=pkgcache.bin".into(),
            "Dir::State::status=/dev/null".into(),
            "APT::Sandbox::User=root".into(),
            "Acquire::Languages=none".into(),
            "Debug::NoLocking=true".into(),
        ];
        if suite == Suite::Unstable {
            let sources = state.join("sources.list");
            // A mirror may be a snapshot, whose index has expired. Its signature is still checked.
            let keys = "signed-by=/usr/share/keyrings/debian-archive-keyring.gpg";
            let line = format!("deb [check-valid-until=no {keys}] {} unstable main\n", mirror()?);
            fs::write(&sources, line)?;
            options.push(format!("Dir::Etc::SourceList={}", sources.display()));
            options.push("Dir::Etc::SourceParts=/dev/null".into());
        }
        let apt = Self { folder: folder.into(), state, options };
        // One unreachable source fails the update, though the others may have all that is needed.
        if let Err(error) = run(apt.command("apt-get").args(["-qq", "update"])) {
            eprintln!("warning: {error:#}");
        }
        Ok(apt)
    }

    pub fn command(&self, program: &str) -> Command {
        let mut apt = Command::new(program);
        apt.current_dir(&self.folder);
        apt.args(self.options.iter().flat_map(|option| ["-o", option]));
        apt
    }

    pub fn download_with_dependencies<'a>(
        &self,
        packages: impl IntoIterator<Item = &'a str>,
    ) -> Result<()> {
        let install = ["-qq", "install", "--download-only", "--no-install-recommends"];
        run(self.command("apt-get").args(install).args(packages))
    }

    /// Leaves only the packages in the folder.
    pub fn finish(self) -> Result<()> {
        Ok(fs::remove_dir_all(self.state)?)
    }
}

/// The mirror from which the host takes Debian itself.
fn mirror() -> Result<String> {
    let query = ["indextargets", "--format", "$(REPO_URI)", "Label: Debian"];
    let mirrors = stdout_of(Command::new("apt-get").args(query))?;
    let first = mirrors.lines().next().map(str::to_owned);
    first.context("apt knows no mirror of Debian; run `apt-get update`")
}

/// Makes what Debian's installer would, and the packages expect to find.
pub fn make_root(root: &Path) -> Result<()> {
    for folder in ["dev", "etc", "proc", "root", "run", "sys", "tmp"] {
        fs::create_dir_all(root.join(folder))?;
    }
    for folder in ["bin", "lib", "lib32", "lib64", "sbin"] {
        fs::create_dir_all(root.join("usr").join(folder))?;
        symlink(Path::new("usr").join(folder), root.join(folder))?;
    }
    symlink("mawk", root.join("usr/bin/awk"))?;
    let users = "root:x:0:0::/root:/bin/bash\nnobody:x:65534:65534::/:/bin/sh\n";
    fs::write(root.join("etc/passwd"), users)?;
    Ok(fs::write(root.join("etc/group"), "root:x:0:\nnogroup:x:65534:\n")?)
}

/// Unpacks a package's files, and runs none of its scripts.
pub fn extract(package: &Path, root: &Path) -> Result<()> {
    let line = r#"dpkg-deb --fsys-tarfile "$1" | tar -x --keep-directory-symlink"#;
    run(pipeline(line, root).arg(package))
}
