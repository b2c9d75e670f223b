//! Writes the events of stream files into a recording.

use super::Trace;
use super::compile::Compiler;
use super::decode::{Decoder, OVERRUN};
use super::losses::StreamCounters;
use super::metadata::NANOSECONDS;
use super::packets::{CUT, Damage, Packet, Packets, StreamId};
use super::thread_names::ThreadNames;
use std::collections::HashMap;
use std::io;
use std::path::Path;
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::{Body, Ending, EventTypeId, Info, LossSource, Record, Thread, Writer};
use tracewright_schema::EventType;

pub struct Conversion {
    writer: Writer,
    /// Nanoseconds from 1970 to the time 0 of the records.
    origin: i128,
    decoder: Decoder,
    words: Vec<u64>,
    event_types: HashMap<EventType, EventTypeId>,
    names: ThreadNames,
    /// The latest counters of each trace's streams. A stream may continue in another file, and
    /// after a rotation in another folder.
    counters: HashMap<(String, StreamId), StreamCounters>,
    earliest: u64,
    ending: Ending,
}

/// Converts the ticks of one trace's clock into the nanoseconds of records.
#[derive(Clone, Copy)]
struct Timebase {
    frequency: u64,
    shift: u64,
}

impl Timebase {
    #[inline]
    fn time(self, ticks: u64) -> u64 {
        self.shift.saturating_add(match self.frequency {
            NANOSECONDS => ticks,
            other => (u128::from(ticks) * u128::from(NANOSECONDS) / u128::from(other)) as u64,
        })
    }
}

impl Conversion {
    pub fn new(writer: Writer, origin: i128) -> Self {
        Self {
            writer,
            origin,
            decoder: Decoder::default(),
            words: Vec::new(),
            event_types: HashMap::new(),
            names: ThreadNames::default(),
            counters: HashMap::new(),
            earliest: u64::MAX,
            ending: Ending::default(),
        }
    }

    pub fn add(&mut self, trace: &Trace) {
        let mut files: Vec<_> = trace.files.iter().collect();
        files.sort_by_cached_key(|path| {
            let first =
                Packets::open(path, &trace.plan).ok()?.next_header(&mut self.decoder).ok()?;
            first.map(|packet| {
                (packet.stream, packet.counters.sequence_number, packet.begin.map(|it| it.total))
            })
        });
        for path in files {
            if let Err(damage) = self.add_file(trace, path) {
                self.report(path, damage, "the rest of that file is left out");
            }
        }
    }

    pub fn finish(mut self, info: Info) -> io::Result<()> {
        self.names.write(&mut self.writer);
        let start = self.earliest.min(self.ending.time);
        let unix_start = u64::try_from(self.origin + i128::from(start)).ok();
        let unix_start = unix_start.filter(|_| self.origin != 0 && self.earliest != u64::MAX);
        self.writer.describe(&Info { start, unix_start, ..info });
        self.writer.finish(&self.ending)
    }

    fn add_file(&mut self, trace: &Trace, path: &Path) -> Result<(), Damage> {
        let mut packets = Packets::open(path, &trace.plan)?;
        let mut unnamed_stream = StreamCounters::default();
        let mut has_reported = false;
        self.names.begin_stream();
        self.decoder.clock = 0;
        while let Some(packet) = packets.next_header(&mut self.decoder)? {
            let clock = packet.plan.clock;
            let shift = u64::try_from(clock.offset - self.origin).unwrap_or(u64::MAX);
            let timebase = Timebase { frequency: clock.frequency, shift };
            let counters = match packet.stream {
                Some(stream) => self.counters.entry((trace.identity.clone(), stream)).or_default(),
                None => &mut unnamed_stream,
            };
            let losses = counters.advance(packet.counters);
            if let Some(begin) = packet.begin {
                self.decoder.advance_clock(begin.total, begin.mask);
                self.extend_time_range(timebase.time(self.decoder.clock));
            }
            if losses.packets > 0 {
                self.record_loss(losses.packets, timebase.time(self.decoder.clock));
                self.writer.warn(Diagnostic::new(
                    format!("whole packets are missing from {}", path.display()),
                    "each counts as one lost event, though it held many; give \
                     `lttng enable-channel` a larger --subbuf-size or --num-subbuf",
                ));
            }
            packets.load_events(&packet, &mut self.decoder)?;
            let outcome = self.add_events(&packet, timebase);
            let last_event = self.decoder.clock;
            if let Some(end) = packet.end.filter(|_| outcome.is_ok()) {
                self.decoder.advance_clock(end.total, end.mask);
            }
            // The next packet may begin at the time of this one's last event.
            let end = std::mem::replace(&mut self.decoder.clock, last_event).max(last_event);
            self.extend_time_range(timebase.time(end));
            if losses.events > 0 {
                self.record_loss(losses.events, timebase.time(end));
            }
            match outcome {
                Err(damage) if packet.is_cut => return Err(damage),
                Err(damage) if !std::mem::replace(&mut has_reported, true) => {
                    self.report(path, damage, "each damaged packet is left out from there on");
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn add_events(&mut self, packet: &Packet, timebase: Timebase) -> Result<(), Damage> {
        let Self { writer, decoder, words, event_types, names, earliest, .. } = self;
        let plan = packet.plan;
        if decoder.position < decoder.end && plan.tid.and(plan.pid).is_none() {
            let (trace, flags) = match plan.is_of_kernel {
                true => ("kernel's trace", "-k -t pid -t tid"),
                false => ("trace", "-u -t vpid -t vtid"),
            };
            writer.warn(Diagnostic::new(
                format!(
                    "the {trace} does not say which thread each event is from, so unknown ids are 0"
                ),
                format!("before `lttng start`, run `lttng add-context {flags} -t procname`"),
            ));
        }
        while decoder.position < decoder.end {
            let start = decoder.position;
            let damage = |cause: &str| Damage {
                offset: packet.offset + start / 8,
                cause: if packet.is_cut && cause == OVERRUN { CUT } else { cause }.into(),
            };
            decoder.clear_scratch();
            decoder.run(&plan.prefix).map_err(damage)?;
            let id = decoder.slots[Compiler::EVENT_ID];
            let event = plan.event(id);
            let event = event.ok_or_else(|| damage(&format!("the metadata has no event {id}")))?;
            decoder.run(&event.steps).map_err(damage)?;
            if decoder.position == start {
                return Err(damage("an event takes no room"));
            }
            words.clear();
            words.extend(event.slots.iter().map(|&slot| decoder.slots[slot]));
            let time = timebase.time(decoder.clock);
            let values = decoder.values(words);
            let [pid, tid] =
                [plan.pid, plan.tid].map(|slot| slot.map_or(0, |slot| decoder.slots[slot] as u32));
            let thread = Thread { pid, tid };
            if let Some(comm) = plan.comm.and_then(|slot| values.bytes(decoder.slots[slot])) {
                names.note(thread, time, comm);
            }
            let event_type = *event.recorded_as.get_or_init(|| {
                let known = event_types.entry(event.event_type.clone());
                *known.or_insert_with_key(|new| writer.add_event_type(new))
            });
            *earliest = time.min(*earliest);
            let body = Body::Event { event_type, values, stack: None };
            writer.record(&Record { time, thread, body });
        }
        Ok(())
    }

    fn extend_time_range(&mut self, time: u64) {
        self.earliest = self.earliest.min(time);
        self.ending.time = self.ending.time.max(time);
    }

    fn record_loss(&mut self, count: u64, time: u64) {
        let body = Body::Lost { count, source: LossSource::Events, duration: 0 };
        self.writer.record(&Record { time, thread: Thread::default(), body });
    }

    fn report(&mut self, path: &Path, Damage { offset, cause }: Damage, outcome: &str) {
        self.ending.source_was_cut = true;
        self.writer.warn(Diagnostic::new(
            format!("{}: at byte {offset}, {cause}", path.display()),
            format!("{outcome}; copy the trace again once `lttng stop` has returned"),
        ));
    }
}
