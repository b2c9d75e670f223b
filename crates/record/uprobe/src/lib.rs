//! The kernel's back end for probes, which runs fetch programs as BPF: uprobes tied to processes,
//! and [`kprobes`] in the kernel's own code.
//!
//! Internal to Tracewright; it may change in any release.

mod bpf;
mod closer;
mod follow;
mod gate;
pub mod kprobes;
mod plant;
mod poller;
mod process;
mod refusal;
mod registers;
mod ring;
mod set;
mod settings;
mod support;

pub use follow::Exec;
pub use gate::Gate;
pub use registers::can_read;
pub use ring::Hit;
pub use set::{SetId, Site};
pub use settings::Settings;

use poller::Wake;
use std::fs::File;
use std::sync::Arc;
use tracewright_diagnostic::Diagnostic;

/// Dropping it lets every process go, and removes every probe.
pub struct Uprobes {
    follower: follow::Follower,
    _poller: poller::RingPoller,
    ring: ring::Ring,
    support: support::Support,
    sets: Vec<Arc<set::ProbeSet>>,
}

impl Uprobes {
    /// `wake` is called, on other threads, when there is an exec or a problem to take, and when
    /// the ring is a quarter full.
    pub fn open(wake: Box<dyn Fn() + Send + Sync>) -> Result<Self, Diagnostic> {
        Self::open_with(Settings::default(), wake)
    }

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

    /// Prepares sites in one ELF file. Those at the same offset fire in the order given.
    pub fn add(&mut self, file: File, sites: Vec<Site>) -> Result<SetId, Diagnostic> {
        let id = SetId(self.sets.len() as u32);
        self.sets.push(Arc::new(set::ProbeSet::new(
            id,
            file,
            sites,
            &self.support,
            self.ring.maps(),
        )?));
        Ok(id)
    }

    /// Probes a process, which need not have mapped the file yet, and its children to come.
    /// Returns the numbers of the sites that will not fire, and why.
    pub fn attach(&mut self, pid: u32, set: SetId) -> Vec<(u32, String)> {
        let set = self.sets[set.0 as usize].clone();
        self.follower.call(move |tracer| tracer.attach(pid, &set))
    }

    /// Watches a running process for children and execs. It is not stopped.
    pub fn follow(&mut self, pid: u32) -> Result<(), Diagnostic> {
        self.follower.call(move |tracer| tracer.follow(pid))
    }

    /// Has a process probed without ptrace, and so without its children. It must not be followed
    /// yet, or be held as an [`Exec`]. Says whether it has been spared just now.
    pub fn spare(&mut self, pid: u32) -> bool {
        self.follower.call(move |tracer| tracer.spare(pid).is_some())
    }

    /// The same, but the process loses its probes at once, and gets no others.
    pub fn abandon(&mut self, pid: u32) {
        self.follower.call(move |tracer| tracer.abandon(pid));
    }

    /// For following a command from before its first instruction.
    pub fn gate(&mut self) -> Result<Gate, Diagnostic> {
        Gate::new(self.follower.handle(), self.follower.notifications.clone())
            .map_err(crate::refusal::of_resources)
    }

    pub fn take_execs(&mut self) -> Vec<Exec> {
        self.follower.take_execs()
    }

    /// Visits the hits so far, each thread's in order, up to the first that is still being written.
    pub fn drain(&mut self, on_hit: impl FnMut(Hit)) {
        self.ring.drain(on_hit);
    }

    /// How many hits have found no room.
    pub fn lost(&self) -> u64 {
        self.ring.lost()
    }

    pub fn take_problems(&mut self) -> Vec<String> {
        self.follower.notifications.take_problems()
    }
}
