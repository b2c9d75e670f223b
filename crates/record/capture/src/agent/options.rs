//! All that the sources together ask of the agent.

use super::hooks::HookOptions;
use super::rule::Rule;
use std::path::PathBuf;
use tracewright_agent::Interposition;
use tracewright_channel::syscalls::CallPlan;
use tracewright_filter::Filter;
use tracewright_pattern::Glob;
use tracewright_schema::Level;

/// The size of the buffer that all threads share for events, in bytes.
pub const DEFAULT_POOL_SIZE: usize = 16 << 20;

/// How the agent buffers and what it adds, whichever sources it serves.
pub struct AgentSettings {
    /// The programs that are known to be among those that will run.
    pub programs: Vec<PathBuf>,
    /// Each event and each entry of a call gets a stack.
    pub with_stacks: bool,
    /// A thread waits for room in the buffer, and does not drop its event.
    pub waits_when_full: bool,
    /// The buffer's size, in bytes.
    pub pool_size: usize,
}

impl Default for AgentSettings {
    fn default() -> Self {
        Self {
            programs: Vec::new(),
            with_stacks: false,
            waits_when_full: true,
            pool_size: DEFAULT_POOL_SIZE,
        }
    }
}

/// Which tracepoints are recorded.
#[derive(Default)]
pub struct EventOptions {
    /// The last rule that matches a name decides.
    pub rules: Vec<Rule>,
    /// Only events at least this severe are recorded.
    pub level: Option<Level>,
    /// Only events for which this holds are recorded.
    pub filter: Option<Filter>,
    /// Events with these names cause a snapshot.
    pub triggers: Vec<Glob>,
}

impl EventOptions {
    /// Says whether the user named no tracepoints at all, to turn on or off.
    pub fn is_empty(&self) -> bool {
        self.rules.is_empty() && self.triggers.is_empty()
    }

    /// USDT marks are probed like any other place in the code.
    fn needs_hooks(&self) -> bool {
        self.rules.iter().any(|rule| rule.is_on && rule.takes_marks) || !self.triggers.is_empty()
    }
}

/// When the agent's timers fire, in nanoseconds of a thread's CPU time.
#[derive(Clone, Copy, Default)]
pub struct TimerPeriods {
    /// Before a thread's first sample.
    pub first: u64,
    /// Between its later samples.
    pub between: u64,
}

#[derive(Default)]
pub struct AgentOptions {
    pub settings: AgentSettings,
    pub events: EventOptions,
    pub hooks: HookOptions,
    /// It stands in front of libc's locks.
    pub watches_locks: bool,
    /// It takes the stacks of calls that may sleep, since the kernel will not give them.
    pub watches_sleeps: bool,
    /// None unless it is to take samples.
    pub timers: Option<TimerPeriods>,
    /// What it does at each system call. It is empty if it traces none.
    pub syscall_plans: Vec<CallPlan>,
    /// It reports allocations and frees.
    pub watches_heap: bool,
    /// The mean bytes between those that it samples. `None` if it reports all.
    pub heap_interval: Option<u64>,
    /// It reports the spawns, polls and wakes of tokio's tasks.
    pub watches_tasks: bool,
}

impl AgentOptions {
    /// Whether any of the agent's messages will have a stack.
    pub(crate) fn takes_stacks(&self) -> bool {
        let waits = self.watches_locks || self.watches_sleeps;
        let operations = self.watches_heap || self.watches_tasks;
        self.timers.is_some() || self.settings.with_stacks || operations || waits
    }

    /// Which build of the agent is needed.
    pub fn interposition(&self) -> Interposition {
        match (self.watches_sleeps, self.watches_locks) {
            (true, _) => Interposition::Sleeps,
            (false, true) => Interposition::Locks,
            (false, false) => Interposition::Minimal,
        }
    }

    pub fn needs_hooks(&self) -> bool {
        !self.hooks.requests.is_empty()
            || self.events.needs_hooks()
            || !self.syscall_plans.is_empty()
            || self.watches_heap
            || self.watches_tasks
    }
}
