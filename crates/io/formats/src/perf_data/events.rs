//! The events that a perf.data holds, and which of them measure time.

use super::{Error, MAX_SECTION_BYTES};
use std::collections::HashMap;
use tracewright_ingest::perf_event::{Fields, Header, Layout};

// Types of event, and the configs within each, from `linux/perf_event.h`.
const HARDWARE: u32 = 0;
const CPU_CYCLES: u32 = 0;
const REFERENCE_CYCLES: u32 = 9;
const SOFTWARE: u32 = 1;
const CPU_CLOCK: u32 = 0;
const TASK_CLOCK: u32 = 1;
const DUMMY: u32 = 9;

// Flags of `perf_event_attr`.
const FREQUENCY_FLAG: u64 = 1 << 10;
const SAMPLE_ID_ALL_FLAG: u64 = 1 << 18;

/// How an event's samples relate to time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SamplePeriod {
    /// A clock, whose periods are nanoseconds. The value is the usual period.
    Clock(u64),
    /// Cycles, with the period steered towards one sample in this many nanoseconds.
    Cycles(u64),
    /// An event that only carries mappings and the like.
    NoSamples,
    /// An event whose samples are left out: it does not measure time, or another event already
    /// does.
    NotTime,
}

pub struct Event {
    pub layout: Layout,
    pub sample_period: SamplePeriod,
}

#[derive(Default)]
pub struct Events {
    all: Vec<Event>,
    by_id: HashMap<u64, usize>,
    /// The kind and config of the event whose samples are kept. A hybrid CPU has it twice.
    timed: Option<(u32, u32)>,
    /// The total bytes of the events' descriptions. The file's size does not bound this, since they
    /// may overlap or be compressed.
    size: u64,
}

impl Events {
    pub fn add(&mut self, attribute: &[u8], ids: &[u8]) -> Result<(), Error> {
        self.size += (attribute.len() + ids.len()) as u64;
        if self.size > MAX_SECTION_BYTES {
            return Err(Error::TooLarge);
        }
        let mut fields = Fields(attribute);
        let kind = fields.u32()?;
        let _size = fields.u32()?;
        let config = fields.u64()? as u32;
        let rate = fields.u64()?;
        let sample_type = fields.u64()?;
        let read_format = fields.u64()?;
        let flags = fields.u64()?;
        let _wakeup_and_more_config = fields.take(24)?;
        // Older files have shorter attributes.
        let branch_sample_type = fields.u64();
        let register_mask = fields.u64();
        let layout = Layout {
            sample_type,
            read_format,
            branch_sample_type: branch_sample_type.unwrap_or(0),
            register_mask: register_mask.unwrap_or(0),
            sample_id_all: flags & SAMPLE_ID_ALL_FLAG != 0,
            ..Layout::default()
        };
        let interval = (flags & FREQUENCY_FLAG != 0).then(|| 1_000_000_000 / rate.max(1));
        let mut sample_period = match (kind, config, interval) {
            (SOFTWARE, CPU_CLOCK | TASK_CLOCK, _) => SamplePeriod::Clock(interval.unwrap_or(rate)),
            (HARDWARE, CPU_CYCLES | REFERENCE_CYCLES, Some(interval)) => {
                SamplePeriod::Cycles(interval)
            }
            (SOFTWARE, DUMMY, _) => SamplePeriod::NoSamples,
            _ => SamplePeriod::NotTime,
        };
        // A second measure of time would count everything twice.
        if matches!(sample_period, SamplePeriod::Clock(_) | SamplePeriod::Cycles(_))
            && *self.timed.get_or_insert((kind, config)) != (kind, config)
        {
            sample_period = SamplePeriod::NotTime;
        }
        let ids = Fields(ids).words(ids.len() as u64 / 8)?;
        self.by_id.extend(ids.map(|id| (id, self.all.len())));
        self.all.push(Event { layout, sample_period });
        Ok(())
    }

    /// Returns the event that a record belongs to. The records that perf synthesizes carry no id,
    /// and have the first event's layout.
    pub fn of(&self, header: Header, body: &[u8]) -> Option<&Event> {
        let first = self.all.first()?;
        let index = first.layout.event_id(header, body).and_then(|id| self.by_id.get(&id));
        Some(index.map_or(first, |&index| &self.all[index]))
    }

    pub fn register_mask(&self) -> u64 {
        self.all.iter().fold(0, |mask, event| mask | event.layout.register_mask)
    }

    /// Nanoseconds between samples, if any event measures time.
    pub fn period(&self) -> Option<u64> {
        self.all.iter().find_map(|event| match event.sample_period {
            SamplePeriod::Clock(period) | SamplePeriod::Cycles(period) => Some(period),
            SamplePeriod::NoSamples | SamplePeriod::NotTime => None,
        })
    }
}
