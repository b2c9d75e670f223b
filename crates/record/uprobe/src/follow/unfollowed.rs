//! Processes that are probed but not followed, since a thread can have only one tracer.

use super::tracer::Tracer;
use crate::process::Process;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, pidfd_open};
use std::os::fd::OwnedFd;
use tracewright_kernel::ptrace;

pub(super) struct Spared {
    pub pid: u32,
    pub process: Process,
    pub is_abandoned: bool,
    /// Nothing else would tell us that its number has gone to another process.
    handle: OwnedFd,
}

impl Spared {
    fn has_ended(&self) -> bool {
        let mut handles = [PollFd::new(&self.handle, PollFlags::IN)];
        poll(&mut handles, Some(&Timespec::default())) == Ok(1)
    }
}

impl Tracer {
    /// It has no effect on a process that is followed, unless that is held after an exec.
    pub fn spare(&mut self, pid: u32) -> Option<()> {
        let is_running = self.processes.get(&pid).is_some_and(|it| it.held_at.is_none());
        if is_running || self.is_spared(pid) {
            return None;
        }
        let handle = pidfd_open(Pid::from_raw(pid as i32)?, PidfdFlags::empty()).ok()?;
        let process =
            self.processes.remove(&pid).unwrap_or(Process::new(pid, pid, self.generation));
        self.owners.remove(&pid);
        self.spared.push(Spared { pid, process, is_abandoned: false, handle });
        Some(())
    }

    pub fn abandon(&mut self, pid: u32) {
        self.spare(pid);
        if let Some(spared) = self.spared.iter_mut().find(|it| it.pid == pid) {
            spared.is_abandoned = true;
            // They have to be gone before it runs, so this does not wait for the closer's turn.
            drop(spared.process.take_links());
        }
    }

    pub(super) fn is_spared(&mut self, pid: u32) -> bool {
        self.forget_spared(Spared::has_ended);
        self.spared.iter().any(|it| it.pid == pid)
    }

    /// Lets it go for good, if it was spared while it was held at that exec.
    pub(super) fn release_spared(&mut self, pid: u32, exec: u64) {
        if self.spared.iter().any(|it| it.pid == pid && it.process.held_at == Some(exec)) {
            let _ = ptrace::detach(pid, None);
        }
    }

    pub(super) fn forget_spared(&mut self, is_over: impl Fn(&Spared) -> bool) {
        for mut spared in self.spared.extract_if(.., |it| is_over(it)) {
            self.planter.closer.close(spared.process.take_links());
        }
    }
}
