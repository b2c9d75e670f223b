//! `cargo xtask test`.

use crate::{cargo, old_glibc, packages, process};
use anyhow::Result;
use std::fs;

const PACKAGES: &str = include_str!("../packages.txt");

pub fn run(args: &[&str]) -> Result<()> {
    let names = PACKAGES.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    packages::ensure(&names.collect::<Vec<_>>())?;
    if cfg!(target_arch = "x86_64") {
        old_glibc::ensure()?;
    }
    warn_if_sampling_is_denied();

    let mut test = cargo::command("test");
    test.env("TRACEWRIGHT_RELEASE", cargo::build_release()?);
    // Cargo ignores `-p` beside `--workspace`.
    test.args((!selects_packages(args)).then_some("--workspace"));
    process::run(test.args(args))
}

fn selects_packages(args: &[&str]) -> bool {
    let mut for_cargo = args.iter().take_while(|arg| **arg != "--");
    for_cargo
        .any(|arg| arg.starts_with("-p") || arg.starts_with("--package") || *arg == "--workspace")
}

/// Debian's default denies it, and the machine's settings are not ours to change.
fn warn_if_sampling_is_denied() {
    let level = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap_or_default();
    if !process::is_root() && level.trim().parse().is_ok_and(|level: i32| level > 2) {
        eprintln!("warning: the kernel denies you perf events, so the tests that record will fail");
        eprintln!("  help: run `sudo sysctl kernel.perf_event_paranoid=2`");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_cargos_own_arguments_select_packages() {
        assert!(selects_packages(&["-p", "xtask"]));
        assert!(selects_packages(&["--package=xtask"]));
        assert!(!selects_packages(&["unwind", "--", "-p"]));
    }
}
