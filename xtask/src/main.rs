//! `cargo xtask`: installs what the tests and benchmarks need, and runs them.
//!
//! Each command has a module of its name, and `USAGE` lists them. The other modules install tools
//! and run processes.

mod apt;
mod bench;
mod cache;
mod cargo;
mod conda;
mod consumers;
mod deb;
mod guest;
mod nextest;
mod old_glibc;
mod oracle;
mod package;
mod packages;
mod process;
mod runtimes;
mod sweep;
mod syscall_tables;
mod test;
mod tracepoints;

use std::process::ExitCode;

const USAGE: &str = "\
usage: cargo xtask test [ARG...]    run the quick tier of tests; ARGs go to `cargo nextest run`
       cargo xtask test --long      run the long tier: soak tests, installs, the sweep, the oracle and every guest
       cargo xtask sweep ...        run real programs under every source; `--help` says more
       cargo xtask oracle ...       compare counts and values with gdb's and callgrind's
       cargo xtask bench [NAME...]  run the benchmarks beside their peers
       cargo xtask package          install from the crates, from git and from the .deb, and record with each
       cargo xtask deb              build a Debian package in target/debian
       cargo xtask syscall-tables   take the numbers of system calls and their flags from the headers
       cargo xtask prepare [ARCH]   only install what the tests need, and that guest
       cargo xtask guest ARCH ...   test under QEMU; `cargo xtask guest --help` says more

`test` and `bench` install what they need first, as root or through sudo. `bench` measures a release
build, or the one that TRACEWRIGHT_BENCH_EXECUTABLE names. The benchmarks:";

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let args: Vec<&str> = args.iter().map(String::as_str).collect();
    let outcome = match args[..] {
        ["help" | "-h" | "--help"] | ["bench", "-h" | "--help"] => {
            println!("{USAGE}\n{}", bench::catalogue());
            Ok(())
        }
        ["test", "--long"] => test::long(),
        ["test", ref args @ ..] => test::quick(args),
        ["guest", ref args @ ..] => match guest::run(args) {
            Ok(status) => return ExitCode::from(status),
            Err(error) => Err(error),
        },
        ["sweep", ref args @ ..] => sweep::run(args),
        ["oracle", ref args @ ..] => oracle::run(args),
        ["prepare"] => test::prepare(),
        ["prepare", arch] => test::prepare().and_then(|()| guest::prepare(arch)),
        ["syscall-tables"] => syscall_tables::run(),
        ["package"] => package::run(),
        ["deb"] => deb::build().map(|package| println!("{}", package.display())),
        ["bench", ref names @ ..] if names.iter().all(|name| bench::exists(name)) => {
            bench::run(names)
        }
        _ => {
            eprintln!("{USAGE}\n{}", bench::catalogue());
            return ExitCode::from(2);
        }
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
