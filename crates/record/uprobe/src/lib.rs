//! The kernel's back end for probes: uprobes that are tied to processes, and [`kprobes`] in the
//! kernel's own code.
//!
//! Each probe's fetch program is translated to BPF, which writes a record into a ring buffer at
//! each hit. The kernel ties a uprobe to one process, so a thread of ours follows forks and execs
//! with ptrace, and probes each new process before it runs. Start reading at [`Uprobes`].
//!
//! Other BPF programs trace [`syscalls`] and [`wake_ups`], and the [`SwitchWalker`] walks stacks at context switches.
//! The [`SampleFilter`] adds what the kernel's own copy of a stack lacks.
//!
//! Internal to Tracewright; it may change in any release.

#![warn(missing_docs)]

mod bpf;
mod closer;
mod convention;
mod extras;
mod follow;
mod gate;
mod kernel_fields;
pub mod kprobes;
mod plant;
mod poller;
mod process;
mod records;
mod refusal;
mod registers;
mod ring;
mod scope;
mod set;
mod settings;
mod support;
mod switch_walker;
pub mod syscalls;
pub mod wake_ups;
mod walk_rules;

pub use extras::{GoRow, ProcessRow, ProcessTable, SampleFilter};
pub use follow::Exec;
pub use gate::ExecGate;
pub use records::{SavedRegisters, StackPart};
pub use registers::can_read;
pub use ring::Hit;
pub use scope::Scope;
pub use set::{SetId, Site};
pub use settings::Settings;
pub use switch_walker::{SwitchExtras, SwitchWalker};
pub use walk_rules::WalkRules;

use poller::Wake;
use std::fs::File;
use std::sync::Arc;
use tracewright_diagnostic::Diagnostic;

/// The uprobes of one recording, and the processes that they follow. Dropping it detaches from
/// every process, and removes every probe.
pub struct Uprobes {
    follower: follow::Follower,
    _poller: poller::RingPoller,
    ring: ring::Ring,
    support: support::Support,
    sets: Vec<Arc<set::ProbeSet>>,
}

impl Uprobes {
    /// Checks that the kernel has uprobes and lets us use them. `wake` is called, on other threads,
    /// when there is an exec or a problem to take, and when the ring is a quarter full.
    pub fn open(wake: Box<dyn Fn() + Send + Sync>) -> Result<Self, Diagnostic> {
        Self::open_with(Settings::default(), wake)
    }

    /// Like [`Self::open`], but uses only what `settings` allow.
    pub fn open_with(
        settings: Settings,
        wake: Box<dyn Fn() + Send + Sync>,
    ) -> Result<Self, Diagnostic> {
        let wake = Wake::from(wake);
        let support = support::Support::find(settings)?;
        let ring = ring::Ring::new(settings.ring_bytes).map_err(crate::refusal::of_bpf)?;
        let poller = poller::RingPoller::start(ring.maps(), wake.clone())
            .map_err(crate::refusal::of_resources)?;
        let follower =
            follow::Follower::start(support, wake).map_err(crate::refusal::of_resources)?;
        if settings.paging_in && !support.can_page_in {
            let problem = "before Linux 6.0, probes cannot read memory that is not resident";
            follower.notifications.report(problem.into());
        }
        Ok(Self { follower, _poller: poller, ring, support, sets: Vec::new() })
    }

    /// Loads the programs for sites in one ELF file, without probing any process yet. Sites at the
    /// same offset fire in the order given.
    pub fn add(&mut self, file: File, sites: Vec<Site>) -> Result<SetId, Diagnostic> {
        let id = SetId(self.sets.len() as u32);
        let set = set::ProbeSet::new(id, file, sites, &self.support, self.ring.maps())?;
        self.sets.push(Arc::new(set));
        Ok(id)
    }

    /// Probes a process, which need not have mapped the file yet, and its future children. Returns
    /// the number of each site that will not fire, with the reason.
    pub fn attach(&mut self, pid: u32, set: SetId) -> Vec<(u32, String)> {
        let set = self.sets[set.0 as usize].clone();
        self.follower.call(move |tracer| tracer.attach(pid, &set))
    }

    /// Watches a running process for children and execs. It is not stopped.
    pub fn follow(&mut self, pid: u32) -> Result<(), Diagnostic> {
        self.follower.call(move |tracer| tracer.follow(pid))
    }

    /// Has a process probed without ptrace, and so without its children. It must either not be
    /// followed yet, or be held as an [`Exec`]. Returns whether this call made the change.
    pub fn probe_without_following(&mut self, pid: u32) -> bool {
        self.follower.call(move |tracer| tracer.probe_without_following(pid).is_some())
    }

    /// Stops following a process in the same way, but also removes its probes at once, and gives it
    /// no others.
    pub fn abandon(&mut self, pid: u32) {
        self.follower.call(move |tracer| tracer.abandon(pid));
    }

    /// Prepares to follow a command from before its first instruction.
    pub fn gate(&mut self) -> Result<ExecGate, Diagnostic> {
        ExecGate::new(self.follower.handle(), self.follower.notifications.clone())
            .map_err(crate::refusal::of_resources)
    }

    /// The followed processes that have done an exec since the last call. Each is held until its
    /// [`Exec`] is dropped.
    pub fn take_execs(&mut self) -> Vec<Exec> {
        self.follower.take_execs()
    }

    /// Passes on the hits so far, each thread's in order, up to the first that is still being
    /// written.
    pub fn drain(&mut self, on_hit: impl FnMut(Hit)) {
        self.ring.drain(on_hit);
    }

    /// How many hits have been dropped in all, because the ring was full.
    pub fn lost(&self) -> u64 {
        self.ring.lost()
    }

    /// Warnings for the user that have come up since the last call.
    pub fn take_problems(&mut self) -> Vec<String> {
        self.follower.notifications.take_problems()
    }
}
