//! What a source is, and how it tells the session what it needs.

use crate::Error;
use crate::agent::{AgentOptions, Engine};
use crate::inbox::Outbox;
use crate::perf::{CounterRequest, OpenEvents};
use crate::stage::Stage;
use std::rc::Rc;
use tracewright_channel::locks::Locks;
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::{Info, Writer};
use tracewright_uprobe::ProcessTable;

/// One kind of recording. Sources share two collectors, perf events and the agent, so few open
/// anything themselves. The session calls each method on all sources before it calls the next.
pub trait Source {
    /// Adds what it needs of the collectors, and describes itself in the recording's `info`.
    fn request(&mut self, needs: &mut Needs, info: &mut Info);

    /// Learns what perf events may do here, or why they are denied. It may turn to the agent instead.
    fn adapt(
        &mut self,
        _perf: Result<PerfAccess, &Diagnostic>,
        _needs: &mut Needs,
        _info: &mut Info,
    ) {
    }

    /// Opens what it has of its own. The command is started next, by the same thread.
    fn open(&mut self, _opening: &Opening, _writer: &mut Writer) -> Result<(), Error> {
        Ok(())
    }

    /// Gives its stage, if its messages need one.
    fn start(self: Box<Self>, _resources: &Resources) -> Option<Box<dyn Stage>> {
        None
    }
}

/// How much the sources depend on the agent.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum AgentUse {
    /// No source needs the agent.
    None,
    /// It adds something, and a process that it cannot enter is recorded without.
    Optional,
    /// The recording cannot do without it.
    Required,
}

/// All that the sources need, merged.
pub struct Needs {
    /// The user's choice, which sources read.
    pub(crate) engine: Engine,
    /// The program is running already. Sources read this too.
    pub(crate) is_attached: bool,
    /// Samples by perf events, for each second of a thread's CPU time.
    pub(crate) sample_frequency: Option<u32>,
    /// Samples on other perf events.
    pub(crate) counters: Vec<CounterRequest>,
    /// The ids of the kernel's tracepoints whose every hit is wanted.
    pub(crate) kernel_events: Vec<u64>,
    /// Why a source cannot work here at all.
    pub(crate) refusal: Option<Diagnostic>,
    /// A cgroup or the whole machine is recorded.
    pub(crate) is_wide: bool,
    /// The moments at which threads leave a CPU and get one.
    pub(crate) context_switches: bool,
    /// The moments at which sleeping threads are woken, from perf events.
    pub(crate) wake_ups: bool,
    /// A source has a program of its own in the kernel that takes stacks.
    pub(crate) other_kernel_stacks: bool,
    /// Tells whether the program runs a CPython that the agent can read. Finding that out takes time.
    pub(crate) agent_can_read_python: Box<dyn Fn() -> bool>,
    /// The recording fails if perf events are denied.
    pub(crate) requires_perf: bool,
    pub(crate) agent_use: AgentUse,
    pub(crate) agent: AgentOptions,
}

impl Needs {
    pub(crate) fn new(engine: Engine, is_attached: bool, agent: AgentOptions) -> Self {
        Self {
            engine,
            is_attached,
            sample_frequency: None,
            counters: Vec::new(),
            kernel_events: Vec::new(),
            refusal: None,
            is_wide: false,
            context_switches: false,
            wake_ups: false,
            other_kernel_stacks: false,
            agent_can_read_python: Box::new(|| false),
            requires_perf: false,
            agent_use: AgentUse::None,
            agent,
        }
    }

    /// Asks for the agent, and gives its options to add to.
    pub(crate) fn agent(&mut self, agent_use: AgentUse) -> &mut AgentOptions {
        self.agent_use = self.agent_use.max(agent_use);
        &mut self.agent
    }
}

/// What perf events do in this recording.
#[derive(Clone, Copy)]
pub struct PerfAccess {
    /// Nanoseconds of CPU time between samples, if they take any.
    pub(crate) sample_period: Option<u64>,
    /// This user may sample the kernel.
    pub(crate) sees_kernel: bool,
    pub(crate) sees_wake_ups: bool,
    /// Their samples have Python's frames.
    pub(crate) reads_python: bool,
}

/// What a source needs, to open something of its own.
pub struct Opening<'a> {
    /// The processes that were running already. There are none if a command is to be started.
    pub(crate) running: &'a [u32],
    pub(crate) is_whole_machine: bool,
    pub(crate) outbox: &'a Outbox,
    /// The processes that have a runtime, if the kernel is told of them.
    pub(crate) processes: Option<&'a ProcessTable>,
}

/// What the session has opened, for stages to use.
pub struct Resources<'a> {
    pub(crate) info: &'a Info,
    /// The launched or named process.
    pub(crate) pid: u32,
    pub(crate) is_attached: bool,
    /// A cgroup or the whole machine is recorded.
    pub(crate) is_wide: bool,
    /// The processes that were running already.
    pub(crate) running: &'a [u32],
    pub(crate) follows_children: bool,
    /// The counts of the perf events, unless those are denied.
    pub(crate) totals: Option<Rc<OpenEvents>>,
    /// The agent's table of locks, if it has one.
    pub(crate) locks: Option<&'static Locks>,
}

impl Resources<'_> {
    /// The processes that are recorded, unless their descendants are too.
    pub(crate) fn only_pids(&self) -> Option<Vec<u32>> {
        let launched = (!self.is_attached).then_some(self.pid);
        (!self.follows_children).then(|| self.running.iter().copied().chain(launched).collect())
    }
}
