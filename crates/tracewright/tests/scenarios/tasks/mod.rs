//! `--tasks`, on a tokio program whose polls and delays are known.

mod long_tier;
mod paths;
mod polls;
mod refusals;

use crate::lab::{Lab, Report};
use serde_json::Value;
use tracewright_testkit::Errands;

pub const RUNTIMES: [&str; 2] = ["current", "multi"];

fn lab_with(build: Errands) -> Lab {
    let lab = Lab::new();
    lab.sh(&format!("cp '{}' errands", build.build().display()));
    lab
}

/// With the program as `errands`.
pub fn lab() -> Lab {
    if std::env::var_os("TRACEWRIGHT_GUEST").is_none() {
        return lab_with(Errands::RELEASE);
    }
    let lab = Lab::new();
    lab.sh("cp $(command -v errands) .");
    lab
}

/// Runs it with these arguments, and gives its tasks.
fn tasks_of(lab: &Lab, arguments: &str) -> Report {
    lab.sh(&format!("RUST_BACKTRACE=0 tracewright record --tasks -- ./errands {arguments}"));
    lab.report("--view tasks")
}

/// Whether the task's name has this part.
fn is_named(task: &Value, part: &str) -> bool {
    task["name"].as_str().is_some_and(|name| name.contains(part))
}
