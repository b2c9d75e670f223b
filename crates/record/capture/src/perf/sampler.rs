//! The events that sample a program and follow its processes.
//!
//! Each kind of record has rings of its own: a burst of samples then cannot cost us a mapping, and
//! each exec can wake us without each sample doing so.

use super::counters::CounterRequest;
use super::denial;
use super::events::{Features, WakeUps, layout};
use super::filters::{ExtrasFilter, Walks};
use super::open_events::{OpenEvent, OpenEvents};
use super::ring::{RingSize, Rings};
use super::sizes::{RingSizes, preferred_ring_size, ring_sizes};
use crate::Error;
use rustc_hash::FxHashSet;
use rustix::process::{Resource, getrlimit};
use std::io::{self, ErrorKind};
use std::rc::Rc;
use std::sync::Arc;
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::perf_event::RawBytes;
use tracewright_kernel::perf::software::DUMMY;
use tracewright_kernel::perf::{Attributes, Event, Scope, TYPE_TRACEPOINT, Target, flag};
use tracewright_kernel::procfs;
use tracewright_recording::{Counted, CounterId, LossSource};
use tracewright_uprobe::{ProcessTable, WalkRules};

/// The nanoseconds between context switches that rings are sized for. Programs switch far more
/// often than they are sampled.
const SWITCH_PERIOD: u64 = 100_000;

/// The rings for a recording, and the events to open on each thread that is to write into them.
pub struct Sampler {
    /// The one for processes comes first.
    streams: Vec<OpenStream>,
    /// The ids of the tracepoints that share the rings for kernel events.
    kernel_events: Vec<u64>,
    /// `None` unless the kernel walks the stacks of switches.
    walks: Option<Walks>,
    /// The processes that have a runtime. It is `None` unless the kernel may run our filters.
    pub processes: Option<Arc<ProcessTable>>,
    /// The event that showed that we may trace wake-ups, or `None` if we do not. It is kept open,
    /// since closing a tracepoint's last event is slow.
    wake_up_trial: Option<Event>,
    /// Whether we may sample in kernel mode.
    pub sees_kernel: bool,
}

/// One kind of event, with its rings.
struct OpenStream {
    attributes: Attributes,
    rings: Rings,
    /// `None` unless its samples get extras from a filter of their own.
    filter: Option<Rc<ExtrasFilter>>,
}

/// What a [`Sampler`] is to record, beside processes.
#[derive(Clone, Copy, Default)]
pub struct Wanted<'a> {
    /// The nanoseconds of CPU time between samples, or `None` for no samples of that.
    pub period: Option<u64>,
    pub counters: &'a [CounterRequest],
    /// The ids of the tracepoints whose every hit is wanted.
    pub kernel_events: &'a [u64],
    pub events_have_stacks: bool,
    pub context_switches: bool,
    pub wake_ups: bool,
    /// Some other program in the kernel will take stacks.
    pub other_kernel_stacks: bool,
    /// The events will watch CPUs, for a cgroup or for the whole machine.
    pub is_wide: bool,
    /// Chooses the registers in each sample.
    pub register_mask: u64,
}

/// One kind of event, before it has rings.
struct Stream {
    source: LossSource,
    attributes: Attributes,
    cpus: Vec<u32>,
    counted: Option<Counted>,
    /// The nanoseconds between its records that its rings are sized for, if those have stacks.
    interval: Option<u64>,
}

impl Stream {
    fn all(
        wanted: Wanted,
        features: &Features,
        wake_ups: Option<&WakeUps>,
        cpus: &[u32],
    ) -> Result<Vec<Self>, Error> {
        let Wanted { period, counters, context_switches, register_mask, .. } = wanted;
        let stream = |source, attributes, interval| Self {
            source,
            attributes,
            cpus: cpus.into(),
            counted: None,
            interval,
        };
        let switch_stacks = features.switch_stacks(register_mask).filter(|_| context_switches);
        let fixed = [
            Some(stream(LossSource::Processes, features.processes(), None)),
            period.map(|it| {
                stream(LossSource::Samples, features.samples(it, register_mask), Some(it))
            }),
            context_switches.then(|| stream(LossSource::Switches, features.switches(), None)),
            switch_stacks.map(|it| stream(LossSource::SwitchStacks, it, Some(SWITCH_PERIOD))),
            wake_ups.map(|it| stream(LossSource::Switches, it.attributes, None)),
            wanted.kernel_events.first().map(|_| {
                let attributes =
                    features.kernel_events(wanted.events_have_stacks.then_some(register_mask));
                stream(LossSource::KernelEvents, attributes, Some(SWITCH_PERIOD))
            }),
        ];
        let mut streams: Vec<_> = fixed.into_iter().flatten().collect();
        for (request, counter) in counters.iter().zip((0..).map(CounterId)) {
            for (attributes, cpus) in request.prepare(features, cpus, register_mask)? {
                let counted = Some(Counted { counter, count: attributes.sample_period });
                let interval = Some(request.expected_interval());
                streams.push(Self {
                    cpus,
                    counted,
                    ..stream(LossSource::Samples, attributes, interval)
                });
            }
        }
        Ok(streams)
    }

    /// `rings` is how many there are that share the memory for samples.
    fn ring_size(&self, sizes: RingSizes, rings: usize) -> RingSize {
        let bytes = match self.source {
            LossSource::Processes => return RingSize { bytes: sizes.processes, wakeup_bytes: 1 },
            LossSource::Switches => 2 * sizes.processes,
            LossSource::Samples if let Some(interval) = self.interval => {
                sizes.samples.min(preferred_ring_size(interval, rings))
            }
            _ => sizes.samples,
        };
        // These come in bursts. The sooner that copies at switches are read, the sooner the kernel
        // can walk instead.
        let is_urgent = self.counted.is_some()
            || matches!(self.source, LossSource::SwitchStacks | LossSource::KernelEvents);
        RingSize { bytes, wakeup_bytes: bytes as u32 / if is_urgent { 16 } else { 4 } }
    }
}

impl Sampler {
    /// Finds out what the kernel allows, and maps the largest rings that fit.
    pub fn new(wanted: Wanted) -> Result<Self, Error> {
        let cpus = procfs::online_cpus()?;
        let features = Features::detect(cpus[0], wanted.is_wide)?;
        let wake_ups = if wanted.wake_ups { features.wake_ups() } else { None };
        let planned = Stream::all(wanted, &features, wake_ups.as_ref(), &cpus)?;
        let wake_up = wake_ups.as_ref().map(|it| RawBytes::WakeUp { tid_offset: it.tid_offset });
        let busiest = planned.iter().filter_map(|stream| stream.interval).min();
        for sizes in ring_sizes(busiest, cpus.len()) {
            let streams = planned.iter().map(|stream| {
                let &Stream { source, attributes, counted, .. } = stream;
                let is_wake_up =
                    source == LossSource::Switches && attributes.kind == TYPE_TRACEPOINT;
                let kept = (source == LossSource::KernelEvents).then_some(RawBytes::Kept);
                let raw = wake_up.filter(|_| is_wake_up).or(kept).unwrap_or_default();
                let size = stream.ring_size(sizes, cpus.len() * wanted.counters.len().max(1));
                let mut rings = Rings::map(&stream.cpus, size, layout(&attributes, raw), source)?;
                rings.counted = counted;
                Ok(OpenStream { attributes, rings, filter: None })
            });
            match streams.collect::<io::Result<_>>() {
                Ok(streams) => {
                    let mut sampler = Self {
                        streams,
                        kernel_events: wanted.kernel_events.into(),
                        walks: None,
                        processes: None,
                        sees_kernel: features.sees_kernel,
                        wake_up_trial: wake_ups.map(|it| it.trial),
                    };
                    sampler.load_filters(&features, sizes, wanted.other_kernel_stacks);
                    return Ok(sampler);
                }
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::PermissionDenied | ErrorKind::OutOfMemory
                    ) => {}
                Err(error) => return Err(denial::of_any_event(error)),
            }
        }
        Err(denial::of_memory())
    }

    fn load_filters(&mut self, features: &Features, sizes: RingSizes, has_other_stacks: bool) {
        // A tracepoint's filter would run for every process on the machine.
        let takes_filter = |OpenStream { attributes, rings, .. }: &OpenStream| {
            matches!(rings.source, LossSource::Samples | LossSource::SwitchStacks)
                && attributes.kind != TYPE_TRACEPOINT
        };
        let has_stacks = has_other_stacks || self.streams.iter().any(takes_filter);
        self.processes = has_stacks.then(|| ProcessTable::new().ok().map(Arc::new)).flatten();
        let processes = self.processes.as_deref();
        for OpenStream { rings, filter, .. } in
            self.streams.iter_mut().filter(|it| takes_filter(it))
        {
            if rings.source == LossSource::SwitchStacks && WalkRules::IS_SUPPORTED {
                let size =
                    RingSize { bytes: sizes.samples / 4, wakeup_bytes: sizes.samples as u32 / 16 };
                // Without it, every stack is copied.
                self.walks = Walks::open(features, rings, size, processes).ok();
            } else {
                *filter = self
                    .processes
                    .clone()
                    .and_then(|it| ExtrasFilter::open(features, rings, it).ok())
                    .map(Rc::new);
            }
        }
    }

    fn wait_for_filters(&self) {
        let filters = self.streams.iter().filter_map(|it| it.filter.as_ref());
        filters.for_each(|it| it.filter.wait_until_loaded());
    }

    /// Whether the samples of the CPU clock will have Python's frames.
    pub fn reads_python(&self) -> bool {
        self.streams.iter().any(|it| it.rings.source == LossSource::Samples && it.filter.is_some())
    }

    /// Takes no samples of the CPU clock after all.
    pub fn leave_out_cpu_clock(&mut self) {
        let is_clock =
            |rings: &Rings| rings.source == LossSource::Samples && rings.counted.is_none();
        self.streams.retain(|stream| !is_clock(&stream.rings));
    }

    /// Whether the moments at which sleeping threads are woken will be recorded.
    pub fn sees_wake_ups(&self) -> bool {
        self.wake_up_trial.is_some()
    }

    /// Leaves children out, where the kernel can. Their records have to be dropped all the same.
    pub fn leave_out_children(&mut self) {
        let flags = flag::DISABLED | flag::EXCLUDE_KERNEL | flag::INHERIT;
        let attributes = Attributes::software(DUMMY, flags | flag::INHERIT_THREAD);
        if Event::open(&attributes, Target::OwnThreadOnCpu(self.streams[0].rings.cpus()[0])).is_ok()
        {
            self.streams.iter_mut().for_each(|it| it.attributes.flags |= flag::INHERIT_THREAD);
        }
    }

    /// Checks that the limit on open files leaves room to watch those processes.
    pub fn check_room_for(&self, family: &[u32]) -> Result<(), Error> {
        /// For modules, and all else.
        const RESERVE: u64 = 256;
        let threads: usize = family.iter().map(|&pid| procfs::threads(pid).len()).sum();
        let each: usize =
            self.streams.iter().map(|it| it.rings.cpus().len() * self.configs(it).len()).sum();
        let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let fits = ((threads + 1) * each) as u64 + RESERVE <= limit;
        if fits { Ok(()) } else { Err(denial::of_threads(family[0])) }
    }

    /// Covers the next program that the calling thread launches, from its exec on. The child
    /// inherits events that stay off in the recorder, so it need not be held back while we set up.
    pub fn watch_next_child(&self) -> Result<OpenEvents, Error> {
        let mut totals = self.no_events();
        self.watch(Scope::OwnThread, flag::ENABLE_ON_EXEC, &mut totals)?;
        Ok(totals)
    }

    /// Opens events on every thread of those running processes. It fails if one of the first
    /// `named` may not be watched. Any other that may not is taken out of `family`, with a warning.
    pub fn watch_processes(
        &mut self,
        family: &mut Vec<u32>,
        named: usize,
        mut warn: impl FnMut(Diagnostic),
    ) -> Result<OpenEvents, Error> {
        const ROUNDS: usize = 4;
        self.wait_for_filters();
        let mut totals = self.no_events();
        let mut watched = FxHashSet::default();
        // A thread that is not yet watched can start others, which then inherit nothing.
        for round in 0..ROUNDS {
            let threads_of =
                |&pid: &u32| procfs::threads(pid).into_iter().map(move |tid| (pid, tid));
            let mut threads: Vec<_> = family.iter().flat_map(threads_of).collect();
            threads.retain(|&(_, tid)| watched.insert(tid));
            if round == 1 && !threads.is_empty() {
                self.streams.iter_mut().for_each(|it| it.rings.expect_duplicates());
            }
            for &(pid, tid) in &threads {
                match self.watch(Scope::Thread(tid), 0, &mut totals) {
                    Err(error) if error.raw_os_error() == Some(libc::ESRCH) => {}
                    Err(error) if family[..named].contains(&pid) => {
                        return Err(denial::of_process(pid, error));
                    }
                    Err(error) => {
                        warn(denial::of_process(pid, error).leaving_out_child());
                        family.retain(|&member| member != pid);
                    }
                    Ok(()) => {}
                }
            }
            if threads.is_empty() {
                break;
            }
        }
        totals.enable(|_| true)?;
        Ok(totals)
    }

    /// Opens events for a cgroup, or for the whole machine. They are still switched off.
    pub fn watch_cpus(&self, scope: Scope) -> Result<OpenEvents, Error> {
        self.wait_for_filters();
        let mut totals = self.no_events();
        self.watch(scope, 0, &mut totals).map_err(denial::of_cpus)?;
        Ok(totals)
    }

    /// The `config` of each event that writes into a stream's rings.
    fn configs<'a>(&'a self, OpenStream { attributes, rings, .. }: &'a OpenStream) -> &'a [u64] {
        match rings.source {
            LossSource::KernelEvents => &self.kernel_events,
            _ => std::slice::from_ref(&attributes.config),
        }
    }

    fn no_events(&self) -> OpenEvents {
        OpenEvents {
            events: Vec::new(),
            walker: self.walks.as_ref().map(|walks| walks.walker.clone()),
            outputs: self.walks.as_ref().map(|walks| walks.outputs.clone()).unwrap_or_default(),
            _filters: self.streams.iter().filter_map(|it| it.filter.clone()).collect(),
            _extras_outputs: self.walks.as_ref().map(|walks| walks.extras_outputs.clone()),
            sees_kernel: self.sees_kernel,
        }
    }

    fn watch(&self, scope: Scope, flags: u64, totals: &mut OpenEvents) -> io::Result<()> {
        let is_wide = matches!(scope, Scope::Cgroup(_) | Scope::Machine);
        let mut previous = None;
        for stream @ OpenStream { attributes, rings, filter } in &self.streams {
            let flags = attributes.flags | flags;
            let mut events = Vec::new();
            for &config in self.configs(stream) {
                events.extend(rings.watch(&Attributes { flags, config, ..*attributes }, scope)?);
            }
            if let (LossSource::SwitchStacks, Some(walks)) = (rings.source, &self.walks) {
                // An event that has no filter copies its stacks.
                events.iter().for_each(|event| drop(walks.walker.attach(event)));
            }
            if let Some(ExtrasFilter { filter, .. }) = filter.as_deref() {
                events.iter().for_each(|event| drop(filter.attach(event)));
            }
            let counter = rings.counted.map(|it| it.counter);
            for event in events {
                let is_first = std::mem::replace(&mut previous, counter) != counter;
                let has_own_time = is_wide || is_first;
                totals.events.push(OpenEvent {
                    event,
                    source: rings.source,
                    counter,
                    has_own_time,
                });
            }
        }
        Ok(())
    }

    /// Gives up all rings, for drains to empty. Those for processes come first.
    pub fn into_rings(self) -> impl Iterator<Item = Rings> {
        let walks = self.walks.map(|walks| walks.rings);
        self.streams.into_iter().map(|it| it.rings).chain(walks)
    }

    /// The size of each CPU's ring of samples, in bytes, or 0 if there are no samples.
    pub fn sample_ring_size(&self) -> usize {
        self.streams
            .iter()
            .find(|it| it.rings.source == LossSource::Samples)
            .map_or(0, |it| it.rings.size())
    }
}
