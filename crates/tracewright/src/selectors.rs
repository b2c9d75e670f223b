//! The flags that choose part of a recording, shared by every reading command.

use std::time::Duration;
use tracewright_analysis::{Glob, Selection};

#[derive(clap::Args)]
#[command(next_help_heading = "Selectors")]
pub struct Selectors {
    /// Only this process
    #[arg(long, value_name = "PID", value_delimiter = ',')]
    only_pid: Vec<u32>,
    /// Only this thread
    #[arg(long, value_delimiter = ',')]
    tid: Vec<u32>,
    /// Only threads with such a name
    #[arg(long, value_name = "GLOB")]
    comm: Vec<Glob>,
    /// Only threads in such a cgroup or below it, by its path or its name
    #[arg(long, value_name = "GLOB")]
    cgroup: Vec<Glob>,
    /// Only the polls of such an async task, by its number or by its future's name
    #[arg(long, value_name = "GLOB")]
    task: Vec<Glob>,
    /// Only from this time on, such as 1.5s, counted from the recording's start
    #[arg(long, value_name = "TIME", value_parser = duration)]
    since: Option<Duration>,
    /// Only up to this time
    #[arg(long, value_name = "TIME", value_parser = duration)]
    until: Option<Duration>,
    /// Only stacks that go through such a function
    #[arg(long, value_name = "GLOB")]
    function: Vec<Glob>,
    /// Only stacks that go through such a module, charged to its innermost frame
    #[arg(long, value_name = "GLOB")]
    module: Vec<Glob>,
    /// Only what happened inside calls or spans with such a name
    #[arg(long, value_name = "NAME")]
    during: Vec<Glob>,
    /// Only inside those that lasted at least this long, such as 10ms
    #[arg(long, value_name = "TIME", value_parser = duration)]
    min_duration: Option<Duration>,
}

impl From<Selectors> for Selection {
    fn from(flags: Selectors) -> Self {
        Self {
            pids: flags.only_pid,
            tids: flags.tid,
            comms: flags.comm,
            cgroups: flags.cgroup,
            tasks: flags.task,
            since: flags.since.map(nanoseconds),
            until: flags.until.map(nanoseconds),
            functions: flags.function,
            modules: flags.module,
            during: flags.during,
            min_duration: flags.min_duration.map(nanoseconds),
            ..Self::default()
        }
    }
}

/// Converts a time, which stops growing at about 584 years.
pub fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// Parses a time. A number with no unit is seconds, as for sleep(1).
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let parsed = seconds.or_else(|| humantime::parse_duration(text).ok());
    parsed.ok_or("give a time such as 250ms, 1.5s or 2m")
}

/// Parses a size in bytes. K, M and G are powers of 1024, with or without B or iB.
pub fn size(text: &str) -> Result<usize, &'static str> {
    let lower = text.trim().to_lowercase();
    let number = lower.trim_end_matches(char::is_alphabetic);
    let unit = lower[number.len()..].trim_end_matches('b').trim_end_matches('i');
    let power = ["", "k", "m", "g"].iter().position(|known| *known == unit);
    let bytes = number
        .trim()
        .parse::<f64>()
        .ok()
        .zip(power)
        .map(|(n, power)| n * 1024f64.powi(power as i32));
    let bytes = bytes.filter(|bytes| *bytes >= 1024.0 && bytes.is_finite());
    bytes.map(|bytes| bytes as usize).ok_or("give a size of 1K or more, such as 64K, 16M or 1G")
}
