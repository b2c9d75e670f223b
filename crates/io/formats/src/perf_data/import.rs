//! Feeds a perf.data's records, in time order, to the converter that live samples go through.

use super::events::{Events, SamplePeriod};
use super::files::Files;
use super::stream::RecordStream;
use super::{Error, Features, machine};
use std::collections::HashMap;
use std::io::{self, Read};
use std::path::Path;
use tracewright_abi::Arch;
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::perf_event::{Fields, Header, record_type};
use tracewright_ingest::{Converter, InputRecord, KernelSymbols, Kind, TimeOrder, host};
use tracewright_recording::{Ending, Info, Writer};
use zstd::stream::raw::{Decoder, InBuffer, Operation, OutBuffer};

/// The kinds of record that perf adds to the kernel's.
const ATTRIBUTE: u32 = 64;
const TRACING_DATA: u32 = 66;
const BUILD_ID: u32 = 67;
const FINISHED_ROUND: u32 = 68;
const HARDWARE_TRACE: u32 = 71;
const FEATURE: u32 = 80;
const COMPRESSED: u32 = 81;
const COMPRESSED_PADDED: u32 = 83;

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
    first_time: Option<u64>,
    last_time: u64,
    /// No record after the current round is earlier than this.
    settled_time: u64,
    /// The time of each thread's latest sample, by its id.
    previous_sample: HashMap<u32, u64>,
    untimed_samples: u64,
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
            first_time: None,
            last_time: 0,
            settled_time: 0,
            previous_sample: HashMap::new(),
            untimed_samples: 0,
        }
    }

    /// `data` starts at byte `offset` of the file. Its `size` is known unless it was piped.
    pub fn run(mut self, data: impl Read, offset: u64, size: Option<u64>) -> Result<(), Error> {
        let mut stream = RecordStream::new();
        let damage = match self.read(data, &mut stream) {
            Err(Error::Io(cause)) => Some(format!("damaged ({cause})")),
            Err(Error::BadHeader) => Some("damaged (a record is shorter than its fields)".into()),
            Err(unsupported) => return Err(unsupported),
            Ok(())
                if stream.is_mid_record() || size.is_some_and(|size| size != stream.consumed) =>
            {
                Some("cut short".into())
            }
            Ok(()) => None,
        };
        if damage.is_some() && self.events.period().is_none() {
            return Err(Error::BadHeader);
        }
        self.start_output()?;
        self.convert(u64::MAX);
        let converter = self.output.expect("the output was just started");
        let mut writer = converter.finish(None);
        if let Some(damage) = &damage {
            writer.warn(Diagnostic::new(
                format!("the perf.data is {damage} near byte {}", offset + stream.consumed),
                "everything before that is shown; perf may have been killed or run out of disk",
            ));
        }
        self.files.warn(&mut writer);
        if self.untimed_samples > 0 {
            writer.warn(Diagnostic::new(
                format!("{} samples of other events were left out", self.untimed_samples),
                "only the first event that measures time is read",
            ));
        }
        Ok(writer.finish(&Ending { time: self.last_time, source_was_cut: damage.is_some() })?)
    }

    fn read(&mut self, mut data: impl Read, outer: &mut RecordStream) -> Result<(), Error> {
        // All compressed records together are one zstd stream, and records span them.
        let mut inner = RecordStream::new();
        let mut decoder = Decoder::new()?;
        while outer.refill(|room| data.read(room))? {
            while let Some((header, body)) = outer.next()? {
                let mut fields = Fields(body);
                match header.kind {
                    TRACING_DATA => fields.u32().map(u64::from).map(|size| outer.skip(size))?,
                    HARDWARE_TRACE => fields.u64().map(|size| outer.skip(size))?,
                    COMPRESSED => self.decompress(body, &mut decoder, &mut inner)?,
                    COMPRESSED_PADDED => {
                        let size = fields.u64()?;
                        self.decompress(fields.take(size)?, &mut decoder, &mut inner)?;
                    }
                    _ => self.take(header, body)?,
                }
            }
        }
        Ok(())
    }

    fn decompress(
        &mut self,
        compressed: &[u8],
        decoder: &mut Decoder,
        stream: &mut RecordStream,
    ) -> Result<(), Error> {
        let mut input = InBuffer::around(compressed);
        loop {
            let produced = stream.refill(|room| {
                let mut output = OutBuffer::around(room);
                decoder.run(&mut input, &mut output).map(|_| output.pos())
            })?;
            while let Some((header, body)) = stream.next()? {
                self.take(header, body)?;
            }
            if !produced && input.pos() == compressed.len() {
                return Ok(());
            }
        }
    }

    fn take(&mut self, header: Header, body: &[u8]) -> Result<(), Error> {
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
            perfs_own if perfs_own > ATTRIBUTE => {}
            _ => self.take_kernel_record(header, body)?,
        }
        Ok(())
    }

    fn take_kernel_record(&mut self, header: Header, body: &[u8]) -> Result<(), Error> {
        let no_event = || io::Error::other("a record comes before any event");
        let event = self.events.of(header, body).ok_or_else(no_event)?;
        let Some(mut record) = event.layout.parse(header, body)? else { return Ok(()) };
        match (&mut record.kind, event.sample_period) {
            (Kind::Sample(sample), SamplePeriod::Clock(period)) if sample.weight == 0 => {
                sample.weight = period
            }
            (Kind::Sample(_), SamplePeriod::Clock(_)) => {}
            (Kind::Sample(sample), SamplePeriod::Cycles(interval)) => {
                // The period starts tiny, so a thread's first samples come in a rush.
                let previous = self.previous_sample.insert(record.thread.tid, record.time);
                let since = previous.and_then(|previous| record.time.checked_sub(previous));
                sample.weight = since.map_or(interval, |since| since.min(interval));
            }
            (Kind::Sample(_), _) => {
                self.untimed_samples += 1;
                return Ok(());
            }
            (Kind::Map(mapping), _) if header.is_in_kernel() => {
                if let Some(symbol) = mapping.path.to_string_lossy().strip_prefix(KERNEL) {
                    let symbol = symbol.to_owned();
                    let address = mapping.offset.0;
                    self.kernel_anchor = Some(KernelSymbols::Relocated { symbol, address });
                }
                return Ok(());
            }
            // perf describes a process that was already running as a fork at time zero.
            (Kind::Fork { parent }, _) if record.time == 0 => {
                if !record.thread.is_main() {
                    return Ok(());
                }
                let parent_pid = Some(parent.pid);
                record.kind = Kind::Attach { parent_pid, comm: String::new(), arguments: None };
            }
            _ => {}
        }
        if record.time != 0 {
            self.first_time = Some(self.first_time.map_or(record.time, |t| t.min(record.time)));
            self.last_time = self.last_time.max(record.time);
        }
        self.order.push(record);
        if header.kind == record_type::SAMPLE && self.settled_time != 0 {
            self.start_output()?;
        }
        if self.order.waiting() > MAX_PENDING_RECORDS {
            self.start_output()?;
            let middle = self.order.median_time();
            self.convert(middle);
        }
        Ok(())
    }

    fn start_output(&mut self) -> Result<(), Error> {
        let Some(mut writer) = self.writer.take() else { return Ok(()) };
        let Features { machine, host, kernel_release, build_ids } = &self.features;
        let (machine, arch) = machine::identify(machine.as_deref(), self.events.register_mask())?;
        let period = self.events.period().ok_or_else(|| {
            let cause = "no event in this perf.data measures time; record it with `-e cpu-clock`, \
                         or with cycles and `-F` in place of `-c`";
            Error::Unsupported(cause.into())
        })?;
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
            sample_period: Some(period),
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
        for mut record in self.order.release(up_to) {
            if let InputRecord { kind: Kind::Map(mapping), .. } = &mut record {
                self.files.resolve(mapping, &self.features.build_ids);
            }
            converter.take(record);
        }
    }
}
