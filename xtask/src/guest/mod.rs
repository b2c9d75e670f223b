//! `cargo xtask guest`: Tracewright on Debian's kernels, under QEMU.

#[expect(dead_code)]
mod arch;
mod cache;
mod cross;
mod rust_std;

use crate::process;
use anyhow::{Context, Result, bail};
use arch::Arch;

/// Returns the status to exit with.
pub fn run(args: &[&str]) -> Result<u8> {
    let [arch, "--cargo", subcommand, args @ ..] = args else {
        bail!("usage: cargo xtask guest ARCH --cargo ARG...");
    };
    let arch = Arch::named(arch).context("ARCH is ppc64le, aarch64, armv7 or x86_64")?;
    process::run(cross::cargo(arch, subcommand)?.args(args)).map(|()| 0)
}
