//! Loads the agent into one running process, and has it connect, begin and leave.

use super::image::{AGENT_NAME, journal_of};
use super::journal::Editor;
use super::layout::Layout;
use super::memory::Memory;
use super::refusal::{self, Barred};
use super::remote_call::{Borrowed, Helpers};
use super::sandbox::check_sandbox;
use super::suitability::{self, Verdict};
use super::tracee::{Tracee, stop_in_turn};
use crate::Error;
use crate::mapped::MappedFiles;
use crate::tracing::has_our_segment;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;
use std::io;
use std::time::{Duration, Instant};
use tracewright_channel::attach::{Visit, outcome, task};
use tracewright_ingest::Planted;
use tracewright_kernel::procfs::{self, Status};
use tracewright_sort::SharedSort;
use tracewright_unwind::Unwinder;

/// How long to look for a thread that can be borrowed.
const PATIENCE: Duration = Duration::from_secs(5);

/// A process that may be entered. No other recorder can, while we have this.
pub struct Door {
    pid: u32,
    memory: Memory,
    files: MappedFiles,
    helpers: Helpers,
    /// As the last visit has left it.
    visit: Visit,
    /// The last system call that each thread was seen asleep in, other than `restart_syscall`.
    sleeps: FxHashMap<u32, u64>,
    is_connected: bool,
    /// How long to look for a thread that can be borrowed.
    patience: Duration,
}

/// A thread that could be borrowed. The least is the best.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    is_parent: bool,
    verdict: Verdict,
    tid: Reverse<u32>,
}

pub fn can_enter(pid: u32) -> bool {
    Door::open(Status::of(pid).map_or(pid, |status| status.pid)).is_ok()
}

fn is_recorded(pid: u32) -> Error {
    let advice =
        format!("end that recording with `tracewright control {pid} stop`, or only sample it");
    Error::refused(format!("another recorder has the agent in process {pid}"), advice)
}

fn padded<const N: usize>(text: &str, filler: u8) -> [u8; N] {
    std::array::from_fn(
        |at| if at == N - 1 { 0 } else { *text.as_bytes().get(at).unwrap_or(&filler) },
    )
}

impl Door {
    /// It disturbs nothing.
    pub fn open(pid: u32) -> Result<Self, Barred> {
        let (memory, mut files) = (Memory(refusal::open_memory(pid)?), MappedFiles::default());
        if procfs::is_valgrind(pid) {
            return Err(Barred::Unfit("it runs under Valgrind".into()));
        }
        let layout = Layout::of(pid, &mut files)?;
        check_sandbox(pid)?;
        memory.0.try_lock().map_err(|_| is_recorded(pid))?;
        let name: [u8; 48] = padded(&AGENT_NAME, 0);
        let visit = Visit {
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
            ..Visit::default()
        };
        let helpers = Helpers { restorer: layout.restorer()?, mmap: layout.in_libc("mmap")? };
        let (sleeps, patience) = (FxHashMap::default(), PATIENCE);
        Ok(Self { pid, memory, files, helpers, visit, sleeps, is_connected: false, patience })
    }

    /// A family may be large, and the recording waits for each member in turn.
    pub fn open_descendant(pid: u32) -> Result<Self, Barred> {
        let mut door = Self::open(pid)?;
        door.patience = Duration::from_secs(1);
        Ok(door)
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    fn editor(&self) -> Option<Editor<'_>> {
        Some(Editor { pid: self.pid, memory: &self.memory, journal: journal_of(self.pid)? })
    }

    /// Loads the agent if need be, and has it join the channel and ask its questions there.
    pub fn connect(&mut self, segment: i32, key: u64) -> Result<(), Error> {
        match self.editor() {
            Some(editor) if editor.has_recorder()? => return Err(is_recorded(self.pid)),
            Some(editor) => editor.undo()?,
            None => {}
        }
        (self.visit.segment, self.visit.key) = (segment as u64, key);
        self.visit(task::CONNECT)?;
        self.is_connected = true;
        Ok(())
    }

    /// Has the agent act on the answers. Says whether it will see the modules that are loaded later.
    pub fn begin(&mut self) -> Result<bool, Error> {
        self.visit(task::BEGIN).map(|ended| ended == outcome::DONE)
    }

    fn judge(
        &mut self,
        tracee: &Tracee,
        layout: &Layout,
        unwinder: &mut Unwinder,
    ) -> Result<Verdict, Error> {
        if tracee.is_suspended {
            return Err(Error::refused(
                format!("process {} is stopped", self.pid),
                "send it SIGCONT first",
            ));
        } else if tracee.is_asleep()
            && tracee.registers.orig_rax as i64 != libc::SYS_restart_syscall
        {
            self.sleeps.insert(tracee.tid, tracee.registers.orig_rax);
        }
        if tracee.tid == self.pid {
            self.visit.first_thread_pointer = tracee.registers.fs_base;
        }
        Ok(suitability::judge(tracee, &self.memory, layout, unwinder))
    }

    /// The best come first.
    fn candidates(
        &mut self,
        layout: &Layout,
        unwinder: &mut Unwinder,
    ) -> Result<Vec<Candidate>, Error> {
        let mut found = Vec::new();
        for tracee in stop_in_turn(self.pid, procfs::threads(self.pid))? {
            let tracee = tracee?;
            match self.judge(&tracee, layout, unwinder)? {
                Verdict::InTheWay => return Ok(Vec::new()),
                Verdict::Unsafe => {}
                verdict => found.push(Candidate {
                    is_parent: tracee.is_parent,
                    verdict,
                    tid: Reverse(tracee.tid),
                }),
            }
        }
        found.shared_sort();
        Ok(found)
    }

    /// Gives it stopped, if it is still fit and has not become a parent.
    fn stop_again(
        &mut self,
        candidate: Candidate,
        layout: &Layout,
        unwinder: &mut Unwinder,
    ) -> Result<Option<Tracee>, Error> {
        let Candidate { is_parent, tid: Reverse(tid), .. } = candidate;
        let is_other = |it: &Tracee| it.tid != tid || (it.is_parent && !is_parent);
        let found = stop_in_turn(self.pid, vec![tid])?.find(|it| !it.as_ref().is_ok_and(is_other));
        let Some(tracee) = found.transpose()? else { return Ok(None) };
        let verdict = self.judge(&tracee, layout, unwinder)?;
        Ok(matches!(verdict, Verdict::Asleep | Verdict::Running).then_some(tracee))
    }

    fn visit(&mut self, task: u64) -> Result<u64, Error> {
        let (pid, start, mut unwinder) = (self.pid, Instant::now(), Unwinder::new());
        let cannot = |cause: &dyn std::fmt::Display| Barred::Unfit(cause.to_string()).about(pid);
        while start.elapsed() < self.patience {
            let layout = Layout::of(pid, &mut self.files).map_err(|it| it.about(pid))?;
            for candidate in self.candidates(&layout, &mut unwinder)? {
                let Some(tracee) = self.stop_again(candidate, &layout, &mut unwinder)? else {
                    continue;
                };
                // The process may have gone on to another program since it was looked at.
                self.memory.get::<u8>(self.helpers.restorer).ok_or_else(|| refusal::gone(pid))?;
                let base = layout.agent().unwrap_or(0);
                let sleep = self.sleeps.get(&tracee.tid).copied();
                let borrowed =
                    match Borrowed::new(tracee, &self.memory, self.helpers.restorer, sleep) {
                        Err(cause)
                            if matches!(cause.raw_os_error(), Some(libc::EFAULT | libc::ESRCH)) =>
                        {
                            continue;
                        }
                        other => other.map_err(|it| cannot(&it))?,
                    };
                self.visit = borrowed
                    .run(Visit { task, base, ..self.visit }, self.helpers)
                    .map_err(|it| cannot(&it))?;
                return match self.visit.outcome {
                    ended @ (outcome::DONE | outcome::BLIND_TO_PLUGINS) => match self.editor() {
                        Some(editor) if editor.has_recorder()? => Ok(ended),
                        _ => Err(cannot(&"the agent did not start there")),
                    },
                    outcome::HAS_RECORDER => Err(is_recorded(pid)),
                    _ => Err(cannot(&self.failure())),
                };
            }
            std::thread::sleep(Duration::from_millis(1) + start.elapsed() / 200);
        }
        Err(cannot(&format!(
            "for {} s, no thread was seen to be outside the loader, the allocator and the rest of libc",
            self.patience.as_secs()
        )))
    }

    fn failure(&self) -> String {
        let Visit { outcome, detail, .. } = self.visit;
        match outcome {
            outcome::NO_FILE => {
                format!("it cannot make a memfd: {}", io::Error::from_raw_os_error(detail as i32))
            }
            outcome::NOT_LOADED => {
                let text = self.memory.up_to::<u8>(detail, 256);
                let text = text.split(|&byte| byte == 0).next().unwrap_or_default();
                format!("its loader says `{}`", String::from_utf8_lossy(text))
            }
            outcome::NO_CHANNEL => "it cannot attach our shared memory".into(),
            _ => "it has no memory to spare".into(),
        }
    }

    /// Works on the process and on each that it has forked since, until no new one turns up.
    fn in_family(&self, segment: i32, work: impl Fn(&Editor) -> Result<(), Error>) -> Vec<Error> {
        let open_and_work = |pid| {
            let memory = Memory(refusal::open_memory(pid)?);
            journal_of(pid)
                .map_or(Ok(()), |journal| work(&Editor { pid, memory: &memory, journal }))
        };
        let own = match self.editor() {
            Some(editor) if self.memory.get::<u8>(editor.journal).is_some() => work(&editor),
            // The memory that we have open went with an exec.
            Some(_) => open_and_work(self.pid),
            None => Ok(()),
        };
        let mut failures = Vec::from_iter(own.err().map(|it| (self.pid, it)));
        let mut seen = FxHashSet::from_iter([self.pid]);
        for _generation in 0..8 {
            let mut fresh = procfs::younger_processes();
            fresh.retain(|&pid| seen.insert(pid) && has_our_segment(pid, segment));
            for &pid in &fresh {
                failures.extend(open_and_work(pid).err().map(|it| (pid, it)));
            }
            if fresh.is_empty() {
                break;
            }
        }
        failures.retain(|&(pid, _)| journal_of(pid).is_some());
        failures.into_iter().map(|(_, failure)| failure).collect()
    }

    /// Writes the jumps that the agent has prepared.
    pub fn plant(&mut self, planted: &[Planted], segment: i32) -> Result<(), Error> {
        self.in_family(segment, |editor| editor.plant(planted))
            .into_iter()
            .next()
            .map_or(Ok(()), Err)
    }

    /// The channel has to be closed. Gives what went wrong.
    pub fn leave(&mut self, segment: i32) -> Vec<Error> {
        let undo = |editor: &Editor| if editor.has_recorder()? { Ok(()) } else { editor.undo() };
        if self.is_connected { self.in_family(segment, undo) } else { Vec::new() }
    }
}
