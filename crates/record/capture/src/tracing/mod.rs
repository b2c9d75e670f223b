//! The recorder's side of the agent. Nothing read from the channel is trusted: the program can
//! write anywhere in it.

mod attached;
mod burst;
mod coverage;
mod family;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod hooks;
mod inner_ids;
mod install;
mod lttng;
mod messages;
mod reader;
mod segment;
mod timeline;
mod troubles;
mod types;
mod without_agent;
mod writers;

pub use hooks::{Client, Detail, Engine, HookOptions, Module, Site, Takings, Wish, Work};
pub use messages::stack_copy;
pub use segment::{Bell, has_our_segment};
pub use types::Rule;

use crate::attach::Door;
use crate::control::{Reply, Status};
use crate::{Error, on_path, procfs};
use attached::LeftBehind;
use coverage::{Coverage, Uses};
use hooks::{Hooks, Kernel, Planner};
use inner_ids::InnerIds;
use messages::Interpreter;
use reader::Reader;
use segment::{Barrier, Segment, Shared};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use timeline::Timeline;
use tracewright_abi::Arch;
use tracewright_agent::Reach;
use tracewright_binary::Binary;
use tracewright_channel::locks::Locks;
use tracewright_channel::{AGENT_VARIABLE, CHANNEL_VARIABLE, Geometry, Setting};
use tracewright_diagnostic::Diagnostic;
use tracewright_filter::Filter;
use tracewright_ingest::{Converter, KernelRecord, Kind, Modules, StackedEvent, TimeOrder};
use tracewright_pattern::Glob;
use tracewright_recording::{ContinuedCall, Thread, Writer};
use tracewright_schema::Level;
use types::Types;

pub const DEFAULT_POOL_SIZE: usize = 16 << 20;

/// Of a limited address space, the agent takes at most one part in this many.
const ADDRESS_SPACE_SHARE: u64 = 8;

pub struct TracingOptions {
    /// The last that matches a name decides.
    pub rules: Vec<Rule>,
    /// Only events at least this severe.
    pub level: Option<Level>,
    pub filter: Option<Filter>,
    /// Events that cause a snapshot.
    pub triggers: Vec<Glob>,
    pub hooks: HookOptions,

    /// The programs that are known to be among those that will run.
    pub programs: Vec<PathBuf>,
    pub with_stacks: bool,
    pub waits_when_full: bool,
    pub pool_size: usize,
    pub watches_locks: bool,
    /// The kernel will not give the stacks of sleeps.
    pub watches_sleeps: bool,
    /// If the agent is to sample: nanoseconds between a thread's samples, and before its first.
    pub sample_periods: Option<[u64; 2]>,
}

impl Default for TracingOptions {
    fn default() -> Self {
        let (rules, level, filter, triggers, hooks, programs) = <_>::default();
        Self {
            rules,
            level,
            filter,
            triggers,
            hooks,
            programs,
            with_stacks: false,
            waits_when_full: true,
            pool_size: DEFAULT_POOL_SIZE,
            watches_locks: false,
            watches_sleeps: false,
            sample_periods: None,
        }
    }
}

/// Where records go: straight into the recording, or first into line with the kernel's.
pub struct Sink<'a> {
    pub order: &'a mut TimeOrder,
    pub writer: &'a mut Writer,
    pub modules: &'a mut Modules,
}

impl<'a> Sink<'a> {
    pub fn new(order: &'a mut TimeOrder, converter: &'a mut Converter) -> Self {
        let (writer, modules) = converter.writer_and_modules();
        Self { order, writer, modules }
    }

    /// Its stack has to wait for the mappings that came before it.
    fn push_stacked(&mut self, time: u64, thread: Thread, event: StackedEvent) {
        self.order.push(KernelRecord { time, thread, kind: Kind::Event(Box::new(event)) });
    }
}

/// One go at emptying the channel.
pub struct Pass {
    /// Nothing later than this was read.
    pub until: u64,
    /// It stopped at an event that asks for a snapshot.
    pub was_triggered: bool,
    /// It stopped because many stacks are waiting to be unwound.
    pub is_backed_up: bool,
}

pub struct Tracing {
    segment: Segment,
    /// None for a process that was running already.
    files: Option<install::Files>,
    /// The named process comes first.
    doors: Vec<Door>,
    /// The descendants among those that the agent has failed to start in.
    left_out: Vec<u32>,
    shared: Vec<Shared>,
    reach: Reach,
    pub locks: Option<&'static Locks>,
    programs: Vec<PathBuf>,
    reader: Reader,
    interpreter: Interpreter,
}

/// Tells an agent where the channel is, and under how many seccomp filters it may still start.
fn channel_variable(segment: &Segment) -> String {
    let filters = procfs::status_field("self", "Seccomp_filters").unwrap_or(0);
    format!("{:x}:{:x}:{filters:x}:{:x}", segment.id, segment.key, std::process::id())
}

fn store_text(cells: &[AtomicU8], text: &[u8]) {
    cells.iter().zip(text).for_each(|(cell, &byte)| cell.store(byte, Relaxed));
}

impl Tracing {
    pub fn start(
        mut options: TracingOptions,
        engine: Engine,
        kernel_follows_processes: bool,
        doors: Vec<Door>,
    ) -> Result<Self, Error> {
        let door = doors.first();
        let reach = match (options.watches_sleeps, options.watches_locks) {
            (true, _) => Reach::Sleeps,
            (false, true) => Reach::Locks,
            (false, false) => Reach::Least,
        };
        let files = door.is_none().then(|| install::install(&tracewright_agent::files(reach)));
        let files = files.transpose()?;
        door.iter().try_for_each(|door| attached::join_namespace_of(door.pid()))?;
        // The kernel's probes would have to follow the process with ptrace, which entering it needs.
        let engine = if door.is_some() { Engine::Agent } else { engine };
        let (barrier, ids) = (
            Barrier::new(door.is_some()),
            door.map(|it| InnerIds::of(it.pid())).unwrap_or_default(),
        );
        let uses = Uses {
            tracepoints: !options.rules.is_empty() || !options.triggers.is_empty(),
            waits: reach != Reach::Least,
            timers: options.sample_periods.is_some(),
            is_attached: door.is_some(),
        };
        if options.watches_locks && engine != Engine::Kernel {
            options.hooks.wishes.extend(Wish::for_parking_lot());
        }
        let timeline = Timeline::new();
        let (wished, programs) =
            (std::mem::take(&mut options.hooks), std::mem::take(&mut options.programs));
        let has_hooks = !wished.wishes.is_empty()
            || options.rules.iter().any(|it| it.is_on && it.takes_marks)
            || !options.triggers.is_empty();
        let settings = [
            (Setting::WaitWhenFull, options.waits_when_full),
            (Setting::WithStacks, options.with_stacks),
            (Setting::CycleStamps, timeline.counts_cycles()),
            (Setting::HasMembarrier, barrier.works()),
            (Setting::AnnounceLoads, !kernel_follows_processes),
            (Setting::Hooks, has_hooks),
            (Setting::TimedHooks, wished.has(Work::Time) && engine != Engine::Kernel),
            (Setting::SomeCallers, !wished.callers.is_empty()),
            (Setting::Waits, reach != Reach::Least),
            (Setting::Holds, options.watches_locks),
            (Setting::Sleeps, options.watches_sleeps),
            (Setting::CanReadItself, uses.timers && segment::can_read_ourselves()),
        ];
        let settings =
            settings.iter().filter(|(_, is_set)| *is_set).map(|(setting, _)| setting.bit());
        let segment = Segment::create(Geometry::for_pool_of(options.pool_size), settings.sum())?;
        segment.channel.header().recent_stamp.store(timeline.stamp(), Relaxed);
        let [period, first] = options.sample_periods.unwrap_or_default();
        segment.channel.header().sample_period.store(period, Relaxed);
        segment.channel.header().first_period.store(first, Relaxed);
        let for_locks = uses.waits.then(|| segment::share(size_of::<Locks>())).transpose()?;
        let locks = for_locks.map(|Shared { id, base, .. }| {
            segment.channel.header().locks.store(id.cast_unsigned(), Relaxed);
            // SAFETY: the segment has that size and is never detached, and any bits are valid atomics.
            unsafe { base.cast().as_ref() }
        });
        // Without those files an exec leaves the agent behind, and a warning names that program.
        let for_execs = door.and_then(|_| install::install(tracewright_agent::AFTER_EXEC).ok());
        let preloads = files.as_ref().or(for_execs.as_ref()).map(install::Files::preloads);
        store_text(&segment.channel.header().preloads, preloads.unwrap_or_default().as_bytes());
        store_text(&segment.channel.header().variable, channel_variable(&segment).as_bytes());
        let kernel = Kernel::new(engine, options.with_stacks, (Bell(segment.channel), segment.id));
        let types = Types::new(options);
        let hooks = has_hooks
            .then(|| Hooks::new(Planner::new(wished, types.rules().into(), kernel), ids.clone()))
            .transpose()?;
        let counters = hooks.as_ref().map_or(0, |hooks| hooks.shared.id.cast_unsigned());
        segment.channel.header().counters.store(counters, Relaxed);
        let shared = [Some(segment.shared), for_locks, hooks.as_ref().map(|it| it.shared)];
        let mapped: u64 = shared.iter().flatten().map(|it| it.size as u64).sum();
        segment.channel.header().least_address_space.store(ADDRESS_SPACE_SHARE * mapped, Relaxed);
        if door.is_some() {
            segment.start_heartbeat()?;
        }
        let mut interpreter = Interpreter::new(types, hooks, timeline, kernel_follows_processes);
        (interpreter.coverage, interpreter.ids) = (Some(Coverage::new(uses)), ids.clone());
        Ok(Self {
            reader: Reader::new(segment.channel, barrier, ids),
            segment,
            files,
            reach,
            doors,
            left_out: Vec::new(),
            shared: shared.into_iter().flatten().collect(),
            locks,
            programs,
            interpreter,
        })
    }

    /// Drops what all other processes write.
    pub fn keep_only(&mut self, pid: u32) {
        self.interpreter.only_pid = Some(pid);
        self.interpreter.hooks.iter_mut().for_each(|hooks| hooks.keep_only(pid));
    }

    pub fn bell(&self) -> Bell {
        Bell(self.segment.channel)
    }

    /// What the command needs in its environment.
    pub fn variables(&self, command: &Path) -> Vec<(&'static str, OsString)> {
        let Some(files) = &self.files else { return Vec::new() };
        let joined = |parts: &[OsString]| {
            parts
                .iter()
                .filter(|part| !part.is_empty())
                .cloned()
                .collect::<Vec<_>>()
                .join(":".as_ref())
        };
        let inherited = |name| std::env::var_os(name).unwrap_or_default();
        // A 32-bit loader would complain of our files, on the program's standard error.
        let command = Binary::open(&on_path(command).unwrap_or(command.into()));
        if command.is_ok_and(|binary| binary.arch() != Arch::HOST) {
            return Vec::new();
        }
        vec![
            ("LD_PRELOAD", joined(&[inherited("LD_PRELOAD"), files.preloads()])),
            // For a program that has an `__asan_default_options` of its own, which hides the agent's.
            (
                "ASAN_OPTIONS",
                joined(&["verify_asan_link_order=0".into(), inherited("ASAN_OPTIONS")]),
            ),
            (AGENT_VARIABLE, files.agent().into()),
            (CHANNEL_VARIABLE, channel_variable(&self.segment).into()),
        ]
    }

    pub fn drain(&mut self, sink: &mut Sink) -> Pass {
        self.interpreter.is_overwritten |= !self.segment.is_intact();
        self.serve_execs(sink.writer);
        let Interpreter { types, hooks, .. } = &mut self.interpreter;
        types.answer(self.segment.channel.catalog(), hooks.as_mut(), sink.writer);
        if let Some(hooks) = hooks {
            hooks.offer_marks(types, sink.writer);
            hooks.drain_kernel(crate::clock::now(), sink);
        }
        let pass = self.reader.drain(&mut self.interpreter, sink);
        if self.interpreter.family.as_ref().is_some_and(family::Family::is_due)
            && !pass.is_backed_up
        {
            self.bury(None, sink.order);
        }
        pass
    }

    /// Without the kernel's word: records the ends so far, that process's included, and gives the time.
    pub fn bury(&mut self, ended: Option<u32>, order: &mut TimeOrder) -> u64 {
        self.interpreter.family.as_mut().map_or_else(crate::clock::now, |it| it.bury(ended, order))
    }

    /// Gives the processes that could not be reached. An agent that entered late stands in for no LTTng.
    fn switch_call_sites(&self, pids: &[u32]) -> Vec<(u32, std::io::Error)> {
        self.files
            .iter()
            .flat_map(|it| lttng::switch_call_sites(&self.segment, it.agent(), pids))
            .collect()
    }

    /// No event before this time is still to come, unless its thread has stalled for a second.
    pub fn whole_until(&self) -> u64 {
        self.reader.whole_until
    }

    /// Takes every record that goes through the converter, in time order.
    pub fn notice(&mut self, record: &KernelRecord, converter: &mut Converter) {
        self.probe_late(record, converter.writer());
        let Interpreter { coverage, hooks, types, .. } = &mut self.interpreter;
        coverage.iter_mut().for_each(|coverage| coverage.notice(record));
        match (&record.kind, hooks) {
            (Kind::Hit { site, snapshot }, Some(hooks)) => {
                hooks.take_hit((record.time, record.thread), *site, snapshot, types, converter)
            }
            (_, Some(hooks)) => hooks.forget_ended(record),
            (_, None) => {}
        }
    }

    /// If threads wait for the script: the count to give [`Tracing::serve`] once it has their hits.
    pub fn turns_asked(&self) -> Option<u32> {
        self.interpreter.hooks.as_ref()?.turns_asked()
    }

    pub fn serve(&mut self, turns: u32) {
        self.interpreter.hooks.iter_mut().for_each(|hooks| hooks.serve(turns));
    }

    /// Whether any process still has the agent.
    pub fn has_processes(&self) -> bool {
        self.segment.users() > 1
    }

    /// Writes the losses and the calls that so far have only been counted.
    pub fn write_counts(&mut self, sink: &mut Sink) {
        self.reader.write_losses(&mut self.interpreter, sink.writer);
        let Interpreter { hooks, timeline, .. } = &mut self.interpreter;
        hooks.iter_mut().for_each(|hooks| hooks.write_counts(true, timeline, sink));
    }

    /// For a file that begins at `time`: the timed calls whose entries have been written, and not their ends.
    pub fn open_calls(&mut self, time: u64) -> Vec<ContinuedCall> {
        let hooks = self.interpreter.hooks.as_mut();
        hooks
            .map(|hooks| hooks.open_calls(self.reader.writers.call_stacks(), time))
            .unwrap_or_default()
    }

    pub fn status(&mut self, sink: &mut Sink) -> Status {
        self.reader.write_losses(&mut self.interpreter, sink.writer);
        let Interpreter { events, lost, types, .. } = &self.interpreter;
        Status { events: *events, lost: *lost, tracepoints: types.switches(), ..Status::default() }
    }

    pub fn switch(
        &mut self,
        pattern: &str,
        is_on: bool,
        pids: &[u32],
        writer: &mut Writer,
    ) -> Reply {
        let rule = Rule::typed(pattern, is_on);
        let reply = self.interpreter.types.add_rule(rule, self.segment.channel.catalog(), writer);
        if !self.interpreter.types.has_lttng_event(&pattern.into()) {
            return reply;
        }
        // A call site that is left on costs a little, but its probe sees the switch.
        match self.switch_call_sites(pids).first().filter(|_| is_on) {
            Some((pid, cause)) => Reply::refused(
                format!(
                    "LTTng's tracepoints stay off in process {pid}, whose memory cannot be written: {cause}"
                ),
                "record as root, or name those events with `-e` from the start",
            ),
            None => reply,
        }
    }

    pub fn disarm_triggers(&mut self) {
        self.interpreter.types.disarm_triggers();
    }

    /// Turns everything off, and lets go of threads that wait for room.
    pub fn close(&mut self, pids: &[u32], writer: &mut Writer) {
        self.segment.close();
        self.interpreter.hooks.iter().for_each(Hooks::release_waiting);
        if self.interpreter.types.has_lttng_event(&"*".into()) {
            // A call site that cannot be reached stays on, and its probe sees the switch.
            self.switch_call_sites(pids);
        }
        self.leave(writer);
    }

    pub fn finish(mut self, sink: &mut Sink, time: u64) -> Option<LeftBehind> {
        self.reader.write_losses(&mut self.interpreter, sink.writer);
        self.reader.settle_calls(&mut self.interpreter, time, true, sink);
        let hooks = self.interpreter.hooks.take();
        let times_calls = hooks.as_ref().is_some_and(|it| it.planner.options.has(Work::Time));
        let coverage = self
            .interpreter
            .coverage
            .take()
            .map(|it| it.into_warnings(time, hooks.as_ref().map(|hooks| &hooks.planner)));
        let detoured = hooks.as_ref().filter(|_| self.locks.is_some()).and_then(|it| {
            it.planner
                .through_the_agent(tracewright_agent::files(self.reach)[tracewright_agent::AGENT].1)
        });
        detoured.into_iter().for_each(|warning| sink.writer.warn(warning));
        hooks.into_iter().for_each(|hooks| hooks.finish(sink));
        let writer = &mut *sink.writer;
        let header = self.segment.channel.header();
        if !self.interpreter.is_overwritten {
            troubles::warnings(header).for_each(|warning| writer.warn(warning));
        }
        if times_calls && header.waits.load(Relaxed) > 0 && !self.interpreter.is_overwritten {
            let message = "the program had to wait for the recorder, which lengthened the calls that were under way";
            writer.warn(Diagnostic::new(
                message,
                "trust percentiles over totals, or hook fewer calls",
            ));
        }
        self.interpreter
            .into_warnings(coverage.unwrap_or_default())
            .into_iter()
            .for_each(|warning| writer.warn(warning));
        (!self.doors.is_empty()).then_some(LeftBehind(self.shared))
    }
}
