//! The tracer thread's loop, and its tables of processes and threads.

use super::notifications::Notifications;
use super::unfollowed::Unfollowed;
use crate::plant::Planter;
use crate::process::Process;
use crate::set::ProbeSet;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::Duration;
use tracewright_kernel::procfs::Status;
use tracewright_kernel::ptrace::{self, Event, Options};

/// The events at which a followed thread stops.
pub(super) fn all_events() -> Options {
    Options::EXEC | Options::SPAWN | Options::EXIT
}

/// Work that another thread has sent to the tracer thread.
pub type Request = Box<dyn FnOnce(&mut Tracer) + Send>;

pub struct Tracer {
    pub(super) planter: Planter,
    pub(super) notifications: Arc<Notifications>,
    pub(super) processes: HashMap<u32, Process>,
    pub(super) unfollowed: Vec<Unfollowed>,
    /// The pid of each thread that is followed.
    pub(super) owners: HashMap<u32, u32>,
    /// Every set that has been attached.
    pub(super) sets: Vec<Arc<ProbeSet>>,
    /// Counts the times that probes have moved to another thread. It is one count for all
    /// processes, so that it never goes back for a reused pid.
    pub(super) generation: u32,
    /// How many execs there have been, which gives each its number.
    pub(super) execs: u64,
    is_stopping: bool,
}

impl Tracer {
    pub(super) fn new(planter: Planter, notifications: Arc<Notifications>) -> Self {
        Self {
            planter,
            notifications,
            processes: HashMap::new(),
            unfollowed: Vec::new(),
            owners: HashMap::new(),
            sets: Vec::new(),
            generation: 0,
            execs: 0,
            is_stopping: false,
        }
    }

    /// Handles requests and events until it is told to stop. Returns the planter, which may still
    /// be closing links.
    pub(super) fn run(mut self, inbox: &Receiver<Request>) -> Planter {
        while !self.is_stopping {
            if let Ok(request) = inbox.try_recv() {
                request(&mut self);
                continue;
            }
            match ptrace::wait_any() {
                Ok((tid, Event::Dead)) if is_recorders_child(tid) => self.poll_past_dead_child(tid),
                Ok((tid, event)) => self.on_event(tid, event),
                Err(error) if error.raw_os_error() == Some(libc::ECHILD) => {
                    self.forget_all();
                    let Ok(request) = inbox.recv() else { break };
                    request(&mut self);
                }
                _ => {}
            }
        }
        self.forget_all();
        self.forget_unfollowed(|_| true);
        self.planter
    }

    pub(super) fn stop(&mut self) {
        self.is_stopping = true;
    }

    /// Polls each thread once. A child of ours that was killed too suddenly to be detached is for
    /// the thread that started it to reap. Until then, it hides all other events from a wait for
    /// any.
    fn poll_past_dead_child(&mut self, dead_child: u32) {
        self.forget(dead_child);
        let threads: Vec<_> = self.owners.keys().copied().collect();
        for tid in threads {
            let Ok(Some(event)) = ptrace::peek(tid) else { continue };
            match event {
                Event::Dead if is_recorders_child(tid) => self.forget(tid),
                _ => self.on_event(tid, event),
            }
        }
        std::thread::sleep(Duration::from_micros(500));
    }

    /// Probes a process, and returns the number of each site that will not fire, with the reason.
    pub fn attach(&mut self, pid: u32, set: &Arc<ProbeSet>) -> Vec<(u32, String)> {
        if !self.is_unfollowed(pid)
            && let Err(refusal) = self.follow(pid)
        {
            return set.sites.iter().map(|site| (site.number, refusal.to_string())).collect();
        }
        if !self.sets.iter().any(|known| known.id == set.id) {
            self.sets.push(set.clone());
        }
        let unfollowed = match self.unfollowed.iter_mut().find(|it| it.pid == pid) {
            Some(unfollowed) if unfollowed.is_abandoned => return Vec::new(),
            found => found.map(|it| &mut it.process),
        };
        let process =
            unfollowed.or(self.processes.get_mut(&pid)).expect("it is followed or spared");
        let refused = process.attach(set, &mut self.planter).iter();
        refused.map(|(&index, cause)| (set.sites[index].number, cause.clone())).collect()
    }

    /// Lets a process run on, if it is still held at that exec.
    pub(super) fn release(&mut self, pid: u32, exec: u64) {
        let held_at = self.processes.get_mut(&pid).map(|process| &mut process.held_at);
        if held_at.and_then(|held_at| held_at.take_if(|at| *at == exec)).is_some() {
            let _ = ptrace::resume(pid, None);
        }
        self.release_unfollowed(pid, exec);
    }

    pub(super) fn register(&mut self, pid: u32, tid: u32) {
        let new = || Process::new(pid, tid, self.generation);
        self.processes.entry(pid).or_insert_with(new).threads.push(tid);
        self.owners.insert(tid, pid);
    }

    /// Removes a thread from the tables, and with a process's last thread its probes.
    pub(super) fn forget(&mut self, tid: u32) {
        let Some(pid) = self.owners.remove(&tid) else { return };
        let Some(process) = self.processes.get_mut(&pid) else { return };
        process.threads.retain(|&other| other != tid);
        if process.threads.is_empty() {
            self.planter.closer.close(process.take_links());
            self.processes.remove(&pid);
        }
    }

    fn forget_all(&mut self) {
        let links = self.processes.drain().flat_map(|(_, mut process)| process.take_links());
        self.planter.closer.close(links.collect());
        self.owners.clear();
    }
}

fn is_recorders_child(tid: u32) -> bool {
    Status::of(tid).is_some_and(|status| status.pid == tid && status.parent == std::process::id())
}
