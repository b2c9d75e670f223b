//! The recorder's side of the agent. Nothing read from the channel is trusted: the program can
//! write anywhere in it.

mod attached;
mod body;
mod coverage;
mod environment;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod header_warnings;
mod hooks;
mod inner_ids;
mod install;
mod lttng;
mod messages;
mod options;
mod process_tracker;
mod reader;
mod rule;
mod segment;
mod shared_locks;
mod shared_memory;
mod stacks;
mod thread_ids;
mod timeline;
mod types;
mod unread;
pub mod wait_message;
mod without_agent;
mod writers;

pub use hooks::{
    Detail, Engine, FetchRequests, HookOptions, Module, ProbeAction, ProbeRequest, ScriptBinder,
    Site, tokio_absence,
};
pub use options::{AgentOptions, AgentSettings, DEFAULT_POOL_SIZE, EventOptions, TimerPeriods};
pub use reader::Pass;
pub use rule::Rule;
pub use segment::{Waker, has_our_segment};
pub use stacks::{CopiedStack, RecordStack, Study};

use crate::Error;
use crate::attach::Injector;
use crate::control::{Reply, Status};
use crate::item::Item;
use crate::sink::Sink;
use attached::AbandonedSegments;
use coverage::{Coverage, Uses};
use hooks::{Hooks, Kernel, Planner};
use inner_ids::InnerIds;
use messages::MessageDecoder;
use reader::Reader;
use segment::Barrier;
use shared_memory::{AgentContext, AgentMemory};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use timeline::Timeline;
use tracewright_agent::Interposition;
use tracewright_channel::locks::Locks;
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::Converter;
use tracewright_recording::{ContinuedCall, Writer};
use types::Types;

/// The collector that reads from the agent: it owns the shared memory, and decodes what arrives
/// there.
pub struct AgentCollector {
    memory: AgentMemory,
    /// None for a process that was running already.
    files: Option<install::Files>,
    /// One for each running process that is attached to. The named process comes first.
    injectors: Vec<Injector>,
    /// The descendants in which the agent has failed to start.
    left_out: Vec<u32>,
    interposition: Interposition,
    programs: Vec<PathBuf>,
    reader: Reader,
    decoder: MessageDecoder,
}

impl AgentCollector {
    /// `injectors` are for the running processes. With none, the agent is made ready for a launch.
    pub fn start(
        options: AgentOptions,
        engine: Engine,
        kernel_follows_processes: bool,
        injectors: Vec<Injector>,
    ) -> Result<Self, Error> {
        let running = injectors.first().map(Injector::pid);
        let is_attached = running.is_some();
        let interposition = options.interposition();
        running.into_iter().try_for_each(attached::join_namespace_of)?;
        let files = match running {
            None => Some(install::install(&tracewright_agent::files(interposition))?),
            // Without these files an exec leaves the agent behind, and a warning names that program.
            Some(_) => install::install(tracewright_agent::AFTER_EXEC).ok(),
        };
        // The kernel's probes would have to follow the process with ptrace, which entering it needs.
        let engine = if is_attached { Engine::Agent } else { engine };
        let barrier = Barrier::new(is_attached);
        let timeline = Timeline::new();
        let preloads = &files.as_ref().map(install::Files::preloads).unwrap_or_default();
        let context = AgentContext {
            engine,
            kernel_follows_processes,
            timeline: &timeline,
            barrier,
            preloads,
        };
        let memory = AgentMemory::create(&options, &context)?;
        if is_attached {
            memory.segment.start_heartbeat()?;
        }

        let coverage = Coverage::new(Uses {
            tracepoints: !options.events.is_empty(),
            waits: interposition != Interposition::Minimal,
            timers: options.timers.is_some(),
            syscalls: !options.syscall_plans.is_empty(),
            heap: options.watches_heap,
            tasks: options.watches_tasks,
            is_attached,
        });
        let AgentOptions {
            settings,
            events,
            hooks,
            syscall_plans,
            watches_heap,
            watches_tasks,
            ..
        } = options;
        let channel = memory.segment.channel;
        let ids = running.map(InnerIds::of).unwrap_or_default();
        let types = Types::new(events);
        let hooks = memory.counters.map(|counters| {
            let kernel =
                Kernel::new(engine, settings.with_stacks, Waker(channel), memory.segment.id);
            let mut planner = Planner::new(hooks, types.rules().into(), kernel);
            planner.syscall_plans = syscall_plans;
            planner.hooks_allocators = watches_heap;
            planner.tasks = watches_tasks.then(hooks::TaskHooks::default);
            Hooks::new(planner, counters, ids.clone())
        });
        let mut decoder = MessageDecoder::new(types, hooks, timeline, kernel_follows_processes);
        decoder.coverage = Some(coverage);
        decoder.ids = ids.clone();
        Ok(Self {
            reader: Reader::new(channel, barrier, ids),
            memory,
            files: files.filter(|_| !is_attached),
            interposition,
            injectors,
            left_out: Vec::new(),
            programs: settings.programs,
            decoder,
        })
    }

    /// The table in which the agent counts acquisitions, if it watches locks or sleeps.
    pub fn locks(&self) -> Option<&'static Locks> {
        self.memory.locks
    }

    /// Drops what all other processes write.
    pub fn keep_only(&mut self, pids: &[u32]) {
        self.decoder.only_pids = Some(pids.into());
        self.decoder
            .hooks
            .iter_mut()
            .for_each(|hooks| hooks.counter_reader.only_pids = Some(pids.into()));
    }

    pub fn waker(&self) -> Waker {
        Waker(self.memory.segment.channel)
    }

    /// What the command needs in its environment.
    pub fn variables(&self, command: &Path) -> Vec<(&'static str, OsString)> {
        let Some(files) = &self.files else { return Vec::new() };
        environment::variables(command, files, self.memory.channel_variable())
    }

    /// Answers the agent's requests, and makes one pass over its messages.
    pub fn drain(&mut self, sink: &mut Sink) -> Pass {
        self.decoder.is_overwritten |= !self.memory.segment.is_intact();
        self.serve_execs(sink.writer);
        let MessageDecoder { types, hooks, .. } = &mut self.decoder;
        types.answer(
            self.memory.segment.channel.catalog(),
            hooks.as_mut().map(|hooks| &mut hooks.planner),
            sink.writer,
        );
        if let Some(hooks) = hooks {
            hooks.begin_pass(types, sink);
        }
        let pass = self.reader.drain(&mut self.decoder, sink);
        self.decoder.heap.end_pass(sink);
        if self
            .decoder
            .process_tracker
            .as_ref()
            .is_some_and(process_tracker::ProcessTracker::is_due)
            && !pass.is_backed_up
        {
            self.record_exits(None, sink);
        }
        pass
    }

    /// Without perf events, records the threads that have exited, including those of the process
    /// `ended`. Returns the time given to those exits.
    pub fn record_exits(&mut self, ended: Option<u32>, sink: &mut Sink) -> u64 {
        self.decoder
            .process_tracker
            .as_mut()
            .map_or_else(crate::clock::now, |it| it.record_exits(ended, sink))
    }

    /// Gives the processes that could not be reached. An agent that entered late stands in for no LTTng.
    fn switch_call_sites(&self, pids: &[u32]) -> Vec<(u32, std::io::Error)> {
        self.files
            .iter()
            .flat_map(|it| lttng::switch_call_sites(&self.memory.segment, it.agent(), pids))
            .collect()
    }

    /// No event before this time is still to come, unless its thread has stalled for a second.
    pub fn whole_until(&self) -> u64 {
        self.reader.whole_until
    }

    /// Takes every item that goes through the pipeline, in time order.
    pub fn observe(&mut self, item: &Item, converter: &mut Converter) {
        if let Item::Record(record) = item {
            self.probe_late(record, converter.writer());
            self.decoder.coverage.iter_mut().for_each(|coverage| coverage.observe(record));
        }
        if let Item::Study(study) = item {
            self.decoder.stacks.study(study, self.memory.segment.channel.rules(), converter);
        }
        let MessageDecoder { hooks, types, .. } = &mut self.decoder;
        hooks.iter_mut().for_each(|hooks| hooks.observe(item, types, converter));
    }

    /// If threads wait for the script: the count to give [`AgentCollector::serve`] once it has their hits.
    pub fn script_waits_begun(&self) -> Option<u32> {
        self.decoder.hooks.as_ref()?.script_waits.begun()
    }

    pub fn serve(&mut self, script_waits: u32) {
        if let Some(hooks) = &mut self.decoder.hooks {
            hooks.planner.options.binder().into_iter().for_each(ScriptBinder::await_script);
            hooks.script_waits.serve(script_waits);
        }
    }

    /// Whether any process still has the agent.
    pub fn has_processes(&self) -> bool {
        self.memory.segment.users() > 1
    }

    /// Writes the losses and the calls that so far have only been counted.
    pub fn write_counts(&mut self, sink: &mut Sink) {
        self.reader.write_losses(&mut self.decoder, sink.writer);
        let MessageDecoder { hooks, timeline, .. } = &mut self.decoder;
        hooks.iter_mut().for_each(|hooks| hooks.write_counts(true, timeline, sink));
    }

    /// For a file that begins at `time`: the timed calls whose entries have been written, and not their ends.
    pub fn open_calls(&mut self, time: u64) -> Vec<ContinuedCall> {
        let hooks = self.decoder.hooks.as_mut();
        hooks
            .map(|hooks| hooks.continued_calls(self.reader.writers.call_stacks(), time))
            .unwrap_or_default()
    }

    pub fn status(&mut self, sink: &mut Sink) -> Status {
        self.reader.write_losses(&mut self.decoder, sink.writer);
        let MessageDecoder { events, lost, types, .. } = &self.decoder;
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
        let reply =
            self.decoder.types.add_rule(rule, self.memory.segment.channel.catalog(), writer);
        if !self.decoder.types.has_lttng_event(&pattern.into()) {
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
        self.decoder.types.disarm_triggers();
    }

    /// Turns everything off, and lets go of threads that wait for room.
    pub fn close(&mut self, pids: &[u32], writer: &mut Writer) {
        self.memory.segment.close();
        self.decoder.hooks.iter().for_each(|hooks| hooks.script_waits.release_all());
        if self.decoder.types.has_lttng_event(&"*".into()) {
            // A call site that cannot be reached stays on, and its probe sees the switch.
            self.switch_call_sites(pids);
        }
        self.leave(writer);
    }

    pub fn finish(mut self, sink: &mut Sink, time: u64) -> Option<AbandonedSegments> {
        self.reader.write_losses(&mut self.decoder, sink.writer);
        self.reader.settle_calls(&mut self.decoder, time, true, sink);
        let hooks = self.decoder.hooks.take();
        let times_calls =
            hooks.as_ref().is_some_and(|it| it.planner.options.has(ProbeAction::Time));
        let coverage = self
            .decoder
            .coverage
            .take()
            .map(|it| it.into_warnings(time, hooks.as_ref().map(|hooks| &hooks.planner)));
        let detoured = hooks.as_ref().filter(|_| self.memory.locks.is_some()).and_then(|it| {
            it.planner.through_the_agent(
                tracewright_agent::files(self.interposition)[tracewright_agent::AGENT].1,
            )
        });
        detoured.into_iter().for_each(|warning| sink.writer.warn(warning));
        hooks.into_iter().for_each(|hooks| hooks.finish(sink));
        let writer = &mut *sink.writer;
        let header = self.memory.segment.channel.header();
        if !self.decoder.is_overwritten {
            header_warnings::warnings(header).for_each(|warning| writer.warn(warning));
        }
        if times_calls && header.waits.load(Relaxed) > 0 && !self.decoder.is_overwritten {
            let message = "the program had to wait for the recorder, which lengthened the calls that were under way";
            writer.warn(Diagnostic::new(
                message,
                "trust percentiles over totals, or hook fewer calls",
            ));
        }
        self.decoder
            .into_warnings(coverage.unwrap_or_default())
            .into_iter()
            .for_each(|warning| writer.warn(warning));
        (!self.injectors.is_empty()).then_some(AbandonedSegments(self.memory.all))
    }
}
