//! Reads the steps that the kernel's tracepoints have sent, with their stacks and their losses.

use super::call::Step;
use super::threads::Threads;
use crate::moment::Moment;
use crate::sources::stack_parts::StackParts;
use rustc_hash::FxHashMap;
use tracewright_abi::RuntimeAddress;
use tracewright_channel::syscalls::step;
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::Converter;
use tracewright_recording::{Body, LossSource, Record, Thread, Writer};
use tracewright_uprobe::StackPart;
use tracewright_uprobe::syscalls::{SyscallRecord, SyscallTracer};

pub struct KernelSteps {
    pub tracer: SyscallTracer,
    stacks: StackParts,
    /// The threads whose latest entry was the agent's own, or one of a 32-bit program.
    oddities: FxHashMap<Thread, Oddity>,
    /// How many lost records have been written as such.
    lost: u64,
    has_unknown_ids: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Oddity {
    Agents,
    Narrow,
}

impl KernelSteps {
    pub fn new(tracer: SyscallTracer) -> Self {
        Self {
            stacks: StackParts::new(tracer.rules.clone()),
            tracer,
            oddities: FxHashMap::default(),
            lost: 0,
            has_unknown_ids: false,
        }
    }

    /// Passes on the steps up to `time`. They stay in the ring until then, which spares sorting them.
    pub fn read_until(
        &mut self,
        time: u64,
        only_pids: Option<&[u32]>,
        threads: &mut Threads,
        converter: &mut Converter,
    ) {
        let Self { tracer, stacks, oddities, has_unknown_ids, .. } = self;
        tracer.drain_until(time, |hit, record| {
            let thread = Thread { pid: hit.pid, tid: hit.tid };
            converter.set_time(hit.time);
            *has_unknown_ids |= hit.pid == 0;
            if hit.pid == 0 || only_pids.is_some_and(|pids| !pids.contains(&hit.pid)) {
                return;
            }
            let oddity = oddities.get(&thread).copied();
            match record {
                SyscallRecord::Step(bytes) => {
                    let Some(step) = Step::read(Moment { time: hit.time, thread }, bytes) else {
                        return;
                    };
                    let oddity = oddity.and_then(|_| oddities.remove(&thread));
                    if step.has(step::IS_RETURN) {
                        if oddity != Some(Oddity::Agents) {
                            threads.take(&step, None, converter.writer());
                        }
                    } else if converter
                        .is_in_agent(hit.pid, RuntimeAddress(step.header.result_or_pc))
                    {
                        oddities.insert(thread, Oddity::Agents);
                    } else {
                        oddities
                            .extend(step.has(step::IS_NARROW).then_some((thread, Oddity::Narrow)));
                        threads.take(&step, None, converter.writer());
                    }
                    stacks.forget(thread);
                }
                // Extras may define what later stacks refer to.
                SyscallRecord::Stack(part)
                    if oddity != Some(Oddity::Agents) || matches!(part, StackPart::Extras(_)) =>
                {
                    let stack =
                        stacks.take(thread, part, oddity == Some(Oddity::Narrow), converter);
                    stack.into_iter().for_each(|stack| threads.set_stack(thread, stack));
                }
                SyscallRecord::Stack(_) => {}
            }
        });
    }

    pub fn forget(&mut self, thread: Thread) {
        self.oddities.remove(&thread);
        self.stacks.forget(thread);
    }

    /// Writes the losses since the last time. `missed` are those that the ring does not know of.
    pub fn write_losses(&mut self, time: u64, missed: u64, writer: &mut Writer) {
        let lost = self.tracer.lost() + missed;
        if let count @ 1.. = lost.saturating_sub(self.lost) {
            self.lost = lost;
            let body = Body::Lost { count, source: LossSource::Syscalls, duration: 0 };
            writer.record(&Record { time, thread: Thread::default(), body });
        }
    }

    pub fn finish(mut self, time: u64, writer: &mut Writer) {
        self.write_losses(time, self.tracer.missed(), writer);
        if self.tracer.has_unfollowed() {
            let message =
                "the system calls of some threads are missing, as there were over 65,536 at once";
            writer.warn(Diagnostic::new(message, "record fewer processes"));
        }
        if self.has_unknown_ids {
            let message = "the system calls of processes in another pid namespace are missing";
            writer.warn(Diagnostic::new(
                message,
                "record outside the container, or inside that namespace",
            ));
        }
    }
}
