//! Notices each program that ran without the agent, whose tracepoints would otherwise just be quiet.

use super::hooks::{Planner, ProbeAction, ProbeRequest};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use tracewright_binary::Binary;
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::{Backing, InputRecord, Kind, ModuleFile};

/// A program that started this shortly before the end may not have got as far as the agent.
const START_UP: u64 = 500_000_000;
const MAX_NAMED: usize = 5;

struct Started {
    time: u64,
    comm: String,
    program: Option<Arc<ModuleFile>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Gap {
    Static,
    StaticHooks,
    StaticLocks,
    StaticSamples,
    StaticSyscalls,
    StaticHeap,
    StaticTasks,
    MuslLocks,
    Narrow,
    NoAgent,
    Privileged,
    Plugins,
    RealLttng,
}

/// What the agent is there for.
#[derive(Clone, Copy, Default)]
pub struct Uses {
    pub tracepoints: bool,
    pub waits: bool,
    pub timers: bool,
    pub syscalls: bool,
    pub heap: bool,
    pub tasks: bool,
    pub is_attached: bool,
}

#[derive(Default)]
pub struct Coverage {
    uses: Uses,
    running: FxHashMap<u32, Started>,
    /// When the agent started in each pid. None stands for those numbered in another namespace.
    agent_starts: FxHashMap<Option<u32>, Vec<u64>>,
    has_seen_a_program: bool,
    expects_no_agent: bool,
    /// The processes whose static program the kernel has probed, and the static programs that it has not.
    probed: FxHashSet<u32>,
    unprobed: BTreeMap<String, Arc<ModuleFile>>,
    gaps: BTreeSet<(Gap, String)>,
}

/// The loader has no interpreter either, when it is run as a command.
fn is_static(binary: &Binary) -> bool {
    binary.interpreter().is_none() && binary.soname().is_none()
}

fn changes_identity(binary: &Binary) -> bool {
    let bits = libc::S_ISUID | libc::S_ISGID;
    binary.path().metadata().is_ok_and(|metadata| metadata.mode() & bits != 0)
}

impl Coverage {
    pub fn new(uses: Uses) -> Self {
        Self { uses, has_seen_a_program: uses.is_attached, ..Self::default() }
    }

    /// For a running process that only the kernel probes.
    pub fn expect_no_agent(&mut self) {
        self.expects_no_agent = true;
        self.has_seen_a_program = true;
    }

    pub fn expects_no_agent(&self) -> bool {
        self.expects_no_agent
    }

    pub fn note_kernel(&mut self, pid: u32) {
        if !self.expects_no_agent {
            self.probed.insert(pid);
        }
    }

    pub fn note_agent_start(&mut self, pid: Option<u32>, time: u64) {
        self.agent_starts.entry(pid).or_default().push(time);
    }

    pub fn cannot_see_plugins(&mut self, comm: String) {
        self.gaps.insert((Gap::Plugins, comm));
    }

    pub fn observe(&mut self, &InputRecord { time, thread, ref kind }: &InputRecord) {
        match kind {
            Kind::Exec { comm } => {
                self.judge(thread.pid, time);
                self.has_seen_a_program = true;
                self.running
                    .insert(thread.pid, Started { time, comm: comm.clone(), program: None });
            }
            Kind::Map(mapping) => {
                let name = mapping.path.file_name().unwrap_or_default().to_string_lossy();
                if name.starts_with("liblttng-ust.so.1")
                    || name.starts_with("liblttng-ust-tracepoint.so.1")
                {
                    let comm = self.running.get(&thread.pid).map(|started| started.comm.clone());
                    self.gaps.insert((
                        Gap::RealLttng,
                        comm.unwrap_or_else(|| format!("process {}", thread.pid)),
                    ));
                }
                // Only a 32-bit process has its vDSO this low.
                if name == "[vdso]" && mapping.start.0 >> 32 == 0 && usize::BITS == 64 {
                    let started = self.running.remove(&thread.pid);
                    self.gaps.extend(started.map(|it| (Gap::Narrow, it.comm)));
                }
                if let (Some(started), Backing::File(file)) =
                    (self.running.get_mut(&thread.pid), &mapping.backing)
                {
                    started.program.get_or_insert_with(|| file.clone());
                }
            }

            Kind::Exit if thread.is_main() => self.judge(thread.pid, time),
            _ => {}
        }
    }

    fn judge(&mut self, pid: u32, end: u64) {
        let Some(Started { time, comm, program }) = self.running.remove(&pid) else { return };
        if let Some(file) = program.as_ref().filter(|file| is_static(&file.binary)) {
            // The kernel's probes stand in only for the hooks of the program's own functions.
            let gaps = [
                Gap::StaticLocks,
                Gap::StaticSamples,
                Gap::StaticSyscalls,
                Gap::StaticHeap,
                Gap::StaticTasks,
            ];
            self.gaps.extend(gaps.map(|gap| (gap, comm.clone())));
            if !self.probed.remove(&pid) {
                self.unprobed.insert(comm.clone(), file.clone());
            }
        }
        let is_musl = |file: &&Arc<ModuleFile>| {
            file.binary.interpreter().is_some_and(|it| it.to_string_lossy().contains("musl"))
        };
        if program
            .as_ref()
            .filter(is_musl)
            .is_some_and(|file| file.binary.has_symbol_with(b"mtx_lock"))
        {
            self.gaps.insert((Gap::MuslLocks, comm.clone()));
        }
        for key in [Some(pid), None] {
            let Some(times) = self.agent_starts.get_mut(&key) else { continue };
            // Without perf events, the next program's agent starts at `end` exactly.
            if let Some(position) = times.iter().position(|start| (time..end).contains(start)) {
                times.swap_remove(position);
                if times.is_empty() {
                    self.agent_starts.remove(&key);
                }
                return;
            }
        }
        let gap = match program.as_ref().map(|file| &file.binary).filter(|binary| is_static(binary))
        {
            Some(binary) if binary.has_tracepoints() => Gap::Static,
            Some(_) => return,
            None if program.as_ref().is_some_and(|file| changes_identity(&file.binary)) => {
                Gap::Privileged
            }
            None => Gap::NoAgent,
        };
        self.gaps.insert((gap, comm));
    }

    pub fn into_warnings(mut self, end: u64, planner: Option<&Planner>) -> Vec<Diagnostic> {
        let old = self.running.iter().filter(|(_, started)| started.time + START_UP < end);
        old.map(|(&pid, _)| pid)
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|pid| self.judge(pid, end));
        for (comm, file) in self.unprobed {
            let is_missed = |it: &Planner| {
                it.needs_kernel(&file)
                    || (it.modules.is_empty()
                        && it.options.requests.iter().any(|it| it.action != ProbeAction::Lock))
            };
            self.gaps.extend(planner.is_some_and(is_missed).then_some((Gap::StaticHooks, comm)));
        }
        let Uses { tracepoints, waits, timers, syscalls, heap, tasks, is_attached } = self.uses;
        let names_libc = |request: &ProbeRequest| {
            request.module.as_ref().is_some_and(|it| it.matches(&[Path::new("libc.so.6")]))
        };
        let hooks_libc = planner.is_some_and(|it| it.options.requests.iter().any(names_libc));
        self.gaps.retain(|(gap, _)| match gap {
            Gap::StaticLocks => waits || hooks_libc,
            Gap::Narrow => true,
            _ if self.expects_no_agent => false,
            Gap::MuslLocks => waits,
            Gap::StaticSamples => timers,
            Gap::StaticSyscalls => syscalls,
            Gap::StaticHeap => heap,
            Gap::StaticTasks => tasks,
            Gap::Static | Gap::RealLttng => tracepoints,
            _ => true,
        });
        let for_running = |advice, otherwise| if is_attached { advice } else { otherwise };
        let opt_in = "compile one of its files with -DTRACEWRIGHT_STATIC, or link it dynamically";
        let mut warnings = Vec::new();
        if !self.has_seen_a_program {
            warnings.push(Diagnostic::new(
                "the program ran without the agent",
                match timers {
                    true => "if it is static, link it dynamically, or allow perf events".into(),
                    false => format!("if it is static, {opt_in}"),
                },
            ));
        }
        for (gap, what, advice) in [
            (Gap::Static, "ran without the agent, as a static program does", opt_in),
            (
                Gap::StaticHooks,
                "is a static program, whose functions and marks only the kernel can probe",
                "run as root with `--engine kernel`, or link it dynamically",
            ),
            (
                Gap::StaticLocks,
                "is a static program, whose locks and calls of libc the agent cannot see",
                "link it dynamically",
            ),
            (
                Gap::StaticSamples,
                "is a static program, which the agent's timers cannot sample",
                "use perf events, or link it dynamically",
            ),
            (
                Gap::StaticSyscalls,
                "is a static program, whose system calls the agent cannot see",
                "as root, the kernel traces them all",
            ),
            (
                Gap::StaticHeap,
                "is a static program, whose allocator the agent cannot hook",
                "link it dynamically",
            ),
            (
                Gap::StaticTasks,
                "is a static program, whose tasks the agent cannot follow",
                "link it dynamically",
            ),
            (
                Gap::MuslLocks,
                "uses musl's C11 locks, which the agent cannot see",
                "its pthread locks are all there",
            ),
            (
                Gap::NoAgent,
                if timers {
                    "ran without the agent, so it has no samples, tracepoints, calls or locks"
                } else if tasks {
                    "ran without the agent, so no task, tracepoint, call or lock there was recorded"
                } else if heap {
                    "ran without the agent, so no allocation, tracepoint, call or lock there was recorded"
                } else {
                    "ran without the agent, so no tracepoint, call or lock there was recorded"
                },
                for_running(
                    "under -p the agent does not follow, among others, system(), popen() or an exec in a \
                     container; launch the program with `-- COMMAND`",
                    "it may have been started without libc, with a low `ulimit -v`, or under a new user, root \
                     folder, IPC namespace or seccomp filter; run `tracewright record` inside those",
                ),
            ),
            (
                Gap::Privileged,
                "is a set-user-ID or set-group-ID program, and ran without the agent",
                "record it as the user and the group that own it",
            ),
            (
                Gap::Narrow,
                "is a 32-bit program, so no tracepoint, call or lock there was recorded",
                "only perf events can sample it; for the rest, build it for 64 bits",
            ),
            (
                Gap::RealLttng,
                "loaded LTTng's own library, and the tracepoints that use it were not recorded",
                for_running(
                    "in a running process they are out of reach for `-e`; launch it with `-- COMMAND`",
                    "our stand-in does not reach a dlmopen namespace, a musl program, or a library opened by its path",
                ),
            ),
            (
                Gap::Plugins,
                "could not be watched for dlopen, so its plugins were not traced",
                "a debugger, or a policy against changing code, was in the way; add the plugins to LD_PRELOAD",
            ),
        ] {
            let names: Vec<_> =
                self.gaps.iter().filter(|(found, _)| *found == gap).map(|(_, name)| name).collect();
            let named = names.iter().take(MAX_NAMED).map(|name| format!("`{name}`"));
            let rest = names.get(MAX_NAMED..).filter(|rest| !rest.is_empty());
            let subjects =
                named.chain(rest.map(|rest| format!("each of {} more programs", rest.len())));
            warnings.extend(
                subjects.map(|subject| Diagnostic::new(format!("{subject} {what}"), advice)),
            );
        }
        warnings
    }
}
