//! Helpers that the tests and benchmarks share. Most tests start with a [`Scratch`] folder, and run
//! commands in it. [`Browser`] drives the web page, and [`LttngDaemon`] records with LTTng.
//!
//! Everything here panics on failure, with the details, so that no test can skip silently.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod browser;
mod command;
mod errands;
mod lttng;
mod scratch;

pub use browser::Browser;
pub use command::{Finished, run, run_ok};
pub use errands::Errands;
pub use lttng::LttngDaemon;
pub use scratch::Scratch;

use std::path::{Path, PathBuf};

/// The root of the checkout that the tests were compiled in.
pub fn workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("tools/testkit has two parents")
}

/// The source of a test program, from `tests/programs` at the workspace's root.
pub fn program(relative: &str) -> PathBuf {
    workspace_root().join("tests/programs").join(relative)
}

/// Where `cargo xtask test` installs what Debian does not package.
pub fn tools_dir() -> PathBuf {
    workspace_root().join("target/tools")
}

/// A glibc 2.17 tree, whose locks have out-of-line stubs with unusual unwind rules.
pub fn old_glibc_sysroot() -> PathBuf {
    tools_dir().join("glibc-2.17/x86_64-conda-linux-gnu/sysroot")
}

/// The builds of CPython that the long tier tries, as conda-forge's packages.
pub const PYTHONS: [&str; 8] = [
    "python=3.9",
    "python=3.10",
    "python=3.11",
    "python=3.12",
    "python=3.13",
    "python=3.14",
    "python-freethreading=3.13",
    "python-freethreading=3.14",
];

/// Where one of [`PYTHONS`] is installed.
pub fn python_prefix(package: &str) -> PathBuf {
    tools_dir().join(package.replace('=', "-"))
}

/// The profiler that Python's stacks are compared with.
pub fn py_spy() -> PathBuf {
    tools_dir().join("py-spy/bin/py-spy")
}

/// The folder with DuckDB, Perfetto's schema and the Firefox Profiler, which read what we export.
pub fn consumers_dir() -> PathBuf {
    tools_dir().join("consumers")
}

/// The folder whose files `cargo xtask guest` brings back to the host, or `None` outside a guest.
pub fn guest_outbox() -> Option<PathBuf> {
    std::env::var_os("TRACEWRIGHT_GUEST").map(|_| PathBuf::from("/out"))
}
