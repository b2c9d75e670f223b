//! The flags that choose functions.

use crate::failure::{Failure, USAGE};
use crate::selectors::{duration, nanoseconds};
use std::time::Duration;
use tracewright_capture::{Detail, HookOptions, ProbeAction, ProbeRequest};
use tracewright_pattern::{ModulePattern, Target};

const DEFAULT_STRING_SIZE: u32 = 64;

#[derive(clap::Args)]
#[command(next_help_heading = "Functions")]
#[command(group(clap::ArgGroup::new("functions").multiple(true)))]
#[command(group(clap::ArgGroup::new("timed").multiple(true)))]
pub struct Flags {
    /// Count every call of MODULE:FUNCTION, as in libz.so, inflate or 'sort:*', and sample the time
    #[arg(long, value_name = "TARGET", groups = ["functions", "with_agent"])]
    count: Vec<Target>,
    /// Record every entry and return of such functions
    #[arg(long, value_name = "TARGET", groups = ["functions", "with_agent", "timed"])]
    calls: Vec<Target>,
    /// Only calls that come from such a module
    #[arg(long, value_name = "MODULE", requires = "functions")]
    caller: Vec<ModulePattern>,
    /// Record arguments and results
    #[arg(long, requires = "calls")]
    args: bool,
    /// The most bytes to keep of each string argument [default: 64]
    #[arg(long, value_name = "N", requires = "args", value_parser = clap::value_parser!(u32).range(1..=65_536))]
    string_size: Option<u32>,
    /// Only calls and system calls that last at least this long, such as 1ms
    #[arg(long, value_name = "TIME", requires = "timed", value_parser = duration)]
    min_duration: Option<Duration>,
    /// Only this many levels of recorded calls
    #[arg(long, value_name = "N", requires = "calls", value_parser = clap::value_parser!(u32).range(1..))]
    depth: Option<u32>,
}

impl Flags {
    pub fn into_options(self) -> Result<HookOptions, Failure> {
        if let Some(number) = self.count.iter().find(|it| it.to_string().parse::<u64>().is_ok()) {
            let message = format!("`--count` takes functions, and `{number}` is a number");
            return Err(Failure::new(message).advise("set the rate of samples with `-F HZ`"));
        }
        let requests =
            [("count", ProbeAction::Count, self.count), ("calls", ProbeAction::Time, self.calls)]
                .into_iter()
                .flat_map(|(flag, action, targets)| {
                    targets.into_iter().map(move |target| {
                        ProbeRequest::of_target(
                            target.clone(),
                            action,
                            format!("--{flag} {target}"),
                        )
                    })
                });
        let string_size = self.string_size.unwrap_or(DEFAULT_STRING_SIZE) as usize;
        Ok(HookOptions {
            requests: requests
                .collect::<Result<_, _>>()
                .map_err(|bad| Failure::new(bad.to_string()).with_status(USAGE))?,
            callers: self.caller,
            detail: if self.args { Detail::Arguments(string_size) } else { Detail::None },
            min_duration: self.min_duration.map_or(0, nanoseconds),
            depth: self.depth,
            known_modules: Vec::new(),
        })
    }
}
