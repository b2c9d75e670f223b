//! The events that a perf.data holds, and what the samples of each stand for.

use super::{Error, MAX_SECTION_BYTES};
use std::collections::HashMap;
use tracewright_ingest::event_names::{self, Code, kind};
use tracewright_ingest::perf_event::{Fields, Header, Layout, RawBytes};
use tracewright_recording::{Counter, CounterId, MAX_COUNTERS};

// Configs, from `linux/perf_event.h`.
const CPU_CYCLES: u64 = 0;
const REFERENCE_CYCLES: u64 = 9;
const DUMMY: u64 = 9;

// Flags of `perf_event_attr`, and where its `branch_sample_type` is.
const FREQUENCY_FLAG: u64 = 1 << 10;
const SAMPLE_ID_ALL_FLAG: u64 = 1 << 18;
const BRANCH_TYPE_OFFSET: usize = 72;

/// How an event's samples relate to CPU time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// A clock, whose periods are nanoseconds. The value is the usual period.
    Clock(u64),
    /// Cycles, with the period steered towards one sample in this many nanoseconds.
    Cycles(u64),
}

pub struct Event {
    pub layout: Layout,
    pub code: Code,
    /// What a sample stands for if it does not say.
    pub usual_period: u64,
    /// `None` if it does not measure time, or another event already does.
    pub timing: Option<Timing>,
    /// `None` for the clock that measures time, for a tracepoint, and past the limit.
    pub counter: Option<CounterId>,
}

impl Event {
    pub fn is_tracepoint(&self) -> bool {
        self.code.0 == kind::TRACEPOINT
    }
}

#[derive(Default)]
pub struct Events {
    pub all: Vec<Event>,
    by_id: HashMap<u64, usize>,
    /// The event that measures time, with the PMUs that have it. A hybrid CPU has it on each.
    timed: Option<(Code, Vec<u64>)>,
    counters: usize,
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
        let config = fields.u64()?;
        let rate = fields.u64()?;
        let sample_type = fields.u64()?;
        let read_format = fields.u64()?;
        let flags = fields.u64()?;
        // Older files have shorter attributes.
        let mut later = Fields(attribute.get(BRANCH_TYPE_OFFSET..).unwrap_or_default());
        let layout = Layout {
            sample_type,
            read_format,
            branch_sample_type: later.u64().unwrap_or(0),
            register_mask: later.u64().unwrap_or(0),
            sample_id_all: flags & SAMPLE_ID_ALL_FLAG != 0,
            raw: if kind == kind::TRACEPOINT { RawBytes::Kept } else { RawBytes::Ignored },
        };
        // The high half of a common event's config says which of a hybrid CPU's PMUs it is on.
        let is_common = matches!(kind, kind::HARDWARE | kind::CACHE);
        let (config, pmu) =
            if is_common { (config & 0xffff_ffff, config >> 32) } else { (config, 0) };
        let code = (kind, config);
        let interval = (flags & FREQUENCY_FLAG != 0).then(|| 1_000_000_000 / rate.max(1));
        let timing = match (code, interval) {
            _ if rate == 0 => None,
            _ if event_names::is_clock(code) => Some(Timing::Clock(interval.unwrap_or(rate))),
            ((kind::HARDWARE, CPU_CYCLES | REFERENCE_CYCLES), Some(it)) => Some(Timing::Cycles(it)),
            _ => None,
        };
        let timing = timing.filter(|_| self.claims_time(code, pmu, flags));
        let is_counter = !matches!(timing, Some(Timing::Clock(_)))
            && !matches!(code, (kind::TRACEPOINT, _) | (kind::SOFTWARE, DUMMY))
            && self.counters < MAX_COUNTERS;
        let counter = is_counter.then_some(CounterId(self.counters as u8));
        self.counters += usize::from(is_counter);
        let usual_period = match interval {
            Some(interval) if event_names::is_clock(code) => interval,
            Some(_) => 1,
            None => rate.max(1),
        };
        let ids = Fields(ids).words(ids.len() as u64 / 8)?;
        self.by_id.extend(ids.map(|id| (id, self.all.len())));
        self.all.push(Event { layout, code, usual_period, timing, counter });
        Ok(())
    }

    /// A second measure of time would count everything twice, unless it is on other CPUs or in
    /// another mode, as `cycles:k` is beside `cycles:u`.
    fn claims_time(&mut self, code: Code, pmu: u64, flags: u64) -> bool {
        const EXCLUDED_MODES: u64 = 0b11 << 4;
        let (timed, taken) = self.timed.get_or_insert((code, Vec::new()));
        let overlaps =
            |other: &u64| other >> 32 == pmu && (other | flags) & EXCLUDED_MODES != EXCLUDED_MODES;
        let is_new = *timed == code && taken.len() < MAX_COUNTERS && !taken.iter().any(overlaps);
        taken.extend(is_new.then_some(pmu << 32 | flags & EXCLUDED_MODES));
        is_new
    }

    /// Returns the index of the event that a record belongs to. The records that perf synthesizes
    /// carry no id, and have the first event's layout.
    pub fn of(&self, header: Header, body: &[u8]) -> Option<usize> {
        let id = self.all.first()?.layout.event_id(header, body);
        Some(id.and_then(|id| self.with_id(id)).unwrap_or(0))
    }

    pub fn with_id(&self, id: u64) -> Option<usize> {
        self.by_id.get(&id).copied()
    }

    pub fn register_mask(&self) -> u64 {
        self.all.iter().fold(0, |mask, event| mask | event.layout.register_mask)
    }

    /// Nanoseconds between samples, if any event measures time.
    pub fn period(&self) -> Option<u64> {
        let (Timing::Clock(period) | Timing::Cycles(period)) =
            self.all.iter().find_map(|it| it.timing)?;
        Some(period)
    }

    /// Describes the counters. `names` has what the user called each event, unless that was lost.
    pub fn counters(&self, names: &[String]) -> Vec<Counter> {
        let mut counters = Vec::<Counter>::new();
        for (index, event) in self.all.iter().enumerate().filter(|(_, it)| it.counter.is_some()) {
            let typed = names.get(index).filter(|name| !name.is_empty());
            let mut name = typed.cloned().unwrap_or_else(|| event_names::name_of(event.code));
            if counters.iter().any(|earlier| earlier.name == name) {
                name += &format!("#{}", index + 1);
            }
            counters.push(Counter { name, is_time: event_names::is_clock(event.code) });
        }
        counters
    }
}
