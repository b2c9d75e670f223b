//! Rust's standard library for a guest: rustup's, or else one built from source.

use super::arch::Arch;
use crate::cache;
use crate::process::{run, stdout_of};
use crate::{cargo, conda};
use anyhow::{Context, Result};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use tracewright_testkit::Scratch;

/// Returns the sysroot that rustc has to be given, if its own will not do.
pub fn ensure(arch: &Arch) -> Result<Option<PathBuf>> {
    if is_installed(arch)? || add_with_rustup(arch) {
        return Ok(None);
    }
    let version = stdout_of(Command::new("rustc").arg("--version"))?;
    let name = format!("rust-std-{}", arch.name);
    cache::folder("guest", &name, &version, |sysroot| build(arch, &version, sysroot)).map(Some)
}

fn is_installed(arch: &Arch) -> Result<bool> {
    let print = ["--print", "target-libdir", "--target", arch.rust_target];
    Ok(Path::new(stdout_of(Command::new("rustc").args(print))?.trim()).exists())
}

fn add_with_rustup(arch: &Arch) -> bool {
    let added = Command::new("rustup").args(["target", "add", arch.rust_target]).output();
    added.is_ok_and(|output| output.status.success())
}

fn build(arch: &Arch, version: &str, sysroot: &Path) -> Result<()> {
    let release = version.split_whitespace().nth(1).context("rustc gave no version")?;
    let package = format!("rust-src={release}");
    let prefix = cache::folder("guest", "rust-src", &package, |dir| {
        conda::install(&package, &dir.join("prefix"))
    })?;

    let scratch = Scratch::new();
    scratch.write("Cargo.toml", "[package]\nname = 'empty'\nedition = '2024'\n[workspace]\n");
    scratch.write("src/lib.rs", "");
    let mut build = cargo::command("build");
    build.current_dir(scratch.dir()).env("CARGO_TARGET_DIR", scratch.path("target"));
    build.args(["--release", "--target", arch.rust_target]);
    build.arg("-Zbuild-std=std,test,panic_abort,panic_unwind").env("RUSTC_BOOTSTRAP", "1");
    build.env("__CARGO_TESTS_ONLY_SRC_ROOT", prefix.join("prefix/lib/rustlib/src/rust/library"));
    // The agent is linked with LTO, which needs the bitcode of `core`.
    run(build.env("RUSTFLAGS", "-Cembed-bitcode=yes").env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "2"))?;

    let libraries = sysroot.join("lib/rustlib").join(arch.rust_target).join("lib");
    fs::create_dir_all(&libraries)?;
    for entry in fs::read_dir(scratch.path("target").join(arch.rust_target).join("release/deps"))? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with("lib") && !name.starts_with("libempty-") {
            fs::copy(entry.path(), libraries.join(name))?;
        }
    }
    Ok(())
}
