//! Puts the steps of system calls in order with the forks, execs and exits between them.

use super::call::Step;
use super::files::{FileTable, Files};
use super::from_kernel::KernelSteps;
use super::output::Output;
use super::plans::SyscallOptions;
use super::threads::Threads;
use crate::agent::RecordStack;
use crate::clock;
use crate::item::{Item, SyscallMessage};
use crate::moment::Moment;
use crate::sources::source::Resources;
use crate::stage::{Stage, Summary};
use tracewright_ingest::{Converter, InputRecord, Kind};
use tracewright_kernel::procfs::{self, Task};
use tracewright_recording::Thread;

/// After this many nanoseconds in one call, whoever watches is told that the thread is blocked.
const NOTICEABLE: u64 = 100_000_000;

pub struct SyscallStage {
    threads: Threads,
    /// `None` if the steps come from the agent.
    kernel: Option<KernelSteps>,
    /// The processes that were running already.
    running: Vec<u32>,
    /// The processes whose calls are wanted, if not all are.
    only_pids: Option<Vec<u32>>,
    /// The time up to which all steps have been taken.
    time: u64,
}

impl SyscallStage {
    pub fn new(
        options: SyscallOptions,
        with_stacks: bool,
        kernel: Option<KernelSteps>,
        resources: &Resources,
    ) -> Self {
        let mut files = Files::default();
        if !resources.is_attached {
            // The command has inherited what we have.
            files.add(resources.pid, FileTable::read(Task::OwnProcess));
            files.exec(resources.pid);
        }
        Self {
            threads: Threads::new(Output::new(options, with_stacks), files),
            kernel,
            running: resources.running.into(),
            only_pids: resources.only_pids(),
            time: 0,
        }
    }

    fn read_kernel(&mut self, time: u64, converter: &mut Converter) {
        if let Some(kernel) = &mut self.kernel {
            kernel.read_until(time, self.only_pids.as_deref(), &mut self.threads, converter);
        }
    }

    fn take_record(
        &mut self,
        &InputRecord { time, thread, ref kind }: &InputRecord,
        converter: &mut Converter,
    ) {
        self.read_kernel(time, converter);
        let at = Moment { time, thread };
        match kind {
            // The launched command's own table is known already.
            Kind::Fork { parent }
                if parent.pid != thread.pid && parent.pid != std::process::id() =>
            {
                self.threads.files.start_child(thread.pid, parent.pid);
            }
            Kind::Exec { .. } => {
                let at = Moment { time, thread: Thread::main_of(thread.pid) };
                self.threads.exec(at, self.kernel.is_some(), converter.writer());
            }
            Kind::Exit => {
                self.threads.end_thread(at, converter.writer());
                self.kernel.iter_mut().for_each(|kernel| kernel.forget(thread));
            }
            _ => {}
        }
    }
}

impl Stage for SyscallStage {
    fn attached(&mut self) {
        for &pid in &self.running {
            self.threads.files.add(pid, FileTable::read(Task::Id(procfs::live_thread(pid))));
            for tid in procfs::threads(pid) {
                self.threads.find_open_call(Thread { pid, tid }, clock::now());
            }
        }
    }

    fn take(&mut self, item: &mut Item, converter: &mut Converter) {
        match item {
            Item::Syscall(SyscallMessage { at, step, stack }) => {
                let stack = stack.as_ref().map(|stack| match stack {
                    RecordStack::Interned(stack) => *stack,
                    RecordStack::Copied(copy) => {
                        converter.event_stack(at.thread.pid, &copy.user, None)
                    }
                });
                if let Some(step) = Step::read(*at, step) {
                    self.threads.take(&step, stack, converter.writer());
                }
            }
            Item::Record(record) => self.take_record(record, converter),
            _ => {}
        }
    }

    fn catch_up(&mut self, time: u64, converter: &mut Converter) {
        self.read_kernel(time, converter);
        self.time = self.time.max(time.min(clock::now()));
        self.threads.announce_blocked(
            self.time.saturating_sub(NOTICEABLE),
            self.time,
            converter.writer(),
        );
        self.kernel
            .iter_mut()
            .for_each(|kernel| kernel.write_losses(self.time, 0, converter.writer()));
    }

    fn program_ended(&mut self, _: u64, pid: u32, converter: &mut Converter) {
        if !converter.is_live(pid) {
            self.threads.files.forget(pid);
        }
    }

    fn write_held_back(&mut self, converter: &mut Converter) {
        self.threads.write_blocked(self.time, converter.writer());
    }

    fn stop(&mut self, _: bool) {
        self.kernel.iter_mut().for_each(|kernel| kernel.tracer.stop());
    }

    fn finish(mut self: Box<Self>, time: u64, _: &mut Summary, converter: &mut Converter) {
        self.threads.end_all(time, converter.writer());
        self.kernel.into_iter().for_each(|kernel| kernel.finish(time, converter.writer()));
    }
}
