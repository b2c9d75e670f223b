//! Building with Cargo for a guest.

use super::arch::Arch;
use super::rust_std;
use crate::{cargo, packages};
use anyhow::Result;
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
