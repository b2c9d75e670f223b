//! Installing glibc 2.17, which conda-forge packages and Debian does not.

use crate::conda;
use anyhow::{Context, Result, ensure};
use std::fs;
use tracewright_testkit::old_glibc_sysroot;

const PACKAGE: &str = "sysroot_linux-64=2.17";

pub fn ensure() -> Result<()> {
    let sysroot = old_glibc_sysroot();
    let prefix = sysroot.ancestors().nth(2).context("the sysroot lies in a conda prefix")?;
    let libc = sysroot.join("lib64/libc.so.6");
    if libc.exists() {
        return Ok(());
    }
    eprintln!("Installing conda-forge's {PACKAGE} into {}", prefix.display());
    let installed = conda::install(PACKAGE, prefix);
    if installed.is_err() {
        // Half a tree must not pass for a whole one next time.
        fs::remove_dir_all(prefix).ok();
    }
    installed.context("cannot install glibc 2.17")?;
    ensure!(libc.exists(), "{PACKAGE} did not provide {}", libc.display());
    Ok(())
}
