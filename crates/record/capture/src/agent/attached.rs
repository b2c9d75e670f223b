//! The recorder's part while the agent enters a running process, and leaves it.

use super::AgentCollector;
use super::segment::Shared;
use crate::attach::Injector;
use crate::sink::Sink;
use crate::{Error, procfs, signals};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use std::os::fd::AsFd;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::Writer;

/// The process keeps our segments mapped, so dropping this gives their memory back.
pub struct LeftBehind(pub(super) Vec<Shared>);

impl Drop for LeftBehind {
    fn drop(&mut self) {
        self.0.iter().for_each(Shared::discard);
    }
}

/// The segments that this thread makes from now on can be found by that process.
pub(super) fn join_namespace_of(pid: u32) -> Result<(), Error> {
    if !procfs::in_other_namespace(pid, procfs::NamespaceKind::Ipc) {
        return Ok(());
    }
    let kind = Some(LinkNameSpaceType::InterProcessCommunication);
    let joined = procfs::Namespace::open(pid, procfs::NamespaceKind::Ipc)
        .and_then(|it| Ok(move_into_link_name_space(it.as_fd(), kind)?));
    joined.map_err(|cause| {
        let message = format!(
            "cannot share memory with process {pid}, which is in another IPC namespace: {cause}"
        );
        Error::refused(message, "run tracewright with sudo, or inside that container")
    })
}

impl AgentCollector {
    /// Works at that door, and meanwhile answers the agent and takes its messages.
    fn at_door<T: Send>(
        &mut self,
        door: &mut Injector,
        sink: &mut Sink,
        work: impl FnOnce(&mut Injector) -> T + Send,
    ) -> T {
        let bell = self.bell();
        let result = signals::defer_suspension(|| {
            thread::scope(|scope| {
                let worker = scope.spawn(|| work(door));
                while !worker.is_finished() {
                    bell.wait(Duration::from_millis(1));
                    self.drain(sink);
                }
                worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
        });
        self.drain(sink);
        result
    }

    /// Takes a step in each process. It has to work in the first, and a descendant may drop out.
    fn in_each_process(
        &mut self,
        sink: &mut Sink,
        step: impl Fn(&mut Self, &mut Injector, &mut Sink) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut outcome = Ok(());
        for (index, mut door) in std::mem::take(&mut self.doors).into_iter().enumerate() {
            if outcome.is_ok() && !self.left_out.contains(&door.pid()) {
                match self.share_with(door.pid()).and_then(|()| step(self, &mut door, sink)) {
                    Ok(()) => {}
                    Err(error) if index == 0 => outcome = Err(error),
                    Err(error) => {
                        self.left_out.push(door.pid());
                        if !procfs::threads(door.pid()).is_empty() {
                            sink.writer.warn(error.leaving_out_child());
                        }
                    }
                }
            }
            self.doors.push(door);
        }
        outcome.and_then(|()| self.share_with(self.doors[0].pid()))
    }

    /// Lets that process's user attach the segments.
    fn share_with(&self, pid: u32) -> Result<(), Error> {
        let Some(user) = procfs::Status::of(pid).map(|it| it.users.effective) else {
            return Ok(());
        };
        Ok(self.memory.all.iter().try_for_each(|it| it.give_to(user))?)
    }

    /// Does all that can be done while nothing is recorded yet.
    pub fn attach(&mut self, family: &[u32], sink: &mut Sink) -> Result<(), Error> {
        if self.doors.is_empty() {
            return self.attach_kernel(family, sink.writer);
        }
        if let Some(followed) = &mut self.interpreter.family {
            family.iter().for_each(|&pid| followed.adopt(pid));
        }
        let (id, key) = (self.memory.segment.id, self.memory.segment.key);
        self.in_each_process(sink, |tracing, door, sink| {
            tracing.at_door(door, sink, |door| door.connect(id, key))
        })
    }

    pub fn begin(&mut self, sink: &mut Sink) -> Result<(), Error> {
        if self.doors.is_empty() { Ok(()) } else { self.in_each_process(sink, Self::begin_in) }
    }

    fn begin_in(&mut self, door: &mut Injector, sink: &mut Sink) -> Result<(), Error> {
        let pid = door.pid();
        self.interpreter.planted = Some(Vec::new());
        let begun = self.at_door(door, sink, Injector::begin);
        let planted = self.interpreter.planted.take().unwrap_or_default();
        if !begun? && let Some(coverage) = &mut self.interpreter.coverage {
            coverage.cannot_see_plugins(procfs::comm(pid).unwrap_or_default());
        }
        // Threads could not be moved out of the way of a jump that we have not heard of.
        if self.memory.segment.channel.header().lost_announcements.load(Relaxed) > 0
            && self.interpreter.hooks.is_some()
        {
            return Err(Error::refused(
                format!("process {pid} filled the buffer while it was entered"),
                "give a larger --buffer",
            ));
        }
        if planted.is_empty() {
            return Ok(());
        }
        let id = self.memory.segment.id;
        self.at_door(door, sink, |door| door.plant(&planted, id))
    }

    /// The channel has been closed.
    pub(super) fn leave(&mut self, writer: &mut Writer) {
        let id = self.memory.segment.id;
        for door in &mut self.doors {
            let left = signals::defer_suspension(|| {
                thread::scope(|scope| scope.spawn(|| door.leave(id)).join())
            });
            for failure in left.unwrap_or_default() {
                let message = format!(
                    "some code still leads to the agent, which now does nothing: {failure}"
                );
                writer
                    .warn(Diagnostic::new(message, "attaching to that process again takes it out"));
            }
        }
    }
}
