//! Probes in the kernel's functions, as a source. Each hit becomes an event whose one field has what
//! its probe captured, and a site that awaits returns becomes a span.

mod calls;

use super::{Needs, Resources, Source};
use crate::moment::Moment;
use crate::stage::{Stage, Summary};
use calls::SiteCalls;
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::{Converter, TimeOrder, Timed};
use tracewright_recording::{Body, EventTypeId, Info, LossSource, Record, Thread, Writer};
use tracewright_schema::{EventKind, EventType, Extent, Field, FieldKind, Level};
use tracewright_uprobe::kprobes::{Kprobes, THREAD_END};

/// A place in the kernel that has been probed.
pub struct KprobeSite {
    /// The name of its events.
    pub name: String,
    /// It has a second probe, at its function's return. Both have to capture the stack pointer.
    pub awaits_return: bool,
}

impl KprobeSite {
    /// The number to plant the probe at a site's entry with, given the site's index.
    pub fn entry_number(index: usize) -> u32 {
        2 * index as u32
    }

    /// The number for the probe at its return.
    pub fn return_number(index: usize) -> u32 {
        Self::entry_number(index) + 1
    }

    fn event_type(&self) -> EventType {
        let payload = Field {
            name: "payload".into(),
            kind: FieldKind::Bytes,
            labels: Vec::new(),
            extent: Extent::Own,
        };
        EventType {
            name: self.name.clone(),
            kind: if self.awaits_return { EventKind::Span } else { EventKind::Event },
            level: Level::DEBUG,
            module: None,
            fields: vec![payload.clone()],
            result: self.awaits_return.then_some(payload),
        }
    }
}

/// What has left the kernel's ring, and waits for its turn in time.
enum Queued {
    Hit {
        at: Moment,
        number: u32,
        payload: Vec<u8>,
    },
    /// This many hits found the ring full.
    Gap {
        time: u64,
        count: u64,
    },
}

impl Timed for Queued {
    fn time(&self) -> u64 {
        match *self {
            Self::Hit { at, .. } => at.time,
            Self::Gap { time, .. } => time,
        }
    }

    fn stack_bytes(&self) -> usize {
        0
    }
}

struct Site {
    event_type: EventTypeId,
    /// `None` unless it awaits returns.
    calls: Option<SiteCalls>,
}

/// Records the hits of kprobes that are already planted. They are removed when it is dropped.
pub struct KprobeSource {
    kprobes: Kprobes,
    sites: Vec<Site>,
    waiting: TimeOrder<Queued>,
    /// The time of the latest hit that has left the ring.
    latest: u64,
    /// How many lost hits have been queued as gaps.
    lost: u64,
}

impl KprobeSource {
    /// Defines an event type for each site, in the recording that `writer` writes.
    pub fn new(kprobes: Kprobes, sites: &[KprobeSite], writer: &mut Writer) -> Self {
        let define = |site: &KprobeSite| {
            let event_type = writer.add_event_type(&site.event_type());
            Site { event_type, calls: site.awaits_return.then(|| SiteCalls::new(event_type)) }
        };
        let sites = sites.iter().map(define).collect();
        Self { kprobes, sites, waiting: TimeOrder::default(), latest: 0, lost: 0 }
    }

    /// The sites' event types, in the sites' order.
    pub fn event_types(&self) -> impl Iterator<Item = EventTypeId> {
        self.sites.iter().map(|site| site.event_type)
    }

    /// Writes the hits up to `time`. A session does so by itself.
    pub fn write_until(&mut self, time: u64, writer: &mut Writer) {
        self.drain(writer);
        for queued in self.waiting.release(time) {
            match queued {
                Queued::Hit { at, number: THREAD_END, .. } => {
                    all_calls(&mut self.sites).for_each(|calls| calls.end_thread(at, writer));
                }
                Queued::Hit { at, number, payload } => {
                    let index = number as usize / 2;
                    let is_return = number == KprobeSite::return_number(index);
                    let Site { event_type, calls } = &mut self.sites[index];
                    match calls {
                        Some(calls) if is_return => calls.returned(at, &payload, writer),
                        Some(calls) => calls.entered(at, &payload, writer),
                        None => calls::write_event(*event_type, at, &payload, writer),
                    }
                }
                Queued::Gap { time, count } => {
                    // After a loss, a return may belong to a call whose entry is missing.
                    all_calls(&mut self.sites).for_each(|calls| calls.end_all(time, writer));
                    let body = Body::Lost { count, source: LossSource::Events, duration: 0 };
                    writer.record(&Record { time, thread: Thread::default(), body });
                }
            }
        }
    }

    fn drain(&mut self, writer: &mut Writer) {
        self.kprobes.drain(|hit| {
            let at = Moment { time: hit.time, thread: Thread { pid: hit.pid, tid: hit.tid } };
            self.latest = self.latest.max(hit.time);
            self.waiting.push(Queued::Hit { at, number: hit.site, payload: hit.snapshot.into() });
        });
        let lost = self.kprobes.lost();
        if lost > self.lost {
            // The ring was full until the drain began, so the gap is after these hits.
            self.waiting.push(Queued::Gap { time: self.latest, count: lost - self.lost });
            self.lost = lost;
        }
        if self.kprobes.has_narrow_calls() {
            let message = "no probe has fired at the system calls of 32-bit programs";
            writer.warn(Diagnostic::new(message, "`record --syscalls` traces those"));
        }
        if self.kprobes.unfollowed() > 0 {
            let message = "some new threads were not followed in the kernel";
            writer.warn(Diagnostic::new(message, "the results lack their hits"));
        }
    }

    /// Ends the calls that were passed over, and have not returned since.
    pub fn close(mut self, time: u64, writer: &mut Writer) {
        all_calls(&mut self.sites).for_each(|calls| calls.end_parked(time, writer));
    }
}

fn all_calls(sites: &mut [Site]) -> impl Iterator<Item = &mut SiteCalls> {
    sites.iter_mut().filter_map(|site| site.calls.as_mut())
}

impl Source for KprobeSource {
    /// Its probes have a ring of their own, so it needs neither collector.
    fn request(&mut self, _needs: &mut Needs, _info: &mut Info) {}

    fn start(self: Box<Self>, _resources: &Resources) -> Option<Box<dyn Stage>> {
        Some(self)
    }
}

impl Stage for KprobeSource {
    fn catch_up(&mut self, time: u64, converter: &mut Converter) {
        self.write_until(time, converter.writer());
    }

    fn finish(self: Box<Self>, time: u64, _summary: &mut Summary, converter: &mut Converter) {
        self.close(time, converter.writer());
    }
}
