//! Makes the memory that the recorder shares with the agent, and writes the agent's settings into it.

use super::hooks::{Engine, ProbeAction};
use super::options::AgentOptions;
use super::segment::{self, Barrier, Segment, Shared};
use super::timeline::Timeline;
use crate::{Error, procfs};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use tracewright_agent::Interposition;
use tracewright_channel::counters::Counters;
use tracewright_channel::locks::Locks;
use tracewright_channel::{Geometry, Setting};

/// Of a limited address space, the agent takes at most one part in this many.
const ADDRESS_SPACE_SHARE: u64 = 8;

/// What the agent's settings depend on, besides the sources.
pub struct AgentContext<'a> {
    pub engine: Engine,
    /// Perf events report processes and mappings, so the agent need not.
    pub kernel_follows_processes: bool,
    pub timeline: &'a Timeline,
    pub barrier: Barrier,
    /// What `LD_PRELOAD` has to hold after an exec.
    pub preloads: &'a OsStr,
}

pub struct AgentMemory {
    /// The channel, for messages and the catalog.
    pub segment: Segment,
    /// None unless the agent watches locks or sleeps.
    pub locks: Option<&'static Locks>,
    /// None unless there are probes in code.
    pub counters: Option<&'static Counters>,
    /// The System V segments behind those three, in that order.
    pub all: Vec<Shared>,
}

impl AgentMemory {
    pub fn create(options: &AgentOptions, context: &AgentContext) -> Result<Self, Error> {
        let geometry = Geometry::for_pool_of(options.settings.pool_size);
        let segment = Segment::create(geometry, settings(options, context))?;
        let channel = segment.channel;
        let header = channel.header();
        let timers = options.timers.unwrap_or_default();
        header.recent_stamp.store(context.timeline.stamp(), Relaxed);
        header.sample_period.store(timers.between, Relaxed);
        header.first_period.store(timers.first, Relaxed);
        header.heap_interval.store(options.heap_interval.unwrap_or(0), Relaxed);
        let mut memory = Self { all: vec![segment.shared], segment, locks: None, counters: None };
        store_text(&header.preloads, context.preloads.as_bytes());
        store_text(&header.variable, memory.channel_variable().as_bytes());
        if options.interposition() != Interposition::Minimal {
            let shared = segment::share(size_of::<Locks>())?;
            header.locks.store(shared.id.cast_unsigned(), Relaxed);
            // SAFETY: the segment has that size and is never detached, and any bits are valid atomics.
            memory.locks = Some(unsafe { shared.base.cast().as_ref() });
            memory.all.push(shared);
        }
        if options.needs_hooks() {
            let shared = segment::share(size_of::<Counters>())?;
            header.counters.store(shared.id.cast_unsigned(), Relaxed);
            // SAFETY: the segment has that size and is never detached, and any bits are valid atomics.
            let counters: &Counters = unsafe { shared.base.cast().as_ref() };
            for ([flags, reads @ ..], plan) in
                counters.syscall_plans.iter().zip(&options.syscall_plans)
            {
                flags.store(plan.flags, Relaxed);
                reads.iter().zip(plan.reads).for_each(|(word, read)| word.store(read.0, Relaxed));
            }
            memory.counters = Some(counters);
            memory.all.push(shared);
        }
        let mapped: u64 = memory.all.iter().map(|shared| shared.size as u64).sum();
        header.least_address_space.store(ADDRESS_SPACE_SHARE * mapped, Relaxed);
        Ok(memory)
    }

    /// Tells an agent where the channel is, and under how many seccomp filters it may still start.
    pub fn channel_variable(&self) -> String {
        let Segment { id, key, .. } = self.segment;
        let filters =
            procfs::Status::of(procfs::Task::OwnProcess).map_or(0, |it| it.seccomp.filters);
        format!("{id:x}:{key:x}:{filters:x}:{:x}", std::process::id())
    }
}

fn settings(options: &AgentOptions, context: &AgentContext) -> u32 {
    let times_calls = options.hooks.has(ProbeAction::Time) && context.engine != Engine::Kernel;
    // On x86-64, allocators and polls return to the agent with no thunk.
    let has_operations = options.watches_heap || options.watches_tasks;
    let needs_thunks = times_calls || (has_operations && !cfg!(target_arch = "x86_64"));
    let settings = [
        (Setting::WaitWhenFull, options.settings.waits_when_full),
        (Setting::WithStacks, options.settings.with_stacks),
        (Setting::CycleStamps, context.timeline.counts_cycles()),
        (Setting::HasMembarrier, context.barrier.works()),
        (Setting::AnnounceLoads, !context.kernel_follows_processes),
        (Setting::Hooks, options.needs_hooks()),
        (Setting::TimedHooks, needs_thunks),
        (Setting::Heap, options.watches_heap),
        (Setting::Tasks, options.watches_tasks),
        (Setting::SomeCallers, !options.hooks.callers.is_empty()),
        (Setting::Waits, options.interposition() != Interposition::Minimal),
        (Setting::Holds, options.watches_locks),
        (Setting::Sleeps, options.watches_sleeps),
        (Setting::CanReadItself, options.takes_stacks() && segment::can_read_ourselves()),
        (Setting::CheckWalks, crate::walk_check::is_wanted()),
    ];
    settings.iter().filter(|(_, is_set)| *is_set).map(|(setting, _)| setting.bit()).sum()
}

fn store_text(cells: &[AtomicU8], text: &[u8]) {
    cells.iter().zip(text).for_each(|(cell, &byte)| cell.store(byte, Relaxed));
}
