//! Puts the steps of allocators in order with the forks, execs and exits between them, and reads each
//! process's resident size.

use super::blocks::Blocks;
use crate::clock;
use crate::item::{HeapStack, HeapStep, Item, StepStack};
use crate::procfs::{self, Status};
use crate::sources::source::Resources;
use crate::stage::Stage;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use tracewright_ingest::{Converter, Kind, Timed};
use tracewright_recording::{Body, Record, StackEnd, StackId, Thread};

/// Exact times would take most of the file. So records share one for this many nanoseconds, unless they
/// are sampled, or are to be placed among events and calls. Their order is always exact.
const COARSE_TIME: u64 = 10_000_000;
/// After a pause of this many nanoseconds, the next record has its own time.
const PAUSE: u64 = 500_000;
/// The nanoseconds between two looks at the resident sizes, for every few processes.
const RESIDENT_PERIOD: u64 = 10_000_000;
const PROCESSES_PER_PERIOD: u64 = 4;

#[derive(Default)]
struct Process {
    blocks: Blocks,
    /// The last resident size that was read.
    resident: Option<Body<'static>>,
}

#[derive(Default)]
pub struct HeapStage {
    processes: FxHashMap<u32, Process>,
    /// The steps whose turn has not come yet, from `next` on.
    steps: Vec<HeapStep>,
    next: usize,
    /// The copied stacks of such steps, by their numbers.
    unwound: FxHashMap<u32, StackId>,
    /// The resident sizes whose turn has not come yet.
    resident: VecDeque<Record<'static>>,
    next_look: u64,
    /// How long records share a time.
    grain: u64,
    /// The time that they share now, and until when.
    shared_time: std::ops::Range<u64>,
    /// The true time of the last step.
    last_time: u64,
}

impl HeapStage {
    pub fn new(resources: &Resources) -> Self {
        let info = resources.info;
        let needs_times = info.heap_interval.is_some()
            || info.has_tracepoints
            || info.times_calls
            || info.has_syscalls;
        Self {
            grain: if needs_times { 0 } else { COARSE_TIME },
            processes: resources.running.iter().map(|&pid| (pid, Process::default())).collect(),
            ..Self::default()
        }
    }

    /// Writes the records from before `end`.
    fn write_until(&mut self, end: u64, converter: &mut Converter) {
        while let Some(record) = self.resident.pop_front_if(|record| record.time < end) {
            self.write_steps_until(record.time, converter);
            self.shared_time = 0..0;
            // The process may have ended or run an exec meanwhile.
            if self.processes.contains_key(&record.thread.pid) {
                converter.writer().record(&record);
            }
        }
        self.write_steps_until(end, converter);
    }

    fn write_steps_until(&mut self, end: u64, converter: &mut Converter) {
        let writer = converter.writer();
        let waiting = &self.steps[self.next..];
        let due = &waiting[..waiting.partition_point(|step| step.at.time < end)];
        self.next += due.len();
        for steps in due.chunk_by(|one, next| one.at.thread.pid == next.at.thread.pid) {
            let pid = steps[0].at.thread.pid;
            let blocks = &mut self.processes.entry(pid).or_default().blocks;
            for step in steps {
                let pause = step
                    .at
                    .time
                    .saturating_sub(std::mem::replace(&mut self.last_time, step.at.time));
                if step.at.time >= self.shared_time.end || pause >= PAUSE {
                    self.shared_time = step.at.time..step.at.time.saturating_add(self.grain);
                }
                let stack = match step.stack {
                    StepStack::Interned(stack) => Some(stack),
                    StepStack::Copied(number) => self.unwound.remove(&number),
                    StepStack::None => None,
                };
                let stack = stack.unwrap_or(StackId::empty(StackEnd::NotRecorded));
                let time = self.shared_time.start;
                blocks.take(step, stack, &mut |tid, body: Body| {
                    writer.record(&Record { time, thread: Thread { pid, tid }, body });
                });
            }
        }
    }

    fn add_steps(&mut self, steps: &mut Vec<HeapStep>) {
        if self.next == self.steps.len() {
            std::mem::swap(&mut self.steps, steps);
        } else {
            // The pass before was cut short, after it had read some threads further than others.
            self.steps.drain(..self.next);
            self.steps.append(steps);
            HeapStep::sort(&mut self.steps);
        }
        self.next = 0;
    }
}

impl Stage for HeapStage {
    fn take(&mut self, item: &mut Item, converter: &mut Converter) {
        let time = item.time();
        match item {
            Item::HeapSteps(steps) => {
                self.write_until(time, converter);
                self.add_steps(steps);
            }
            Item::HeapStack(HeapStack { at, number, copy }) => {
                let stack = converter.event_stack(at.thread.pid, &copy.user, copy.call_site);
                self.unwound.insert(*number, stack);
            }
            Item::Record(record) if !matches!(record.kind, Kind::Sample(_)) => {
                self.write_until(time, converter);
                // What follows must not seem to be from before a new thread or program.
                self.shared_time = 0..0;
                if let (Kind::Exit, Some(process)) =
                    (&record.kind, self.processes.get_mut(&record.thread.pid))
                {
                    process.blocks.end_thread(record.thread.tid);
                }
            }
            _ => {}
        }
    }

    fn catch_up(&mut self, time: u64, converter: &mut Converter) {
        self.write_until(time.saturating_add(1), converter);
    }

    fn program_ended(&mut self, _: u64, pid: u32, _: &mut Converter) {
        self.processes.remove(&pid);
    }

    fn poll(&mut self) {
        let time = clock::now();
        if time < self.next_look {
            return;
        }
        self.next_look =
            time + RESIDENT_PERIOD * (self.processes.len() as u64).div_ceil(PROCESSES_PER_PERIOD);
        for (&pid, process) in &mut self.processes {
            let has_memory = |status: &Status| status.resident_anonymous > 0;
            let of_other_thread = || Status::of(procfs::live_thread(pid)).filter(has_memory);
            let Some(status) = Status::of(pid).filter(has_memory).or_else(of_other_thread) else {
                continue;
            };
            let body = Body::Resident {
                anonymous: status.resident_anonymous,
                files: status.resident_files,
            };
            if process.resident.replace(body) != Some(body) {
                self.resident.push_back(Record { time, thread: Thread::main_of(pid), body });
            }
        }
    }

    fn begin_file(&mut self, time: u64, converter: &mut Converter) {
        self.shared_time = 0..0;
        for (&pid, process) in &mut self.processes {
            process.resident = None;
            process.blocks.carry_over(&mut |tid, body: Body| {
                converter.writer().record(&Record { time, thread: Thread { pid, tid }, body });
            });
        }
    }
}
