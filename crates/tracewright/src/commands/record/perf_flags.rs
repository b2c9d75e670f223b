//! Flags that people bring from perf.

use crate::failure::Failure;

#[derive(clap::Args)]
pub struct PerfFlags {
    #[arg(short = 'g', hide = true)]
    with_stacks: bool,
    #[arg(long, hide = true)]
    call_graph: Option<String>,
    #[arg(short = 'a', long, hide = true)]
    all_cpus: bool,
    #[arg(short = 'c', hide = true)]
    period: Option<String>,
}

impl PerfFlags {
    pub fn check(&self) -> Result<(), Failure> {
        let (message, advice) = if self.all_cpus {
            (
                "`-a` is not supported: Tracewright records programs, not machines",
                "use `-p PID` or `-- COMMAND`",
            )
        } else if self.period.is_some() {
            ("samples are not taken by count", "set their rate with `-F HZ`")
        } else {
            return Ok(());
        };
        Err(Failure::new(message).advise(advice))
    }
}

/// Refuses a pattern for `-e` that can match no `provider:event`.
pub fn check_event_pattern(pattern: &str) -> Result<(), Failure> {
    const PERF_EVENTS: [&str; 8] = [
        "cycles",
        "cpu-cycles",
        "instructions",
        "cpu-clock",
        "task-clock",
        "cache-misses",
        "branch-misses",
        "page-faults",
    ];
    let advice = if PERF_EVENTS.contains(&pattern.split(':').next().unwrap_or_default()) {
        "that is one of perf's events; `--cpu`, the default, samples CPU time".into()
    } else if !pattern.contains([':', '*', '?']) {
        format!(
            "for all of a provider's, type `-e '{pattern}:*'`; for a function, type \
             `--count {pattern}` or `--calls {pattern}`"
        )
    } else {
        return Ok(());
    };
    Err(Failure::new(format!(
        "`-e` takes tracepoints as `provider:event`, and `{pattern}` is none"
    ))
    .advise(advice))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_pattern_that_can_match_a_tracepoint_is_accepted() {
        for pattern in ["shop:order", "shop:*", "*"] {
            assert!(check_event_pattern(pattern).is_ok(), "{pattern}");
        }
        for pattern in ["shop", "cycles", "cycles:u"] {
            assert!(check_event_pattern(pattern).is_err(), "{pattern}");
        }
    }
}
