//! Reads a recording while it is being made.

use crate::merge::{Merge, Run, RunKey};
use crate::record_batch::RunPosition;
use crate::{Record, RecordBatch, Recording};
use std::rc::Rc;

/// What a [`Tap`] is given, for a [`Follower`].
pub enum TapMessage {
    /// A chunk of definitions, such as modules or names, as it is written.
    Definitions {
        /// The number in the file format that says what the chunk holds.
        kind: u16,
        /// The chunk's bytes, not compressed.
        payload: Vec<u8>,
    },
    /// Records, which come after the definitions that they refer to.
    Records(Box<RecordBatch>),
    /// No record before this time is still to come.
    Watermark(u64),
}

/// A callback that is given all that a [`crate::Writer`] is given.
pub type Tap = Box<dyn FnMut(TapMessage) + Send>;

struct Cursor {
    batch: Rc<RecordBatch>,
    /// Where the batch comes among the others.
    number: u64,
    position: RunPosition,
}

impl Run for Cursor {
    fn key(&self) -> RunKey {
        RunKey { time: self.position.time, batch: self.number, end: self.position.entries.end }
    }
}

/// Puts the records from a writer's [`Tap`] in time order.
#[derive(Default)]
pub struct Follower {
    recording: Recording,
    merge: Merge<Cursor>,
    batches: u64,
}

impl Follower {
    /// Its definitions and warnings so far.
    pub fn recording(&self) -> &Recording {
        &self.recording
    }

    /// The same, for choosing how its stacks are shown.
    pub fn recording_mut(&mut self) -> &mut Recording {
        &mut self.recording
    }

    /// Gives up those definitions and warnings.
    pub fn into_recording(self) -> Recording {
        self.recording
    }

    /// Takes the tap's next message, and visits the records that are now known to be in order.
    pub fn take<E>(
        &mut self,
        message: TapMessage,
        mut visitor: impl FnMut(&Recording, &Record) -> Result<(), E>,
    ) -> Result<(), E> {
        let Self { recording, merge, batches } = self;
        match message {
            TapMessage::Definitions { kind, payload } => {
                recording.define(kind, &payload).expect("a writer's chunks are sound");
            }
            TapMessage::Records(batch) => {
                let batch = Rc::<RecordBatch>::from(batch);
                *batches += 1;
                for position in batch.runs() {
                    merge.push(Cursor { batch: batch.clone(), number: *batches, position });
                }
            }
            TapMessage::Watermark(time) => {
                let read = |cursor: &mut Cursor, until| {
                    cursor.batch.read(
                        &mut cursor.position,
                        until,
                        recording.info.start,
                        #[inline(always)]
                        |record| visitor(recording, record),
                    )
                };
                merge.advance(Some(time), read, drop)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Body, EventTypeId, Holders, LockId, PairId, Program, StackId, Thread};
    use crate::{EventRun, RunSource, StackTable, Wait, WaitEnd, Writer};
    use std::convert::Infallible;
    use std::sync::mpsc;
    use tracewright_schema::Values;

    const FIRST: Thread = Thread { pid: 1, tid: 1 };
    const SECOND: Thread = Thread { pid: 1, tid: 2 };

    /// Describes what a follower has been given after each watermark.
    fn followed(write: impl FnOnce(&mut Writer), watermarks: &[u64]) -> Vec<Vec<String>> {
        let (sender, messages) = mpsc::channel();
        let tap = Box::new(move |message| sender.send(message).unwrap());
        let mut writer = Writer::without_file(tap).unwrap();
        write(&mut writer);
        writer.flush();
        let mut follower = Follower::default();
        let until = |&time: &u64| {
            let mut seen = Vec::new();
            writer.mark_watermark(time);
            for message in messages.try_iter() {
                let Ok(()) = follower.take(message, |_, record| {
                    seen.push(format!("{record:?}"));
                    Ok::<_, Infallible>(())
                });
            }
            seen
        };
        watermarks.iter().map(until).collect()
    }

    fn described(records: &[Record]) -> Vec<String> {
        records.iter().map(|record| format!("{record:?}")).collect()
    }

    #[test]
    fn records_come_whole_and_in_time_order_and_only_up_to_the_watermark() {
        let values = Values { words: &[7, Values::span(0, 2, false)], data: b"hi" };
        let event_type = EventTypeId(3);
        let holders = Holders(&[2, 0, 1]);
        let stack = StackId(9);
        let bodies = [
            Body::Exec(Program { comm: "sh", executable: None, arguments: Some(b"sh\0") }),
            Body::Event { event_type, values, stack: Some(stack) },
            Body::Rename { comm: "worker" },
            Body::Wait(Wait { lock: LockId(1), duration: 2, stack, end: WaitEnd::Taken, holders }),
            Body::Leave { event_type, duration: 3, unwound: true, result: values },
            Body::Exec(Program { comm: "", executable: None, arguments: None }),
        ];
        let record =
            |(body, time)| Record { time, thread: [FIRST, SECOND][time as usize % 2], body };
        let records: Vec<Record> = bodies.into_iter().zip(0..).map(record).collect();
        let write = |writer: &mut Writer| {
            [1, 4, 5, 0, 2, 3].into_iter().for_each(|index| writer.record(&records[index]));
        };
        assert_eq!(followed(write, &[3, 9]), [described(&records[..3]), described(&records[3..])]);
    }

    struct OneCall {
        event_type: EventTypeId,
        duration: u64,
        is_taken: bool,
    }

    impl RunSource for OneCall {
        fn fill<Run: EventRun>(&mut self, mut run: Run, _: &mut StackTable) -> Run {
            assert_eq!(run.takes(1), self.is_taken);
            if self.is_taken {
                run.enter(1, self.event_type, PairId(4), None);
                run.leave(1 + self.duration, self.event_type, self.duration);
            }
            run
        }
    }

    #[test]
    fn calls_on_the_hot_path_come_as_ordinary_records_however_large_their_numbers() {
        for (function, duration) in [(1, 5), (70_000, 5), (1, 1 << 40)] {
            let event_type = EventTypeId(function);
            let start = Record { time: 0, thread: SECOND, body: Body::Fork { parent: FIRST } };
            let write = |writer: &mut Writer| {
                writer.record(&start);
                for (thread, is_taken) in [(FIRST, false), (SECOND, true)] {
                    writer.record_run(thread, &mut OneCall { event_type, duration, is_taken });
                }
            };
            let values = Values { words: &[4], data: &[] };
            let entry = Body::Event { event_type, values, stack: None };
            let result = Values::default();
            let exit = Body::Leave { event_type, duration, unwound: false, result };
            let expected = [
                start,
                Record { time: 1, thread: SECOND, body: entry },
                Record { time: 1 + duration, thread: SECOND, body: exit },
            ];
            assert_eq!(followed(write, &[u64::MAX]), [described(&expected)]);
        }
    }
}
