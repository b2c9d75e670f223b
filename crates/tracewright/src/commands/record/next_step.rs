//! The one command that `record` suggests at its end, which depends on what it found.

use crate::input::DEFAULT_FILE;
use crate::terminal::text;
use std::path::Path;
use tracewright_analysis::Summary;
use tracewright_recording::{Info, ModuleKind, Recording, StackId};

/// In nanoseconds. Starting a program takes some waiting too.
const WORTH_EXPLAINING: u64 = 200_000_000;
/// A longer command is not repeated in the suggestion.
const MAX_COMMAND_LENGTH: usize = 40;
/// A program counts as a busy one above one part in this many of the time.
const BUSY_PROGRAM: u64 = 10;

/// What a recording has turned out to hold.
pub struct Findings<'a> {
    pub path: &'a Path,
    pub recording: &'a Recording,
    /// The summary of the view that was shown.
    pub summary: &'a Summary,
    /// The launched program's CPU time in nanoseconds, if that is known.
    pub cpu_time: Option<u64>,
    /// Whether so much time is in the runtime that the user's own functions were listed too.
    pub has_own_table: bool,
    /// Whether tasks were recorded, but were too many to be shown.
    pub skips_tasks: bool,
}

impl Findings<'_> {
    /// The sentence that suggests a command. `None` if there is nothing to look at.
    pub fn suggestion(&self) -> Option<String> {
        let Self { recording, summary, .. } = self;
        let Info { has_off_cpu, has_locks, times_calls, counts_calls, .. } = recording.info;
        let is_mostly_waiting = |cpu: u64| recording.duration() > (4 * cpu).max(WORTH_EXPLAINING);
        let is_mostly_waiting = self.cpu_time.is_some_and(is_mostly_waiting);
        let has_samples = summary.health.samples.all > 0;
        let has_contention = summary.counts.contended_waits > 0;
        let has_calls = times_calls && summary.events.calls() > 0;
        if is_mostly_waiting && !has_off_cpu && !has_contention {
            let command = self.recording_again("--cpu --off-cpu");
            return Some(format!(
                "most of the wall time was not CPU time; next, try `{command}` to see where it went"
            ));
        }
        let (words, purpose) = if self.skips_tasks {
            ("report --view tasks", "the tasks that block their workers")
        } else if summary.counts.polls > 0 && has_off_cpu {
            ("report --view critical", "what the run waited for")
        } else if has_calls && (has_locks || has_off_cpu) {
            ("report --view slowest", "what held up the longest calls")
        } else if has_contention {
            ("report --view tree --weight blame", "who made others wait")
        } else if has_off_cpu && has_samples && summary.counts.sleeps > 0 {
            ("report --view tree --weight wall", "running and waiting together")
        } else if has_off_cpu && !has_samples {
            ("report --view tree --weight sleep", "which calls slept")
        } else if has_calls {
            ("report --view slowest", "the longest calls")
        } else if counts_calls && summary.counted_calls() > 0 {
            ("report --view graph", "who called each function")
        } else if summary.counts.allocations > 0 {
            ("report --view tree --own-code --weight peak", "the calls that led to the peak")
        } else if summary.events.syscalls() > 0 {
            ("report --view files", "what was done to each file")
        } else if summary.events.records() > 0 {
            ("print", "each event with its fields")
        } else if has_samples {
            self.for_samples()
        } else {
            return None;
        };
        Some(format!("next, try `{}` to see {purpose}", self.reading(words)))
    }

    /// The command and its purpose, for a recording that has only samples to show.
    fn for_samples(&self) -> (&'static str, &'static str) {
        if self.busy_programs() > 1 {
            ("report --view processes", "each command's share")
        } else if self.has_own_table {
            ("report --view tree --own-code", "your own calls")
        } else if self.has_hot_spot() {
            ("report --view annotate", "the hottest function's lines")
        } else {
            ("report --view tree", "the calls that lead there")
        }
    }

    fn busy_programs(&self) -> usize {
        let profile = &self.summary.profile;
        let modules = profile.by_module(self.recording).into_iter();
        let busy =
            modules.filter(|(_, cost)| cost.total.value > profile.sum().value / BUSY_PROGRAM);
        busy.map(|(module, _)| self.recording.definitions.module(module))
            .filter(|it| it.kind == ModuleKind::Elf && it.path.is_absolute())
            .filter(|it| !it.name().contains(".so"))
            .count()
    }

    /// Whether one function has over half of the time by itself, at known source lines.
    fn has_hot_spot(&self) -> bool {
        let profile = &self.summary.profile;
        let leaf = |stack: StackId| self.recording.locations(stack).next().map(|(_, at)| at);
        let mut values = vec![0_u64; self.recording.names.functions().len()];
        for (stack, weight) in profile.stacks() {
            if let Some(at) = leaf(stack).filter(|at| at.line.is_some()) {
                values[at.function.0 as usize] += weight.value;
            }
        }
        values.into_iter().any(|value| value > profile.sum().value / 2)
    }

    /// A command that reads this recording. The first of `words` is the subcommand.
    fn reading(&self, words: &str) -> String {
        let path = self.path.to_string_lossy();
        let mut command: Vec<_> = ["tracewright"].into_iter().chain(words.split(' ')).collect();
        if path != DEFAULT_FILE {
            command.insert(2, &path);
        }
        text::command_line(&command)
    }

    /// The command that records the same program with these sources.
    fn recording_again(&self, sources: &str) -> String {
        let program = text::command_line(&self.recording.info.command);
        let is_short = (1..=MAX_COMMAND_LENGTH).contains(&program.len());
        format!("tracewright record {sources} -- {}", if is_short { &program } else { "COMMAND" })
    }
}
