//! The page for a million samples and ten million events.

use super::measure::Run;
use super::verdict::{Target, Verdict};
use super::{Bench, Benchmark};
use crate::process::{run as run_command, stdout_of};
use crate::tracepoints;
use anyhow::{Result, ensure};
use serde_json::Value;
use std::fs;
use std::time::Instant;
use tracewright_testkit::Browser;

pub const BENCHMARK: Benchmark = Benchmark {
    name: "page",
    about: "a large recording's page: its size, and the time until it answers in Chromium",
    packages: &["chromium-headless-shell"],
    run,
};

fn run(bench: &Bench) -> Result<Vec<Verdict>> {
    let file = bench.dir.join("page.twr");
    let page = bench.dir.join("page.html");
    let program = tracepoints::build(&bench.executable, "sprawl", &bench.dir)?;
    let mut record = bench.tracewright("record");
    record.args(["-q", "-F", "20000", "-e", "bench:*", "-o"]).arg(&file);
    run_command(record.arg(program).args(["10000000", "56"]))?;
    let report =
        stdout_of(bench.tracewright("report").arg(&file).args(["--view", "health", "--json"]))?;
    let health = &serde_json::from_str::<Value>(&report)?["health"];
    let is_large = health["samples"].as_u64() >= Some(1_000_000) && health["events"] == 10_000_000;
    ensure!(is_large, "the recording is too small: {health}");

    let writing = Run::of(bench.tracewright("view").arg(&file).arg("-o").arg(&page), &bench.dir)?;
    println!(
        "  {} samples; written in {:.1} s, with {:.0} MB",
        health["samples"],
        writing.wall_seconds,
        writing.peak_rss_bytes / 1e6
    );
    let mut rounds = [(); 5].map(|()| {
        let mut browser = Browser::start();
        let start = Instant::now();
        browser.open(&page);
        let whole = browser.text("#caption");
        let [from, to] = [0.2, 0.7].map(|x| browser.place(".lane canvas", "", [x, 0.5]));
        browser.drag(from, to);
        let has_answered = browser.text("#caption") != whole && browser.texts(".frame").len() > 50;
        let seconds = start.elapsed().as_secs_f64();
        (has_answered && browser.text("#summarised").contains("10,000,000 events"))
            .then_some(seconds)
    });
    rounds.sort_by(|a, b| a.partial_cmp(b).expect("times are numbers"));
    let (Some(_), Some(median)) = (rounds[0], rounds[2]) else {
        anyhow::bail!("the page did not answer, or did not say what it had summarised");
    };
    let megabytes = fs::metadata(&page)?.len() as f64 / 1e6;
    Ok(vec![
        Verdict::new("page: size", megabytes, Target::Below(25.0)).in_unit("MB"),
        Verdict::new("page: opening it, and selecting a range", median, Target::Below(3.0))
            .in_unit("s"),
    ])
}
