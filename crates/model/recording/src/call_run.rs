//! The hot path of writing calls with no values.

use crate::event_codec::EncodedCalls;
use crate::record_batch::TypedCalls;
use crate::{EventTypeId, PairId};

/// Takes entries and returns on one thread, in time order.
pub struct CallRun<'a, 'b>(pub(crate) Destination<'a, 'b>);

pub(crate) enum Destination<'a, 'b> {
    File(&'a mut EncodedCalls<'b>),
    Tap(&'a mut TypedCalls<'b>),
}

impl CallRun<'_, '_> {
    /// Whether there is room for a record, and `time` keeps the run in order. Ask before each
    /// record.
    #[inline(always)]
    pub fn takes(&self, time: u64) -> bool {
        match &self.0 {
            Destination::File(calls) => calls.takes(time),
            Destination::Tap(calls) => calls.takes(time),
        }
    }

    /// Writes the entry of a call.
    #[inline(always)]
    pub fn enter(&mut self, time: u64, function: EventTypeId, pair: PairId) {
        match &mut self.0 {
            Destination::File(calls) => calls.enter(time, function, pair),
            Destination::Tap(calls) => calls.enter(time, function, pair),
        }
    }

    /// Writes the return of a call that lasted `duration` nanoseconds.
    #[inline(always)]
    pub fn leave(&mut self, time: u64, function: EventTypeId, duration: u64) {
        match &mut self.0 {
            Destination::File(calls) => calls.leave(time, function, duration),
            Destination::Tap(calls) => calls.leave(time, function, duration),
        }
    }
}
