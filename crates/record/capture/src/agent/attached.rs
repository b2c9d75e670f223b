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
pub struct AbandonedSegments(pub(super) Vec<Shared>);

impl Drop for AbandonedSegments {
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
    /// Runs `work` on another thread, and meanwhile answers the agent and reads its messages.
    fn run_injector<T: Send>(
        &mut self,
        injector: &mut Injector,
        sink: &mut Sink,
        work: impl FnOnce(&mut Injector) -> T + Send,
    ) -> T {
        let waker = self.waker();
        let result = signals::defer_suspension(|| {
            thread::scope(|scope| {
                let worker = scope.spawn(|| work(injector));
                while !worker.is_finished() {
                    waker.wait(Duration::from_millis(1));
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
        for (index, mut injector) in std::mem::take(&mut self.injectors).into_iter().enumerate() {
            if outcome.is_ok() && !self.left_out.contains(&injector.pid()) {
                match self.share_with(injector.pid()).and_then(|()| step(self, &mut injector, sink))
                {
                    Ok(()) => {}
                    Err(error) if index == 0 => outcome = Err(error),
                    Err(error) => {
                        self.left_out.push(injector.pid());
                        if !procfs::threads(injector.pid()).is_empty() {
                            sink.writer.warn(error.leaving_out_child());
                        }
                    }
                }
            }
            self.injectors.push(injector);
        }
        outcome.and_then(|()| self.share_with(self.injectors[0].pid()))
    }

    /// Lets that process's user attach the segments.
    fn share_with(&self, pid: u32) -> Result<(), Error> {
        let Some(user) = procfs::Status::of(pid).map(|it| it.users.effective) else {
            return Ok(());
        };
        Ok(self.memory.all.iter().try_for_each(|it| it.give_to(user))?)
    }

    /// Does all that can be done while nothing is recorded yet.
    pub fn attach(&mut self, pids: &[u32], sink: &mut Sink) -> Result<(), Error> {
        if self.injectors.is_empty() {
            return self.attach_kernel(pids, sink.writer);
        }
        if let Some(followed) = &mut self.decoder.process_tracker {
            pids.iter().for_each(|&pid| followed.adopt(pid));
        }
        let id = self.memory.segment.id;
        let key = self.memory.segment.key;
        self.in_each_process(sink, |collector, injector, sink| {
            collector.run_injector(injector, sink, |injector| injector.connect(id, key))
        })
    }

    pub fn begin(&mut self, sink: &mut Sink) -> Result<(), Error> {
        if self.injectors.is_empty() { Ok(()) } else { self.in_each_process(sink, Self::begin_in) }
    }

    fn begin_in(&mut self, injector: &mut Injector, sink: &mut Sink) -> Result<(), Error> {
        let pid = injector.pid();
        self.decoder.planted = Some(Vec::new());
        let begun = self.run_injector(injector, sink, Injector::begin);
        let planted = self.decoder.planted.take().unwrap_or_default();
        if !begun? && let Some(coverage) = &mut self.decoder.coverage {
            coverage.cannot_see_plugins(procfs::comm(pid).unwrap_or_default());
        }
        // Threads could not be moved out of the way of a jump that we have not heard of.
        if self.memory.segment.channel.header().lost_announcements.load(Relaxed) > 0
            && self.decoder.hooks.is_some()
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
        self.run_injector(injector, sink, |injector| injector.plant(&planted, id))
    }

    /// The channel has been closed.
    pub(super) fn leave(&mut self, writer: &mut Writer) {
        let id = self.memory.segment.id;
        for injector in &mut self.injectors {
            let left = signals::defer_suspension(|| {
                thread::scope(|scope| scope.spawn(|| injector.leave(id)).join())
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
