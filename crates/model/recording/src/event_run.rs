//! The hot path of writing: one thread's events, spans and calls, in time order.

use crate::{EventTypeId, PairId, StackId, StackTable};
use tracewright_schema::{EventType, Field, Values};

/// What a run has to know of an event type. It is small, so that a loop can keep it in registers.
#[derive(Clone, Copy)]
pub struct RunType {
    /// The type's id.
    pub id: EventTypeId,
    /// A bit for each field that is not a scalar.
    pub(crate) byte_fields: u32,
    pub(crate) byte_field_count: u32,
}

impl RunType {
    /// Returns `None` for a type with over 32 fields, which no run takes.
    pub fn of(id: EventTypeId, event_type: &EventType) -> Option<Self> {
        (event_type.fields.len() <= u32::BITS as usize).then(|| {
            let bits = event_type.fields.iter().rev().map(|field| !field.kind.is_scalar());
            let byte_fields = bits.fold(0, |all: u32, bit| all << 1 | u32::from(bit));
            Self { id, byte_fields, byte_field_count: byte_fields.count_ones() }
        })
    }

    /// For a type whose fields are all scalars.
    #[inline(always)]
    pub fn of_scalars(id: EventTypeId) -> Self {
        Self { id, byte_fields: 0, byte_field_count: 0 }
    }

    /// Whether its events have no text, bytes or arrays.
    #[inline(always)]
    pub fn is_all_scalars(self) -> bool {
        self.byte_fields == 0
    }

    #[inline(always)]
    pub(crate) fn is_scalar(self, field: usize) -> bool {
        self.byte_fields >> field & 1 == 0
    }
}

/// Takes records on one thread, for as long as they are in time order and there is room.
pub trait EventRun {
    /// Whether there is room for a record with no values, and `time` keeps the run in order. Ask
    /// before each record.
    fn takes(&self, time: u64) -> bool;

    /// Writes an event or the entry of a span, unless there is no room for its values. Returns
    /// whether it has.
    #[must_use]
    fn event(&mut self, time: u64, of: RunType, values: Values, stack: Option<StackId>) -> bool;

    /// Does the same more quickly, for a known number of fields and no stack.
    #[inline(always)]
    #[must_use]
    fn short_event<const FIELDS: usize>(
        &mut self,
        time: u64,
        of: RunType,
        words: [u64; FIELDS],
        data: &[u8],
    ) -> bool {
        self.event(time, of, Values { words: &words, data }, None)
    }

    /// Writes the entry of a call that has no arguments.
    fn enter(&mut self, time: u64, function: EventTypeId, pair: PairId, stack: Option<StackId>);

    /// Writes the end of a span or a call that lasted `duration` nanoseconds. Its type has no result.
    fn leave(&mut self, time: u64, event_type: EventTypeId, duration: u64);

    /// Does the same for a type that has a result, unless there is no room. Returns whether it has.
    /// `result` has no word if it could not be read.
    #[must_use]
    fn leave_with(
        &mut self,
        time: u64,
        function: EventTypeId,
        duration: u64,
        result: (&Field, Values),
    ) -> bool;
}

/// Has records for [`crate::Writer::record_run`].
pub trait RunSource {
    /// Writes as many of them as the run takes. The run is passed on by value, so that a loop can
    /// keep it in registers.
    fn fill<Run: EventRun>(&mut self, run: Run, stacks: &mut StackTable) -> Run;
}
