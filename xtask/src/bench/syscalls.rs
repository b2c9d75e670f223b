//! Tracing system calls, beside strace.

use super::calls::shell;
use super::verdict::Target::{AtLeast, AtMost};
use super::verdict::Verdict;
use super::watching::numbers;
use super::{Bench, Benchmark, interleave};
use crate::process;
use anyhow::{Result, ensure};

pub const BENCHMARK: Benchmark = Benchmark {
    name: "syscalls",
    about: "a one-byte `read` under `--syscalls` and under strace, and the sizes of their records",
    packages: &["gcc", "libc6-dev", "strace", "time"],
    run,
};

const READS: u64 = 2_000_000;
const STRACE_READS: u64 = 20_000;
const ROUNDS: usize = 7;

/// What each way of tracing adds to a read in one round, in nanoseconds.
fn round(bench: &Bench) -> Result<[f64; 4]> {
    let record = |flags: &str| format!("\"$TW\" record -q {flags} ./reads {READS} 2>/dev/null");
    let script = [
        format!("strace -f -o strace.log ./reads {STRACE_READS}"),
        record("-o kernel.twr --syscalls"),
        record("-o agent.twr --syscalls --engine agent"),
        record("-o unselected.twr --syscalls=openat --engine agent"),
        format!("./reads {READS}"),
        r#"for engine in kernel agent; do "$TW" report --json --view syscalls $engine.twr |
               grep -o '"lost":[0-9]*' | cut -d: -f2; done"#
            .into(),
    ];
    let [strace, kernel, agent, unselected, plain, lost @ ..] =
        numbers::<7>(bench, &script.join("\n"))?;
    ensure!(lost == [0.0; 2], "calls were lost: {lost:?}");
    Ok([strace, kernel, agent, unselected].map(|time| time - plain))
}

fn run(bench: &Bench) -> Result<Vec<Verdict>> {
    process::run(&mut shell(bench, "gcc -O2 $SOURCES/reads.c -o reads"))?;
    let rounds = (0..ROUNDS).map(|_| round(bench)).collect::<Result<Vec<_>>>()?;
    let median = |figure: &dyn Fn(&[f64; 4]) -> f64| {
        interleave::median(rounds.iter().map(figure)).expect("there are rounds")
    };
    let [strace, kernel, agent, unselected] = [0, 1, 2, 3].map(|way| median(&|it| it[way]));
    println!(
        "added to a read: strace {strace:.0} ns, the kernel {kernel:.0} ns, the agent {agent:.0} ns"
    );
    let [log, recording, short, long] = numbers(
        bench,
        &format!(
            r#"strace -f -o find.log find /usr/share >/dev/null
            "$TW" record -q -o find.twr --syscalls find /usr/share >/dev/null
            "$TW" record -q -o long.twr --syscalls --engine agent ./reads {} >/dev/null 2>&1
            stat -c %s find.log find.twr
            for file in agent long; do
                /usr/bin/time -o peak -f %M "$TW" report --view files $file.twr >/dev/null 2>&1; cat peak
            done"#,
            10 * READS
        ),
    )?;
    let cheaper = |way: usize| median(&|it| it[0] / it[way]);
    Ok(vec![
        Verdict::new("syscalls: strace's cost / the kernel's", cheaper(1), AtLeast(100.0)),
        Verdict::new("syscalls: strace's cost / the agent's", cheaper(2), AtLeast(100.0)),
        Verdict::new("syscalls: a call that is not selected", unselected, AtMost(30.0))
            .in_unit("ns"),
        Verdict::new(
            "syscalls: strace's log of `find` / our recording",
            log / recording,
            AtLeast(10.0),
        ),
        Verdict::new(
            "syscalls: a view's memory, for ten times the calls",
            long / short,
            AtMost(1.2),
        ),
    ])
}
