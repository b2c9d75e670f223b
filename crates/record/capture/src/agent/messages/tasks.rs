//! Messages about async tasks. They go straight into the recording, where readers put them in order.

use super::MessageDecoder;
use crate::agent::hooks::TaskHooks;
use crate::agent::stacks::RecordStack;
use crate::agent::timeline::ClockInterval;
use crate::agent::unread::fetch_beyond;
use crate::agent::writers::WriterState;
use crate::moment::Moment;
use crate::sink::Sink;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use tracewright_channel::message::{Head, kind};
use tracewright_channel::tasks::Operation;
use tracewright_ingest::perf_event::{Fields, Short};
use tracewright_ingest::{InputRecord, Kind};
use tracewright_recording::{Body, Record, TaskId, TaskStep, Thread, Writer};

/// The step of a message whose body has those words. It is `None` for a spawn, and for a future that is new.
#[inline(always)]
fn step_of(operation: Operation, words: &[u64], hooks: &TaskHooks) -> Option<TaskStep> {
    let task = |address, number, hook| Some(TaskId { number, scope: hooks.scope(hook, address)? });
    Some(match (operation, words) {
        (Operation::Poll, &[address, id, hook, distance]) => {
            TaskStep::Poll(task(address, id, hook)?, hooks.known_future(hook, distance)?)
        }
        (Operation::Cancel, &[address, id, hook, distance]) => {
            TaskStep::Cancel(task(address, id, hook)?, hooks.known_future(hook, distance)?)
        }
        (Operation::Wake, &[address, id, hook]) => TaskStep::Wake(task(address, id, hook)?),
        (Operation::PollEnd, []) => TaskStep::PollEnd,
        (Operation::Yield, []) => TaskStep::Yield,
        (Operation::WakeBlockOn, []) => TaskStep::WakeBlockOn,
        _ => return None,
    })
}

impl MessageDecoder {
    pub(super) fn read_task(
        &mut self,
        (head, mut body): (Head, Fields),
        at @ Moment { time, thread }: Moment,
        from: &mut WriterState,
        sink: &mut Sink,
    ) -> Result<(), Short> {
        let operation = Operation::from_id(head.id()).ok_or(Short)?;
        let planner = self.hooks.as_mut().map(|hooks| &mut hooks.planner);
        let Some((hooks, modules)) = planner.and_then(|it| Some((it.tasks.as_mut()?, &it.modules)))
        else {
            // A poll that began under an earlier recorder.
            return if operation == Operation::PollEnd { Ok(()) } else { Err(Short) };
        };
        self.events += 1;
        let step = if operation == Operation::Spawn {
            let number = body.u64()?;
            let stack = self.stacks.read(&mut body, (at, false), &mut from.last_walk, sink)?;
            match stack.for_record(sink.writer) {
                RecordStack::Interned(stack) => TaskStep::Spawn { number, stack },
                RecordStack::Copied(copy) => {
                    let kind = Kind::Spawn { number, user: Box::new(copy.user) };
                    sink.push(InputRecord { time, thread, kind });
                    return Ok(());
                }
            }
        } else {
            self.words.clear();
            self.words.extend(body.words(body.0.len() as u64 / 8)?);
            if let [_, _, hook, distance] = self.words[..]
                && hooks.known_future(hook, distance).is_none()
            {
                hooks.describe(hook, distance, modules, sink);
            }
            step_of(operation, &self.words, hooks).ok_or(Short)?
        };
        sink.writer.record(&Record { time, thread, body: Body::Task(step) });
        Ok(())
    }

    /// The hot path: reads such messages from the start of `rest`, up to one that needs more than its words.
    #[inline(never)]
    pub(super) fn read_tasks(
        &mut self,
        rest: &mut &[AtomicU64],
        interval: ClockInterval,
        thread: Thread,
        writer: &mut Writer,
    ) {
        let Some(hooks) = self.hooks.as_ref().and_then(|it| it.planner.tasks.as_ref()) else {
            return;
        };
        let mut read_next = || {
            let ([head, stamp], after) = rest.split_first_chunk()?;
            let head = Head(head.load(Relaxed));
            let stamp = stamp.load(Relaxed);
            (head.kind() == kind::TASK && interval.holds(stamp)).then_some(())?;
            let (body, after) = after.split_at_checked(head.size()? / 8 - 2)?;
            fetch_beyond(after);
            let words: [u64; 4] =
                std::array::from_fn(|index| body.get(index).map_or(0, |it| it.load(Relaxed)));
            let step = step_of(Operation::from_id(head.id())?, words.get(..body.len())?, hooks)?;
            *rest = after;
            Some(Record { time: interval.time(stamp), thread, body: Body::Task(step) })
        };
        while let Some(record) = read_next() {
            writer.record(&record);
            self.events += 1;
        }
    }
}
