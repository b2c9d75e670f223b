//! The selectors, which say what part of a recording a command is about.

use crate::cgroups::is_within;
use crate::metric::Metric;
use crate::named::{NameMatches, named_modules};
use crate::shaper::ShapedStacks;
use crate::shaping::{Role, Shaping};
use rustc_hash::FxHashSet;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::sync::Arc;
use tracewright_pattern::Glob;
use tracewright_recording::{EventTypeId, Future, Info, Pair, Recording, TaskId, Thread};

/// A record has to pass each kind of selector that is given, by any one of that kind. An empty
/// list or `None` lets everything pass.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Keeps the processes with these ids.
    pub pids: Vec<u32>,
    /// Keeps the threads with these ids.
    pub tids: Vec<u32>,
    /// Keeps threads while they have such a name.
    pub comms: Vec<Glob>,
    /// Keeps threads while they are in such a cgroup, or in one below it.
    pub cgroups: Vec<Glob>,
    /// Keeps what happened in the polls of such a task, by its number or by its future's name.
    pub tasks: Vec<Glob>,
    /// Keeps what happened from this time on.
    pub since: Option<u64>,
    /// Keeps what happened up to and at this time.
    pub until: Option<u64>,
    /// Keeps the stacks that go through such a function.
    pub functions: Vec<Glob>,
    /// Keeps the stacks that go through such a module, cut back to its innermost frame.
    pub modules: Vec<Glob>,
    /// Keeps what happened inside calls or spans with such a name.
    pub during: Vec<Glob>,
    /// Keeps what happened inside calls or spans of at least this many nanoseconds.
    pub min_duration: Option<u64>,
    /// What to weight stacks by. `None` takes the recording's default.
    pub metric: Option<&'static Metric>,
    /// How to rewrite the stacks that the selectors keep.
    pub shaping: Shaping,
}

impl Selection {
    /// The metric that was asked for, or else the recording's default.
    pub fn metric_or_default(&self, info: &Info) -> &'static Metric {
        self.metric.unwrap_or_else(|| Metric::default_for(info))
    }

    /// Adds the shaped stacks to the recording, and gives the selection that reads this recording
    /// with them. [`Self::visit`] and [`Self::scan`] need that if shaping is used.
    pub fn shape_stacks(&self, recording: &mut Recording) -> Self {
        self.show_named_interpreter(recording);
        let mut shaped = self.clone();
        shaped.shaping.stacks =
            self.shaping.is_used().then(|| Arc::new(ShapedStacks::of(recording, &self.shaping)));
        shaped
    }

    /// The hooked functions whose calls are shown: the selected ones that shaping does not drop.
    pub(crate) fn callees(&self, recording: &Recording) -> FxHashSet<EventTypeId> {
        let mut callees = self.selected_callees(recording);
        if self.shaping.is_used() && !callees.is_empty() {
            let roles = Role::of_each(recording, &self.shaping);
            let hidden = NameMatches::targets(recording, &self.shaping.hide);
            for pair in &recording.definitions.pairs {
                let entry = recording.names.locations(pair.entry).last();
                if hidden.has_type(pair.function)
                    || entry.is_some_and(|at| roles[at.function.0 as usize].is_dropped())
                {
                    callees.remove(&pair.function);
                }
            }
        }
        callees
    }

    /// The hooked functions that pass `--function`, `--module` and `--root`. A call need not have a
    /// stack, so those look at the function that was called.
    pub(crate) fn selected_callees(&self, recording: &Recording) -> FxHashSet<EventTypeId> {
        let definitions = &recording.definitions;
        let named = self.named_functions(recording);
        let modules = named_modules(recording, &self.modules);
        let roots = NameMatches::targets(recording, &self.shaping.root);
        let is_selected = |pair: &&Pair| {
            let module = definitions.frame(pair.entry).module;
            (self.functions.is_empty() || named.has_type(pair.function))
                && (self.modules.is_empty() || modules[module.0 as usize])
                && (self.shaping.root.is_empty() || roots.has_type(pair.function))
        };
        definitions.pairs.iter().filter(is_selected).map(|pair| pair.function).collect()
    }

    /// The selected time, with both of its ends.
    pub(crate) fn window(&self) -> RangeInclusive<u64> {
        self.since.unwrap_or(0)..=self.until.unwrap_or(u64::MAX)
    }

    /// Whether no selector is given, other than `--since` and `--until`.
    pub(crate) fn selects_only_a_window(&self) -> bool {
        !self.selects_threads() && !self.selects_stacks() && !self.selects_operations()
    }

    /// Whether it keeps a call that was under way as the file began, when threads have no names yet.
    pub(crate) fn selects_from_the_start(&self, thread: Thread) -> bool {
        self.matches_thread(thread, None) && self.cgroups.is_empty() && !self.selects_operations()
    }

    /// Whether it keeps the counts of acquisitions, which are for a process as a whole.
    pub fn counts_locks(&self) -> bool {
        self.tids.is_empty()
            && self.comms.is_empty()
            && self.cgroups.is_empty()
            && !self.selects_times()
            && !self.selects_stacks()
    }

    /// The selectors as they would be typed, without shaping. `None` if there are none.
    pub fn flags(&self) -> Option<String> {
        fn each(flag: &str, values: impl IntoIterator<Item = impl Display>) -> Vec<String> {
            values.into_iter().map(|value| format!("--{flag} {value}")).collect()
        }
        let time = |time: Option<u64>| time.map(|time| format!("{}s", time as f64 / 1e9));
        let flags = [
            each("only-pid", &self.pids),
            each("tid", &self.tids),
            each("comm", &self.comms),
            each("cgroup", &self.cgroups),
            each("task", &self.tasks),
            each("since", time(self.since)),
            each("until", time(self.until)),
            each("function", &self.functions),
            each("module", &self.modules),
            each("during", &self.during),
            each("min-duration", time(self.min_duration)),
        ];
        Some(flags.concat().join(" ")).filter(|flags| !flags.is_empty())
    }

    /// Whether `--during` or `--min-duration` is given.
    pub fn selects_during(&self) -> bool {
        !self.during.is_empty() || self.min_duration.is_some()
    }

    /// Whether it keeps only the times that threads spend in certain calls or tasks.
    pub(crate) fn selects_operations(&self) -> bool {
        self.selects_during() || !self.tasks.is_empty()
    }

    pub(crate) fn selects_times(&self) -> bool {
        self.selects_operations() || self.since.or(self.until).is_some()
    }

    pub(crate) fn selects_threads(&self) -> bool {
        !(self.pids.is_empty()
            && self.tids.is_empty()
            && self.comms.is_empty()
            && self.cgroups.is_empty())
    }

    /// Whether `--function`, `--module` or `--root` is given.
    pub fn selects_stacks(&self) -> bool {
        !(self.functions.is_empty() && self.modules.is_empty() && self.shaping.root.is_empty())
    }

    pub(crate) fn is_everything(&self) -> bool {
        !self.selects_threads() && !self.selects_stacks() && !self.selects_times()
    }

    pub(crate) fn matches_thread(&self, thread: Thread, comm: Option<&str>) -> bool {
        (self.pids.is_empty() || self.pids.contains(&thread.pid))
            && (self.tids.is_empty() || self.tids.contains(&thread.tid))
            && (self.comms.is_empty()
                || comm.is_some_and(|comm| self.comms.iter().any(|glob| glob.matches(comm))))
    }

    pub(crate) fn matches_cgroup(&self, path: Option<&Arc<str>>) -> bool {
        path.is_some_and(|path| self.cgroups.iter().any(|glob| is_within(path, glob)))
    }

    /// Whether `--task` keeps what happens in that task, or in none.
    pub(crate) fn matches_task(
        &self,
        recording: &Recording,
        task: Option<(TaskId, Future)>,
    ) -> bool {
        self.tasks.is_empty()
            || task.is_some_and(|task| self.tasks.iter().any(|glob| is_task(recording, task, glob)))
    }

    /// The functions that `--function` names.
    pub fn named_functions(&self, recording: &Recording) -> NameMatches {
        NameMatches::functions(recording, &self.functions)
    }
}

/// Whether the glob is the task's number, or matches its future's name.
pub(crate) fn is_task(recording: &Recording, (id, future): (TaskId, Future), glob: &Glob) -> bool {
    glob.matches(&id.number.to_string())
        || recording.future_name(future.name).is_some_and(|name| glob.matches_function(name))
}
