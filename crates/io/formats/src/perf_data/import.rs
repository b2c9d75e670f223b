//! Feeds a perf.data's records, in time order, to the converter that live samples go through.

use super::events::{Event, Events};
use super::files::Files;
use super::reader::{Part, Reader, TRACING_DATA};
use super::samples::{Context, Samples};
use super::{Error, Features, features, machine};
use std::io;
use std::path::Path;
use tracewright_abi::Arch;
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::perf_event::{Fields, Header, record_type};
use tracewright_ingest::{Converter, InputRecord, KernelSymbols, Kind, TimeOrder, host};
use tracewright_recording::{Body, Ending, Info, LossSource, Record, Thread, Writer};

/// The kinds of record that perf adds to the kernel's.
const ATTRIBUTE: u32 = 64;
const BUILD_ID: u32 = 67;
const FINISHED_ROUND: u32 = 68;
const FEATURE: u32 = 80;
/// Marks the samples that a filter of the user's has dropped.
const MISC_FILTERED: u16 = 1 << 15;

const KERNEL: &str = "[kernel.kallsyms]";
/// Bounds the memory for a file that marks no rounds.
const MAX_PENDING_RECORDS: usize = 20_000;

pub struct Import {
    events: Events,
    features: Features,
    files: Files,
    /// The writer waits here until the file has described its events. Then it moves into `output`.
    writer: Option<Writer>,
    output: Option<Converter>,
    kernel_anchor: Option<KernelSymbols>,
    order: TimeOrder,
    /// Above this many waiting records, the earlier half are converted.
    most_pending: usize,
    first_time: Option<u64>,
    last_time: u64,
    /// No record after the current round is earlier than this.
    settled_time: u64,
    /// The other files of a folder have been read up to this time.
    others_read: u64,
    samples: Samples,
    /// The losses that rings have reported, and those that events have. Newer perfs give both.
    lost_in_rings: u64,
    lost_by_events: u64,
}

impl Import {
    pub fn new(events: Events, features: Features, sysroot: Option<&Path>, writer: Writer) -> Self {
        Self {
            events,
            features,
            files: Files::new(sysroot),
            writer: Some(writer),
            output: None,
            kernel_anchor: None,
            order: TimeOrder::default(),
            most_pending: MAX_PENDING_RECORDS,
            first_time: None,
            last_time: 0,
            settled_time: 0,
            others_read: u64::MAX,
            samples: Samples::default(),
            lost_in_rings: 0,
            lost_by_events: 0,
        }
    }

    /// Reads all parts side by side, always going on with the one that is furthest behind.
    pub fn run(mut self, parts: Vec<Part>) -> Result<(), Error> {
        let mut readers = parts.into_iter().map(Reader::new).collect::<Result<Vec<_>, _>>()?;
        let mut damages = Vec::new();
        while let Some(next) = (0..readers.len()).min_by_key(|&index| readers[index].time) {
            let others = readers.iter().enumerate().filter(|&(index, _)| index != next);
            self.others_read = others.map(|(_, other)| other.time).min().unwrap_or(u64::MAX);
            let reader = &mut readers[next];
            let mut latest = reader.time;
            let read = reader.read_piece(|header, body| {
                latest = latest.max(self.take(header, body)?);
                Ok(())
            });
            reader.time = latest;
            let damage = match read {
                Ok(true) => continue,
                Ok(false) => reader.is_cut().then(|| "cut short".into()),
                Err(Error::Io(cause)) => Some(format!("damaged ({cause})")),
                Err(Error::BadHeader) => {
                    Some("damaged (a record is shorter than its fields)".into())
                }
                Err(unsupported) => return Err(unsupported),
            };
            damages.extend(damage.map(|damage| reader.describe(&damage)));
            readers.remove(next);
        }
        if self.events.all.is_empty() {
            return Err(Error::BadHeader);
        }
        self.others_read = u64::MAX;
        self.start_output()?;
        self.convert(u64::MAX);
        let converter = self.output.expect("the output was just started");
        let mut writer = converter.finish(None);
        for damage in &damages {
            let advice =
                "everything before that is shown; perf may have been killed or run out of disk";
            writer.warn(Diagnostic::new(damage, advice));
        }
        self.files.warn(&mut writer);
        self.samples.warn(&mut writer);
        if let count @ 1.. = self.lost_by_events.saturating_sub(self.lost_in_rings) {
            let body = Body::Lost { count, source: LossSource::Samples, duration: 0 };
            writer.record(&Record { time: self.last_time, thread: Thread::default(), body });
        }
        Ok(writer.finish(&Ending { time: self.last_time, source_was_cut: !damages.is_empty() })?)
    }

    /// Returns the record's time, or 0 if it has none.
    fn take(&mut self, header: Header, body: &[u8]) -> Result<u64, Error> {
        let mut fields = Fields(body);
        match header.kind {
            ATTRIBUTE => {
                let size = fields.u64()? >> 32;
                let mut fields = Fields(body);
                self.events.add(fields.take(size)?, fields.0)?;
            }
            FEATURE => self.features.add(fields.u64()?, fields.0),
            BUILD_ID => self.features.add_build_id(body)?,
            FINISHED_ROUND => {
                self.convert(self.settled_time);
                self.settled_time = self.last_time;
            }
            TRACING_DATA => self.features.add(features::TRACING_DATA, body),
            record_type::LOST_SAMPLES if header.misc & MISC_FILTERED == 0 => {
                self.lost_by_events = self.lost_by_events.saturating_add(fields.u64()?);
            }
            perfs_own if perfs_own > ATTRIBUTE => {}
            _ => return self.take_kernel_record(header, body),
        }
        Ok(0)
    }

    fn take_kernel_record(&mut self, header: Header, body: &[u8]) -> Result<u64, Error> {
        let no_event = || io::Error::other("a record comes before any event");
        let index = self.events.of(header, body).ok_or_else(no_event)?;
        let Some(record) = self.events.all[index].layout.parse(header, body)? else { return Ok(0) };
        let InputRecord { time, thread, kind } = record;
        let Self { events, features, samples, order, .. } = self;
        match kind {
            Kind::Sample(sample) => {
                let writer = self.writer.as_mut().or(self.output.as_mut().map(Converter::writer));
                let writer = writer.expect("the writer is in one of its two places");
                let context = &mut Context { events, features, writer, time, thread };
                samples.take(index, sample, context, |record| order.push(record));
            }
            Kind::Map(mapping) if header.is_in_kernel() => {
                if let Some(symbol) = mapping.path.to_string_lossy().strip_prefix(KERNEL) {
                    let symbol = symbol.to_owned();
                    let address = mapping.offset.0;
                    self.kernel_anchor = Some(KernelSymbols::Relocated { symbol, address });
                }
                return Ok(0);
            }
            // perf describes a process that was already running as a fork at time zero.
            Kind::Fork { .. } if time == 0 && !thread.is_main() => {}
            Kind::Fork { parent } if time == 0 => {
                let parent_pid = Some(parent.pid);
                let kind = Kind::Attach { parent_pid, comm: String::new(), arguments: None };
                order.push(InputRecord { time, thread, kind });
            }
            kind => {
                if let Kind::Lost { count, .. } = kind {
                    self.lost_in_rings = self.lost_in_rings.saturating_add(count);
                }
                order.push(InputRecord { time, thread, kind });
            }
        }
        if time != 0 {
            self.first_time = Some(self.first_time.map_or(time, |first| first.min(time)));
            self.last_time = self.last_time.max(time);
        }
        if header.kind == record_type::SAMPLE && self.settled_time != 0 {
            self.start_output()?;
        }
        if self.order.waiting() > self.most_pending && self.others_read > 0 {
            self.start_output()?;
            let middle = self.order.median_time();
            self.convert(middle);
            // Another file may be holding them back, and sorting them for each record would be slow.
            self.most_pending =
                MAX_PENDING_RECORDS.max(self.order.waiting() + MAX_PENDING_RECORDS / 2);
        }
        Ok(time)
    }

    fn start_output(&mut self) -> Result<(), Error> {
        let Some(mut writer) = self.writer.take() else { return Ok(()) };
        let Features { machine, host, kernel_release, build_ids, event_names, .. } = &self.features;
        let (machine, arch) = machine::identify(machine.as_deref(), self.events.register_mask())?;
        let same_kernel = match (build_ids.get(Path::new(KERNEL)), host::kernel_build_id()) {
            _ if arch != Arch::HOST => false,
            (Some(recorded), Some(running)) => recorded.starts_with(&running),
            _ => kernel_release.as_ref().is_none_or(|release| *release == host::kernel_release()),
        };
        writer.describe(&Info {
            start: self.first_time.unwrap_or(0),
            machine,
            host: host.clone(),
            kernel: kernel_release.clone(),
            sample_period: self.events.period(),
            counters: self.events.counters(event_names),
            has_tracepoints: self.events.all.iter().any(Event::is_tracepoint),
            ..Info::default()
        });
        let symbols = self.kernel_anchor.take().filter(|_| same_kernel);
        let converter = Converter::new(writer, arch, symbols.unwrap_or(KernelSymbols::OtherKernel));
        self.files.start(arch, same_kernel);
        self.output = Some(converter);
        Ok(())
    }

    fn convert(&mut self, up_to: u64) {
        let Some(converter) = &mut self.output else { return };
        for mut record in self.order.release(up_to.min(self.others_read)) {
            if let InputRecord { kind: Kind::Map(mapping), .. } = &mut record {
                self.files.resolve(mapping, &self.features.build_ids);
            }
            converter.take(record);
        }
    }
}
