//! The events that sample a program and follow its processes.
//!
//! Each kind of record has rings of its own: a burst of samples then cannot cost us a mapping, and
//! each exec can wake us without each sample doing so.

use super::denial;
use super::ring::{RingSize, Rings};
use crate::Error;
use rustc_hash::FxHashSet;
use rustix::process::{Resource, getrlimit};
use std::io::{self, ErrorKind};
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::perf_event::{Layout, field};
use tracewright_kernel::perf::software::{CONTEXT_SWITCHES, CPU_CLOCK, DUMMY};
use tracewright_kernel::perf::{
    Attributes, Counts, Event, FORMAT_LOST, TYPE_TRACEPOINT, Target, Tracepoint, flag,
};
use tracewright_kernel::procfs::{self, Namespace, NamespaceKind, Task};
use tracewright_recording::LossSource;

/// The most stack that the kernel will copy. A sample takes this much of its ring, however little
/// is used.
const STACK_BYTES: u32 = 65528;
/// How many nanoseconds of samples a ring should hold.
const RING_DURATION: u64 = 60_000_000;
const MIN_RING_SIZE: usize = 128 << 10;
const MAX_RING_SIZE: usize = 32 << 20;
/// The most that one kind of ring may take on all CPUs together, in bytes.
const MAX_TOTAL_SIZE: usize = 256 << 20;
/// This holds the exits of more than ten thousand threads, which may all run before we do.
const MAX_PROCESS_RING_SIZE: usize = 1 << 20;
const MIN_PROCESS_RING_SIZE: usize = 16 << 10;

/// The nanoseconds between context switches that rings are sized for. Programs switch far more
/// often than they are sampled.
const SWITCH_PERIOD: u64 = 100_000;

/// The rings for a recording, and the events to open on each thread that is to write into them.
pub struct Sampler {
    /// Each kind of event, with its rings. The one for processes comes first.
    pub streams: Vec<(Attributes, Rings)>,
    /// The event that showed that we may trace wake-ups, or `None` if we do not. It is kept open,
    /// since closing a tracepoint's last event is slow.
    wake_up_trial: Option<Event>,
    /// Whether we may sample in kernel mode.
    pub sees_kernel: bool,
}

/// The events that are open on the program's threads. Dropping them ends all sampling.
pub struct Totals {
    events: Vec<(LossSource, Event)>,
    /// Whether samples are taken in kernel mode too.
    pub sees_kernel: bool,
}

impl Sampler {
    /// Finds out what the kernel allows, and maps the largest rings that fit. `period` is the
    /// nanoseconds of CPU time between samples, or `None` for no samples. `off_cpu` adds context
    /// switches. `register_mask` chooses the registers in each sample.
    pub fn new(period: Option<u64>, off_cpu: bool, register_mask: u64) -> Result<Self, Error> {
        let cpus = procfs::online_cpus()?;
        let own_thread = Target::OwnThreadOnCpu(cpus[0]);
        let try_open = |attributes: &Attributes| Event::open(attributes, own_thread).map(drop);
        let plain = Attributes::software(DUMMY, flag::DISABLED | flag::EXCLUDE_KERNEL);
        try_open(&plain).map_err(denial::of_any_event)?;
        let works = |attributes: Attributes| try_open(&attributes).is_ok();
        let if_so = |holds: bool, bits: u64| if holds { bits } else { 0 };
        let hides_kernel = !works(Attributes::software(DUMMY, flag::DISABLED));
        let has_build_ids = works(Attributes { flags: plain.flags | flag::BUILD_ID, ..plain });
        let read_format =
            if_so(works(Attributes { read_format: FORMAT_LOST, ..plain }), FORMAT_LOST);

        let common = flag::DISABLED | flag::INHERIT;
        let identity = field::TID | field::TIME | field::ID;
        let flags = flag::EXCLUDE_CALLCHAIN_USER | if_so(hides_kernel, flag::EXCLUDE_KERNEL);
        let stack = if_so(!hides_kernel, field::CALLCHAIN) | field::REGS_USER | field::STACK_USER;
        let sampling = Attributes {
            sample_period: period.unwrap_or(0),
            sample_type: identity | field::PERIOD | stack,
            read_format,
            sample_regs_user: register_mask,
            sample_stack_user: STACK_BYTES,
            ..Attributes::software(CPU_CLOCK, common | flags)
        };
        let flags = flag::EXCLUDE_KERNEL | flag::TASK | flag::COMM | flag::COMM_EXEC;
        let flags = flags | flag::MMAP | flag::MMAP2 | if_so(has_build_ids, flag::BUILD_ID);
        let following = Attributes {
            sample_type: identity,
            read_format,
            ..Attributes::software(DUMMY, common | flags)
        };

        let switches = Attributes {
            flags: Attributes::software(
                DUMMY,
                common | flag::EXCLUDE_KERNEL | flag::CONTEXT_SWITCH,
            )
            .flags,
            ..following
        };
        // A switch happens in the kernel, whose frames would be the same each time, so they are
        // left out.
        let switch_stacks = Attributes {
            config: CONTEXT_SWITCHES,
            sample_period: 1,
            sample_type: identity | field::REGS_USER | field::STACK_USER,
            ..sampling
        };
        // Older kernels report all of a thread's wake-ups, and newer ones only those that happen in
        // a watched thread.
        let has_wake_ups = off_cpu && !hides_kernel && tracepoints_use_our_ids();
        let tracepoint = has_wake_ups.then(|| Tracepoint::find("sched/sched_wakeup")).flatten();
        let woken_at = tracepoint.as_ref().and_then(|it| it.offset_of("pid"));
        let wake_ups = tracepoint.filter(|_| woken_at.is_some()).map(|tracepoint| Attributes {
            kind: TYPE_TRACEPOINT,
            sample_period: 1,
            sample_type: identity | field::RAW,
            read_format,
            ..Attributes::software(tracepoint.id, common)
        });
        let trial = wake_ups.and_then(|it| Event::open(&it, own_thread).ok());
        let wanted = [
            Some((LossSource::Processes, following)),
            period.map(|_| (LossSource::Samples, sampling)),
            off_cpu.then_some((LossSource::Switches, switches)),
            (off_cpu && !hides_kernel).then_some((LossSource::SwitchStacks, switch_stacks)),
            wake_ups.filter(|_| trial.is_some()).map(|it| (LossSource::Switches, it)),
        ];
        let busiest = period.into_iter().chain(wanted[3].map(|_| SWITCH_PERIOD)).min();
        for (sample_size, process_size) in ring_sizes(busiest, cpus.len()) {
            let streams = wanted.iter().flatten().map(|&(source, attributes)| {
                let early = |size: usize| RingSize { bytes: size, wakeup_bytes: size as u32 / 4 };
                let sizes = match source {
                    LossSource::Processes => RingSize { bytes: process_size, wakeup_bytes: 1 },
                    LossSource::Switches => early(2 * process_size),
                    LossSource::Samples => early(
                        sample_size.min(ample_ring_size(attributes.sample_period, cpus.len())),
                    ),
                    _ => early(sample_size),
                };
                let woken_at = woken_at.filter(|_| attributes.kind == TYPE_TRACEPOINT);
                Ok((attributes, Rings::map(&cpus, sizes, layout(&attributes, woken_at), source)?))
            });
            match streams.collect::<io::Result<_>>() {
                Ok(streams) => {
                    return Ok(Self { streams, sees_kernel: !hides_kernel, wake_up_trial: trial });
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
    pub fn watch_next_child(&self) -> Result<Totals, Error> {
        let mut totals = Totals { events: Vec::new(), sees_kernel: self.sees_kernel };
        self.watch(None, flag::ENABLE_ON_EXEC, &mut totals)?;
        Ok(totals)
    }

    /// Opens events on every thread of those running processes. It fails if the first may not be
    /// watched. Any other that may not is taken out of `family`, with a warning.
    pub fn watch_processes(
        &mut self,
        family: &mut Vec<u32>,
        mut warn: impl FnMut(Diagnostic),
    ) -> Result<Totals, Error> {
        const ROUNDS: usize = 4;
        let mut totals = Totals { events: Vec::new(), sees_kernel: self.sees_kernel };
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

    fn watch(&self, tid: Option<u32>, flags: u64, totals: &mut Totals) -> io::Result<()> {
        for (attributes, rings) in &self.streams {
            let events =
                rings.watch(&Attributes { flags: attributes.flags | flags, ..*attributes }, tid)?;
            totals.events.extend(events.into_iter().map(|event| (rings.source, event)));
        }
        Ok(())
    }

    /// The size of each CPU's ring of samples, in bytes, or 0 if there are no samples.
    pub fn sample_ring_size(&self) -> usize {
        self.streams
            .iter()
            .find(|(_, rings)| rings.source == LossSource::Samples)
            .map_or(0, |(_, rings)| rings.size())
    }
}

/// The fields of the kernel's tracepoints number threads as the initial pid namespace does.
fn tracepoints_use_our_ids() -> bool {
    Namespace::of(Task::OwnProcess, NamespaceKind::Pid).is_ok_and(procfs::is_initial_pid_namespace)
}

/// How to parse an event's records. `woken_at` is where a wake-up has the woken thread's id.
fn layout(attributes: &Attributes, woken_at: Option<u16>) -> Layout {
    Layout {
        sample_type: attributes.sample_type,
        read_format: attributes.read_format,
        branch_sample_type: attributes.branch_sample_type,
        register_mask: attributes.sample_regs_user,
        sample_id_all: true,
        woken_at,
    }
}

/// The most bytes that one CPU's ring may take.
fn per_cpu_limit(cpus: usize) -> usize {
    1 << (MAX_TOTAL_SIZE / cpus).max(MIN_RING_SIZE).ilog2()
}

/// The size in bytes that we would like for each CPU's ring, with a sample every `period`
/// nanoseconds.
pub fn ample_ring_size(period: u64, cpus: usize) -> usize {
    let wanted = (RING_DURATION / period).max(8) as usize * STACK_BYTES as usize;
    wanted.next_power_of_two().min(MAX_RING_SIZE).min(per_cpu_limit(cpus))
}

/// The sizes to try, from the preferred ones down to what the smallest limit on locked memory
/// allows. `period` is that of the busiest event with stacks, or `None` if there is none.
fn ring_sizes(period: Option<u64>, cpus: usize) -> Vec<(usize, usize)> {
    let halving = |from, least| {
        std::iter::successors(Some(from), |size| Some(size / 2)).take_while(move |&it| it >= least)
    };
    let Some(period) = period else {
        let largest = MAX_PROCESS_RING_SIZE.min(per_cpu_limit(cpus) / 4);
        return halving(largest, MIN_PROCESS_RING_SIZE).map(|size| (0, size)).collect();
    };
    let beside = |size: usize| {
        [(size / 4).min(MAX_PROCESS_RING_SIZE), (size / 32).max(MIN_PROCESS_RING_SIZE)]
    };
    halving(ample_ring_size(period, cpus), MIN_RING_SIZE)
        .flat_map(|size| beside(size).map(|processes| (size, processes)))
        .collect()
}

impl Totals {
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
        self.events.iter().filter(move |(of, _)| *of == source).map(|(_, event)| event.counts())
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
