//! The events that sample a program and follow its processes.
//!
//! Each kind of record has rings of its own: a burst of samples then cannot cost us a mapping, and
//! each exec can wake us without each sample doing so.

use super::denial;
use super::events::Features;
use super::ring::{RingSize, Rings};
use super::sizes::{preferred_ring_size, ring_sizes};
use crate::{Error, walk_check};
use rustc_hash::FxHashSet;
use rustix::process::{Resource, getrlimit};
use std::io::{self, ErrorKind};
use std::rc::Rc;
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::perf_event::{Layout, RawBytes};
use tracewright_kernel::perf::software::DUMMY;
use tracewright_kernel::perf::{Attributes, Counts, Event, TYPE_TRACEPOINT, Target, flag};
use tracewright_kernel::procfs;
use tracewright_recording::LossSource;
use tracewright_uprobe::SwitchWalker;

/// The nanoseconds between context switches that rings are sized for. Programs switch far more
/// often than they are sampled.
const SWITCH_PERIOD: u64 = 100_000;

/// The rings for a recording, and the events to open on each thread that is to write into them.
pub struct Sampler {
    /// Each kind of event, with its rings. The one for processes comes first.
    streams: Vec<(Attributes, Rings)>,
    /// `None` unless the kernel walks the stacks of switches.
    walks: Option<Walks>,
    /// The event that showed that we may trace wake-ups, or `None` if we do not. It is kept open,
    /// since closing a tracepoint's last event is slow.
    wake_up_trial: Option<Event>,
    /// Whether we may sample in kernel mode.
    pub sees_kernel: bool,
}

/// The filter that walks the stacks of switches, and where it writes them.
struct Walks {
    walker: Rc<SwitchWalker>,
    outputs: Rc<[(u32, Event)]>,
    rings: Rings,
}

impl Walks {
    fn open(features: &Features, cpus: &[u32], size: RingSize) -> io::Result<Self> {
        let attributes = features.switch_walks();
        let layout = layout(&attributes, RawBytes::SwitchFrames);
        let rings = Rings::map(cpus, size, layout, LossSource::SwitchStacks)?;
        let outputs = rings.open_outputs(&attributes)?;
        let walker = SwitchWalker::load(&outputs, walk_check::is_wanted())?;
        Ok(Self { walker: walker.into(), outputs: outputs.into(), rings })
    }
}

/// The events that are open on the program's threads. Dropping them ends all sampling.
pub struct OpenEvents {
    events: Vec<(LossSource, Event)>,
    /// The filter that walks the stacks of switches, if there is one.
    pub walker: Option<Rc<SwitchWalker>>,
    /// The events that it writes to.
    outputs: Rc<[(u32, Event)]>,
    /// Whether samples are taken in kernel mode too.
    pub sees_kernel: bool,
}

impl Sampler {
    /// Finds out what the kernel allows, and maps the largest rings that fit. `period` is the
    /// nanoseconds of CPU time between samples, or `None` for no samples. `off_cpu` adds context
    /// switches. `register_mask` chooses the registers in each sample.
    pub fn new(period: Option<u64>, off_cpu: bool, register_mask: u64) -> Result<Self, Error> {
        let cpus = procfs::online_cpus()?;
        let features = Features::detect(cpus[0])?;
        let switch_stacks = features.switch_stacks(register_mask).filter(|_| off_cpu);
        let wake_ups = if off_cpu { features.wake_ups() } else { None };
        let wanted = [
            Some((LossSource::Processes, features.processes())),
            period.map(|period| (LossSource::Samples, features.samples(period, register_mask))),
            off_cpu.then(|| (LossSource::Switches, features.switches())),
            switch_stacks.map(|attributes| (LossSource::SwitchStacks, attributes)),
            wake_ups.as_ref().map(|it| (LossSource::Switches, it.attributes)),
        ];
        let wake_up = wake_ups.as_ref().map(|it| RawBytes::WakeUp { tid_offset: it.tid_offset });
        let batched = |bytes: usize| RingSize { bytes, wakeup_bytes: bytes as u32 / 4 };
        let busiest = period.into_iter().chain(switch_stacks.map(|_| SWITCH_PERIOD)).min();
        for sizes in ring_sizes(busiest, cpus.len()) {
            let streams = wanted.iter().flatten().map(|&(source, attributes)| {
                let size = match source {
                    LossSource::Processes => RingSize { bytes: sizes.processes, wakeup_bytes: 1 },
                    LossSource::Switches => batched(2 * sizes.processes),
                    LossSource::Samples => {
                        let preferred = preferred_ring_size(attributes.sample_period, cpus.len());
                        batched(sizes.samples.min(preferred))
                    }
                    // The sooner that these copies are read, the sooner the kernel can walk instead.
                    _ => RingSize { bytes: sizes.samples, wakeup_bytes: sizes.samples as u32 / 16 },
                };
                let raw =
                    wake_up.filter(|_| attributes.kind == TYPE_TRACEPOINT).unwrap_or_default();
                Ok((attributes, Rings::map(&cpus, size, layout(&attributes, raw), source)?))
            });
            match streams.collect::<io::Result<_>>() {
                Ok(streams) => {
                    let wake_up_trial = wake_ups.map(|it| it.trial);
                    // Without it, every stack is copied.
                    let walks = (switch_stacks.is_some() && SwitchWalker::IS_SUPPORTED)
                        .then(|| Walks::open(&features, &cpus, batched(sizes.samples / 4)).ok())
                        .flatten();
                    let sees_kernel = features.sees_kernel;
                    return Ok(Self { streams, walks, sees_kernel, wake_up_trial });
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

    /// Whether the moments at which sleeping threads are woken will be recorded.
    pub fn sees_wake_ups(&self) -> bool {
        self.wake_up_trial.is_some()
    }

    /// Leaves children out, where the kernel can. Their records have to be dropped all the same.
    pub fn leave_out_children(&mut self) {
        let flags = flag::DISABLED | flag::EXCLUDE_KERNEL | flag::INHERIT;
        let attributes = Attributes::software(DUMMY, flags | flag::INHERIT_THREAD);
        if Event::open(&attributes, Target::OwnThreadOnCpu(self.streams[0].1.cpus()[0])).is_ok() {
            self.streams.iter_mut().for_each(|(it, _)| it.flags |= flag::INHERIT_THREAD);
        }
    }

    /// Checks that the limit on open files leaves room to watch those processes.
    pub fn check_room_for(&self, family: &[u32]) -> Result<(), Error> {
        /// For modules, and all else.
        const RESERVE: u64 = 256;
        let threads: usize = family.iter().map(|&pid| procfs::threads(pid).len()).sum();
        let each: usize = self.streams.iter().map(|(_, rings)| rings.cpus().len()).sum();
        let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let fits = ((threads + 1) * each) as u64 + RESERVE <= limit;
        if fits { Ok(()) } else { Err(denial::of_threads(family[0])) }
    }

    /// Covers the next program that the calling thread launches, from its exec on. The child
    /// inherits events that stay off in the recorder, so it need not be held back while we set up.
    pub fn watch_next_child(&self) -> Result<OpenEvents, Error> {
        let mut totals = self.no_events();
        self.watch(None, flag::ENABLE_ON_EXEC, &mut totals)?;
        Ok(totals)
    }

    /// Opens events on every thread of those running processes. It fails if the first may not be
    /// watched. Any other that may not is taken out of `family`, with a warning.
    pub fn watch_processes(
        &mut self,
        family: &mut Vec<u32>,
        mut warn: impl FnMut(Diagnostic),
    ) -> Result<OpenEvents, Error> {
        const ROUNDS: usize = 4;
        let mut totals = self.no_events();
        let mut watched = FxHashSet::default();
        // A thread that is not yet watched can start others, which then inherit nothing.
        for round in 0..ROUNDS {
            let threads_of =
                |&pid: &u32| procfs::threads(pid).into_iter().map(move |tid| (pid, tid));
            let mut threads: Vec<_> = family.iter().flat_map(threads_of).collect();
            threads.retain(|&(_, tid)| watched.insert(tid));
            if round == 1 && !threads.is_empty() {
                self.streams.iter_mut().for_each(|(_, rings)| rings.expect_duplicates());
            }
            for &(pid, tid) in &threads {
                match self.watch(Some(tid), 0, &mut totals) {
                    Err(error) if error.raw_os_error() == Some(libc::ESRCH) => {}
                    Err(error) if pid == family[0] => return Err(denial::of_process(pid, error)),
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
        totals.events.iter().try_for_each(|(_, event)| event.enable())?;
        Ok(totals)
    }

    fn no_events(&self) -> OpenEvents {
        OpenEvents {
            events: Vec::new(),
            walker: self.walks.as_ref().map(|walks| walks.walker.clone()),
            outputs: self.walks.as_ref().map(|walks| walks.outputs.clone()).unwrap_or_default(),
            sees_kernel: self.sees_kernel,
        }
    }

    fn watch(&self, tid: Option<u32>, flags: u64, totals: &mut OpenEvents) -> io::Result<()> {
        for (attributes, rings) in &self.streams {
            let events =
                rings.watch(&Attributes { flags: attributes.flags | flags, ..*attributes }, tid)?;
            if let (LossSource::SwitchStacks, Some(walks)) = (rings.source, &self.walks) {
                // An event that has no filter copies its stacks.
                events.iter().for_each(|event| drop(walks.walker.attach(event)));
            }
            totals.events.extend(events.into_iter().map(|event| (rings.source, event)));
        }
        Ok(())
    }

    /// Gives up all rings, for drains to empty. Those for processes come first.
    pub fn into_rings(self) -> impl Iterator<Item = Rings> {
        let walks = self.walks.map(|walks| walks.rings);
        self.streams.into_iter().map(|(_, rings)| rings).chain(walks)
    }

    /// The size of each CPU's ring of samples, in bytes, or 0 if there are no samples.
    pub fn sample_ring_size(&self) -> usize {
        self.streams
            .iter()
            .find(|(_, rings)| rings.source == LossSource::Samples)
            .map_or(0, |(_, rings)| rings.size())
    }
}

/// How to parse an event's records.
fn layout(attributes: &Attributes, raw: RawBytes) -> Layout {
    Layout {
        sample_type: attributes.sample_type,
        read_format: attributes.read_format,
        branch_sample_type: attributes.branch_sample_type,
        register_mask: attributes.sample_regs_user,
        sample_id_all: true,
        raw,
    }
}

impl OpenEvents {
    /// Switches all events off.
    pub fn stop(&self) {
        // An event that cannot be disabled ends moments later, when it is closed.
        self.events.iter().for_each(|(_, event)| drop(event.disable()));
    }

    /// Changes the sample period for new threads. Those that have inherited the events already keep
    /// theirs.
    pub fn set_period(&self, period: u64) {
        // If the kernel refuses, new threads are sampled as the others are.
        let sampling = self.events.iter().filter(|(source, _)| *source == LossSource::Samples);
        sampling.for_each(|(_, event)| drop(event.set_period(period)));
    }

    fn counts(&self, source: LossSource) -> impl Iterator<Item = Counts> {
        let watching = self.events.iter().filter(move |(of, _)| *of == source).map(|it| &it.1);
        let outputs = self.outputs.iter().filter(move |_| source == LossSource::SwitchStacks);
        watching.chain(outputs.map(|it| &it.1)).map(Event::counts)
    }

    /// All the CPU time that the program used, sampled or not, in nanoseconds.
    pub fn cpu_time(&self) -> u64 {
        self.counts(LossSource::Samples).map(|counts| counts.value).sum()
    }

    /// How many records of that kind have been lost in all. The rings alone cannot tell, since the
    /// kernel announces a loss only before its next record, which may never come.
    pub fn lost(&self, source: LossSource) -> u64 {
        self.counts(source).map(|counts| counts.lost).sum()
    }
}
