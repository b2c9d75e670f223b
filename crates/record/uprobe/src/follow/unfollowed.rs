//! Processes that are probed but not followed, since a thread can have only one tracer.

use super::tracer::Tracer;
use crate::process::Process;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, pidfd_open};
use std::os::fd::OwnedFd;
use tracewright_kernel::ptrace;

pub(super) struct Unfollowed {
    pub pid: u32,
    pub process: Process,
    /// Whether it is to have no probes at all.
    pub is_abandoned: bool,
    /// Shows when it has ended. Nothing else would tell us that its pid has gone to another
    /// process.
    pidfd: OwnedFd,
}

impl Unfollowed {
    fn has_ended(&self) -> bool {
        let mut pidfds = [PollFd::new(&self.pidfd, PollFlags::IN)];
        poll(&mut pidfds, Some(&Timespec::default())) == Ok(1)
    }
}

impl Tracer {
    /// Has a process probed without being followed. Returns `None`, and does nothing, if that
    /// is so already, if it has ended, or if it is followed and not held at an exec.
    pub fn probe_without_following(&mut self, pid: u32) -> Option<()> {
        let is_running = self.processes.get(&pid).is_some_and(|it| it.held_at.is_none());
        if is_running || self.is_unfollowed(pid) {
            return None;
        }
        let pidfd = pidfd_open(Pid::from_raw(pid as i32)?, PidfdFlags::empty()).ok()?;
        let process =
            self.processes.remove(&pid).unwrap_or(Process::new(pid, pid, self.generation));
        self.owners.remove(&pid);
        self.unfollowed.push(Unfollowed { pid, process, is_abandoned: false, pidfd });
        Some(())
    }

    pub fn abandon(&mut self, pid: u32) {
        self.probe_without_following(pid);
        if let Some(unfollowed) = self.unfollowed.iter_mut().find(|it| it.pid == pid) {
            unfollowed.is_abandoned = true;
            // The probes have to be gone before it runs, so they are not closed in the background.
            drop(unfollowed.process.take_links());
        }
    }

    pub(super) fn is_unfollowed(&mut self, pid: u32) -> bool {
        self.forget_unfollowed(Unfollowed::has_ended);
        self.unfollowed.iter().any(|it| it.pid == pid)
    }

    /// Detaches from the process, if we stopped following it while it was held at that exec.
    pub(super) fn release_unfollowed(&mut self, pid: u32, exec: u64) {
        if self.unfollowed.iter().any(|it| it.pid == pid && it.process.held_at == Some(exec)) {
            let _ = ptrace::detach(pid, None);
        }
    }

    pub(super) fn forget_unfollowed(&mut self, is_over: impl Fn(&Unfollowed) -> bool) {
        for mut unfollowed in self.unfollowed.extract_if(.., |it| is_over(it)) {
            self.planter.closer.close(unfollowed.process.take_links());
        }
    }
}
