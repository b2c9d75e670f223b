//! What every way of recording costs, so that no path is slow only because nobody has timed it.
//!
//! A cell has the program's own time for each step, and then the CPU time of program and recorder
//! together, both in nanoseconds.

use super::emitter::{COST, CPU, Emitter, Kind};
use super::interleave::Candidate;
use super::verdict::Verdict;
use super::{Bench, Benchmark, calls, lttng, scripts, table};
use anyhow::Result;

pub const BENCHMARK: Benchmark = Benchmark {
    name: "matrix",
    about: "the cost of each source through each interface, on one thread and on two",
    packages: lttng::PACKAGES,
    run,
};

const ROUNDS: usize = 3;
const STEPS: u64 = 4_000_000;

/// What is recorded, the kind of event, and the recorder's options for it.
const EVENTS: [(&str, Kind, &[&str]); 5] = [
    ("integers", Kind::Integers, &[]),
    ("a string", Kind::String, &[]),
    ("a span", Kind::Span, &[]),
    ("a filter", Kind::Integers, &["--filter", "$ctx.vtid > 0"]),
    ("a stack", Kind::Integers, &["--stacks"]),
];

/// What is recorded, and the recorder's options for it, which a library's name follows.
const CALLS: [(&str, &str); 5] = [
    ("a count", "--count"),
    ("a time", "--calls"),
    ("arguments", "--args --calls"),
    ("a stack", "--stacks --calls"),
    ("both", "--args --stacks --calls"),
];

/// What is recorded, and the name of the script.
const SCRIPTS: [(&str, &str); 2] = [("@entry", "latency"), ("s[tid()]", "by_thread")];

/// Prints a table with a row for each interface and number of threads. `candidate` is given the
/// indexes of the interface and of the column, and that number.
fn print_table<'a>(
    bench: &Bench,
    interfaces: &[&str],
    columns: &[&str],
    candidate: impl Fn(usize, usize, u64) -> Candidate<'a>,
) -> Result<()> {
    let headings = ["", "threads"].iter().chain(columns);
    let mut rows = vec![headings.map(|heading| heading.to_string()).collect::<Vec<_>>()];
    for (interface, name) in interfaces.iter().enumerate() {
        for threads in [1, 2] {
            let mut row = vec![name.to_string(), threads.to_string()];
            for column in 0..columns.len() {
                let series = candidate(interface, column, threads).series(bench, ROUNDS)?;
                row.push(format!("{:.0} / {:.0}", series.median(COST)?, series.median(CPU)?));
            }
            rows.push(row);
        }
    }
    println!("\n{}", table::align(rows, 1));
    Ok(())
}

fn run(bench: &Bench) -> Result<Vec<Verdict>> {
    let c = Emitter::with_our_header(bench)?;
    let [macros, layer] = Emitter::in_rust()?;
    let emitters = [c, Emitter::in_cxx(bench)?, macros, layer, Emitter::with_lttng(bench)?];
    let interfaces = ["C", "C++", "Rust", "tracing", "LTTng"];
    print_table(bench, &interfaces, &EVENTS.map(|it| it.0), |interface, column, threads| {
        let (name, kind, flags) = EVENTS[column];
        let load = emitters[interface].firing(kind, STEPS / threads);
        load.on_threads(threads).recorded_with(flags).under_tracewright(bench, name)
    })?;
    calls::build(bench)?;
    print_table(bench, &["a call"], &CALLS.map(|it| it.0), |_, column, threads| {
        let (name, flags) = CALLS[column];
        calls::ours(bench, name, flags, STEPS / threads, threads)
    })?;
    print_table(bench, &["a script"], &SCRIPTS.map(|it| it.0), |_, column, threads| {
        scripts::ours(bench, SCRIPTS[column].1, 2 * STEPS / threads, threads)
    })?;
    Ok(Vec::new())
}
