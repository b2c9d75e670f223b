//! Traces system calls, with BPF programs at the raw tracepoints `sys_enter` and `sys_exit`.
//!
//! The programs follow the plans of [`tracewright_channel::syscalls`], and send its steps.

mod layout;
mod memory;
mod programs;

pub use crate::convention::{FIRST_AT_RETURN, argument_offset, narrow_arch};

use crate::poller::RingPoller;
use crate::records::{SCRATCH_SIZE, StackPart};
use crate::ring::{Hit, Ring};
use crate::scope::{Filter, Scope};
use crate::{ProcessTable, Settings, WalkRules, refusal, support};
use layout::{Environment, ThreadState};
use std::os::fd::{AsFd, OwnedFd};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use tracewright_abi::Arch;
use tracewright_channel::syscalls::{CallPlan, flag};
use tracewright_diagnostic::Diagnostic;
use tracewright_kernel::bpf::{self, MapSpec, ProgramKind};

/// What one record of the ring holds.
pub enum SyscallRecord<'a> {
    /// A call's entry or its return.
    Step(&'a [u8]),
    /// A part of the stack of the thread's last entry.
    Stack(StackPart<'a>),
}

/// The programs of one recording, and the ring that they write to. Dropping it removes them.
pub struct SyscallTracer {
    links: Vec<OwnedFd>,
    programs: Vec<OwnedFd>,
    _poller: RingPoller,
    _filter: Filter,
    ring: Ring,
    /// `None` unless the kernel walks stacks.
    pub rules: Option<Rc<WalkRules>>,
}

impl SyscallTracer {
    /// Says why this user cannot have the kernel trace system calls, if that is so.
    pub fn check() -> Result<(), Diagnostic> {
        support::check_requirements("the kernel's tracepoints for system calls")?;
        let mut empty = crate::bpf::assembler::Assembler::default();
        empty.exit();
        let loaded = bpf::load_program(&empty.assemble(), ProgramKind::RawTracepoint);
        loaded.map(drop).map_err(refusal::of_bpf)
    }

    /// Starts tracing. `plans` has the rows of our own architecture, and then those of
    /// [`narrow_arch`]. `wake` is called on another thread when the ring is a quarter full.
    pub fn start(
        scope: Scope,
        plans: &[CallPlan],
        processes: Option<&ProcessTable>,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> Result<Self, Diagnostic> {
        let ring = Ring::new(Settings::default().ring_bytes).map_err(refusal::of_bpf)?;
        let filter = Filter::start(scope, Arch::HOST, ring.maps(), size_of::<ThreadState>())?;
        let poller =
            RingPoller::start(ring.maps(), Arc::new(wake)).map_err(refusal::of_resources)?;
        let with_stacks = plans.iter().any(|plan| plan.flags & flag::WITH_STACK != 0);
        let rules = (with_stacks && WalkRules::IS_SUPPORTED).then(WalkRules::new);
        let rules = rules.transpose().map_err(refusal::of_bpf)?;
        let plans = bpf::create_array(plans).map_err(refusal::of_bpf)?;
        let mut links = Vec::new();
        let mut loaded = Vec::new();
        // Returns come first, so that no entry goes without its own.
        let makers: [fn(&Environment) -> _; 2] = [programs::at_return, programs::at_entry];
        for (make, tracepoint) in makers.into_iter().zip([c"sys_exit", c"sys_enter"]) {
            let scratch = MapSpec::PerCpuValue { size: SCRATCH_SIZE as u32 };
            let environment = Environment {
                filter: &filter,
                maps: ring.maps(),
                plans: &plans,
                scratch: &bpf::create_map(scratch).map_err(refusal::of_bpf)?,
                rules: rules.as_ref().map(|rules| &rules.map),
                with_stacks,
                processes: processes.filter(|_| with_stacks),
            };
            // A kernel before 5.17 refuses the code for extras.
            let program = make(&environment)
                .or_else(|_| make(&Environment { processes: None, ..environment }));
            let program = program.map_err(refusal::of_bpf)?;
            let link = bpf::attach_raw_tracepoint(program.as_fd(), tracepoint);
            links.push(link.map_err(refusal::of_bpf)?);
            loaded.push(program);
        }
        let rules = rules.map(Rc::new);
        Ok(Self { links, programs: loaded, _poller: poller, _filter: filter, ring, rules })
    }

    /// Passes on the records up to `time`, each thread's in order.
    #[inline]
    pub fn drain_until(&mut self, time: u64, mut take: impl FnMut(&Hit, SyscallRecord)) {
        self.ring.drain_until(time, |hit| {
            let record =
                StackPart::of(&hit).map_or(SyscallRecord::Step(hit.snapshot), SyscallRecord::Stack);
            take(&hit, record);
        });
    }

    /// Traces no more calls. Those so far can still be drained.
    pub fn stop(&mut self) {
        self.links.clear();
    }

    /// How many records have been dropped in all, because the ring was full.
    pub fn lost(&self) -> u64 {
        self.ring.lost()
    }

    /// How many steps were missed, because a program was still running for a thread that had been
    /// preempted.
    pub fn missed(&self) -> u64 {
        self.programs.iter().map(|program| bpf::recursion_misses(program.as_fd())).sum()
    }

    /// Whether some threads could not be added to the scope, so that their calls are missing.
    pub fn has_unfollowed(&self) -> bool {
        self.ring.counters().unfollowed.load(Relaxed) > 0
    }
}
