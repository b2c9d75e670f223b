//! Loads the agent into one running process, and has it connect, begin and leave.

use super::image::{AGENT_NAME, journal_of};
use super::journal::JournalEditor;
use super::layout::ProcessLayout;
use super::memory::RemoteMemory;
use super::refusal::{self, AttachRefusal};
use super::remote_call::{LibcFunctions, RemoteCall};
use super::sandbox::check_sandbox;
use super::suitability::{self, Suitability};
use super::tracee::{Tracee, stop_in_turn};
use crate::Error;
use crate::agent::has_our_segment;
use crate::mapped::MappedFiles;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;
use std::io;
use std::time::{Duration, Instant};
use tracewright_channel::attach::{InjectedCall, outcome, task};
use tracewright_ingest::Planted;
use tracewright_kernel::procfs::{self, Status};
use tracewright_sort::SharedSort;
use tracewright_unwind::Unwinder;

/// How long to look for a thread that can call the agent.
const SEARCH_TIMEOUT: Duration = Duration::from_secs(5);

/// Injects the agent into one process. It holds a lock that keeps other recorders from doing so.
pub struct Injector {
    pid: u32,
    memory: RemoteMemory,
    files: MappedFiles,
    libc_functions: LibcFunctions,
    /// The agent's arguments and results, as the last call has left them.
    request: InjectedCall,
    /// The last system call that each thread was seen asleep in, other than `restart_syscall`.
    sleep_syscalls: FxHashMap<u32, u64>,
    is_connected: bool,
    /// How long to look for a thread that can call the agent.
    search_timeout: Duration,
}

/// A thread that could call the agent. The best one sorts first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    is_parent: bool,
    suitability: Suitability,
    tid: Reverse<u32>,
}

/// Whether the agent could be injected into the process that has this pid or thread id.
pub fn can_inject(pid: u32) -> bool {
    Injector::open(Status::of(pid).map_or(pid, |status| status.pid)).is_ok()
}

fn already_recorded(pid: u32) -> Error {
    let advice =
        format!("end that recording with `tracewright control {pid} stop`, or only sample it");
    Error::refused(format!("another recorder has the agent in process {pid}"), advice)
}

/// A C string that fills its array: `text`, then `filler`, and a NUL as the last byte.
fn padded<const N: usize>(text: &str, filler: u8) -> [u8; N] {
    std::array::from_fn(
        |at| if at == N - 1 { 0 } else { *text.as_bytes().get(at).unwrap_or(&filler) },
    )
}

impl Injector {
    /// Checks that the agent can be injected, and locks the process. Nothing in it is changed or
    /// stopped.
    pub fn open(pid: u32) -> Result<Self, AttachRefusal> {
        let memory = RemoteMemory(refusal::open_memory(pid)?);
        let mut files = MappedFiles::default();
        if procfs::is_valgrind(pid) {
            return Err(AttachRefusal::Unsupported("it runs under Valgrind".into()));
        }
        let layout = ProcessLayout::of(pid, &mut files)?;
        check_sandbox(pid)?;
        memory.0.try_lock().map_err(|_| already_recorded(pid))?;
        let name: [u8; 48] = padded(&AGENT_NAME, 0);
        let request = InjectedCall {
            dlopen: layout.in_libc("dlopen")?,
            dlsym: layout.in_libc("dlsym")?,
            dlerror: layout.in_libc("dlerror")?,
            errno_location: layout.in_libc("__errno_location")?,
            name: [0, 1].map(|half| name.as_chunks().0[half]),
            // The loader knows a library by its path, and no program would have used this one.
            path: padded("/proc/thread-self/fd", b'/'),
            pid: pid.into(),
            page_size: layout.auxiliary(libc::AT_PAGESZ),
            vdso: layout.auxiliary(libc::AT_SYSINFO_EHDR),
            segments: [libc::AT_PHDR, libc::AT_PHNUM].map(|key| layout.auxiliary(key)),
            ..InjectedCall::default()
        };
        let libc_functions =
            LibcFunctions { restorer: layout.restorer()?, mmap: layout.in_libc("mmap")? };
        Ok(Self {
            pid,
            memory,
            files,
            libc_functions,
            request,
            sleep_syscalls: FxHashMap::default(),
            is_connected: false,
            search_timeout: SEARCH_TIMEOUT,
        })
    }

    /// Like [`Self::open`], but with a shorter search for a thread: there may be many descendants,
    /// and the recording waits for each in turn.
    pub fn open_descendant(pid: u32) -> Result<Self, AttachRefusal> {
        let mut injector = Self::open(pid)?;
        injector.search_timeout = Duration::from_secs(1);
        Ok(injector)
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// Returns `None` if the process has not loaded the agent.
    fn editor(&self) -> Option<JournalEditor<'_>> {
        Some(JournalEditor { pid: self.pid, memory: &self.memory, journal: journal_of(self.pid)? })
    }

    /// Loads the agent if need be, and has it join the channel in the System V segment `segment`.
    /// The agent sends its questions there, and does not wait for the answers.
    pub fn connect(&mut self, segment: i32, key: u64) -> Result<(), Error> {
        match self.editor() {
            Some(editor) if editor.has_recorder()? => return Err(already_recorded(self.pid)),
            Some(editor) => editor.undo()?,
            None => {}
        }
        self.request.segment = segment as u64;
        self.request.key = key;
        self.call_agent(task::CONNECT)?;
        self.is_connected = true;
        Ok(())
    }

    /// Has the agent act on the answers. Returns whether it will see modules that are loaded later.
    pub fn begin(&mut self) -> Result<bool, Error> {
        self.call_agent(task::BEGIN).map(|ended| ended == outcome::DONE)
    }

    /// Judges a stopped thread, and notes what a later call needs to know about it.
    fn assess(
        &mut self,
        tracee: &Tracee,
        layout: &ProcessLayout,
        unwinder: &mut Unwinder,
    ) -> Result<Suitability, Error> {
        if tracee.is_suspended {
            return Err(Error::refused(
                format!("process {} is stopped", self.pid),
                "send it SIGCONT first",
            ));
        } else if tracee.is_asleep()
            && tracee.registers.orig_rax as i64 != libc::SYS_restart_syscall
        {
            self.sleep_syscalls.insert(tracee.tid, tracee.registers.orig_rax);
        }
        if tracee.tid == self.pid {
            self.request.first_thread_pointer = tracee.registers.fs_base;
        }
        Ok(suitability::assess(tracee, &self.memory, layout, unwinder))
    }

    /// Stops each thread in turn, and returns those that could call the agent, the best first.
    fn candidates(
        &mut self,
        layout: &ProcessLayout,
        unwinder: &mut Unwinder,
    ) -> Result<Vec<Candidate>, Error> {
        let mut found = Vec::new();
        for tracee in stop_in_turn(self.pid, procfs::threads(self.pid))? {
            let tracee = tracee?;
            match self.assess(&tracee, layout, unwinder)? {
                Suitability::BlocksAll => return Ok(Vec::new()),
                Suitability::Unsafe => {}
                suitability => found.push(Candidate {
                    is_parent: tracee.is_parent,
                    suitability,
                    tid: Reverse(tracee.tid),
                }),
            }
        }
        found.shared_sort();
        Ok(found)
    }

    /// Stops a candidate for the call. Returns `None` if it is no longer suitable, or has become a
    /// parent.
    fn stop_again(
        &mut self,
        candidate: Candidate,
        layout: &ProcessLayout,
        unwinder: &mut Unwinder,
    ) -> Result<Option<Tracee>, Error> {
        let Candidate { is_parent, tid: Reverse(tid), .. } = candidate;
        let is_other = |it: &Tracee| it.tid != tid || (it.is_parent && !is_parent);
        let found = stop_in_turn(self.pid, vec![tid])?.find(|it| !it.as_ref().is_ok_and(is_other));
        let Some(tracee) = found.transpose()? else { return Ok(None) };
        let suitability = self.assess(&tracee, layout, unwinder)?;
        Ok(matches!(suitability, Suitability::Asleep | Suitability::Running).then_some(tracee))
    }

    /// Has a thread of the process run one of the agent's tasks, and returns the outcome's code.
    fn call_agent(&mut self, task: u64) -> Result<u64, Error> {
        let pid = self.pid;
        let start = Instant::now();
        let mut unwinder = Unwinder::new();
        let unsupported = |cause: &dyn std::fmt::Display| {
            AttachRefusal::Unsupported(cause.to_string()).into_error(pid)
        };
        while start.elapsed() < self.search_timeout {
            let layout =
                ProcessLayout::of(pid, &mut self.files).map_err(|it| it.into_error(pid))?;
            for candidate in self.candidates(&layout, &mut unwinder)? {
                let Some(tracee) = self.stop_again(candidate, &layout, &mut unwinder)? else {
                    continue;
                };
                // The process may have gone on to another program since it was looked at.
                self.memory
                    .read_value::<u8>(self.libc_functions.restorer)
                    .ok_or_else(|| refusal::process_gone(pid))?;
                let base = layout.agent().unwrap_or(0);
                let sleep_syscall = self.sleep_syscalls.get(&tracee.tid).copied();
                let call = match RemoteCall::new(
                    tracee,
                    &self.memory,
                    self.libc_functions.restorer,
                    sleep_syscall,
                ) {
                    Err(cause)
                        if matches!(cause.raw_os_error(), Some(libc::EFAULT | libc::ESRCH)) =>
                    {
                        continue;
                    }
                    other => other.map_err(|it| unsupported(&it))?,
                };
                self.request = call
                    .run(InjectedCall { task, base, ..self.request }, self.libc_functions)
                    .map_err(|it| unsupported(&it))?;
                return match self.request.outcome {
                    ended @ (outcome::DONE | outcome::DONE_WITHOUT_LOADER_HOOK) => {
                        match self.editor() {
                            Some(editor) if editor.has_recorder()? => Ok(ended),
                            _ => Err(unsupported(&"the agent did not start there")),
                        }
                    }
                    outcome::HAS_RECORDER => Err(already_recorded(pid)),
                    _ => Err(unsupported(&self.failure())),
                };
            }
            std::thread::sleep(Duration::from_millis(1) + start.elapsed() / 200);
        }
        Err(unsupported(&format!(
            "for {} s, no thread was seen to be outside the loader, the allocator and the rest of libc",
            self.search_timeout.as_secs()
        )))
    }

    /// Explains why the last call has failed.
    fn failure(&self) -> String {
        let InjectedCall { outcome, detail, .. } = self.request;
        match outcome {
            outcome::NO_FILE => {
                format!("it cannot make a memfd: {}", io::Error::from_raw_os_error(detail as i32))
            }
            outcome::NOT_LOADED => {
                let text = self.memory.read_array::<u8>(detail, 256);
                let text = text.split(|&byte| byte == 0).next().unwrap_or_default();
                format!("its loader says `{}`", String::from_utf8_lossy(text))
            }
            outcome::NO_CHANNEL => "it cannot attach our shared memory".into(),
            _ => "it has no memory to spare".into(),
        }
    }

    /// Does `work` in the process, and in each that it has forked since, until no new one turns up.
    /// Returns the failures in those that still have the agent.
    fn for_each_process(
        &self,
        segment: i32,
        work: impl Fn(&JournalEditor) -> Result<(), Error>,
    ) -> Vec<Error> {
        let open_and_work = |pid| {
            let memory = RemoteMemory(refusal::open_memory(pid)?);
            journal_of(pid)
                .map_or(Ok(()), |journal| work(&JournalEditor { pid, memory: &memory, journal }))
        };
        let own = match self.editor() {
            Some(editor) if self.memory.read_value::<u8>(editor.journal).is_some() => work(&editor),
            // The process has done an exec, so the memory that we have open is gone.
            Some(_) => open_and_work(self.pid),
            None => Ok(()),
        };
        let mut failures = Vec::from_iter(own.err().map(|it| (self.pid, it)));
        let mut seen = FxHashSet::from_iter([self.pid]);
        for _generation in 0..8 {
            let mut unseen = procfs::younger_processes();
            unseen.retain(|&pid| seen.insert(pid) && has_our_segment(pid, segment));
            for &pid in &unseen {
                failures.extend(open_and_work(pid).err().map(|it| (pid, it)));
            }
            if unseen.is_empty() {
                break;
            }
        }
        failures.retain(|&(pid, _)| journal_of(pid).is_some());
        failures.into_iter().map(|(_, failure)| failure).collect()
    }

    /// Writes the jumps that the agent has prepared.
    pub fn plant(&mut self, planted: &[Planted], segment: i32) -> Result<(), Error> {
        self.for_each_process(segment, |editor| editor.plant(planted))
            .into_iter()
            .next()
            .map_or(Ok(()), Err)
    }

    /// Undoes the agent's changes, and returns what went wrong. The channel must have been closed.
    pub fn leave(&mut self, segment: i32) -> Vec<Error> {
        let undo =
            |editor: &JournalEditor| if editor.has_recorder()? { Ok(()) } else { editor.undo() };
        if self.is_connected { self.for_each_process(segment, undo) } else { Vec::new() }
    }
}
