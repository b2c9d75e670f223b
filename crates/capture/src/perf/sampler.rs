//! The events that sample a program and follow its processes.
//!
//! Samples and process records have separate rings: a burst of samples then cannot cost us a
//! mapping, and each exec can wake us without each sample doing so.

use super::event::{Attributes, CPU_CLOCK, DUMMY, Event, FORMAT_LOST, flag};
use super::{Rings, denial};
use crate::{Error, procfs};
use rustc_hash::FxHashSet;
use std::io::{self, ErrorKind};
use tracewright_ingest::perf_event::field;
use tracewright_recording::LossSource;

/// The most that the kernel will copy. A sample takes this much of its ring, however little is used.
const STACK_BYTES: u32 = 65528;
/// How many nanoseconds of samples a ring should hold.
const RING_TIME: u64 = 60_000_000;
const SMALLEST_RING: usize = 128 << 10;
const LARGEST_RING: usize = 32 << 20;
const ALL_RINGS: usize = 256 << 20;

pub struct Sampler {
    sampling: Attributes,
    following: Attributes,
    /// None when only processes are followed.
    pub sample_rings: Option<Rings>,
    pub process_rings: Rings,
}

/// The open events. Dropping them ends all sampling.
pub struct Totals {
    sampling: Vec<Event>,
    following: Vec<Event>,
    pub sees_kernel: bool,
}

impl Sampler {
    pub fn new(period: Option<u64>, register_mask: u64) -> Result<Self, Error> {
        let cpus = procfs::online_cpus()?;
        let try_open = |attributes: &Attributes| Event::open(attributes, 0, cpus[0]).map(drop);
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
        let flags = flag::EXCLUDE_USER_CHAIN | if_so(hides_kernel, flag::EXCLUDE_KERNEL);
        let stack = if_so(!hides_kernel, field::CALLCHAIN) | field::REGS_USER | field::STACK_USER;
        let sampling = Attributes {
            period: period.unwrap_or(0),
            sample_type: identity | field::PERIOD | stack,
            read_format,
            register_mask,
            stack_bytes: STACK_BYTES,
            ..Attributes::software(CPU_CLOCK, common | flags)
        };
        let flags = flag::EXCLUDE_KERNEL | flag::TASK | flag::COMM | flag::COMM_EXEC;
        let flags = flags | flag::MMAP | flag::MMAP2 | if_so(has_build_ids, flag::BUILD_ID);
        let following = Attributes {
            sample_type: identity,
            read_format,
            ..Attributes::software(DUMMY, common | flags)
        };

        for (sample_size, process_size) in ring_sizes(period.unwrap_or(RING_TIME), cpus.len()) {
            let (early, at_once) = ((sample_size, sample_size as u32 / 4), (process_size, 1));
            let rings =
                period.map(|_| Rings::map(&cpus, early, sampling.layout(), LossSource::Samples));
            let rings = rings.transpose();
            let rings = rings.and_then(|samples| {
                Ok((
                    samples,
                    Rings::map(&cpus, at_once, following.layout(), LossSource::Processes)?,
                ))
            });
            match rings.map_err(|error| (error.kind(), error)) {
                Ok((sample_rings, process_rings)) => {
                    return Ok(Self { sampling, following, sample_rings, process_rings });
                }
                Err((ErrorKind::PermissionDenied | ErrorKind::OutOfMemory, _)) => {}
                Err((_, error)) => return Err(error.into()),
            }
        }
        Err(denial::of_memory())
    }

    /// Covers the next program that the calling thread launches, from its exec on. The child
    /// inherits events that stay off in the recorder, so it need not be held back while we set up.
    pub fn watch_next_child(&self) -> Result<Totals, Error> {
        let on_exec =
            |event: Attributes| Attributes { flags: event.flags | flag::ENABLE_ON_EXEC, ..event };
        Ok(Totals {
            sampling: self.sample(&on_exec(self.sampling), 0)?,
            following: self.process_rings.watch(&on_exec(self.following), 0)?,
            sees_kernel: self.sees_kernel(),
        })
    }

    pub fn watch_process(&mut self, pid: u32) -> Result<Totals, Error> {
        const ROUNDS: usize = 4;
        let sees_kernel = self.sees_kernel();
        let mut totals = Totals { sampling: Vec::new(), following: Vec::new(), sees_kernel };
        let mut watched = FxHashSet::default();
        // A thread that is not yet watched can start others, which then inherit nothing.
        for round in 0..ROUNDS {
            let mut threads = procfs::threads(pid);
            threads.retain(|&tid| watched.insert(tid));
            if round == 1 && !threads.is_empty() {
                self.sample_rings.iter_mut().for_each(Rings::expect_duplicates);
                self.process_rings.expect_duplicates();
            }
            for &tid in &threads {
                let opened = self.process_rings.watch(&self.following, tid).and_then(|events| {
                    totals.following.extend(events);
                    self.sample(&self.sampling, tid)
                });
                match opened {
                    Ok(events) => totals.sampling.extend(events),
                    Err(error) if error.raw_os_error() == Some(libc::ESRCH) => {}
                    Err(error) => return Err(denial::of_process(pid, error)),
                }
            }
            if threads.is_empty() {
                break;
            }
        }
        totals.following.iter().chain(&totals.sampling).try_for_each(Event::enable)?;
        Ok(totals)
    }

    fn sample(&self, attributes: &Attributes, tid: u32) -> io::Result<Vec<Event>> {
        self.sample_rings.as_ref().map_or(Ok(Vec::new()), |rings| rings.watch(attributes, tid))
    }

    pub fn sees_kernel(&self) -> bool {
        self.sampling.flags & flag::EXCLUDE_KERNEL == 0
    }
}

pub fn ample_ring_size(period: u64, cpus: usize) -> usize {
    let wanted = (RING_TIME / period).max(8) as usize * STACK_BYTES as usize;
    let share = 1 << (ALL_RINGS / cpus).max(SMALLEST_RING).ilog2();
    wanted.next_power_of_two().min(LARGEST_RING).min(share)
}

/// Sizes for the two kinds of ring, from ample down to what the smallest quota allows.
fn ring_sizes(period: u64, cpus: usize) -> impl Iterator<Item = (usize, usize)> {
    let sizes = std::iter::successors(Some(ample_ring_size(period, cpus)), |size| Some(size / 2));
    sizes
        .take_while(|&size| size >= SMALLEST_RING)
        .flat_map(|size| [(size, (size / 4).min(512 << 10)), (size, (size / 32).max(16 << 10))])
}

impl Totals {
    pub fn stop(&self) {
        // An event that cannot be disabled ends moments later, when it is closed.
        self.sampling.iter().chain(&self.following).for_each(|event| drop(event.disable()));
    }

    /// All the CPU time that the program used, sampled or not, in nanoseconds.
    pub fn cpu_time(&self) -> u64 {
        self.sampling.iter().map(|event| event.counts().value).sum()
    }

    /// The kernel announces a loss only before its next record, which may never come.
    pub fn lost(&self, source: LossSource) -> u64 {
        let events = if source == LossSource::Samples { &self.sampling } else { &self.following };
        events.iter().map(|event| event.counts().lost).sum()
    }
}
