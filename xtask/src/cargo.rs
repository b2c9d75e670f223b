//! Building and installing with Cargo.

use crate::process::{find_on_path, run, stdout_of};
use anyhow::{Context, Result};
use serde_json::Value;
use std::path::PathBuf;
use std::process::Command;
use tracewright_testkit::{tools_dir, workspace_root};

pub fn command(subcommand: &str) -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(workspace_root()).arg(subcommand);
    remove_package_variables(&mut cargo);
    cargo
}

/// Removes the variables in which `cargo run` describes xtask's own package. Some build scripts
/// watch those, and would run again after each Cargo command that is typed by hand.
pub fn remove_package_variables(command: &mut Command) {
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(name);
        }
    }
}

/// Returns the executable's path, which depends on the user's Cargo settings.
pub fn build_release() -> Result<PathBuf> {
    build("tracewright", &["--release", "-p", "tracewright"])
}

pub fn build_example(package: &str, name: &str) -> Result<PathBuf> {
    build(name, &["--release", "-p", package, "--example", name])
}

/// The executable that the tests run, which takes no time to build once they have.
pub fn build_for_tests() -> Result<PathBuf> {
    build("tracewright", &["--workspace", "--tests"])
}

fn build(name: &str, flags: &[&str]) -> Result<PathBuf> {
    stdout_of(command("build").args(flags).arg("--message-format=json-render-diagnostics"))?
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .filter(|message| message["target"]["name"] == name)
        .filter(|message| message["profile"]["test"] == false)
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .with_context(|| format!("the build made no `{name}` executable"))
}

/// Finds the program of a crate, building it into the tools folder if need be.
pub fn ensure_tool(name: &str) -> Result<PathBuf> {
    if let Some(program) = find_on_path(name) {
        return Ok(program);
    }
    let program = tools_dir().join("bin").join(name);
    if !program.exists() {
        eprintln!("Installing {name} into {}", tools_dir().display());
        run(command("install").args([name, "--locked", "--root"]).arg(tools_dir()))?;
    }
    Ok(program)
}
