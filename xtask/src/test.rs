//! `cargo xtask test`.

use crate::{cargo, consumers, old_glibc, packages, process};
use anyhow::Result;

const PACKAGES: &str = include_str!("../packages.txt");

/// Installs what the tests need.
pub fn prepare() -> Result<()> {
    let names = PACKAGES.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    packages::ensure(&names.collect::<Vec<_>>())?;
    if cfg!(target_arch = "x86_64") {
        old_glibc::ensure()?;
    }
    consumers::ensure()
}

pub fn run(args: &[&str]) -> Result<()> {
    prepare()?;
    let mut test = cargo::command("test");
    test.env("TRACEWRIGHT_RELEASE", cargo::build_release()?);
    // Some tests need a second user, or bpftrace. Only the tests themselves run as root.
    if !process::is_root() {
        eprintln!("Running the tests as root, through sudo");
        let runner =
            serde_json::json!(["sudo", "-E", "env", format!("PATH={}", std::env::var("PATH")?)]);
        test.args(["--config", &format!("target.'cfg(all())'.runner = {runner}")]);
    }
    // Cargo ignores `-p` beside `--workspace`.
    test.args((!selects_packages(args)).then_some("--workspace"));
    process::run(test.args(args))
}

fn selects_packages(args: &[&str]) -> bool {
    let mut for_cargo = args.iter().take_while(|arg| **arg != "--");
    for_cargo
        .any(|arg| arg.starts_with("-p") || arg.starts_with("--package") || *arg == "--workspace")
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
