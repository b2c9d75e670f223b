//! An unpacked Debian, in which the programs run. Nothing is installed on the host.

use super::catalogue::{self, Program};
use super::sandbox::{Access, Mounts, Sandbox, User};
use crate::apt::{self, Apt, Suite};
use crate::cache;
use crate::process::{run, stdout_of};
use anyhow::Result;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use tracewright_testkit::Errands;

/// What every Debian has and no package asks for, and what the sweep itself runs.
const BASE: &str = "bash coreutils dash diffutils findutils grep gzip libc-bin libgcc-s1 \
    linux-perf mawk ncurses-base sed tar util-linux";

pub struct System {
    pub suite: Suite,
    root: PathBuf,
    executable: PathBuf,
}

impl System {
    /// `executable` is the `tracewright` to try.
    pub fn ensure(suite: Suite, programs: &[&Program], executable: &Path) -> Result<Self> {
        let packages = programs.iter().flat_map(|program| &program.packages).map(String::as_str);
        let packages: BTreeSet<_> = packages.chain(BASE.split_whitespace()).collect();
        let root =
            cache::folder("sweep", suite.name(), &packages, |root| unpack(suite, &packages, root))?;
        let system = Self { suite, root, executable: executable.into() };
        system.configure()?;
        Ok(system)
    }

    /// Does what the packages' own scripts would have.
    fn configure(&self) -> Result<()> {
        let script = fs::read(catalogue::folder().join("configure.sh"))?;
        cache::folder("sweep", "configured", (&self.root, script), |built| {
            let mounts = Mounts { root_access: Access::Writable, ..self.mounts(built) };
            Sandbox::run(&mounts, User::Root, |sandbox| {
                run(&mut sandbox.command(&["sh", "-e", "/tmp/kit/configure.sh"]))
            })
        })?;
        Ok(())
    }

    /// Runs the `setup` of a program's script, and returns the folder that it filled.
    pub fn build(&self, program: &Program) -> Result<PathBuf> {
        let kit = catalogue::folder();
        let script = fs::read_to_string(kit.join(&program.script))?;
        let mut sources = BTreeSet::new();
        for entry in fs::read_dir(kit.join("programs"))? {
            let entry = entry?;
            if script.contains(&*entry.file_name().to_string_lossy()) {
                sources.insert(fs::read(entry.path())?);
            }
        }
        // Debian has no tokio program with symbols, so the host builds one.
        let errands = script.contains("$BUILT/errands").then(|| Errands::RELEASE.build());
        sources.extend(errands.as_ref().map(fs::read).transpose()?);
        let cache_key = (&self.root, &script, sources);
        cache::folder("sweep", &program.script.replace('/', "-"), cache_key, |built| {
            errands.map(|errands| fs::copy(errands, built.join("errands"))).transpose()?;
            let mounts = Mounts { built_access: Access::Writable, ..self.mounts(built) };
            Sandbox::run(&mounts, User::Root, |sandbox| {
                let mut setup = sandbox.command(&catalogue::call(&program.script, "setup"));
                run(setup.current_dir("/tmp/built"))
            })
        })
    }

    pub fn mounts<'a>(&'a self, built: &'a Path) -> Mounts<'a> {
        Mounts {
            root: &self.root,
            built,
            executable: &self.executable,
            root_access: Access::ReadOnly,
            built_access: Access::ReadOnly,
        }
    }

    pub fn name_of(&self, program: &Program) -> String {
        format!("{} ({})", program.name, self.suite.name())
    }
}

fn unpack(suite: Suite, packages: &BTreeSet<&str>, root: &Path) -> Result<()> {
    let downloads = tempfile::tempdir_in(root)?;
    let architecture = stdout_of(Command::new("dpkg").arg("--print-architecture"))?;
    let apt = Apt::new(downloads.path(), architecture.trim(), suite)?;
    apt.download_with_dependencies(packages.iter().copied())?;
    apt::make_root(root)?;
    for entry in fs::read_dir(downloads.path())? {
        let package = entry?.path();
        if package.extension().is_some_and(|extension| extension == "deb") {
            apt::extract(&package, root)?;
        }
    }
    Ok(())
}
