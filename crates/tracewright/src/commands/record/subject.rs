//! The flags that say what to record and of whom, which `record` and `top` share.

use super::{hooks, perf_flags, syscalls, tracepoints};
use crate::engine::Engine;
use crate::failure::Failure;
use crate::selectors::{duration, size};
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;
use tracewright_capture::{
    CallSource, CounterSource, CpuSource, EventSource, HeapSource, Limits, LockSource,
    OffCpuSource, Options, ProbeAction, Source, SyscallSource, Target, TaskSource,
};

#[derive(clap::Args)]
#[group(id = "subject_flags")]
pub struct Flags {
    /// Sample stacks; this is the default when no other source is named
    #[arg(long)]
    cpu: bool,
    /// Record where threads sleep or wait for a CPU, for how long, and who wakes them
    #[arg(long)]
    off_cpu: bool,
    /// Record the polls and wakes of tokio's tasks; it brings --cpu and --off-cpu, unless one of those is named
    #[arg(long, group = "with_agent")]
    tasks: bool,
    /// Record who waits for which lock, and who holds it meanwhile
    #[arg(long, group = "with_agent")]
    locks: bool,
    /// Record allocations and frees: all of them for a command, and samples under -p
    #[arg(long, group = "with_agent")]
    heap: bool,
    /// Sample one allocation for each SIZE bytes, on average; 1 records all [default under -p: 512K]
    #[arg(long, value_name = "SIZE", group = "with_agent", value_parser = heap_interval)]
    heap_every: Option<u64>,
    #[command(flatten)]
    perf_flags: perf_flags::PerfFlags,
    /// What takes samples, and probes functions and USDT marks
    #[arg(long, default_value = "auto")]
    engine: Engine,
    /// Attach to running processes, and to their descendants
    #[arg(short, long, value_delimiter = ',', conflicts_with = "command")]
    pid: Vec<u32>,
    /// Watch all that runs in this cgroup, and below it; a command sets for how long
    #[arg(long, value_name = "DIR", conflicts_with_all = ["pid", "no_inherit"])]
    cgroup: Option<PathBuf>,
    /// Watch the whole machine; a command sets for how long
    #[arg(short, long, conflicts_with_all = ["pid", "cgroup", "no_inherit"])]
    all_cpus: bool,
    /// End the recording after this long, such as 10s; the program runs on
    #[arg(long, value_name = "TIME", value_parser = duration)]
    duration: Option<Duration>,
    /// How long to follow children that outlive the program
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "2s")]
    linger: Duration,
    /// Leave out all children, old and new
    #[arg(long)]
    no_inherit: bool,
    /// The program to run, with its arguments
    #[arg(trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    tracepoints: tracepoints::Flags,
    #[command(flatten)]
    hooks: hooks::Flags,
    #[command(flatten)]
    syscalls: syscalls::Flags,
}

fn heap_interval(text: &str) -> Result<u64, &'static str> {
    const LONGEST: u64 = 1 << 40;
    let bytes = text.trim().parse().ok().or_else(|| Some(size(text).ok()? as u64));
    bytes
        .filter(|bytes| (1..=LONGEST).contains(bytes))
        .ok_or("give a size from 1 to 1024G, such as 512K")
}

impl Flags {
    /// Gives the target, and the options of a recording that has no file. `verb` is the
    /// command's name.
    pub fn into_plan(
        mut self,
        verb: &str,
        usual_frequency: u32,
    ) -> Result<(Target, Options), Failure> {
        let sampling =
            self.perf_flags.into_sampling(self.tracepoints.take_perf_events(), usual_frequency)?;
        let hooks = self.hooks.into_options()?;
        if hooks.has(ProbeAction::Count) || hooks.has(ProbeAction::Time) {
            crate::symbols::fetch_ahead(tracewright_capture::program_of(&self.command).as_deref());
        }
        // Only samples and sleeps say where a long poll was.
        let explains_polls = self.tasks && !(self.cpu || sampling.has_cpu || self.off_cpu);
        let has_cpu =
            self.cpu || sampling.has_cpu || hooks.has(ProbeAction::Count) || explains_polls;
        let events = self.tracepoints.event_options()?;
        let mut sources = Vec::<Box<dyn Source>>::new();
        if let Some(source) = self.tracepoints.kernel_events(events.filter.as_ref())? {
            sources.push(Box::new(source));
        }
        if let Some(options) = self.syscalls.into_options(hooks.min_duration)? {
            sources.push(Box::new(SyscallSource::new(options)));
        }
        if !events.is_empty() {
            sources.push(Box::new(EventSource(events)));
        }
        if !hooks.requests.is_empty() {
            sources.push(Box::new(CallSource(hooks)));
        }
        if self.heap || self.heap_every.is_some() {
            sources.push(Box::new(HeapSource { interval: self.heap_every }));
        }
        if self.tasks {
            let program = tracewright_capture::program_of(&self.command);
            sources.push(Box::new(TaskSource { program, pids: self.pid.clone() }));
        }
        // Locks come before sleeps, which reuse the stacks of their waits.
        if self.locks {
            sources.push(Box::new(LockSource));
        }
        if self.off_cpu {
            sources.push(Box::new(OffCpuSource::default()));
        } else if explains_polls {
            sources.push(Box::new(OffCpuSource::optional()));
        }
        if !sampling.counters.is_empty() {
            sources.push(Box::new(CounterSource(sampling.counters)));
        }
        if has_cpu || sources.is_empty() {
            sources.push(Box::new(CpuSource::new(sampling.cpu_frequency)));
        }
        let options = Options {
            sources,
            engine: self.engine.into(),
            agent: self.tracepoints.agent_settings(&self.command),
            follows_children: !self.no_inherit,
            limits: Limits { duration: self.duration, linger: self.linger, stop: <_>::default() },
            is_live: false,
            rotation: None,
            path: PathBuf::new(),
            labels: <_>::default(),
        };
        let target = if self.all_cpus || self.cgroup.is_some() {
            Target::Wide { cgroup: self.cgroup, command: self.command }
        } else if !self.pid.is_empty() {
            Target::Attach(self.pid)
        } else if !self.command.is_empty() {
            Target::Launch(self.command)
        } else {
            let advice = format!(
                "type `tracewright {verb} -- COMMAND` or `tracewright {verb} -p PID`; -a is for the whole machine"
            );
            return Err(Failure::new("there is nothing to record").advise(advice));
        };
        Ok((target, options))
    }
}

/// What to call a target, such as `process 12`.
pub fn describe(target: &Target) -> String {
    match target {
        Target::Launch(command) => {
            let words: Vec<_> = command.iter().map(|word| word.to_string_lossy()).collect();
            crate::terminal::text::command_line(&words)
        }
        Target::Attach(pids) => {
            let pids: Vec<_> = pids.iter().map(u32::to_string).collect();
            format!("process{} {}", if pids.len() == 1 { "" } else { "es" }, pids.join(", "))
        }
        Target::Wide { cgroup: Some(folder), .. } => format!("the cgroup {}", folder.display()),
        Target::Wide { cgroup: None, .. } => "the whole machine".into(),
    }
}
