//! Recording the heap, beside heaptrack.

use super::calls::shell;
use super::verdict::Target::{AtLeast, AtMost};
use super::verdict::Verdict;
use super::watching::numbers;
use super::{Bench, Benchmark, interleave};
use crate::process;
use anyhow::Result;

pub const BENCHMARK: Benchmark = Benchmark {
    name: "heap",
    about: "a malloc and a free, and two real programs, under `--heap` and under heaptrack",
    packages: &["gcc", "libc6-dev", "heaptrack", "jq", "sqlite3", "time"],
    run,
};

const ROUNDS: usize = 3;
const TURNS: u64 = 1_000_000;
const MANY_TURNS: u64 = 50_000_000;
const REAL_PROGRAMS: [(&str, &str); 2] = [
    ("jq", "jq -n '[range(200000) | {a: tostring}] | group_by(.a[:3]) | length'"),
    (
        "sqlite3",
        "sqlite3 :memory: 'select count(distinct upper(printf(\"%x\", value * 7919))) from generate_series(1, 600000)'",
    ),
];

const OURS: &str = "\"$TW\" record -q --heap -o ours.twr --";
const PEER: &str = "heaptrack -o peer";
const SIZES: &str = "stat -c %s ours.twr peer.*";

/// The median of each figure that the lines print.
fn medians<const N: usize>(bench: &Bench, lines: &[String]) -> Result<[f64; N]> {
    let rounds =
        (0..ROUNDS).map(|_| numbers::<N>(bench, &lines.join("\n"))).collect::<Result<Vec<_>>>()?;
    Ok(std::array::from_fn(|index| {
        interleave::median(rounds.iter().map(|it| it[index])).expect("there are rounds")
    }))
}

/// A line that prints the nanoseconds for a pair.
fn pair(tool: &str, turns: u64, threads: u32) -> String {
    format!("{tool} ./heap {turns} {threads} 2>/dev/null | grep -x '[0-9.]*'")
}

/// A line that prints what `time` finds, in its format.
fn measured(format: &str, command: &str) -> String {
    format!("/usr/bin/time -o measured -f {format} {command} >/dev/null 2>&1; cat measured")
}

fn run(bench: &Bench) -> Result<Vec<Verdict>> {
    process::run(&mut shell(bench, "gcc -O2 -g -pthread $SOURCES/heap.c -o heap"))?;
    let mut verdicts = Vec::new();
    for (threads, target) in [(1, 3.0), (2, 1.0)] {
        let [plain, ours, peer] =
            medians(bench, &["", OURS, PEER].map(|tool| pair(tool, TURNS, threads)))?;
        println!(
            "a pair in {threads} threads: {plain:.0} ns, with ours {ours:.0} ns, with heaptrack {peer:.0} ns"
        );
        let name = format!("heap: heaptrack's cost / ours, in {threads} threads");
        verdicts.push(Verdict::new(name, (peer - plain) / (ours - plain), AtLeast(target)));
    }
    let sampler = "\"$TW\" record -q --heap-every 512K -o ours.twr";
    let rounds = [""; 3].map(|_| ["", sampler].map(|tool| pair(tool, 10 * TURNS, 1)));
    let times: [f64; 6] = medians(bench, rounds.as_flattened())?;
    let slowdown =
        interleave::median(times.chunks(2).map(|it| it[1] / it[0])).expect("there are rounds");
    verdicts.push(Verdict::new(
        "heap: the loop under `--heap-every 512K` / plain",
        slowdown,
        AtMost(1.15),
    ));

    for (name, command) in REAL_PROGRAMS {
        let [plain, ours, peer] =
            ["", OURS, PEER].map(|tool| measured("%e", &format!("{tool} {command}")));
        let [plain, ours, peer, our_size, peer_size] =
            medians(bench, &[plain, ours, peer, SIZES.into()])?;
        println!(
            "{name}: {plain} s, with ours {ours} s and {our_size} bytes, with heaptrack {peer} s and {peer_size} bytes"
        );
        verdicts.push(Verdict::new(
            format!("heap: heaptrack's cost / ours, on {name}"),
            (peer - plain) / (ours - plain),
            AtLeast(1.0),
        ));
        verdicts.push(Verdict::new(
            format!("heap: our file / heaptrack's, on {name}"),
            our_size / peer_size,
            AtMost(1.0),
        ));
    }

    let report = "\"$TW\" report ours.twr";
    let lines = [
        format!("{OURS} ./heap {} 1 >/dev/null", MANY_TURNS / 10),
        measured("%M", report),
        format!(
            "{OURS} ./heap {MANY_TURNS} 1 >/dev/null; {PEER} ./heap {MANY_TURNS} 1 >/dev/null 2>&1"
        ),
        measured("'%M %e'", report),
        measured("%e", "heaptrack_print peer.*"),
        SIZES.into(),
    ];
    let [short, long, ours, peer, our_size, peer_size] = numbers(bench, &lines.join("\n"))?;
    println!(
        "50 million: ours {ours} s, {long} KiB and {our_size} bytes, heaptrack {peer} s and {peer_size} bytes"
    );
    verdicts.extend([
        Verdict::new(
            "heap: our file / heaptrack's, on the loop",
            our_size / peer_size,
            AtMost(1.0),
        ),
        Verdict::new("heap: heaptrack_print's time / our report's", peer / ours, AtLeast(5.0)),
        Verdict::new(
            "heap: a report's memory, for ten times the blocks",
            long / short,
            AtMost(1.2),
        ),
    ]);
    Ok(verdicts)
}
