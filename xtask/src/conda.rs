//! Installing a package of conda-forge's.

use crate::packages;
use crate::process::{find_on_path, run};
use anyhow::{Context, Result};
use std::path::Path;
use std::process::Command;
use tracewright_testkit::{tools_dir, workspace_root};

pub fn install(package: &str, prefix: &Path) -> Result<()> {
    let Some(micromamba) = find_on_path("micromamba") else {
        return install_with_python(package, prefix)
            .context("installing micromamba is another way");
    };
    let create = ["create", "--yes", "--quiet", "--channel", "conda-forge", package, "--prefix"];
    run(Command::new(micromamba).args(create).arg(prefix))
}

fn install_with_python(package: &str, prefix: &Path) -> Result<()> {
    packages::ensure(&["ca-certificates", "python3-venv"])?;
    let xtask = workspace_root().join("xtask");
    let venv = tools_dir().join("conda-installer");
    let python = || Command::new(venv.join("bin/python"));
    run(Command::new("python3").args(["-m", "venv", "--clear"]).arg(&venv))?;
    run(python()
        .args(["-m", "pip", "install", "--quiet", "-r"])
        .arg(xtask.join("requirements.txt")))?;
    run(python().arg(xtask.join("conda_install.py")).arg(prefix).arg(package))
}
