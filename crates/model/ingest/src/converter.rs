//! Takes input records in time order, and writes the recording.

use crate::modules::Modules;
use crate::processes::{Process, Processes};
use crate::python::Interpreter;
use crate::stacks::{StackBuilder, StackEditor};
use crate::{
    CgroupId, InputRecord, KernelSymbols, Kind, LiveHost, Mapping, ModuleFile, Sample,
    SampledEvent, StackedEvent, UserState,
};
use rustc_hash::FxHashMap;
use std::sync::Arc;
use tracewright_abi::{Arch, RuntimeAddress};
use tracewright_channel::rules::{Key, Rule};
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::{
    Body, Definitions, Frame, FrameId, Name, Record, Recording, StackEnd, StackId, TaskStep,
    Thread, Writer,
};
use tracewright_schema::Values;

/// Turns input records, given in time order, into a recording.
pub struct Converter {
    writer: Writer,
    processes: Processes,
    modules: Modules,
    stacks: StackBuilder,
    sampled_time: u64,
    cgroup_paths: FxHashMap<CgroupId, Option<String>>,
    /// Whether every thread is introduced before its samples. One that is unknown has then exited.
    knows_all_threads: bool,
}

impl Converter {
    /// Starts a conversion.
    pub fn new(mut writer: Writer, arch: Arch, kernel_symbols: KernelSymbols) -> Self {
        Self {
            modules: Modules::new(&mut writer, kernel_symbols),
            writer,
            processes: Processes::default(),
            stacks: StackBuilder::new(arch),
            sampled_time: 0,
            cgroup_paths: FxHashMap::default(),
            knows_all_threads: false,
        }
    }

    /// Says that the processes are running on this machine now, and may be looked at.
    pub fn go_live(&mut self, host: LiveHost) {
        self.modules.host = Some(host);
    }

    /// Has each thread that names frames call `prepare` first.
    pub fn start_naming_threads_with(&mut self, prepare: fn()) {
        self.modules.naming.prepare = Some(prepare);
    }

    /// Gives the time of the stacks that are unwound next, by which generated code is named.
    #[inline]
    pub fn set_time(&mut self, time: u64) {
        self.modules.time = time;
    }

    /// The writer, for records that need no conversion.
    pub fn writer(&mut self) -> &mut Writer {
        &mut self.writer
    }

    /// The writer together with the modules, for defining frames.
    pub fn writer_and_modules(&mut self) -> (&mut Writer, &mut Modules) {
        (&mut self.writer, &mut self.modules)
    }

    /// The sum of the samples' weights so far.
    pub fn sampled_time(&self) -> u64 {
        self.sampled_time
    }

    /// The pids of the live processes, other than those of another pid namespace.
    pub fn live_pids(&self) -> Vec<u32> {
        self.processes.live_pids()
    }

    /// The file that has code at that address now, and its ELF address there.
    pub fn locate(&self, pid: u32, address: RuntimeAddress) -> Option<(Arc<ModuleFile>, u64)> {
        let region = self.processes.known(pid)?.space.region_at(address)?;
        Some((region.file.clone()?, region.bias.to_elf(address).0))
    }

    /// Whether the code at that address is the agent's own.
    #[inline]
    pub fn is_in_agent(&self, pid: u32, address: RuntimeAddress) -> bool {
        let module = || Some(self.processes.known(pid)?.space.region_at(address)?.module);
        self.modules.agent.is_some() && module() == self.modules.agent
    }

    /// Whether the process has been seen, and has not exited.
    pub fn is_live(&self, pid: u32) -> bool {
        self.processes.known(pid).is_some()
    }

    /// Unwinds a stack. Its registers are those after a call if `follows_call`, and otherwise those
    /// of a sample. `edit` may change its frames, which have none of the agent's.
    pub fn stack(
        &mut self,
        pid: u32,
        user: &UserState,
        follows_call: bool,
        edit: impl FnOnce(&mut StackEditor),
    ) -> StackId {
        let Self { writer, processes, modules, stacks, .. } = self;
        let Some(process) = processes.known(pid) else {
            return StackId::empty(StackEnd::UnmappedCode);
        };
        stacks.build_edited(user, follows_call, process, modules, writer, edit)
    }

    /// Unwinds the stack of an event. The arguments are as in [`StackedEvent`].
    pub fn event_stack(
        &mut self,
        pid: u32,
        user: &UserState,
        call_site: Option<RuntimeAddress>,
    ) -> StackId {
        let Self { writer, processes, modules, stacks, .. } = self;
        match processes.known(pid) {
            Some(process) => stacks.build_from_call(user, call_site, process, modules, writer),
            None => StackId::empty(StackEnd::UnmappedCode),
        }
    }

    /// Returns the stack of a walk's frames, or `None` if it has used a rule for code that is no longer
    /// there.
    pub fn walked_stack(&mut self, pid: u32, user: &UserState) -> Option<StackId> {
        let Self { writer, processes, modules, stacks, .. } = self;
        stacks.build_walked(user, processes.known(pid)?, modules, writer)
    }

    /// Returns the rules by which a stack that was copied can be walked, or `None` if no rules can do
    /// that. `follows_call` is false for the registers at a probed instruction, or at a switch.
    pub fn rules(
        &mut self,
        pid: u32,
        user: &UserState,
        follows_call: bool,
    ) -> Option<Vec<(Key, Rule)>> {
        let Self { writer, processes, modules, stacks, .. } = self;
        stacks.rules(user, follows_call, processes.known(pid)?, modules, writer)
    }

    /// A frame that will be named after the global at that address, if it lies in a module.
    pub fn variable_at(&mut self, pid: u32, address: RuntimeAddress) -> Option<FrameId> {
        let region = self.processes.known(pid)?.space.region_with_data_at(address)?;
        let address = region.bias.to_elf(address).0;
        let frame = Frame::new(region.module, address, false);
        Some(self.modules.frame(&mut self.writer, frame))
    }

    /// A frame that is named `GIL`, if the address is in the state of the process's CPython. The only
    /// condition variables there are those of its global lock.
    pub fn gil_at(&mut self, pid: u32, address: RuntimeAddress) -> Option<FrameId> {
        let interpreter = self.processes.known(pid)?.interpreter.as_ref()?;
        let runtime = &interpreter.cpython().runtime;
        runtime.contains(&interpreter.bias.to_elf(address).0).then_some(())?;
        let frame = Frame::new(interpreter.module, runtime.start, false);
        let name = Name { function: "GIL".into(), ..Name::default() };
        Some(self.modules.frame_named(&mut self.writer, frame, name))
    }

    /// The recording's definitions so far, with the names of the frames that `wanted` picks.
    pub fn outline(&mut self, wanted: impl FnOnce(&Definitions) -> Vec<FrameId>) -> Recording {
        let mut outline = Recording::default();
        outline.definitions = self.writer.definitions();
        let frames =
            wanted(&outline.definitions).into_iter().map(|id| (id, *outline.definitions.frame(id)));
        for (id, names) in self.modules.names_now(frames.collect()) {
            outline.names.set(id, outline.definitions.frame(id).module, &names);
        }
        outline
    }

    /// [`Converter::finish`] will be told how this process ended.
    pub fn expect_status(&mut self, pid: u32) {
        self.processes.expect_status(pid);
    }

    /// Converts the next record.
    pub fn take(&mut self, InputRecord { time, thread, kind }: InputRecord) {
        self.set_time(time);
        let Self { writer, processes, .. } = self;
        match kind {
            Kind::PythonCodes(codes) => self.stacks.python.define(thread.pid, codes),
            Kind::Sample(mut sample) => {
                let Sample { weight, counted, .. } = *sample;
                sample.cgroup.into_iter().for_each(|id| self.enter_cgroup(time, thread, id));
                let stack = self.sampled_stack(thread, &mut sample);
                self.sampled_time = self.sampled_time.saturating_add(weight);
                self.writer.record(&Record {
                    time,
                    thread,
                    body: Body::Sample { stack, weight, counted },
                });
            }
            Kind::SampledEvent(event) => {
                let SampledEvent { event_type, words, data, has_stack, mut sample } = *event;
                sample.cgroup.into_iter().for_each(|id| self.enter_cgroup(time, thread, id));
                let stack = has_stack.then(|| self.sampled_stack(thread, &mut sample));
                let values = Values { words: &words, data: &data };
                self.writer.record(&Record {
                    time,
                    thread,
                    body: Body::Event { event_type, values, stack },
                });
            }
            Kind::InCgroup(id) => self.enter_cgroup(time, thread, id),
            Kind::CgroupPath { id, path } => self.name_cgroup(id, Some(path)),
            Kind::Event(event) => {
                let StackedEvent { event_type, words, data, user, call_site } = *event;
                let stack = Some(self.event_stack(thread.pid, &user, call_site));
                let values = Values { words: &words, data: &data };
                self.writer.record(&Record {
                    time,
                    thread,
                    body: Body::Event { event_type, values, stack },
                });
            }
            Kind::Spawn { number, user } => {
                let stack = self.event_stack(thread.pid, &user, None);
                let body = Body::Task(TaskStep::Spawn { number, stack });
                self.writer.record(&Record { time, thread, body });
            }
            // Only their sources' stages make records of these.
            Kind::Switch(_) | Kind::Woken { .. } | Kind::SwitchStack(_) | Kind::Tracepoint(_) => {}
            Kind::Unmap(address) => processes.unmap(writer, time, thread, address),
            Kind::Planted(planted) => _ = processes.detours(thread.pid).map(|it| it.plant(planted)),
            Kind::Thunk { address, return_address } => {
                _ = processes.detours(thread.pid).map(|it| it.add_thunk(address, return_address));
            }
            Kind::Map(mapping) => self.map(time, thread, *mapping),
            Kind::Fork { parent } => processes.fork(writer, time, thread, parent),
            Kind::Exec { comm } => {
                processes.exec(writer, time, thread.pid, comm);
                self.modules.end_program(thread.pid);
            }
            Kind::Arguments { bytes, read_by } => processes.arguments(thread.pid, bytes, read_by),
            Kind::Attach { parent_pid, comm, arguments } => {
                processes.attach(time, thread.pid, parent_pid, comm, arguments);
            }
            Kind::Rename { comm } => {
                processes.of(thread);
                writer.record(&Record { time, thread, body: Body::Rename { comm: &comm } });
            }
            Kind::Exit => self.exit(time, thread),
            Kind::Lost { count, source, duration } => {
                writer.record(&Record {
                    time,
                    thread,
                    body: Body::Lost { count, source, duration },
                });
            }
            Kind::Throttled => writer.warn(Diagnostic::new(
                "the kernel throttled sampling, so part of the run has no samples",
                "lower -F or raise -c, or raise the sysctl kernel.perf_event_max_sample_rate",
            )),
        }
    }

    fn map(&mut self, time: u64, thread: Thread, mapping: Mapping) {
        let Self { writer, processes, modules, .. } = self;
        let process = processes.of(thread);
        let Some(region) = modules.region(writer, process, mapping) else { return };
        if process.interpreter.is_none() && modules.host.is_some() {
            process.interpreter = Interpreter::in_region(&region);
        }
        processes.map(writer, time, thread, region);
    }

    fn exit(&mut self, time: u64, thread: Thread) {
        self.processes.exit(&mut self.writer, time, thread);
        if !self.is_live(thread.pid) {
            self.modules.end_program(thread.pid);
            self.stacks.python.forget_process(thread.pid);
        }
    }

    fn sampled_stack(&mut self, thread: Thread, sample: &mut Sample) -> StackId {
        let Self { writer, processes, modules, stacks, .. } = self;
        let process = match self.knows_all_threads {
            true => processes.known_mut(thread.pid),
            false => Some(processes.of(thread)),
        };
        match process {
            Some(process) => stacks.build(sample, process, modules, writer),
            None => stacks.build(sample, &mut Process::default(), modules, writer),
        }
    }

    fn enter_cgroup(&mut self, time: u64, thread: Thread, id: CgroupId) {
        if self.processes.enter_cgroup(thread, id) {
            self.write_cgroup(time, thread, id);
        }
    }

    fn write_cgroup(&mut self, time: u64, thread: Thread, id: CgroupId) {
        let unnamed = || format!("[cgroup {}]", id.0);
        let path = &self.cgroup_paths.get(&id).cloned().flatten().unwrap_or_else(unnamed);
        self.writer.record(&Record { time, thread, body: Body::Cgroup { path } });
    }

    /// Gives a cgroup's path, or says that it cannot be found.
    pub fn name_cgroup(&mut self, id: CgroupId, path: Option<String>) {
        self.cgroup_paths.insert(id, path);
    }

    /// Whether either has been done for it.
    pub fn has_met_cgroup(&self, id: CgroupId) -> bool {
        self.cgroup_paths.contains_key(&id)
    }

    /// Says again which cgroup each live thread is in, for a new file of a rotation.
    pub fn repeat_cgroups(&mut self, time: u64) {
        for (thread, id) in Vec::from_iter(self.processes.cgroups()) {
            self.write_cgroup(time, thread, id);
        }
    }

    /// From now on, a sample introduces no thread. Events on a CPU go on sampling one after its exit.
    pub fn expect_all_threads(&mut self) {
        self.knows_all_threads = true;
    }

    /// Ends a process whose threads' exits will not be seen.
    pub fn end_process(&mut self, time: u64, pid: u32) {
        for tid in self.processes.threads(pid) {
            self.exit(time, Thread { pid, tid });
        }
    }

    /// Why the stack would end, if it were unwound.
    pub fn stack_end(&mut self, pid: u32, user: &UserState) -> StackEnd {
        let Self { processes, modules, stacks, .. } = self;
        processes.known(pid).map_or(StackEnd::UnmappedCode, |it| stacks.end_of(user, it, modules))
    }

    /// Puts what is known so far in the file, so that it survives the recorder. An exec from before
    /// `settled` waits no longer for its program and arguments to become known.
    pub fn flush(&mut self, settled: u64, wait_for_names: bool) {
        self.processes.flush_execs(&mut self.writer, settled);
        self.modules.write_names(&mut self.writer, wait_for_names);
        self.writer.flush();
    }

    /// Waits for the last names, and gives the writer back.
    pub fn finish(mut self, launched_status: Option<u32>) -> Writer {
        self.processes.finish(&mut self.writer, launched_status);
        self.stacks.python.finish(&mut self.writer);
        self.writer.flush();
        self.modules.finish(&mut self.writer);
        self.writer
    }
}
