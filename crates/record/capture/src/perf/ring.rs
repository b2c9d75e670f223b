//! A set of ring buffers, one for each CPU, and the parsing of their records.

use super::duplicates::Duplicates;
use super::extras::PendingExtras;
use std::io;
use std::os::fd::AsFd;
use tracewright_ingest::perf_event::{Header, Layout};
use tracewright_ingest::{InputRecord, Kind};
use tracewright_kernel::clock;
use tracewright_kernel::perf::{Attributes, Event, Ring, Scope};
use tracewright_recording::{Counted, LossSource};

struct CpuRing {
    ring: Ring,
    /// `None` unless a thread may have two events that write into this ring.
    duplicates: Option<Duplicates>,
    /// `None` unless a filter writes extras into it.
    extras: Option<PendingExtras>,
    /// The time of the latest record. Any that have been lost without a word so far came after it.
    latest: u64,
    /// A ring that has overflowed has been found half full.
    has_been_half_full: bool,
}

impl CpuRing {
    fn is_half_full(&self) -> bool {
        self.ring.unread_bytes() >= self.ring.size() as u64 / 2
    }

    fn drain(&mut self, layout: &Layout, scratch: &mut Vec<u8>, out: &mut Vec<InputRecord>) {
        self.has_been_half_full |= self.is_half_full();
        self.ring.drain(scratch, |bytes| {
            let (header, body) = bytes.split_first_chunk().expect("a record starts with a header");
            let header = Header::parse(*header);
            if self.extras.as_mut().is_some_and(|extras| extras.take(header, body, out)) {
                return;
            }
            let mut record = layout.parse(header, body).expect("the kernel keeps to the layout");
            if let Some(InputRecord { time, kind, .. }) = &mut record {
                // The kernel announces a loss only with the CPU's next record, which may come much later.
                if let Kind::Lost { duration, .. } = kind {
                    *duration = time.saturating_sub(self.latest);
                }
                self.latest = *time;
            }
            if let Some((extras, record)) = self.extras.as_mut().zip(record.as_mut()) {
                extras.give_to(record);
            }
            out.extend(record.filter(|record| {
                let id = || layout.event_id(header, body);
                self.duplicates.as_mut().is_none_or(|duplicates| duplicates.admit(record, id()))
            }));
        });
    }
}

/// The size of each CPU's ring, and when it wakes its reader.
#[derive(Clone, Copy)]
pub(super) struct RingSize {
    /// How many bytes of records it holds.
    pub bytes: usize,
    /// How many of those make a poll wake up.
    pub wakeup_bytes: u32,
}

/// One ring on each CPU, all holding records of one layout.
pub struct Rings {
    rings: Vec<CpuRing>,
    layout: Layout,
    /// What the records are, and so what is missing when some are lost.
    pub source: LossSource,
    /// If the samples are a counter's: which one, and what a sample that has no period stands for.
    pub(super) counted: Option<Counted>,
    /// Holds a record that wraps around the end of its ring.
    scratch: Vec<u8>,
}

impl Rings {
    /// The size of each ring, in bytes.
    pub fn size(&self) -> usize {
        self.rings.first().map_or(0, |it| it.ring.size())
    }

    pub(super) fn cpus(&self) -> Vec<u32> {
        self.rings.iter().map(|it| it.ring.cpu()).collect()
    }

    pub(super) fn map(
        cpus: &[u32],
        size: RingSize,
        layout: Layout,
        source: LossSource,
    ) -> io::Result<Self> {
        let rings = cpus.iter().map(|&cpu| {
            Ok(CpuRing {
                ring: Ring::new(cpu, size.bytes, size.wakeup_bytes)?,
                duplicates: None,
                extras: None,
                latest: clock::now(),
                has_been_half_full: false,
            })
        });
        Ok(Self {
            rings: rings.collect::<io::Result<_>>()?,
            layout,
            source,
            counted: None,
            scratch: Vec::new(),
        })
    }

    /// Opens an event for each CPU that writes into these rings.
    pub(super) fn watch(&self, attributes: &Attributes, scope: Scope) -> io::Result<Vec<Event>> {
        self.rings.iter().map(|it| it.ring.open_event(attributes, scope)).collect()
    }

    /// Opens an event for each CPU through which BPF writes into these rings, with the CPU's number.
    pub(super) fn open_outputs(&self, attributes: &Attributes) -> io::Result<Vec<(u32, Event)>> {
        let open = |it: &CpuRing| Ok((it.ring.cpu(), it.ring.open_output(attributes)?));
        self.rings.iter().map(open).collect()
    }

    /// The same for events through which a filter writes the extras of the stack that comes next.
    pub(super) fn open_for_extras(
        &mut self,
        attributes: &Attributes,
    ) -> io::Result<Vec<(u32, Event)>> {
        let outputs = self.open_outputs(attributes)?;
        for (ring, (_, event)) in self.rings.iter_mut().zip(&outputs) {
            ring.extras = Some(PendingExtras::new(event.id()?));
        }
        Ok(outputs)
    }

    /// From now on, keeps only one event's records for each thread.
    pub(super) fn expect_duplicates(&mut self) {
        self.rings.iter_mut().for_each(|it| it.duplicates = Some(Duplicates::default()));
    }

    /// The descriptors to poll. They can be polled while another thread has the rings.
    pub fn descriptors(&self) -> Vec<impl AsFd + use<>> {
        self.rings.iter().map(|it| it.ring.descriptor()).collect()
    }

    /// The drain thread is woken before a ring is half full, so this means that it is late.
    pub fn is_any_half_full(&self) -> bool {
        self.rings.iter().any(CpuRing::is_half_full)
    }

    /// The time after which records may have been lost that no ring has announced yet.
    pub fn whole_until(&self) -> Option<u64> {
        self.rings.iter().filter(|it| it.has_been_half_full).map(|it| it.latest).min()
    }

    /// Empties every ring. The records are in order only within each CPU's.
    pub fn drain(&mut self) -> Vec<InputRecord> {
        let mut records = Vec::new();
        for ring in &mut self.rings {
            ring.drain(&self.layout, &mut self.scratch, &mut records);
        }
        let mut cgroups = Vec::new();
        for &mut InputRecord { time, thread, ref mut kind } in &mut records {
            match kind {
                Kind::Lost { source, .. } => *source = self.source,
                Kind::Sample(sample) if self.source == LossSource::SwitchStacks => {
                    cgroups.extend(sample.cgroup.map(|id| InputRecord {
                        time,
                        thread,
                        kind: Kind::InCgroup(id),
                    }));
                    *kind = Kind::SwitchStack(Box::new(std::mem::take(&mut sample.user)));
                }
                Kind::Sample(sample) if self.source == LossSource::KernelEvents => {
                    *kind = Kind::Tracepoint(std::mem::take(sample));
                }
                Kind::Sample(sample) if let Some(usual) = self.counted => {
                    let period = Some(std::mem::take(&mut sample.weight)).filter(|&it| it > 0);
                    sample.counted =
                        Some(Counted { count: period.unwrap_or(usual.count), ..usual });
                }
                _ => {}
            }
        }
        records.extend(cgroups);
        records
    }
}
