//! The values and the stack of one hit.

use super::signature::Signature;
use crate::agent::body::StackCopy;
use crate::moment::Moment;
use crate::sink::Sink;
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::perf_event::{Fields, Short};
use tracewright_ingest::{StackedEvent, UserState};
use tracewright_recording::{Body, EventTypeId, Record, Writer};
use tracewright_schema::Values;

/// The stack and the snapshot of one hit, as the probe captured them.
pub struct CapturedValues<'a> {
    pub stack: Option<UserState>,
    pub snapshot: &'a [u8],
}

/// The values of one hit, decoded as its record holds them.
pub struct Details {
    pub words: Vec<u64>,
    data: Vec<u8>,
    stack: Option<UserState>,
}

impl<'a> CapturedValues<'a> {
    /// Reads what follows the stack pointer in the agent's message.
    pub fn read(mut body: Fields<'a>, with_stacks: bool) -> Result<Self, Short> {
        let copy =
            (with_stacks && !body.0.is_empty()).then(|| StackCopy::read(&mut body)).transpose()?;
        Ok(Self { stack: copy.map(|copy| copy.user), snapshot: body.0 })
    }
}

impl Details {
    pub fn read(
        signature: &Signature,
        CapturedValues { stack, snapshot }: CapturedValues,
        name: &str,
        writer: &mut Writer,
    ) -> Self {
        let mut words = Vec::with_capacity(signature.parameters.len() + 1);
        let mut data = Vec::new();
        if !signature.read(snapshot, &mut words, &mut data) {
            let message =
                format!("some arguments of `{name}` could not be read, and are shown as 0");
            writer.warn(Diagnostic::new(
                message,
                "they lie in memory that is unmapped, or that a sandbox hides",
            ));
        }
        Self { words, data, stack }
    }

    pub fn values(&self) -> Values<'_> {
        Values { words: &self.words, data: &self.data }
    }

    pub fn write(
        mut self,
        event_type: EventTypeId,
        Moment { time, thread }: Moment,
        sink: &mut Sink,
    ) {
        if let Some(user) = self.stack.take() {
            let Self { words, data, .. } = self;
            sink.push_stacked(
                time,
                thread,
                StackedEvent { event_type, words, data, user, call_site: None },
            );
        } else {
            let body = Body::Event { event_type, values: self.values(), stack: None };
            sink.writer.record(&Record { time, thread, body });
        }
    }
}
