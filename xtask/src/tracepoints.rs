//! Building, recording and counting tracepoints, with a given copy of `tracewright`.

use crate::process::{run, stdout_of};
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use tracewright_testkit::program;

/// How often each tracepoint fired, by name.
pub type Counts = BTreeMap<String, u64>;

/// Compiles a program of `tests/programs/bench`. Flags and libraries may follow.
pub fn compiler(source: &str, output: &Path) -> Command {
    compile_with(Command::new("cc"), source, output)
}

/// The same, as C++.
pub fn cxx_compiler(source: &str, output: &Path) -> Command {
    let mut compiler = Command::new("c++");
    compiler.args(["-x", "c++"]);
    compile_with(compiler, source, output)
}

fn compile_with(mut cc: Command, source: &str, output: &Path) -> Command {
    // A loop that is entered in its middle starts at what gcc calls a jump.
    cc.args(["-O2", "-pthread", "-falign-loops=64", "-falign-jumps=64", "-I"])
        .arg(program("bench"));
    cc.arg(program("bench").join(source)).arg("-o").arg(output);
    cc
}

/// Builds `NAME.c` into `dir`, with the header that the executable prints.
pub fn build(tracewright: &Path, name: &str, dir: &Path) -> Result<PathBuf> {
    fs::write(dir.join("tracewright.h"), stdout_of(Command::new(tracewright).arg("header"))?)?;
    let output = dir.join(name);
    run(compiler(&format!("{name}.c"), &output).arg("-I").arg(dir))?;
    Ok(output)
}

pub fn record(tracewright: &Path, flags: &[&str], file: &Path, program: &Command) -> Command {
    let mut record = Command::new(tracewright);
    record.args(["record", "-q"]).args(flags).arg("-o").arg(file);
    record.arg("--").arg(program.get_program()).args(program.get_args());
    record
}

/// Fails unless the recording holds exactly these events, and lost none.
pub fn check_counts(tracewright: &Path, file: &Path, expected: &Counts) -> Result<()> {
    let mut report = Command::new(tracewright);
    report.arg("report").arg(file).args(["--view", "events", "--json"]);
    let found = counts_in(&serde_json::from_str(&stdout_of(&mut report)?)?)?;
    ensure!(found == *expected, "{} holds {found:?}, not {expected:?}", file.display());
    Ok(())
}

fn counts_in(report: &Value) -> Result<Counts> {
    let lost = &report["health"]["lost"];
    ensure!(*lost == 0, "the recording's count of lost events is {lost}");
    let entry = |row: &Value| Some((row["name"].as_str()?.to_owned(), row["count"].as_u64()?));
    let counts = report["rows"].as_array().and_then(|rows| rows.iter().map(entry).collect());
    counts.context("the report lacks rows of `name` and `count`")
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn counts_need_a_report_that_says_none_were_lost() {
        let counts = |health| {
            counts_in(&json!({"health": health, "rows": [{"name": "a:b", "count": 3}]})).ok()
        };
        assert_eq!(counts(json!({"lost": 0})), Some([("a:b".into(), 3)].into()));
        assert_eq!(counts(json!({"lost": 1})), None);
        assert_eq!(counts(json!({})), None);
    }
}
