//! Writes the record of a probe inside a function.

use super::Hooks;
use super::details::{Details, Taken};
use super::probes::{PointHook, Purpose};
use crate::tracing::Sink;
use crate::tracing::types::Types;
use tracewright_ingest::perf_event::Short;
use tracewright_recording::{Thread, Writer};
use tracewright_schema::Values;

struct Candidate<'a>(Values<'a>, Thread, &'a str);

impl tracewright_filter::Event for Candidate<'_> {
    fn bits(&self, field: usize) -> Option<u64> {
        self.0.words.get(field).copied()
    }

    fn bytes(&self, _: usize) -> Option<&[u8]> {
        None
    }

    fn vpid(&self) -> u32 {
        self.1.pid
    }

    fn vtid(&self) -> u32 {
        self.1.tid
    }

    fn procname(&self) -> &[u8] {
        self.2.as_bytes()
    }
}

impl Hooks {
    /// Says whether it asks for a snapshot of the recording.
    pub fn read_point(
        &mut self,
        number: u32,
        at: (u64, Thread),
        taken: Taken,
        comm: &str,
        types: &Types,
        sink: &mut Sink,
    ) -> Result<bool, Short> {
        let PointHook { event, signature, purpose, .. } =
            self.planner.points.get_mut(number as usize).ok_or(Short)?;
        let details = Details::read(signature, taken, &event.name, sink.writer);
        let (event_type, is_trigger) = match purpose {
            Purpose::Script(bindings, id) => {
                let client = self.planner.options.client().ok_or(Short)?;
                let describe = || {
                    let id = sink.writer.add_event_type(event);
                    client.route(id, std::mem::take(bindings));
                    id
                };
                (*id.get_or_insert_with(describe), false)
            }
            Purpose::Event(place) => {
                let candidate = Candidate(details.values(), at.1, comm);
                let Some(shape) = place.and_then(|place| types.admit_mark(place, &candidate))
                else {
                    return Ok(false);
                };
                (shape.id, shape.is_trigger)
            }
        };
        details.write(event_type, at, sink);
        Ok(is_trigger)
    }

    /// Makes the marks of newly planned modules known as tracepoints.
    pub fn offer_marks(&mut self, types: &mut Types, writer: &mut Writer) {
        for PointHook { event, purpose, .. } in &mut self.planner.points[self.points_offered..] {
            if let Purpose::Event(place) = purpose {
                *place = Some(types.add_mark(event, writer));
            }
        }
        types.idle_marks.append(&mut self.planner.idle_marks);
        self.points_offered = self.planner.points.len();
    }
}
