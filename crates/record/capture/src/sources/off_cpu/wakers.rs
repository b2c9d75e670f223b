//! Reads the kernel's wake-ups, and gives each its waker's stack.

use crate::sources::stack_parts::StackParts;
use rustc_hash::FxHashMap;
use tracewright_ingest::Converter;
use tracewright_recording::{Body, LossSource, Record, StackEnd, StackId, Thread, Waker, Writer};
use tracewright_uprobe::wake_ups::{Cause, WakeUpRecord, WakeUpTracer};

/// What has woken a thread, and when.
#[derive(Clone, Copy)]
pub struct WakeUp {
    pub time: u64,
    pub waker: Waker,
}

pub struct Wakers {
    pub tracer: WakeUpTracer,
    stacks: StackParts,
    /// The processes that are recorded, if the kernel's scope has more.
    only_pids: Option<Vec<u32>>,
    /// The latest wake-up of each thread, by its id, until that has been taken.
    latest: FxHashMap<u32, WakeUp>,
    /// For each thread whose stack is still to come, the id of the one that it has woken.
    awaited: FxHashMap<Thread, u32>,
    /// How many lost records have been written as such.
    lost: u64,
}

impl Wakers {
    pub fn new(tracer: WakeUpTracer, only_pids: Option<Vec<u32>>) -> Self {
        Self {
            stacks: StackParts::new(tracer.rules.clone()),
            tracer,
            only_pids,
            latest: FxHashMap::default(),
            awaited: FxHashMap::default(),
            lost: 0,
        }
    }

    /// Reads the wake-ups up to `time`. They stay in the ring until then, which spares sorting them.
    #[inline]
    pub fn read_until(&mut self, time: u64, converter: &mut Converter) {
        let Self { tracer, stacks, only_pids, latest, awaited, .. } = self;
        tracer.drain_until(time, |hit, record| {
            let thread = Thread { pid: hit.pid, tid: hit.tid };
            let is_recorded = only_pids.as_ref().is_none_or(|pids| pids.contains(&hit.pid));
            match record {
                WakeUpRecord::Woken(tid, cause) => {
                    let waker = match cause {
                        Cause::Thread if is_recorded => {
                            stacks.forget(thread);
                            awaited.insert(thread, tid);
                            Waker::Thread { thread, stack: StackId::empty(StackEnd::NotRecorded) }
                        }
                        Cause::Interrupt => Waker::Interrupt,
                        Cause::Thread | Cause::Outside => Waker::Outside,
                    };
                    latest.insert(tid, WakeUp { time: hit.time, waker });
                }
                // A process that has exited wakes its parent after its memory has gone.
                WakeUpRecord::Stack(_) if !is_recorded || !converter.is_live(hit.pid) => {
                    awaited.remove(&thread);
                }
                WakeUpRecord::Stack(part) => {
                    converter.set_time(hit.time);
                    if let Some(found) = stacks.take(thread, part, false, converter)
                        && let Some(woken) = awaited.remove(&thread)
                        && let Some(wake_up) = latest.get_mut(&woken)
                        && let Waker::Thread { stack, .. } = &mut wake_up.waker
                        && wake_up.time == hit.time
                    {
                        *stack = found;
                    }
                }
            }
        });
    }

    /// Takes the thread's latest wake-up.
    pub fn take(&mut self, thread: Thread) -> Option<WakeUp> {
        self.latest.remove(&thread.tid)
    }

    /// Writes the losses since the last time.
    pub fn write_losses(&mut self, time: u64, writer: &mut Writer) {
        if let count @ 1.. = self.tracer.lost() - self.lost {
            self.lost += count;
            let body = Body::Lost { count, source: LossSource::WakeUps, duration: 0 };
            writer.record(&Record { time, thread: Thread::default(), body });
        }
    }
}
