//! `cargo xtask package`: what would be published has to install and record, away from the checkout.

use crate::process::{self, stdout_of};
use crate::{cargo, tracepoints};
use anyhow::{Context, Result};
use serde_json::Value;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use tracewright_testkit::Scratch;

const EXECUTABLE: &str = "tracewright";

struct Member {
    name: String,
    /// `NAME-VERSION`, as its archive and the folder inside it are called.
    stem: String,
    is_published: bool,
}

pub fn run() -> Result<()> {
    let scratch = Scratch::new();
    let (published, private): (Vec<_>, Vec<_>) =
        members()?.into_iter().partition(|member| member.is_published);
    let mut package = cargo_in(&scratch, "package");
    package.args(["--workspace", "--allow-dirty"]);
    process::run(package.args(private.iter().flat_map(|member| ["--exclude", &member.name])))?;

    let source = unpack(&scratch, &published)?;
    let mut install = cargo_in(&scratch, "install");
    install.current_dir(scratch.dir()).args(["--debug", "--path"]).arg(source);
    process::run(install.arg("--root").arg(scratch.path("root")))?;

    // The installed copy must need nothing that its build left behind.
    fs::remove_dir_all(scratch.path("target"))?;
    fs::remove_dir_all(scratch.path("unpacked"))?;
    check_recording(&scratch)?;
    println!("{} packages build, and the installed copy records every event", published.len());
    Ok(())
}

fn members() -> Result<Vec<Member>> {
    let metadata = stdout_of(cargo::command("metadata").args(["--no-deps", "--format-version=1"]))?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let member = |package: &Value| {
        let (name, version) = (package["name"].as_str()?, package["version"].as_str()?);
        let is_published = !package["publish"].as_array().is_some_and(Vec::is_empty);
        Some(Member { name: name.into(), stem: format!("{name}-{version}"), is_published })
    };
    let members = metadata["packages"].as_array().and_then(|all| all.iter().map(member).collect());
    members.context("`cargo metadata` did not list the packages")
}

/// Both steps share a target folder. It is new each run, since Cargo takes a packaged crate of the
/// same version to be unchanged.
fn cargo_in(scratch: &Scratch, subcommand: &str) -> Command {
    let mut cargo = cargo::command(subcommand);
    cargo.env("CARGO_TARGET_DIR", scratch.path("target"));
    cargo.env("CARGO_PROFILE_DEV_DEBUG", "false").env("CARGO_INCREMENTAL", "0");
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

fn check_recording(scratch: &Scratch) -> Result<()> {
    const EVENTS: u64 = 100_000;
    let (installed, file) = (scratch.path("root/bin").join(EXECUTABLE), scratch.path("trace.twr"));
    let mut program = Command::new(tracepoints::build(&installed, "events", scratch.dir())?);
    program.args(["integers", &EVENTS.to_string()]);
    let mut record = tracepoints::record(&installed, "bench:*", &file, &program);
    stdout_of(record.current_dir(scratch.dir()).env_remove("LD_LIBRARY_PATH"))?;
    let expected = [("bench:ready".into(), 1), ("bench:integers".into(), EVENTS)];
    tracepoints::check_counts(&installed, &file, &expected.into())
}
