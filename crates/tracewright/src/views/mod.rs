//! The views of `report`. Each is a [`Sheet`], so its text and its JSON cannot disagree.

mod annotate;
mod calls;
pub mod changes;
pub mod code;
mod critical;
mod events;
mod flags;
mod folding;
mod functions;
pub mod health;
mod heap;
mod listing;
mod locks;
mod margins;
pub mod own_code;
mod processes;
mod request;
mod sheet;
mod sheet_json;
mod sheet_text;
mod slowest;
mod sorting;
mod stack_describer;
mod syscalls;
mod tasks;
mod trees;

pub use flags::TableFlags;
pub use locks::rows as lock_rows;
pub use sheet::Sheet;
pub use sheet_text::RANKED_ROWS;

use tracewright_analysis::{
    AsyncTaskTable, CgroupTable, ChargeKind, Contrast, Detail, FileTable, FunctionTable, LockTable,
    Metric, Selection, Slowest, Summary, TaskTable, Unit,
};
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::{Info, Recording};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum View {
    /// Functions, by their own time
    Flat,
    /// The call tree, from the outermost function in
    Tree,
    /// Who calls the hottest functions, or those that --function names
    Callers,
    /// Each function with its callers and its callees
    Graph,
    /// How often each function called each hooked one
    Pairs,
    /// The longest calls and spans, and what held each up
    Slowest,
    /// What the whole run, or the calls that --during names, waited for across threads, processes and tasks
    Critical,
    /// What the slow calls that --during names spent their time on, and the typical ones did not
    Contrast,
    /// Async tasks, with those that block their worker first
    Tasks,
    /// Locks, with those who waited for them and those who held them
    Locks,
    /// Where memory was at the peak, what was left, and what was allocated most often
    Heap,
    /// Source lines
    Lines,
    /// The source or the instructions of the hottest function, or of those that --function names
    Annotate,
    /// Processes and their command lines
    Processes,
    /// Threads
    Threads,
    /// The cgroups of a recording of -a or --cgroup
    Cgroups,
    /// Programs and libraries
    Modules,
    /// How often each tracepoint fired, and how long spans took
    Events,
    /// System calls, by the time that they took
    Syscalls,
    /// What system calls read from and wrote to each file
    Files,
    /// What is missing from the recording, and the cure
    Health,
}

impl View {
    /// The view that a recording is shown by when none is asked for.
    pub fn fitting(recording: &Recording) -> Self {
        let Info { has_tracepoints, has_syscalls, has_locks, has_off_cpu, .. } = recording.info;
        match () {
            _ if recording.info.has_heap => Self::Heap,
            _ if recording.info.has_tasks => Self::Tasks,
            _ if has_locks => Self::Locks,
            _ if recording.info.has_samples() || has_off_cpu || recording.has_hooks() => Self::Flat,
            _ if has_syscalls => Self::Syscalls,
            _ if has_tracepoints => Self::Events,
            _ => Self::Flat,
        }
    }

    /// Gives a selection the metric that this view needs, if it needs one.
    pub fn weighted(self, selection: Selection) -> Selection {
        match self {
            Self::Locks => Selection { metric: Metric::summing(ChargeKind::Wait), ..selection },
            Self::Critical => Selection { metric: Metric::named("critical"), ..selection },
            Self::Heap if !selection.metric.is_some_and(Metric::is_of_memory) => {
                Selection { metric: Metric::summing(ChargeKind::Peak), ..selection }
            }
            _ => selection,
        }
    }

    /// Reads the recording, and makes the view, which need keep only `max_rows` rows. The
    /// recording comes back as a shared reference, with the stacks of its timed calls added.
    pub fn build<'a>(
        self,
        recording: &'a mut Recording,
        selection: &Selection,
        max_rows: usize,
    ) -> (Sheet<'a>, Summary, &'a Recording) {
        let selection = &self.weighted(selection.clone());
        let metric = selection.metric_or_default(&recording.info).resolve(&recording.info);
        let detail = match self {
            Self::Processes | Self::Threads if metric.is_of_memory() => Detail::Charges,
            Self::Processes | Self::Threads | Self::Slowest => Detail::Records,
            Self::Cgroups => Detail::Charges,
            Self::Contrast => Detail::Paths,
            _ => Detail::Totals,
        };
        let mut processes = TaskTable::counting(metric);
        let mut cgroups = CgroupTable::new(metric);
        let mut locks = LockTable::default();
        let mut files = FileTable::default();
        let mut tasks = AsyncTaskTable::default();
        let mut slowest = Slowest::new(recording, selection, max_rows);
        let mut summary = selection.summarize(recording, detail, |recording, seen| match self {
            Self::Processes | Self::Threads => processes.add(seen),
            Self::Cgroups => cgroups.add(seen),
            Self::Slowest => slowest.add(recording, seen),
            Self::Locks => locks.add(recording, seen),
            Self::Tasks => tasks.add(recording, seen),
            Self::Files => files.add(recording, seen),
            _ => {}
        });
        summary.warnings.extend(self.missing_source(recording));
        let mut contrast = Contrast::default();
        if let Some(paths) = summary.paths.take() {
            contrast = Contrast::of(recording, &paths);
            summary.warnings.append(&mut contrast.warnings);
        }
        let recording = &*recording;
        let profile = &summary.profile;
        let table = |summary| FunctionTable::new(recording, summary, selection);
        let sheet = match self {
            Self::Flat => calls::flat(recording, &summary, table(&summary)),
            Self::Graph => calls::graph(recording, &summary, table(&summary)),
            Self::Pairs => calls::pairs(recording, table(&summary)),
            Self::Slowest => slowest::slowest(recording, slowest),
            Self::Critical => critical::critical(recording, &summary.path),
            Self::Contrast => critical::contrast(recording, contrast),
            Self::Tasks => tasks::tasks(recording, tasks, max_rows),
            Self::Locks => locks::locks(recording, locks::rows(recording, locks, selection)),
            Self::Tree => trees::single(recording, &summary, trees::top_down(recording, &summary)),
            Self::Callers => {
                trees::single(recording, &summary, trees::callers(recording, &summary, selection))
            }
            Self::Heap => heap::heap(recording, &summary, selection),
            Self::Lines => functions::lines(recording, profile),
            Self::Annotate => {
                annotate::annotate(recording, profile, selection, &mut summary.warnings)
            }
            Self::Processes => processes::processes(recording, processes, metric),
            Self::Threads => processes::threads(recording, processes, metric),
            Self::Cgroups => {
                cgroups.add_path(&summary.path);
                processes::cgroups(cgroups)
            }
            Self::Modules => functions::modules(recording, profile),
            Self::Events => events::events(recording, &summary.events),
            Self::Syscalls => syscalls::syscalls(recording, &summary.events),
            Self::Files => {
                summary.warnings.extend(files.warnings(recording));
                syscalls::files(files)
            }
            Self::Health => Sheet::new(Vec::new(), std::iter::empty()),
        };
        // These two views show CPU time, whatever the metric.
        let is_of_cpu = matches!(self, Self::Processes | Self::Threads);
        let whole = is_of_cpu.then_some(summary.health.sampled_time).or(sheet.whole);
        let unit = match self {
            Self::Heap => Unit::Bytes,
            Self::Contrast => Unit::Nanoseconds,
            _ => summary.metric.unit,
        };
        (Sheet { unit, whole, ..sheet }, summary, recording)
    }

    /// A warning, if the recording lacks what this view shows.
    pub fn missing_source(self, recording: &Recording) -> Option<Diagnostic> {
        let Info { has_tracepoints, has_syscalls, times_calls, .. } = recording.info;
        let (what, flags) = match self {
            Self::Pairs if !recording.has_hooks() => ("counts of calls", "--count or --calls"),
            Self::Syscalls | Self::Files if !has_syscalls => ("system calls", "--syscalls"),
            Self::Tasks if !recording.info.has_tasks => ("async tasks", "--tasks"),
            Self::Slowest | Self::Contrast if !times_calls && !has_tracepoints && !has_syscalls => {
                ("timed calls or spans", "--calls or -e")
            }
            _ => return None,
        };
        Some(Diagnostic::new(
            format!("the recording has no {what}"),
            format!("record with {flags}"),
        ))
    }
}
