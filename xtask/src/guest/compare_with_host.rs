//! Checks that a recording made in a guest gives the same report on the host.

use super::arch::Arch;
use super::cross;
use crate::process::stdout_of;
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::fs;
use std::path::Path;
use std::process::Command;

/// The scenario that leaves the recordings in the guest's `/out`, each beside its report.
pub const SCENARIO: &str = "guest_only::recordings_go_to_the_host_with_their_reports";
const FILES: [&str; 2] = ["trace.twr", "perf.data"];

pub fn compare(out: &Path) -> Result<()> {
    let host = Arch::named(std::env::consts::ARCH).context("this host has no build of its own")?;
    // These arguments select the same features as the host's tests, so that their build is reused.
    let [tracewright] =
        cross::build(host, &["--workspace", "--test", "scenarios"], ["tracewright"])?;
    for name in FILES {
        let theirs = fs::read(out.join(format!("{name}.json")))
            .with_context(|| format!("no report of {name} came back"))?;
        let mut report = Command::new(&tracewright);
        report
            .args(["report", "--json", "--view", "tree", "--sysroot", "sysroot", name])
            .current_dir(out);
        let theirs: Value = serde_json::from_slice(&theirs)?;
        let ours: Value = serde_json::from_str(&stdout_of(&mut report)?)?;
        ensure!(
            ours["rows"] == theirs["rows"],
            "in {}, the report of {name} differs from {name}.json",
            out.display()
        );
        println!("{name} reports the same on the host");
    }
    Ok(())
}
