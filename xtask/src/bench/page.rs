//! The page for a million samples and ten million events.

use super::measure::Run;
use super::verdict::{Target, Verdict};
use super::{Bench, Benchmark};
use crate::process::{run as run_command, stdout_of};
use crate::tracepoints;
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::fs;
use std::path::Path;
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
    let rounds: Vec<_> = (0..5).map(|_| Round::measure(&page)).collect::<Result<_>>()?;
    let median = |seconds_of: fn(&Round) -> f64| {
        let mut seconds: Vec<_> = rounds.iter().map(seconds_of).collect();
        seconds.sort_by(f64::total_cmp);
        seconds[seconds.len() / 2]
    };
    let answer = |name, seconds_of| {
        Verdict::new(name, 1e3 * median(seconds_of), Target::Below(200.0)).in_unit("ms")
    };
    let megabytes = fs::metadata(&page)?.len() as f64 / 1e6;
    Ok(vec![
        Verdict::new("page: size", megabytes, Target::Below(25.0)).in_unit("MB"),
        Verdict::new("page: opening it", median(|it| it.opening), Target::Below(2.0)).in_unit("s"),
        answer("page: selecting a range", |it| it.selecting),
        answer("page: the slowest of hiding, folding, rooting and own code", |it| it.shaping),
    ])
}

/// The seconds that one browser took.
struct Round {
    opening: f64,
    /// This and the next are the slower of the flame graph and the table of functions.
    selecting: f64,
    shaping: f64,
}

impl Round {
    fn measure(page: &Path) -> Result<Self> {
        let browser = &mut Browser::start();
        let start = Instant::now();
        browser.open(page);
        let mut round =
            Self { opening: start.elapsed().as_secs_f64(), selecting: 0.0, shaping: 0.0 };
        ensure!(browser.texts(".frame").len() > 50, "the page has no flame graph");
        let is_summarised = browser.text("#summarised").contains("10,000,000 events");
        ensure!(is_summarised, "the page does not say what it has summarised");

        for tab in ["1", "2"] {
            browser.press(&format!("{tab} 0"));
            round.selecting = round.selecting.max(seconds_to_answer(browser, "ArrowRight")?);
            browser.press(&format!("Escape {tab}"));
            for key in ["h", "f", "r", "o"] {
                // This chooses a function to shape.
                browser.press("ArrowDown ArrowDown");
                round.shaping = round.shaping.max(seconds_to_answer(browser, key)?);
                browser.press("u");
            }
        }
        Ok(round)
    }
}

/// The time from a key's press until the page has drawn its answer, by the page's own clock.
fn seconds_to_answer(browser: &mut Browser, key: &str) -> Result<f64> {
    const START_CLOCK: &str = "addEventListener('keydown', ({timeStamp}) => requestAnimationFrame(() => \
        requestAnimationFrame(() => (window.answered = performance.now() - timeStamp))), {once: true})";
    let before = browser.text("#caption, #rules");
    browser.evaluate(&format!("(window.answered = 0, {START_CLOCK})"));
    browser.press(key);
    browser.until("window.answered");
    ensure!(browser.text("#caption, #rules") != before, "the page did not answer the key {key}");
    Ok(browser.evaluate("window.answered").as_f64().context("the clock gave no number")? / 1e3)
}
