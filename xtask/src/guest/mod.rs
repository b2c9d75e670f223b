//! `cargo xtask guest`: Tracewright on Debian's kernels, under QEMU.

mod arch;
mod compare_with_host;
mod cross;
mod debian;
mod host_tools;
mod image;
mod machine;
mod rust_std;
mod scenarios;

use crate::{packages, process};
use anyhow::{Context, Result, bail, ensure};
use arch::Arch;
use debian::System;
use host_tools::HostTools;
use image::{Image, quote};
use scenarios::Extent;
use std::path::{Path, PathBuf};
use tracewright_testkit::workspace_root;

const USAGE: &str = "\
usage: cargo xtask guest ARCH                 run the scenarios of xtask/guest-scenarios.txt
       cargo xtask guest ARCH --short         run only the first of each of its sections
       cargo xtask guest ARCH TEST_ARG...     run those that the test harness chooses by TEST_ARGs
       cargo xtask guest ARCH --sh LINES      run LINES with bash, and exit with their status
                              [--no-build]    with the last `tracewright` that was built, if any
       cargo xtask guest ARCH --cargo ARG...  run Cargo for that target, on the host

ARCH is ppc64le, aarch64, armv7 or x86_64. In a guest, compilers and binutils run on the host, and
work in folders below $TMPDIR, where LINES start. Files left in /out appear in target/guest/ARCH/out.";

const PACKAGES: [&str; 6] =
    ["babeltrace2", "clang", "cpio", "liblttng-ust-dev", "systemtap-doc", "systemtap-sdt-dev"];

/// Returns the status to exit with.
pub fn run(args: &[&str]) -> Result<u8> {
    let (arch, args) = match args {
        ["-h" | "--help"] | [_, "-h" | "--help"] => {
            println!("{USAGE}");
            return Ok(0);
        }
        [name, args @ ..] => (named(name)?, args),
        [] => bail!("name a guest\n{USAGE}"),
    };
    match args {
        ["--cargo", subcommand, args @ ..] => {
            process::run(cross::cargo(arch, subcommand)?.args(args)).map(|()| 0)
        }
        ["--sh", lines, "--no-build"]
        | ["--sh", "--no-build", lines]
        | ["--no-build", "--sh", lines] => boot(arch, None, lines),
        ["--sh", lines] => {
            let [tracewright] = cross::build(arch, &["-p", "tracewright"], ["tracewright"])?;
            boot(arch, Some(&[&tracewright]), lines)
        }
        _ if args.iter().any(|arg| ["--cargo", "--sh", "--no-build"].contains(arg)) => {
            bail!("these arguments do not go together\n{USAGE}")
        }
        [] => test(arch, &scenarios::listed(arch, Extent::All)?),
        ["--short"] => test(arch, &scenarios::listed(arch, Extent::FirstOfEachSection)?),
        _ => test(arch, args),
    }
}

/// The names of all guests.
pub fn names() -> impl Iterator<Item = &'static str> {
    arch::ALL.iter().map(|arch| arch.name)
}

/// Runs all of that guest's scenarios, which have to pass.
pub fn check(name: &str) -> Result<()> {
    let status = run(&[name])?;
    ensure!(status == 0, "the {name} guest ended with status {status}");
    Ok(())
}

fn named(name: &str) -> Result<&'static Arch> {
    Arch::named(name).with_context(|| format!("no guest is named {name}\n{USAGE}"))
}

/// Installs what that guest needs.
pub fn prepare(name: &str) -> Result<()> {
    let arch = named(name)?;
    system(arch)?;
    rust_std::ensure(arch).map(drop)
}

fn system(arch: &'static Arch) -> Result<System> {
    packages::ensure(
        &[&PACKAGES[..], &[arch.emulator_package, &arch.compiler_package()]].concat(),
    )?;
    System::ensure(arch)
}

fn test(arch: &'static Arch, args: &[impl AsRef<str>]) -> Result<u8> {
    let build = ["-p", "tracewright", "--test", "scenarios"];
    let [tracewright, tests] = cross::build(arch, &build, ["tracewright", "scenarios"])?;
    let runner = workspace_root().join("xtask/guest/scenarios.sh");
    let paths = [&runner, &tests].map(|path| quote(&path.to_string_lossy()));
    let words: Vec<_> =
        paths.into_iter().chain(args.iter().map(|arg| quote(arg.as_ref()))).collect();
    let needs_tokio = args.iter().any(|arg| arg.as_ref().starts_with("tasks::"));
    let errands = needs_tokio.then(|| cross::errands(arch)).transpose()?;
    let programs = [&tracewright, &tests].into_iter().chain(&errands);
    let programs: Vec<_> = programs.map(PathBuf::as_path).collect();
    let status = boot(arch, Some(&programs), &words.join(" "))?;
    if args.iter().any(|arg| arg.as_ref() == compare_with_host::SCENARIO) {
        compare_with_host::compare(&results(arch).join("out"))?;
    }
    Ok(status)
}

fn results(arch: &Arch) -> PathBuf {
    workspace_root().join("target/guest").join(arch.name)
}

/// Without `programs`, the guest gets whichever `tracewright` was built last.
fn boot(arch: &'static Arch, programs: Option<&[&Path]>, job: &str) -> Result<u8> {
    let system = system(arch)?;
    let image = Image::new(arch, &cross::relay(arch)?)?;
    let last_built = cross::last_built(arch, "tracewright")?;
    match programs {
        Some(programs) => programs.iter().try_for_each(|program| image.add_program(program))?,
        None if last_built.exists() => image.add_program(&last_built)?,
        None => eprintln!("warning: no `tracewright` has been built for {}", arch.name),
    }
    let tools = HostTools::new(arch, system.root(), rust_std::ensure(arch)?)?;
    let initramfs = image.finish(&system, tools.temp_dir(), job)?;
    machine::run(arch, &system.kernel(), &initramfs, &tools, &results(arch))
}
