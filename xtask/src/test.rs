//! `cargo xtask test`: the quick tier, which guards every change, and the long tier.

use crate::{
    cargo, consumers, guest, nextest, old_glibc, oracle, package, packages, process, runtimes,
    sweep,
};
use anyhow::{Result, ensure};
use std::process::Command;
use std::thread;

const PACKAGES: &str = include_str!("../packages.txt");

/// Installs what the tests need.
pub fn prepare() -> Result<()> {
    let names = PACKAGES.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    packages::ensure(&names.collect::<Vec<_>>())?;
    if cfg!(target_arch = "x86_64") {
        old_glibc::ensure()?;
    }
    nextest::ensure()?;
    tracewright_testkit::Errands::RELEASE.build();
    consumers::ensure()
}

/// Runs the quick tier, or the part of it that nextest chooses by `args`.
pub fn quick(args: &[&str]) -> Result<()> {
    prepare_and_build()?;
    process::run(nextest_run()?.args(args))?;
    // Only the public crate has examples. Looking through the others is slow, so the long tier does it.
    if args.is_empty() {
        doc_examples("--package=tracewright-events")?;
    }
    Ok(())
}

/// nextest leaves the examples in doc comments to Cargo. `packages` is Cargo's flag that selects them.
fn doc_examples(packages: &str) -> Result<()> {
    process::run(cargo::command("test").args([packages, "--doc", "--quiet"]))
}

/// Runs every part of the long tier, also after one has failed.
pub fn long() -> Result<()> {
    prepare_and_build()?;
    let mut failed = Vec::new();
    let mut run_part = |name: &str, part: &dyn Fn() -> Result<()>| {
        println!("== {name}");
        if let Err(error) = part() {
            eprintln!("error: {error:#}");
            failed.push(name.to_owned());
        }
    };
    run_part("long tests", &long_tests);
    run_part("doc examples", &|| doc_examples("--workspace"));
    run_part("installs", &package::run);
    run_part("sweep", &|| sweep::run(&[]));
    run_part("oracle", &|| oracle::run(&[]));
    for name in guest::names() {
        run_part(&format!("{name} guest"), &|| guest::check(name));
    }
    ensure!(failed.is_empty(), "these parts of the long tier failed: {}", failed.join(", "));
    Ok(())
}

fn long_tests() -> Result<()> {
    packages::ensure(&["firefox-esr"])?;
    if cfg!(target_arch = "x86_64") {
        runtimes::ensure()?;
    }
    let release = cargo::build_release()?;
    process::run(nextest_run()?.args(["--profile", "long"]).env("TRACEWRIGHT_RELEASE", release))
}

/// Installing mostly waits for the network, so the build goes on beside it.
fn prepare_and_build() -> Result<()> {
    // sudo may ask for a password, which the build's output would bury.
    if !process::is_root() {
        eprintln!("The tests run as root, through sudo");
        process::run(Command::new("sudo").arg("true"))?;
    }
    thread::scope(|scope| {
        let installing = scope.spawn(prepare);
        let built = process::run(cargo::command("build").args(["--workspace", "--tests"]));
        installing.join().expect("installing does not panic").and(built)
    })
}

/// It always builds the whole workspace, since a part has other features and would be built again.
fn nextest_run() -> Result<Command> {
    let mut run = nextest::command("run")?;
    run.arg("--workspace");
    // Some tests need a second user, or bpftrace. Only the tests themselves run as root.
    if !process::is_root() {
        let path = format!("PATH={}", std::env::var("PATH")?);
        let runner = serde_json::json!(["sudo", "-E", "env", path]);
        run.args(["--config", &format!("target.'cfg(all())'.runner = {runner}")]);
    }
    Ok(run)
}
