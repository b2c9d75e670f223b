//! Compares each function's sampled time with what the program's own CPU clocks say.

use super::TestDir;
use super::model::Rng;
use super::tally::Tally;
use anyhow::{Context, Result};
use serde_json::{Value, json};
use std::fmt::Write;

const FUNCTIONS: usize = 6;
/// How many rounds each thread runs. The functions alternate, so that most of their calls are
/// shorter than a sampling period.
const ROUNDS: usize = 400;
/// The sampling period at the default rate, in nanoseconds.
const PERIOD: f64 = 1e6;

const PRELUDE: &str = "\
#include <pthread.h>
#include <stdio.h>
#include <time.h>
static long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1000000000L + time.tv_nsec;
}
#define SPIN(turns) for (volatile long turn = 0; turn < turns; turn++)
#define TIMED(number) before = now(); f_##number(); __atomic_fetch_add(&used[number], now() - before, 0);
";

/// It runs its functions on two threads, and prints each one's CPU time.
fn write(seed: u64) -> Result<String> {
    let mut rng = Rng(seed);
    let mut text = PRELUDE.to_owned();
    let mut calls = String::new();
    for number in 0..FUNCTIONS {
        let inlining = rng.pick(&["noinline", "noinline", "always_inline"]);
        let turns = rng.pick(&[20_000, 70_000, 150_000, 400_000]) + number;
        writeln!(
            text,
            "static inline __attribute__(({inlining})) void f_{number}(void) {{ SPIN({turns}); }}"
        )?;
        write!(calls, "TIMED({number}) ")?;
    }
    Ok(format!(
        "{text}static long used[{FUNCTIONS}];
static void *run(void *unused) {{
  for (long round = 0, before; round < {ROUNDS}; round++) {{ {calls}}}
  return unused;
}}
int main(void) {{
  pthread_t thread;
  pthread_create(&thread, 0, run, 0);
  run(0);
  pthread_join(thread, 0);
  for (int number = 0; number < {FUNCTIONS}; number++) printf(\"%ld\\n\", used[number]);
}}
"
    ))
}

/// Within five standard deviations of sampling, and a twentieth for the clock's own cost.
fn is_near(found: &Value, expected: &Value) -> bool {
    let [found, expected] = [found, expected].map(|it| it.as_f64().unwrap_or(0.0));
    (found - expected).abs() <= 5.0 * (expected * PERIOD).sqrt() + expected / 20.0
}

pub fn check(dir: &TestDir, seed: u64, build: &str) -> Result<Tally> {
    std::fs::write(dir.folder.join("shares.c"), write(seed)?)?;
    dir.sh(build)?;
    let printed = dir.sh("\"$1\" record -q ./corpus 2>/dev/null")?;
    let report = dir.report("flat")?;
    let rows = report["rows"].as_array().context("the report has no rows")?;
    let mut tally = Tally::default();
    for (number, used) in printed.lines().enumerate() {
        let name = format!("f_{number}");
        let row = rows.iter().find(|row| row["function"] == name);
        let found = row.map_or(json!(0), |row| row["total_ns"].clone());
        let what = format!("the time of {name} of seed {seed}");
        tally.compare(&what, &found, &used.parse()?, is_near);
    }
    Ok(tally)
}
