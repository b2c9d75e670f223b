//! Each export, read by the tool that it is for.

mod firefox;
mod heap;
mod parquet;
mod perfetto;
mod pprof;

use crate::lab::Lab;
use serde_json::Value;
use tracewright_testkit::{consumers_dir, run_ok};

/// Runs lines that print JSON, with DuckDB and Perfetto's schema at hand.
#[track_caller]
fn python(lab: &Lab, lines: &str, argument: &str) -> Value {
    let mut python = lab.command(consumers_dir().join("python/bin/python"));
    serde_json::from_str(&run_ok(python.args(["-c", lines, argument])).stdout).unwrap()
}

#[test]
fn what_is_not_text_stays_off_the_terminal() {
    let lab = Lab::new();
    lab.sh("tracewright record true");
    let shown = lab.try_sh("script -qec 'tracewright export --format pprof' /dev/null");
    assert!(shown.status == 2 && shown.stdout.contains("-o"), "{shown:?}");
    lab.fails("tracewright export --format parquet", 2, &["folder", "-o"]);
    lab.fails("tracewright export --format parquet -o trace.twr.d --label oops", 2, &["KEY=VALUE"]);
    lab.fails("tracewright export --format perfetto -o /dev/full", 1, &["No space"]);
}
