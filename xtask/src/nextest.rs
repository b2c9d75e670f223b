//! cargo-nextest, which runs the tests of all crates side by side, each in a process of its own.

use crate::conda;
use crate::process::find_on_path;
use anyhow::{Context, Result};
use std::path::PathBuf;
use std::process::Command;
use tracewright_testkit::{tools_dir, workspace_root};

const PROGRAM: &str = "cargo-nextest";

/// Finds it, or installs conda-forge's build: building it takes longer than the tests do.
pub fn ensure() -> Result<PathBuf> {
    if let Some(program) = find_on_path(PROGRAM) {
        return Ok(program);
    }
    let prefix = tools_dir().join("nextest");
    let program = prefix.join("bin").join(PROGRAM);
    if !program.exists() {
        eprintln!("Installing conda-forge's {PROGRAM} into {}", prefix.display());
        conda::install(PROGRAM, &prefix)
            .context("cannot install nextest; `cargo install --locked cargo-nextest` also does")?;
    }
    Ok(program)
}

pub fn command(subcommand: &str) -> Result<Command> {
    let mut nextest = Command::new(ensure()?);
    nextest.current_dir(workspace_root()).args(["nextest", subcommand]);
    crate::cargo::remove_package_variables(&mut nextest);
    Ok(nextest)
}
