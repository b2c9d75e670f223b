//! Building with Cargo for a guest.

use super::arch::Arch;
use super::rust_std;
use crate::process::stdout_of;
use crate::{cargo, packages};
use anyhow::{Context, Result};
use serde_json::Value;
use std::path::PathBuf;
use std::process::Command;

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
