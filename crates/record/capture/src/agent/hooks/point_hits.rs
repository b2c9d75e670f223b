//! Writes the record of a probe inside a function.

use super::details::{CapturedValues, Details};
use super::planner::Planner;
use super::probes::{PointHook, Purpose};
use crate::agent::stacks::write_event;
use crate::agent::types::Types;
use crate::filtering::Candidate;
use crate::moment::Moment;
use crate::sink::Sink;
use tracewright_ingest::perf_event::Short;
use tracewright_recording::Writer;

/// A probe inside a function has been reached.
pub struct PointHit<'a> {
    /// Its place in [`Planner::points`].
    pub number: u32,
    pub at: Moment,
    pub captured: CapturedValues<'a>,
    /// The thread's name, for filters.
    pub comm: &'a str,
}

/// Says whether the hit asks for a snapshot of the recording.
pub fn write_point(
    hit: PointHit,
    planner: &mut Planner,
    types: &Types,
    sink: &mut Sink,
) -> Result<bool, Short> {
    let PointHit { number, at, captured, comm } = hit;
    let PointHook { event, signature, purpose, .. } =
        planner.points.get_mut(number as usize).ok_or(Short)?;
    let details = Details::read(signature, captured.snapshot, &event.name, sink.writer);
    let (event_type, is_trigger) = match purpose {
        Purpose::Script(bindings, id) => {
            let binder = planner.options.binder().ok_or(Short)?;
            let describe = || {
                let id = sink.writer.add_event_type(event);
                binder.route(id, std::mem::take(bindings));
                id
            };
            (*id.get_or_insert_with(describe), false)
        }
        Purpose::Event(place) => {
            let candidate = Candidate { values: details.values(), thread: at.thread, comm };
            let Some(shape) = place.and_then(|place| types.admit_mark(place, &candidate)) else {
                return Ok(false);
            };
            (shape.id, shape.is_trigger)
        }
    };
    write_event(event_type, details.values(), captured.stack, at, sink);
    Ok(is_trigger)
}

/// Makes the USDT marks of newly planned modules known as tracepoints.
#[derive(Default)]
pub struct MarkRegistrar {
    /// How many of the planner's points have been looked at.
    points_seen: usize,
}

impl MarkRegistrar {
    pub fn register_new(&mut self, planner: &mut Planner, types: &mut Types, writer: &mut Writer) {
        for PointHook { event, purpose, .. } in &mut planner.points[self.points_seen..] {
            if let Purpose::Event(place) = purpose {
                *place = Some(types.add_mark(event, writer));
            }
        }
        types.idle_marks.append(&mut planner.idle_marks);
        self.points_seen = planner.points.len();
    }
}
