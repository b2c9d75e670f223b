//! Installing whichever Debian packages are missing.

use crate::process::{find_on_path, is_root, run, stdout_of};
use anyhow::{Context, Result};
use std::process::Command;

pub fn ensure(wanted: &[&str]) -> Result<()> {
    if find_on_path("dpkg-query").is_none() {
        eprintln!("warning: this is not Debian; install its equivalents of: {}", wanted.join(" "));
        return Ok(());
    }
    let listing = stdout_of(Command::new("dpkg-query").args([
        "-W",
        "-f",
        "${Package} ${db:Status-Status}\n",
    ]))?;
    let missing = missing(wanted, &listing);
    if missing.is_empty() {
        return Ok(());
    }
    let names = missing.join(" ");
    eprintln!("Installing missing packages: {names}");
    // One unreachable source fails the update, though the others may have all that is needed.
    if let Err(error) = run(apt_get().arg("update")) {
        eprintln!("warning: {error:#}");
    }
    run(apt_get().args(["install", "--yes", "--no-install-recommends"]).args(missing))
        .with_context(|| format!("cannot install packages; as root, run `apt-get install {names}`"))
}

fn missing<'a>(wanted: &[&'a str], listing: &str) -> Vec<&'a str> {
    let installed: Vec<_> =
        listing.lines().filter_map(|line| line.strip_suffix(" installed")).collect();
    wanted.iter().copied().filter(|name| !installed.contains(name)).collect()
}

fn apt_get() -> Command {
    let mut command = Command::new(if is_root() { "env" } else { "sudo" });
    command.args((!is_root()).then_some("env"));
    command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-q"]);
    command.args(["-o", "DPkg::Lock::Timeout=300"]);
    command
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_installation_counts() {
        let listing = "gcc installed\ngdb config-files\nlld half-installed\nmold-doc installed\n";
        assert_eq!(missing(&["gcc", "gdb", "lld", "mold"], listing), ["gdb", "lld", "mold"]);
    }
}
