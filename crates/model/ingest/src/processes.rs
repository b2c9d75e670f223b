//! Follows processes from fork to exit, and writes their part of the timeline.

use crate::CgroupId;
use crate::address_space::{AddressSpace, Region};
use crate::detours::Detours;
use crate::live_memory::LiveMemory;
use crate::python::Interpreter;
use rustc_hash::FxHashMap;
use std::cell::OnceCell;
use std::rc::Rc;
use tracewright_abi::RuntimeAddress;
use tracewright_recording::{Body, ModuleId, Program, Record, Thread, Writer};

/// The kernel announces an exec before its program or its arguments are known.
struct PendingExec {
    time: u64,
    comm: String,
    executable: Option<ModuleId>,
    /// With the time by which they had been read.
    arguments: Option<(Vec<u8>, u64)>,
    cause: Cause,
}

/// How the recorder came to know of a program.
#[derive(Clone, Copy)]
enum Cause {
    Exec,
    /// The process was already running.
    Attach {
        parent_pid: Option<u32>,
    },
}

impl PendingExec {
    fn write(&self, writer: &mut Writer, pid: u32) {
        let arguments = self.arguments.as_ref().map(|(bytes, _)| bytes.as_slice());
        let program = Program { comm: &self.comm, executable: self.executable, arguments };
        if let Some(executable) = self.executable {
            let first = arguments.and_then(|bytes| bytes.split(|&byte| byte == 0).next());
            let name = first.map_or(self.comm.as_str().into(), String::from_utf8_lossy);
            writer.add_module_alias(executable, &name);
        }
        let body = match self.cause {
            Cause::Attach { parent_pid } => Body::Attach { parent_pid, program },
            Cause::Exec => Body::Exec(program),
        };
        writer.record(&Record { time: self.time, thread: Thread::main_of(pid), body });
    }
}

#[derive(Default)]
pub struct Process {
    pub pid: u32,
    /// When it began to run its program, if that was seen.
    pub born: Option<u64>,
    /// The first CPython that it has mapped, to which the loader binds any other's code.
    pub interpreter: Option<Interpreter>,
    /// It is opened when a stack is first cut short.
    pub memory: OnceCell<Option<LiveMemory>>,
    /// Shared with the parent until either maps something.
    pub space: Rc<AddressSpace>,
    pub detours: Rc<Detours>,
    /// False from an exec until the new program is seen to run.
    pub has_run: bool,
    /// The first file that was mapped.
    program: Option<ModuleId>,
    /// Each live thread, with the cgroup that the recording has last given for it.
    threads: FxHashMap<u32, Option<CgroupId>>,
    pending_exec: Option<PendingExec>,
}

#[derive(Default)]
pub struct Processes {
    live: FxHashMap<u32, Process>,
    /// The recorder's own child, and when it ended: its exit waits for its status.
    launched: Option<(u32, Option<u64>)>,
}

impl Processes {
    pub fn of(&mut self, thread: Thread) -> &mut Process {
        let running = || Process { pid: thread.pid, has_run: true, ..Process::default() };
        let process = self.live.entry(thread.pid).or_insert_with(running);
        process.threads.entry(thread.tid).or_default();
        process
    }

    pub fn known_mut(&mut self, pid: u32) -> Option<&mut Process> {
        self.live.get_mut(&pid)
    }

    /// Notes a thread's cgroup, and says whether that is news.
    pub fn enter_cgroup(&mut self, thread: Thread, id: CgroupId) -> bool {
        let known = self.known_mut(thread.pid).and_then(|it| it.threads.get_mut(&thread.tid));
        known.is_none_or(|cgroup| cgroup.replace(id) != Some(id))
    }

    /// Each live thread whose cgroup is known.
    pub fn cgroups(&self) -> impl Iterator<Item = (Thread, CgroupId)> {
        self.live.iter().flat_map(|(&pid, process)| {
            process.threads.iter().filter_map(move |(&tid, &id)| Some((Thread { pid, tid }, id?)))
        })
    }

    pub fn threads(&self, pid: u32) -> Vec<u32> {
        self.known(pid).into_iter().flat_map(|process| process.threads.keys().copied()).collect()
    }

    pub fn known(&self, pid: u32) -> Option<&Process> {
        self.live.get(&pid)
    }

    pub fn detours(&mut self, pid: u32) -> Option<&mut Detours> {
        self.live.get_mut(&pid).map(|process| Rc::make_mut(&mut process.detours))
    }

    /// A pid of another namespace comes with a name and nothing else, and may be another process here.
    pub fn live_pids(&self) -> Vec<u32> {
        let is_ours =
            |process: &Process| process.program.is_some() || process.pending_exec.is_some();
        self.live.iter().filter(|(_, process)| is_ours(process)).map(|(&pid, _)| pid).collect()
    }

    pub fn fork(&mut self, writer: &mut Writer, time: u64, thread: Thread, parent: Thread) {
        if thread.pid != parent.pid {
            let unknown = Process::default();
            let from = self.live.get(&parent.pid).unwrap_or(&unknown);
            let child = Process {
                pid: thread.pid,
                born: Some(time),
                space: from.space.clone(),
                detours: from.detours.clone(),
                program: from.program,
                interpreter: from.interpreter.clone(),
                has_run: true,
                ..Process::default()
            };
            self.live.insert(thread.pid, child);
        }
        // A reader takes it to be in its parent's cgroup.
        let cgroup = self.known(parent.pid).and_then(|it| *it.threads.get(&parent.tid)?);
        self.of(thread).threads.insert(thread.tid, cgroup);
        writer.record(&Record { time, thread, body: Body::Fork { parent } });
    }

    pub fn exec(&mut self, writer: &mut Writer, time: u64, pid: u32, comm: String) {
        if let Some(mut earlier) = self.live.remove(&pid).and_then(|process| process.pending_exec) {
            // A read that overlapped this exec may have seen either program's arguments.
            earlier.arguments.take_if(|(_, read_by)| *read_by >= time);
            earlier.write(writer, pid);
        }
        let process = self.of(Thread::main_of(pid));
        process.has_run = false;
        process.born = Some(time);
        process.pending_exec =
            Some(PendingExec { time, comm, executable: None, arguments: None, cause: Cause::Exec });
    }

    pub fn attach(
        &mut self,
        time: u64,
        pid: u32,
        parent_pid: Option<u32>,
        comm: String,
        arguments: Option<Vec<u8>>,
    ) {
        let arguments = arguments.map(|bytes| (bytes, 0));
        let cause = Cause::Attach { parent_pid };
        self.of(Thread::main_of(pid)).pending_exec =
            Some(PendingExec { time, comm, executable: None, arguments, cause });
    }

    pub fn arguments(&mut self, pid: u32, bytes: Vec<u8>, read_by: u64) {
        if let Some(pending_exec) =
            self.live.get_mut(&pid).and_then(|found| found.pending_exec.as_mut())
        {
            pending_exec.arguments.get_or_insert((bytes, read_by));
        }
    }

    pub fn map(&mut self, writer: &mut Writer, time: u64, thread: Thread, region: Region) {
        let process = self.of(thread);
        let is_generated = region.generated.is_some();
        if !is_generated && !process.space.holds(region.module, region.bias) {
            if let Some(pending_exec) = &mut process.pending_exec {
                pending_exec.executable.get_or_insert(region.module);
            }
            let body = Body::Load { module: region.module, start: region.start };
            writer.record(&Record { time, thread, body });
        }
        let space = Rc::make_mut(&mut process.space);
        if is_generated {
            // A program is never unloaded. It has copied its code, as is done to get huge pages. The files
            // that `perf inject --jit` makes stand for generated code, whose page was only protected anew.
            let is_from_perf_inject =
                |old: &Region| old.file.as_ref().is_some_and(|it| it.is_from_perf_inject());
            let stays =
                |old: &Region| Some(old.module) == process.program || is_from_perf_inject(old);
            space.insert_preserving(region, stays);
        } else {
            process.program.get_or_insert(region.module);
            space.insert(region);
        }
    }

    pub fn unmap(
        &mut self,
        writer: &mut Writer,
        time: u64,
        thread: Thread,
        address: RuntimeAddress,
    ) {
        let Some(process) = self.live.get_mut(&thread.pid) else { return };
        if let Some(&Region { module, bias, start, .. }) = process.space.region_at(address) {
            Rc::make_mut(&mut process.space).remove(module, bias);
            Rc::make_mut(&mut process.detours).unload(bias);
            process.interpreter.take_if(|interpreter| interpreter.module == module);
            writer.record(&Record { time, thread, body: Body::Unload { module, start } });
        }
    }

    pub fn exit(&mut self, writer: &mut Writer, time: u64, thread: Thread) {
        let Some(process) = self.live.get_mut(&thread.pid) else { return };
        process.threads.remove(&thread.tid);
        let was_last = process.threads.is_empty();
        if !(was_last && thread.is_main()) {
            writer.record(&Record { time, thread, body: Body::ThreadExit });
        }
        if was_last {
            process
                .pending_exec
                .iter()
                .for_each(|pending_exec| pending_exec.write(writer, thread.pid));
            self.live.remove(&thread.pid);
            match &mut self.launched {
                Some((pid, ended @ None)) if *pid == thread.pid => *ended = Some(time),
                _ => write_exit(writer, time, thread.pid, None),
            }
        }
    }

    pub fn expect_status(&mut self, pid: u32) {
        self.launched = Some((pid, None));
    }

    /// Writes the execs announced before `time`, with whatever is known of them by now.
    pub fn flush_execs(&mut self, writer: &mut Writer, time: u64) {
        for (&pid, process) in &mut self.live {
            if let Some(pending_exec) =
                process.pending_exec.take_if(|pending_exec| pending_exec.time < time)
            {
                pending_exec.write(writer, pid);
            }
        }
    }

    pub fn finish(mut self, writer: &mut Writer, status: Option<u32>) {
        self.flush_execs(writer, u64::MAX);
        if let Some((pid, Some(time))) = self.launched {
            write_exit(writer, time, pid, status);
        }
    }
}

fn write_exit(writer: &mut Writer, time: u64, pid: u32, status: Option<u32>) {
    writer.record(&Record { time, thread: Thread::main_of(pid), body: Body::Exit { status } });
}
