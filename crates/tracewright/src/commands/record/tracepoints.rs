//! The flags that choose tracepoints.

use super::perf_flags::check_event_pattern;
use crate::failure::Failure;
use crate::selectors::size;
use std::ffi::OsString;
use tracewright_capture::{
    AgentSettings, DEFAULT_POOL_SIZE, EventOptions, KernelEventSource, PerfEvent, Rule, program_of,
};
use tracewright_filter::Filter;
use tracewright_schema::Level;
use tracewright_sort::SharedSort;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum OnFull {
    /// The thread waits for room
    Wait,
    /// The event is dropped, and counted as lost
    Drop,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Tracepoints")]
#[command(group(clap::ArgGroup::new("events").multiple(true)))]
#[command(group(clap::ArgGroup::new("with_agent").multiple(true)))]
#[group(id = "tracepoint_flags")]
pub struct Flags {
    /// Record the tracepoints and USDT marks with such a name, as in 'shop:*'; with ! first, leave them out. One of perf's events means --sample-on
    #[arg(short, long, value_name = "GLOB", groups = ["events", "with_agent"])]
    event: Vec<String>,
    /// Record the kernel's tracepoints with such a name, as in sched:sched_switch or 'block:*'; with ! first, leave them out
    #[arg(long, value_name = "GLOB", value_delimiter = ',', groups = ["events", "with_agent"])]
    kernel_event: Vec<String>,
    /// Leave out the tracepoints with such a name
    #[arg(long, value_name = "GLOB", value_delimiter = ',', requires = "events")]
    exclude: Vec<String>,
    /// Only those at least this severe: emerg, alert, crit, error, warning, notice, info or debug
    #[arg(long, requires = "events")]
    level: Option<Level>,
    /// Only events for which this holds, in LTTng's syntax
    #[arg(long, value_name = "EXPR", requires = "events", allow_hyphen_values = true)]
    filter: Option<String>,
    /// Record a stack with each event, each entry of --calls and each system call
    #[arg(long, requires = "with_agent")]
    stacks: bool,
    /// Save a snapshot of the --ring whenever such an event fires
    #[arg(long, value_name = "GLOB", value_delimiter = ',', groups = ["events", "with_agent"], requires = "ring")]
    snapshot_on: Vec<String>,
    /// What a thread does when the recorder has fallen behind [default: wait, or drop with -p]
    #[arg(long)]
    on_full: Option<OnFull>,
    /// The memory that all threads share for events not yet written, 64K to 1G [default: 16M]
    #[arg(long, value_name = "SIZE", value_parser = buffer_size, requires = "with_agent")]
    buffer: Option<usize>,
}

fn buffer_size(text: &str) -> Result<usize, &'static str> {
    Some(size(text)?).filter(|bytes| (64 << 10..=1 << 30).contains(bytes)).ok_or("give 64K to 1G")
}

impl Flags {
    pub fn agent_settings(&self, command: &[OsString]) -> AgentSettings {
        AgentSettings {
            programs: program_of(command).into_iter().collect(),
            with_stacks: self.stacks,
            waits_when_full: self.on_full.map_or(!command.is_empty(), |it| it == OnFull::Wait),
            pool_size: self.buffer.unwrap_or(DEFAULT_POOL_SIZE),
        }
    }

    /// Cuts the lists of `-e` apart, and takes out the names of perf's events.
    pub fn take_perf_events(&mut self) -> Vec<String> {
        let names = self.event.iter().flat_map(|list| PerfEvent::split_list(list));
        let perf_events;
        (perf_events, self.event) = names.partition(|name| PerfEvent::is_meant(name));
        perf_events
    }

    /// Returns `None` if none of the kernel's tracepoints are wanted.
    pub fn kernel_events(
        &self,
        filter: Option<&Filter>,
    ) -> Result<Option<KernelEventSource>, Failure> {
        if self.kernel_event.is_empty() {
            return Ok(None);
        }
        Ok(Some(KernelEventSource::new(&self.kernel_event, filter)?))
    }

    pub fn event_options(&self) -> Result<EventOptions, Failure> {
        let excluded = self.exclude.iter().map(|pattern| (pattern.trim(), false));
        let named = self.event.iter().map(|pattern| pattern.trim());
        let named = named
            .map(|pattern| pattern.strip_prefix('!').map_or((pattern, true), |rest| (rest, false)));
        let mut rules = Vec::new();
        for (pattern, is_on) in named.chain(excluded) {
            check_event_pattern(pattern)?;
            rules.push(Rule::typed(pattern, is_on));
        }
        // An exclusion wins wherever it was typed.
        rules.shared_sort_by_key(|rule| !rule.is_on);
        self.snapshot_on.iter().try_for_each(|pattern| check_event_pattern(pattern))?;
        Ok(EventOptions {
            rules,
            level: self.level,
            filter: self
                .filter
                .as_deref()
                .map(Filter::parse)
                .transpose()
                .map_err(|cause| cause.prefixed("in the filter: "))?,
            triggers: self.snapshot_on.iter().map(|pattern| pattern.trim().into()).collect(),
        })
    }
}
