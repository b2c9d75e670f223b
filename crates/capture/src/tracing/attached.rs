//! The recorder's part while the agent enters a running process, and leaves it.

use super::segment::Shared;
use super::{Sink, Tracing};
use crate::attach::Door;
use crate::{Error, procfs};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use std::fs::File;
use std::os::fd::AsFd;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;
use tracewright_recording::{Warning, Writer};

/// The process keeps our segments mapped, so dropping this gives their memory back.
pub struct LeftBehind(pub(super) Vec<Shared>);

impl Drop for LeftBehind {
    fn drop(&mut self) {
        self.0.iter().for_each(Shared::discard);
    }
}

/// The segments that this thread makes from now on can be found by that process.
pub(super) fn join_namespace_of(pid: u32) -> Result<(), Error> {
    if !procfs::is_apart(pid, "ipc") {
        return Ok(());
    }
    let kind = Some(LinkNameSpaceType::InterProcessCommunication);
    let joined = File::open(format!("/proc/{pid}/ns/ipc"))
        .and_then(|it| Ok(move_into_link_name_space(it.as_fd(), kind)?));
    joined.map_err(|cause| {
        let message = format!(
            "cannot share memory with process {pid}, which is in another IPC namespace: {cause}"
        );
        Error::refused(message, "run tracewright with sudo, or inside that container")
    })
}

impl Tracing {
    /// Answers the agent and takes its messages meanwhile.
    fn at_door<T: Send>(&mut self, sink: &mut Sink, work: impl FnOnce(&mut Door) -> T + Send) -> T {
        let (mut door, bell) = (self.door.take().expect("the caller has looked"), self.bell());
        let result = thread::scope(|scope| {
            let worker = scope.spawn(|| work(&mut door));
            while !worker.is_finished() {
                bell.wait(Duration::from_millis(1));
                self.drain(sink);
            }
            worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        self.door = Some(door);
        self.drain(sink);
        result
    }

    /// Does all that can be done while nothing is recorded yet.
    pub fn attach(&mut self, pid: u32, sink: &mut Sink) -> Result<(), Error> {
        if self.door.is_none() {
            return self.attach_kernel(pid, sink.writer);
        }
        let user = procfs::status_fields(pid, "Uid").get(1).copied();
        user.into_iter()
            .try_for_each(|user| self.shared.iter().try_for_each(|it| it.give_to(user)))?;
        self.interpreter.family.iter_mut().for_each(|family| family.adopt(pid));
        let (id, key) = (self.segment.id, self.segment.key);
        self.at_door(sink, |door| door.connect(id, key))
    }

    pub fn begin(&mut self, sink: &mut Sink) -> Result<(), Error> {
        let Some(pid) = self.door.as_ref().map(Door::pid) else { return Ok(()) };
        self.interpreter.planted = Some(Vec::new());
        if !self.at_door(sink, Door::begin)?
            && let Some(coverage) = &mut self.interpreter.coverage
        {
            coverage.cannot_see_plugins(procfs::comm(pid).unwrap_or_default());
        }
        let (planted, id) = (self.interpreter.planted.take().unwrap_or_default(), self.segment.id);
        // Threads could not be moved out of the way of a jump that we have not heard of.
        if self.segment.channel.header().lost_announcements.load(Relaxed) > 0
            && self.interpreter.hooks.is_some()
        {
            return Err(Error::refused(
                format!("process {pid} filled the buffer while it was entered"),
                "give a larger --buffer",
            ));
        }
        if planted.is_empty() {
            Ok(())
        } else {
            self.at_door(sink, |door| door.plant(&planted, id))
        }
    }

    /// The channel has been closed.
    pub(super) fn leave(&mut self, writer: &mut Writer) {
        let (Some(door), id) = (&mut self.door, self.segment.id) else { return };
        for failure in
            thread::scope(|scope| scope.spawn(|| door.leave(id)).join()).unwrap_or_default()
        {
            let message =
                format!("some code still leads to the agent, which now does nothing: {failure}");
            writer.warn(Warning::new(message, "attaching to that process again takes it out"));
        }
    }
}
