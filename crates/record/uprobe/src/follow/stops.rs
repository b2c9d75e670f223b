//! What is done when a followed thread stops.
//!
//! A ptrace request fails here only for a thread that has been killed, which the next wait shows.
//! So their results are ignored.

use super::tracer::{Tracer, all_events};
use super::wakeup::own_tid;
use crate::bpf::prologue::MAX_GENERATIONS;
use crate::plant::HAS_ENDED;
use tracewright_kernel::procfs::{self, Status};
use tracewright_kernel::ptrace::{self, Event};

impl Tracer {
    pub(super) fn on_event(&mut self, tid: u32, event: Event) {
        // A new thread's first stop may come before its creator's.
        if matches!(event, Event::Trap | Event::GroupStop) {
            self.adopt(tid, None);
        }
        match event {
            Event::Signal(signal) => _ = ptrace::resume(tid, Some(signal)),
            Event::GroupStop => _ = ptrace::listen(tid),
            Event::Trap | Event::Syscall => _ = ptrace::resume(tid, None),
            Event::Spawned => {
                let child = ptrace::event_tid(tid);
                let _ = ptrace::resume(tid, None);
                if let Ok(child) = child {
                    self.adopt(child, self.owners.get(&tid).copied());
                }
            }
            Event::Exec => self.hold_after_exec(tid),
            Event::Exiting => {
                self.replace_anchor(tid);
                self.forget(tid);
                // Once detached, it reports its exit directly to its parent.
                let _ = ptrace::detach(tid, None);
            }
            Event::Dead => {
                self.forget(tid);
                ptrace::reap(tid);
            }
        }
    }

    /// Registers a thread that has not run yet. A new process gets its creator's probes.
    fn adopt(&mut self, tid: u32, creator: Option<u32>) {
        if self.owners.contains_key(&tid) {
            return;
        }
        let is_ours = |status: &Status| status.tracer == Some(own_tid()) && !status.has_exited;
        let Some(Status { pid, parent, .. }) = Status::of(tid).filter(is_ours) else { return };
        self.register(pid, tid);
        if pid != tid {
            return;
        }
        let sets = match self.processes.get(&creator.unwrap_or(parent)) {
            Some(creator) => creator.sets().collect(),
            // It has been reparented already, and its creator may never report the fork.
            None => self.sets.clone(),
        };
        let child = self.processes.get_mut(&pid).expect("enrolled");
        let mut causes = Vec::new();
        for set in &sets {
            let refused = child.attach(set, &mut self.planter).iter();
            let unreported =
                refused.filter(|(index, _)| !self.planter.is_unsupported(set.id, **index));
            causes.extend(unreported.map(|(_, cause)| cause.clone()));
        }
        self.report_missing_probes(pid, &causes);
    }

    /// Leaves a process stopped at its exec, and tells the recorder. Whichever thread made the call
    /// now has the process's id, and is its only one.
    fn hold_after_exec(&mut self, pid: u32) {
        ptrace::consume_stop(pid);
        let _ = ptrace::set_options(pid, all_events());
        let former = ptrace::event_tid(pid).unwrap_or(pid);
        let Some(process) = self.processes.get_mut(&pid) else {
            let _ = ptrace::resume(pid, None);
            return;
        };
        for tid in std::mem::replace(&mut process.threads, vec![pid]) {
            self.owners.remove(&tid);
        }
        self.owners.insert(pid, pid);
        self.execs += 1;
        process.held_at = Some(self.execs);
        if process.target.anchor == former {
            process.target.anchor = pid;
        } else {
            self.move_anchor(pid, pid);
        }
        self.notifications.announce_exec(pid, self.execs);
    }

    /// Ties the probes to another thread, if they are tied to one that exits while its process runs
    /// on.
    fn replace_anchor(&mut self, leaving: u32) {
        let Some(&pid) = self.owners.get(&leaving) else { return };
        let process = &self.processes[&pid];
        if process.target.anchor == leaving
            && let Some(&successor) = process.threads.iter().find(|&&tid| tid != leaving)
            && procfs::is_exiting_alone(leaving)
        {
            self.move_anchor(pid, successor);
        }
    }

    fn move_anchor(&mut self, pid: u32, to: u32) {
        if self.generation + 1 == MAX_GENERATIONS {
            let cause = "probes have been moved between threads too often";
            return self
                .notifications
                .report(format!("process {pid} is no longer probed: {cause}"));
        }
        self.generation += 1;
        let process = self.processes.get_mut(&pid).expect("it is followed");
        let causes = process.move_anchor(to, self.generation, &mut self.planter);
        self.report_missing_probes(pid, &causes);
    }

    fn report_missing_probes(&self, pid: u32, causes: &[String]) {
        // A process that was killed meanwhile has missed nothing.
        if let Some(cause) = causes.iter().find(|&cause| cause != HAS_ENDED) {
            let count = causes.len();
            self.notifications
                .report(format!("process {pid} lacks {count} of its probes: {cause}"));
        }
    }
}
