//! Building with Cargo for a guest.

use super::arch::Arch;
use super::rust_std;
use crate::cache;
use crate::process::stdout_of;
use crate::{cargo, packages};
use anyhow::{Context, Result};
use serde_json::Value;
use std::path::PathBuf;
use std::process::Command;
use tracewright_relay::{Tree, Wire};
use tracewright_testkit::{program, tools_dir, workspace_root};

pub const RELAY: &str = "tracewright-relay";

/// It keeps the host's profile and sets only the target's flags, so that build scripts and
/// procedural macros are shared with the host's build.
pub fn cargo(arch: &Arch, subcommand: &str) -> Result<Command> {
    packages::ensure(&[&arch.compiler_package()])?;
    let mut cargo = cargo::command(subcommand);
    if arch.is_host() {
        return Ok(cargo);
    }
    let mut flags = vec!["-Cdebuginfo=0".to_owned()];
    flags.extend(rust_std::ensure(arch)?.map(|path| format!("--sysroot={}", path.display())));
    let target = arch.rust_target.replace('-', "_");
    let setting = |name| format!("CARGO_TARGET_{}_{name}", target.to_uppercase());
    cargo.env(setting("RUSTFLAGS"), flags.join(" ")).env(setting("LINKER"), arch.tool("gcc"));
    cargo
        .env(format!("CC_{target}"), arch.tool("gcc"))
        .env(format!("AR_{target}"), arch.tool("ar"));
    // These would take the place of the target's flags.
    cargo.env_remove("RUSTFLAGS").env_remove("CARGO_ENCODED_RUSTFLAGS");
    cargo.args(["--target", arch.rust_target]);
    Ok(cargo)
}

/// Builds, and returns the executables of the Cargo targets that have these names.
pub fn build<const N: usize>(arch: &Arch, args: &[&str], names: [&str; N]) -> Result<[PathBuf; N]> {
    let mut build = cargo(arch, "build")?;
    let output = stdout_of(build.args(args).arg("--message-format=json-render-diagnostics"))?;
    let messages: Vec<Value> = output.lines().flat_map(serde_json::from_str).collect();
    let executable = |name| {
        let mut named = messages.iter().filter(|message| message["target"]["name"] == name);
        let path = named.find_map(|message| message["executable"].as_str().map(PathBuf::from));
        path.with_context(|| format!("the build made no `{name}` executable"))
    };
    let paths = names.into_iter().map(executable).collect::<Result<Vec<_>>>()?;
    Ok(paths.try_into().expect("each name has a path"))
}

/// The tokio program that the tests of `--tasks` run.
pub fn errands(arch: &Arch) -> Result<PathBuf> {
    let manifest = format!("--manifest-path={}", program("tasks/Cargo.toml").display());
    let folder = format!("--target-dir={}", tools_dir().join("errands/guests").display());
    build(arch, &["--release", "--locked", &manifest, &folder], ["errands"]).map(|[built]| built)
}

/// The guest's side, kept so that a boot need not wait for Cargo's lock.
pub fn relay(arch: &Arch) -> Result<PathBuf> {
    let mut sources = Vec::new();
    Tree::read(&workspace_root().join("tools/relay"), |_| true)?.put(&mut sources);
    let folder = cache::folder("guest", &format!("relay-{}", arch.name), sources, |folder| {
        let [built] = build(arch, &["-p", RELAY], [RELAY])?;
        Ok(std::fs::copy(built, folder.join(RELAY)).map(drop)?)
    })?;
    Ok(folder.join(RELAY))
}

/// Where `build` leaves an executable, going by where Cargo left this one.
pub fn last_built(arch: &Arch, name: &str) -> Result<PathBuf> {
    let xtask = std::env::current_exe()?;
    let target_dir = xtask.ancestors().nth(2).context("xtask lies in a target folder")?;
    let target = if arch.is_host() { "" } else { arch.rust_target };
    Ok(target_dir.join(target).join("debug").join(name))
}
