//! Works out what each of a perf.data's samples stands for: time, a count, or a tracepoint's hit.

use super::events::{Event, Events, Timing};
use super::features::Features;
use std::collections::HashMap;
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::perf_event::field;
use tracewright_ingest::{InputRecord, Kind, Sample, SampledEvent, TracepointFormat};
use tracewright_recording::{Counted, EventTypeId, MAX_COUNTERS, Thread, Writer};

#[derive(Default)]
pub struct Samples {
    /// The time of each thread's latest sample of cycles, by its id.
    previous_sample: HashMap<u32, u64>,
    /// The latest reading of each counter in a group, by its event's id.
    readings: HashMap<u64, u64>,
    /// The types of the tracepoints' events, by their index and whether they have their fields.
    event_types: HashMap<(usize, bool), EventTypeId>,
    without_fields: u64,
    past_the_limit: u64,
}

/// What a sample is read with.
pub struct Context<'a> {
    pub events: &'a Events,
    pub features: &'a Features,
    pub writer: &'a mut Writer,
    pub time: u64,
    pub thread: Thread,
}

impl Samples {
    /// Gives `add` the records for a sample of the event with that index. A sample that has read its
    /// group stands for what each member has counted since the one before.
    pub fn take(
        &mut self,
        index: usize,
        mut sample: Box<Sample>,
        context: &mut Context,
        mut add: impl FnMut(InputRecord),
    ) {
        let Context { events, time, thread, .. } = *context;
        let readings = std::mem::take(&mut sample.readings);
        let mut add = |kind: Option<Kind>| {
            kind.into_iter().for_each(|kind| add(InputRecord { time, thread, kind }))
        };
        if readings.is_empty() {
            return add(self.interpret(index, sample, context));
        }
        for (id, value) in readings {
            let Some(member) = events.with_id(id) else { continue };
            let weight = value.saturating_sub(self.readings.insert(id, value).unwrap_or(0));
            if weight > 0 {
                add(self.interpret(
                    member,
                    Box::new(Sample { weight, ..*sample.clone() }),
                    context,
                ));
            }
        }
    }

    /// The sample's weight is its period so far, or 0.
    fn interpret(
        &mut self,
        index: usize,
        mut sample: Box<Sample>,
        context: &mut Context,
    ) -> Option<Kind> {
        let event = &context.events.all[index];
        if event.is_tracepoint() {
            return Some(self.hit(index, *sample, context));
        } else if event.counter.is_none() && event.timing.is_none() {
            self.past_the_limit += 1;
            return None;
        }
        let count = if sample.weight == 0 { event.usual_period } else { sample.weight };
        sample.counted = event.counter.map(|counter| Counted { counter, count });
        sample.weight = match event.timing {
            None => 0,
            Some(Timing::Clock(_)) => count,
            Some(Timing::Cycles(interval)) => {
                // The period starts tiny, so a thread's first samples come in a rush.
                let previous = self.previous_sample.insert(context.thread.tid, context.time);
                let since = previous.and_then(|previous| context.time.checked_sub(previous));
                since.map_or(interval, |since| since.min(interval)).max(1)
            }
        };
        Some(Kind::Sample(sample))
    }

    fn hit(&mut self, index: usize, sample: Sample, context: &mut Context) -> Kind {
        let Event { code: (_, id), layout, .. } = context.events.all[index];
        let known = context.features.tracepoints.get(&id);
        let values = known.and_then(|(_, format)| format.decode(&sample.raw));
        self.without_fields += u64::from(values.is_none());
        let event_type = *self.event_types.entry((index, values.is_some())).or_insert_with(|| {
            let name = known.map(|(system, format)| format!("{system}:{}", format.name));
            let name = name.or_else(|| context.features.event_names.get(index).cloned());
            let name = name.unwrap_or_else(|| format!("tracepoint:{id}"));
            context.writer.add_event_type(&match known.filter(|_| values.is_some()) {
                Some((_, format)) => format.event_type(name),
                None => TracepointFormat::without_fields(id).event_type(name),
            })
        });
        let (words, data) = values.unwrap_or_default();
        let has_stack = layout.sample_type & (field::CALLCHAIN | field::STACK_USER) != 0;
        Kind::SampledEvent(Box::new(SampledEvent { event_type, words, data, has_stack, sample }))
    }

    pub fn warn(&self, writer: &mut Writer) {
        if let count @ 1.. = self.past_the_limit {
            writer.warn(Diagnostic::new(
                format!("{count} samples were left out, as a recording holds at most {MAX_COUNTERS} counters"),
                "record fewer events at once",
            ));
        }
        if let count @ 1.. = self.without_fields {
            writer.warn(Diagnostic::new(
                format!("{count} hits of tracepoints lack their fields"),
                "perf writes their layout as it finishes; it may have been killed",
            ));
        }
    }
}
