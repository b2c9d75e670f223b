//! `cargo xtask package`: each way of installing has to give a copy that records without the checkout.

use crate::process::{self, stdout_of};
use crate::{cargo, deb, tracepoints};
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use tracewright_testkit::{Scratch, workspace_root};

const EXECUTABLE: &str = "tracewright";

struct Member {
    name: String,
    /// `NAME-VERSION`, as its archive and the folder inside it are called.
    stem: String,
    is_published: bool,
}

pub fn run() -> Result<()> {
    let scratch = Scratch::new();
    let copies = [
        ("crates", from_crates(&scratch)?),
        ("git", from_git(&scratch)?),
        ("the .deb", from_deb(&scratch)?),
    ];
    for built in ["target", "unpacked"] {
        fs::remove_dir_all(scratch.path(built))?;
    }
    for (source, installed) in copies {
        check_copy(&installed).with_context(|| format!("the copy from {source}"))?;
        println!("The copy from {source} records every event, and writes a page");
    }
    Ok(())
}

fn from_crates(scratch: &Scratch) -> Result<PathBuf> {
    let (published, private): (Vec<_>, Vec<_>) =
        members()?.into_iter().partition(|member| member.is_published);
    // Installing builds all of them but one.
    let mut package = cargo_in(scratch, "package");
    package.args(["--workspace", "--allow-dirty", "--no-verify"]);
    process::run(package.args(private.iter().flat_map(|member| ["--exclude", &member.name])))?;
    process::run(cargo_in(scratch, "package").args(["--allow-dirty", "-p", "tracewright-events"]))?;

    let source = unpack(scratch, &published)?;
    let mut install = cargo_in(scratch, "install");
    install.current_dir(scratch.dir()).args(["--debug", "--path"]).arg(source);
    process::run(install.arg("--root").arg(scratch.path("crates")))?;
    fs::remove_dir_all(scratch.path(".cargo"))?;
    Ok(scratch.path("crates/bin").join(EXECUTABLE))
}

/// Installs from a new repository of the files as they are now. Its path is fixed, since Cargo
/// keeps a copy for each URL.
fn from_git(scratch: &Scratch) -> Result<PathBuf> {
    const COPY: &str = r#"
        rm -rf "$1"; mkdir -p "$1"
        git ls-files -z --cached --others --exclude-standard | tar -c --null --ignore-failed-read -T - | tar -xC "$1"
        cd "$1"; git init -q; git add -A; git -c user.name=test -c user.email=test@example.org commit -qm Copy
    "#;
    let repository = workspace_root().join("target/repository");
    process::run(
        Command::new("sh").args(["-ec", COPY, "sh"]).arg(&repository).current_dir(workspace_root()),
    )?;
    let mut install = cargo_in(scratch, "install");
    let url = format!("file://{}", repository.display());
    install.current_dir(scratch.dir()).args(["--debug", "--locked", "--git", &url, EXECUTABLE]);
    process::run(install.arg("--root").arg(scratch.path("git")))?;
    fs::remove_dir_all(repository)?;
    Ok(scratch.path("git/bin").join(EXECUTABLE))
}

/// Installs into a separate root. Its dpkg has this machine's list of packages, so it checks the
/// dependencies.
fn from_deb(scratch: &Scratch) -> Result<PathBuf> {
    let package = deb::build()?;
    let root = scratch.path("deb");
    fs::create_dir_all(root.join("var/lib/dpkg/updates"))?;
    fs::copy("/var/lib/dpkg/status", root.join("var/lib/dpkg/status"))?;
    let mut dpkg = Command::new("dpkg");
    dpkg.arg("--root").arg(&root).args([
        "--force-not-root",
        "--force-bad-path",
        "--log=/dev/null",
        "--no-triggers",
    ]);
    let installed = dpkg.arg("--install").arg(package).output()?;
    ensure!(
        installed.status.success(),
        "dpkg failed: {}",
        String::from_utf8_lossy(&installed.stderr)
    );
    for extra in [
        "include/tracewright.h",
        "share/pkgconfig/tracewright.pc",
        "share/man/man1/tracewright.1.gz",
    ] {
        ensure!(root.join("usr").join(extra).is_file(), "the package lacks {extra}");
    }
    Ok(root.join("usr/bin").join(EXECUTABLE))
}

fn members() -> Result<Vec<Member>> {
    let metadata = stdout_of(cargo::command("metadata").args(["--no-deps", "--format-version=1"]))?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let member = |package: &Value| {
        let name = package["name"].as_str()?;
        let version = package["version"].as_str()?;
        let is_published = !package["publish"].as_array().is_some_and(Vec::is_empty);
        Some(Member { name: name.into(), stem: format!("{name}-{version}"), is_published })
    };
    let members = metadata["packages"].as_array().and_then(|all| all.iter().map(member).collect());
    members.context("`cargo metadata` did not list the packages")
}

/// All steps share a target folder. It is new each run, since Cargo takes a packaged crate of the
/// same version to be unchanged.
fn cargo_in(scratch: &Scratch, subcommand: &str) -> Command {
    let mut cargo = cargo::command(subcommand);
    cargo.env("CARGO_TARGET_DIR", scratch.path("target"));
    cargo.env("CARGO_PROFILE_DEV_DEBUG", "false").env("CARGO_INCREMENTAL", "0");
    // The checkout's profile would have everything built again, and optimised.
    cargo.args([
        "--config",
        "profile.dev.opt-level=0",
        "--config",
        "profile.dev.package.'*'.opt-level=0",
    ]);
    cargo
}

/// Returns the executable's package. The others stand in for their copies in the registry.
fn unpack(scratch: &Scratch, members: &[Member]) -> Result<PathBuf> {
    let unpacked = scratch.path("unpacked");
    fs::create_dir(&unpacked)?;
    let mut patches = String::from("[patch.crates-io]\n");
    for Member { name, stem, .. } in members {
        let archive = scratch.path(format!("target/package/{stem}.crate"));
        process::run(Command::new("tar").arg("-xf").arg(archive).current_dir(&unpacked))?;
        if name != EXECUTABLE {
            patches += &format!("{name}.path = \"unpacked/{stem}\"\n");
        }
    }
    scratch.write(".cargo/config.toml", patches);
    let executable = members.iter().find(|member| member.name == EXECUTABLE);
    Ok(unpacked.join(&executable.context("the executable is not published")?.stem))
}

/// A script that runs the copy where the checkout and Cargo's copies of it have gone, with no cache.
fn without_sources(installed: &Path, scratch: &Scratch) -> Result<PathBuf> {
    const SCRIPT: &str = r#"#!/bin/sh -e
        if [ -z "$IS_AWAY" ]; then IS_AWAY=1 exec unshare --mount $MAPPING "$0" "$@"; fi
        for sources in CHECKOUT "${CARGO_HOME:-$HOME/.cargo}"; do mount -t tmpfs none "$sources"; done
        cd "$(dirname "$0")"
        exec env -i PATH=/usr/bin:/bin HOME="$PWD" INSTALLED "$@"
    "#;
    let quoted = |path: &Path| format!("'{}'", path.display().to_string().replace('\'', r"'\''"));
    let script =
        SCRIPT.replace("$MAPPING", if process::is_root() { "" } else { "--map-root-user" });
    let script = script
        .replace("CHECKOUT", &quoted(workspace_root()))
        .replace("INSTALLED", &quoted(installed));
    let path = scratch.write(EXECUTABLE, script);
    process::run(Command::new("chmod").arg("+x").arg(&path)).map(|()| path)
}

fn check_copy(installed: &Path) -> Result<()> {
    const EVENTS: u64 = 100_000;
    let scratch = Scratch::new();
    let installed = without_sources(installed, &scratch)?;
    let file = scratch.path("trace.twr");
    let mut program = Command::new(tracepoints::build(&installed, "events", scratch.dir())?);
    program.args(["integers", &EVENTS.to_string()]);
    stdout_of(&mut tracepoints::record(&installed, &["-e", "bench:*"], &file, &program))?;
    let expected = [("bench:ready".into(), 1), ("bench:integers".into(), EVENTS)];
    tracepoints::check_counts(&installed, &file, &expected.into())?;
    let page = stdout_of(Command::new(&installed).args(["view", "-o", "-"]))?;
    ensure!(page.contains("page/main.mjs"), "its page has no scripts");
    Ok(())
}
