//! Installing the runtimes and the libraries whose stacks the long tier checks, and py-spy.

use crate::process::run;
use crate::{conda, packages};
use anyhow::{Context, Result};
use std::process::Command;
use tracewright_testkit::{PYTHONS, py_spy, python_prefix};

const PACKAGES: &[&str] =
    &["default-jdk-headless", "ffmpeg", "libopenblas-dev", "python3-greenlet", "python3-numpy"];
const PY_SPY: &str = "py-spy==0.4.4";

pub fn ensure() -> Result<()> {
    packages::ensure(PACKAGES)?;
    for package in PYTHONS {
        let prefix = python_prefix(package);
        if !prefix.join("bin/python3").exists() {
            eprintln!("Installing conda-forge's {package} into {}", prefix.display());
            conda::install(package, &prefix)?;
        }
    }
    ensure_py_spy()
}

pub fn ensure_py_spy() -> Result<()> {
    let program = py_spy();
    if program.exists() {
        return Ok(());
    }
    packages::ensure(&["python3-venv"])?;
    let venv = program.ancestors().nth(2).context("it lies in a virtual environment")?;
    run(Command::new("python3").args(["-m", "venv", "--clear"]).arg(venv))?;
    run(Command::new(venv.join("bin/pip")).args(["install", "--quiet", PY_SPY]))
}
