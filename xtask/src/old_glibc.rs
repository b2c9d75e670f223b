//! Installing glibc 2.17, which conda-forge packages and Debian does not.

use crate::packages;
use crate::process::{find_on_path, run};
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::Path;
use std::process::Command;
use tracewright_testkit::{old_glibc_sysroot, workspace_root};

const PACKAGE: &str = "sysroot_linux-64=2.17";

pub fn ensure() -> Result<()> {
    let sysroot = old_glibc_sysroot();
    let prefix = sysroot.ancestors().nth(2).context("the sysroot lies in a conda prefix")?;
    let libc = sysroot.join("lib64/libc.so.6");
    if libc.exists() {
        return Ok(());
    }
    eprintln!("Installing conda-forge's {PACKAGE} into {}", prefix.display());
    let installed = install(prefix);
    if installed.is_err() {
        // Half a tree must not pass for a whole one next time.
        fs::remove_dir_all(prefix).ok();
    }
    installed.context("cannot install glibc 2.17")?;
    ensure!(libc.exists(), "{PACKAGE} did not provide {}", libc.display());
    Ok(())
}

fn install(prefix: &Path) -> Result<()> {
    let Some(micromamba) = find_on_path("micromamba") else {
        return install_with_python(prefix).context("installing micromamba is another way");
    };
    let create = ["create", "--yes", "--quiet", "--channel", "conda-forge", PACKAGE, "--prefix"];
    run(Command::new(micromamba).args(create).arg(prefix))
}

fn install_with_python(prefix: &Path) -> Result<()> {
    packages::ensure(&["ca-certificates", "python3-venv"])?;
    let xtask = workspace_root().join("xtask");
    let venv = prefix.with_file_name("conda-installer");
    let python = || Command::new(venv.join("bin/python"));
    run(Command::new("python3").args(["-m", "venv", "--clear"]).arg(&venv))?;
    run(python()
        .args(["-m", "pip", "install", "--quiet", "-r"])
        .arg(xtask.join("requirements.txt")))?;
    run(python().arg(xtask.join("conda_install.py")).arg(prefix).arg(PACKAGE))
}
