//! Installing the tools that read our exports in the tests, where Debian does not package them.

use crate::conda;
use crate::process::run;
use anyhow::{Context, Result};
use std::process::Command;
use std::{env, fs};
use tracewright_testkit::consumers_dir;

const PYTHON_PACKAGES: [&str; 3] = ["duckdb==2.0.1", "perfetto==0.59.1", "protobuf==7.37.1"];
/// The Firefox Profiler needs a newer one than Debian's.
const NODE: &str = "nodejs=24";
const PROFILER: &str = "@firefox-devtools/profiler-cli@0.10.0";

pub fn ensure() -> Result<()> {
    let dir = consumers_dir();
    let wanted = format!("{} {NODE} {PROFILER}", PYTHON_PACKAGES.join(" "));
    let stamp = dir.join("installed");
    if fs::read_to_string(&stamp).is_ok_and(|installed| installed == wanted) {
        return Ok(());
    }
    eprintln!("Installing {wanted} into {}", dir.display());
    fs::remove_dir_all(&dir).ok();
    run(Command::new("python3").args(["-m", "venv"]).arg(dir.join("python")))?;
    let pip = ["install", "--quiet", "--disable-pip-version-check", "--no-compile"];
    run(Command::new(dir.join("python/bin/pip")).args(pip).args(PYTHON_PACKAGES))?;
    conda::install(NODE, &dir.join("node")).context("cannot install Node.js")?;
    let path = format!("{}:{}", dir.join("node/bin").display(), env::var("PATH")?);
    let npm = ["install", "--ignore-scripts", "--no-audit", "--no-fund", PROFILER, "--prefix"];
    run(Command::new("npm").env("PATH", path).args(npm).arg(&dir))?;
    Ok(fs::write(stamp, wanted)?)
}
