//! Writes the entries and the ends of timed calls. Under `--min-duration` an entry is held back until
//! its call has lasted long enough.

use super::details::Details;
use super::pairs::Call;
use super::planner::Planner;
use crate::agent::stacks::{RecordStack, write_event};
use crate::moment::Moment;
use crate::pairing::{self, CallListener, End, EndedCall, OpenCall};
use crate::sink::Sink;
use tracewright_recording::{Body, Record, Thread};
use tracewright_schema::Values;

/// What the recorder keeps of an open call.
pub struct CallState {
    /// None if it is not to be written.
    pub call: Option<Call>,
    /// How many of the open calls, up to this one, are to be written.
    pub depth: u32,
    /// Its entry is in the recording, or is queued for it.
    pub is_written: bool,
    /// Its entry has a stack to be unwound, and so is queued until its time has come.
    pub is_queued: bool,
    /// Its arguments and its stack, until the entry is written.
    pub held: Option<Box<HeldEntry>>,
}

/// What an entry has besides its pair.
#[derive(Default)]
pub struct HeldEntry {
    pub details: Option<Details>,
    pub stack: Option<RecordStack>,
}

/// One thread's open calls.
pub type CallStack = pairing::CallStack<CallState>;

pub struct CallWriter<'a, 'b> {
    pub planner: &'a Planner,
    pub sink: &'a mut Sink<'b>,
}

impl CallWriter<'_, '_> {
    #[inline(always)]
    pub fn write(&mut self, call: Call, HeldEntry { mut details, stack }: HeldEntry, at: Moment) {
        let pair = [call.pair.0.into()];
        details.iter_mut().for_each(|details| details.words.insert(0, pair[0]));
        let values = details.as_ref().map_or(Values { words: &pair, data: &[] }, Details::values);
        write_event(call.function, values, stack, at, self.sink);
    }

    /// Writes an entry that has been held back.
    fn write_entry(&mut self, open: &mut OpenCall<CallState>, thread: Thread) {
        let Some(call) = open.state.call.filter(|_| !open.state.is_written) else { return };
        open.state.is_written = true;
        let entry = open.state.held.take().map_or_else(HeldEntry::default, |entry| *entry);
        self.write(call, entry, Moment { time: open.time, thread });
    }

    /// Writes the entries of the calls that have lasted long enough by now.
    pub fn write_lasting(&mut self, calls: &mut [OpenCall<CallState>], at: Moment) {
        let first = calls.iter().rposition(|open| open.state.is_written).map_or(0, |last| last + 1);
        for open in &mut calls[first..] {
            if at.time.saturating_sub(open.time) < self.planner.options.min_duration {
                break;
            }
            self.write_entry(open, at.thread);
        }
    }
}

impl CallListener<CallState> for CallWriter<'_, '_> {
    fn call_ended(&mut self, ended: EndedCall<CallState>, outer: &mut [OpenCall<CallState>]) {
        let EndedCall { call: mut open, entered_on, at, end } = ended;
        let duration = at.time.saturating_sub(open.time);
        if duration >= self.planner.options.min_duration {
            self.write_lasting(outer, at);
        } else if !open.state.is_written {
            return;
        }
        let Some(call) = open.state.call else { return };
        self.write_entry(&mut open, entered_on);
        let column = &self.planner.hooks[call.hook as usize].signature.result;
        let mut data = Vec::new();
        let word = match end {
            End::Returned(snapshot) => column.as_ref().and_then(|it| it.read(snapshot, &mut data)),
            End::Unwound => None,
        };
        let result = Values { words: word.as_slice(), data: &data };
        let unwound = matches!(end, End::Unwound);
        let body = Body::Leave { event_type: call.function, duration, unwound, result };
        self.sink.writer.record(&Record { time: at.time, thread: at.thread, body });
    }
}
