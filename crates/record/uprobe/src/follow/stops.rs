//! What is done when a followed thread stops.

use super::ptrace::{self, Event};
use super::tracer::Tracer;
use crate::bpf::MOST_GENERATIONS;
use crate::plant::HAS_ENDED;
use crate::procfs::{self, Status};

impl Tracer {
    pub(super) fn handle(&mut self, tid: u32, event: Event) {
        // A new thread's first stop may come before its creator's.
        if matches!(event, Event::Ready | Event::GroupStop) {
            self.adopt(tid, None);
        }
        match event {
            Event::Signal(signal) => ptrace::resume(tid, signal),
            Event::GroupStop => ptrace::listen(tid),
            Event::Ready => ptrace::resume(tid, 0),
            Event::Spawned => {
                let child = ptrace::related_thread(tid);
                ptrace::resume(tid, 0);
                if let Some(child) = child {
                    self.adopt(child, self.owners.get(&tid).copied());
                }
            }
            Event::Exec => self.hold_after_exec(tid),
            Event::Exiting => {
                self.pass_on_anchor(tid);
                self.forget(tid);
                // So its parent learns of its end directly.
                ptrace::detach(tid);
            }
            Event::Dead => {
                self.forget(tid);
                ptrace::reap(tid);
            }
        }
    }

    /// Takes in a thread that has not run yet. A new process gets its creator's probes.
    fn adopt(&mut self, tid: u32, creator: Option<u32>) {
        if self.owners.contains_key(&tid) {
            return;
        }
        let is_ours = |about: &Status| about.tracer == ptrace::own_tid() && !about.has_ended;
        let Some(Status { pid, parent, .. }) = Status::of(tid).filter(is_ours) else { return };
        self.enrol(pid, tid);
        if pid != tid {
            return;
        }
        let sets = match self.processes.get(&creator.unwrap_or(parent)) {
            Some(creator) => creator.sets().collect(),
            // It has been given away already, and its creator may never report.
            None => self.sets.clone(),
        };
        let (child, mut causes) = (self.processes.get_mut(&pid).expect("enrolled"), Vec::new());
        for set in &sets {
            let refused = child.attach(set, &mut self.planter).iter();
            let unheard = refused.filter(|(index, _)| !self.planter.is_unfit(set.id, **index));
            causes.extend(unheard.map(|(_, cause)| cause.clone()));
        }
        self.report_missing_probes(pid, &causes);
    }

    /// Whichever thread made the call now has the process's id, and is its only one.
    fn hold_after_exec(&mut self, pid: u32) {
        ptrace::take_stop(pid);
        ptrace::set_options(pid, ptrace::EVERYTHING);
        let former = ptrace::related_thread(pid).unwrap_or(pid);
        let Some(process) = self.processes.get_mut(&pid) else { return ptrace::resume(pid, 0) };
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
        self.news.announce_exec(pid, self.execs);
    }

    fn pass_on_anchor(&mut self, leaving: u32) {
        let Some(&pid) = self.owners.get(&leaving) else { return };
        let process = &self.processes[&pid];
        if process.target.anchor == leaving
            && let Some(&heir) = process.threads.iter().find(|&&tid| tid != leaving)
            && procfs::exits_alone(leaving)
        {
            self.move_anchor(pid, heir);
        }
    }

    fn move_anchor(&mut self, pid: u32, to: u32) {
        if self.generation + 1 == MOST_GENERATIONS {
            let cause = "probes have been moved between threads too often";
            return self.news.report(format!("process {pid} is no longer probed: {cause}"));
        }
        self.generation += 1;
        let process = self.processes.get_mut(&pid).expect("it is followed");
        let causes = process.move_anchor(to, self.generation, &mut self.planter);
        self.report_missing_probes(pid, &causes);
    }

    fn report_missing_probes(&self, pid: u32, causes: &[String]) {
        // One that was killed meanwhile has missed nothing.
        if let Some(cause) = causes.iter().find(|&cause| cause != HAS_ENDED) {
            let count = causes.len();
            self.news.report(format!("process {pid} lacks {count} of its probes: {cause}"));
        }
    }
}
