//! How far a result can be trusted, and what would make it whole.

use crate::call_tree::CallTally;
use crate::metric::Weigher;
use crate::{EventTally, Measure, Profile, Selection, Weight, hook_warnings};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::{
    Body, LockKind, LossSource, Module, Record, Recording, StackEnd, State, Unnamed,
};
use tracewright_sort::SharedSort;

/// A fault in fewer than one in this many stacks is counted, but is no warning.
const NOTABLE: u64 = 1000;
/// The same for code with no symbols, of which most programs have a little.
const NOTABLE_UNNAMED: u64 = 100;

#[derive(Default)]
pub struct Health {
    pub samples: u64,
    /// The CPU time that they stand for, in nanoseconds.
    pub sampled_time: u64,
    pub complete_stacks: u64,
    /// Largest first.
    pub incomplete_stacks: Vec<(StackEnd, u64)>,
    /// Stacks with a frame that was found by frame pointer.
    pub guessed_stacks: u64,
    pub events: EventTally,
    pub lost: u64,
    /// Older samples and events that a flight recorder did not keep.
    pub overwritten: u64,
    pub ended_cleanly: bool,
    /// The launched program's, as a shell gives it. None if it was not seen to end.
    pub status: Option<u32>,
    pub warnings: Vec<Diagnostic>,
    /// Those for a lock that somebody held.
    pub contended: u64,
    pub sleeps: u64,
    pub measure: Measure,
    /// What is measured. For CPU time, the selected samples or, if none were taken, the same as `timed`.
    pub profile: Profile,
    pub is_sampled: bool,
    /// For any measure but CPU time.
    pub by_comm: BTreeMap<Option<Arc<str>>, Profile>,
    /// Once [`crate::Selection::add_timed_calls`] has run: their stacks, also by thread name.
    pub timed: Profile,
    pub timed_by_comm: Vec<(Option<Arc<str>>, Profile)>,
    pub(crate) calls: CallTally,
}

impl Health {
    pub(crate) fn weighed_by(mut self, Weigher { measure, by_comm }: Weigher) -> Self {
        if measure != Measure::Cpu {
            (self.profile, self.is_sampled) = (Profile::default(), true);
            by_comm.values().for_each(|profile| self.profile.merge(profile));
        }
        Self { measure, by_comm, ..self }
    }

    pub fn counted_calls(&self) -> u64 {
        self.calls.pairs.iter().fold(0, |sum, totals| sum.saturating_add(totals.counted))
    }
}

/// Shows 0% and 100% only when they are exact.
pub fn percent(part: u64, whole: u64) -> String {
    let share = 100.0 * part as f64 / whole.max(1) as f64;
    match share {
        _ if part == 0 || part == whole => format!("{share:.0}%"),
        ..0.05 => "<0.1%".into(),
        99.95..100.0 => ">99.9%".into(),
        _ => format!("{share:.1}%"),
    }
}

pub(crate) struct Tally {
    profile: Profile,
    event_stacks: Profile,
    wait_stacks: Profile,
    contended: u64,
    sleeps: u64,
    pub events: EventTally,
    pub calls: CallTally,
    pub status: Option<u32>,
    lost: BTreeMap<LossSource, u64>,
}

/// How a set of stacks ended.
struct StackFaults {
    all: u64,
    complete: u64,
    incomplete: Vec<(StackEnd, u64)>,
    guessed: u64,
}

impl StackFaults {
    fn of(profile: &Profile, recording: &Recording) -> Self {
        let definitions = &recording.definitions;
        let mut ends = BTreeMap::<StackEnd, u64>::new();
        for (stack, weight) in profile.stacks() {
            *ends.entry(definitions.stacks.end(stack)).or_default() += weight.samples;
        }
        // Those stand for time that has no sample, which has a row of its own.
        ends.remove(&StackEnd::NotSampled);
        let all = ends.values().sum();
        let complete = ends.remove(&StackEnd::Complete).unwrap_or(0);
        let mut incomplete: Vec<_> = ends.into_iter().collect();
        incomplete.shared_sort_by_key(|&(_, count)| Reverse(count));
        let guessed =
            profile.by_frame_key(recording, |frame| definitions.frame(frame).guessed.then_some(()));
        Self {
            all,
            complete,
            incomplete,
            guessed: guessed.first().map_or(0, |(_, cost)| cost.total.samples),
        }
    }

    fn warnings(&self, stacks: &str) -> Vec<Diagnostic> {
        let all = self.all;
        let notable = self.incomplete.iter().filter(|(_, count)| count * NOTABLE > all);
        let incomplete = notable.map(|&(end, count)| {
            let message =
                format!("{} of {stacks} are incomplete: {}", percent(count, all), end.reason());
            Diagnostic::new(message, cure(end))
        });
        let guessed = (self.guessed * NOTABLE > all).then(|| {
            Diagnostic::new(
                format!("{} of {stacks} rest on frame pointers", percent(self.guessed, all)),
                "those frames are guesses, and a caller may be missing; `print --json --frames` \
                 marks them",
            )
        });
        incomplete.chain(guessed).collect()
    }
}

impl Tally {
    pub fn new(recording: &Recording, selection: &Selection) -> Self {
        let (profile, event_stacks, wait_stacks, contended, sleeps, lost) = <_>::default();
        Self {
            profile,
            event_stacks,
            wait_stacks,
            contended,
            sleeps,
            events: EventTally::new(recording),
            calls: CallTally::new(recording, selection),
            status: None,
            lost,
        }
    }

    #[inline(always)]
    pub fn add(&mut self, record: &Record, wait_kind: Option<LockKind>) {
        match record.body {
            Body::Sample { stack, weight } => self.profile.add(stack, weight),
            Body::Event { event_type, stack, .. } => {
                self.events.of(event_type).count += 1;
                stack.into_iter().for_each(|stack| self.event_stacks.add(stack, 0));
            }
            Body::Leave { event_type, duration, unwound, .. } => {
                let totals = self.events.of(event_type);
                totals.leaves += 1;
                totals.unwound += u64::from(unwound);
                totals.durations.add(duration);
            }
            Body::Wait(wait) => {
                self.contended += u64::from(wait_kind.is_some_and(LockKind::is_contention));
                self.wait_stacks.add(wait.stack, 0);
            }
            Body::Stretch { state, stack, .. } => {
                self.sleeps += u64::from(state == State::Sleeping);
                // The recorder has said why some have no stack at all.
                if stack.has_frames() {
                    self.wait_stacks.add(stack, 0);
                }
            }
            Body::Lost { count, source } => {
                let lost = self.lost.entry(source).or_default();
                *lost = lost.saturating_add(count);
            }
            _ => {}
        }
    }

    pub fn into_health(
        self,
        recording: &Recording,
        mut warnings: Vec<Diagnostic>,
        is_undamaged: bool,
        is_whole: bool,
    ) -> Health {
        let Self {
            profile,
            event_stacks,
            wait_stacks,
            contended,
            sleeps,
            events,
            calls,
            status,
            lost,
        } = self;
        let faults = StackFaults::of(&profile, recording);
        let samples = faults.all;
        warnings.extend(lost.iter().map(|(&source, &count)| loss(source, count)));
        warnings.extend(hook_warnings(recording));
        warnings.extend(recording.info.min_duration.map(left_out));
        warnings.extend(faults.warnings("stacks"));
        for (what, stacks) in
            [("events' stacks", &event_stacks), ("the stacks of waits", &wait_stacks)]
        {
            warnings.extend(StackFaults::of(stacks, recording).warnings(what));
        }
        warnings.extend(unnamed_code(recording, &profile));
        if samples == 0
            && is_whole
            && recording.info.sample_period.is_some()
            && !recording.info.counts_calls
        {
            warnings.push(Diagnostic::new(
                "there are no samples",
                "the program used too little CPU time; give it more work, or raise -F",
            ));
        }
        Health {
            samples,
            sampled_time: profile.total().time,
            complete_stacks: faults.complete,
            incomplete_stacks: faults.incomplete,
            guessed_stacks: faults.guessed,
            events,
            lost: lost.values().fold(0, |sum, &count| sum.saturating_add(count)),
            overwritten: recording.counts().map_or(0, |counts| counts.overwritten),
            ended_cleanly: recording.ended_cleanly() && is_undamaged,
            status,
            warnings,
            contended,
            sleeps,
            measure: Measure::Cpu,
            by_comm: BTreeMap::new(),
            profile,
            is_sampled: recording.info.sample_period.is_some() || !recording.info.times_calls,
            timed: Profile::default(),
            timed_by_comm: Vec::new(),
            calls,
        }
    }
}

fn left_out(min_duration: u64) -> Diagnostic {
    let shortest = std::time::Duration::from_nanos(min_duration);
    Diagnostic::new(
        format!(
            "timed calls shorter than {shortest:?} were left out of all counts, times and percentiles"
        ),
        "a caller's own time includes theirs; add --count for their number, or leave out --min-duration",
    )
}

fn loss(source: LossSource, count: u64) -> Diagnostic {
    match source {
        LossSource::Samples => Diagnostic::new(
            format!("{count} samples were lost because the recorder fell behind"),
            "lower -F, or allow larger buffers with `ulimit -l`",
        ),
        LossSource::Events => Diagnostic::new(
            format!("{count} events were lost for want of room"),
            "use `--on-full wait`, a larger --buffer, or --filter; `print` shows where the gaps are",
        ),
        LossSource::Switches => Diagnostic::new(
            format!(
                "{count} switches between threads were lost, so some sleeps are missing or too long"
            ),
            "allow larger buffers with `ulimit -l`",
        ),
        LossSource::SwitchStacks => Diagnostic::new(
            format!("the stacks of {count} sleeps were lost because the recorder fell behind"),
            "their times are right; allow larger buffers with `ulimit -l`, or leave the recorder a CPU",
        ),
        LossSource::Processes => Diagnostic::new(
            format!("{count} records of forks, execs and mappings were lost"),
            "some frames may be unnamed or misnamed; allow larger buffers with `ulimit -l`",
        ),
    }
}

fn cure(end: StackEnd) -> &'static str {
    use StackEnd::*;
    match end {
        CopyLimit => {
            "the kernel copies at most 64 KiB of a stack, and perf asks for 8 KiB unless given \
             `--call-graph dwarf,65528`; the inner frames are right, and `record --engine agent` samples whole stacks"
        }
        UntouchedPage => {
            "the kernel's copy cannot cross memory that was never used, such as a large local \
             array; the inner frames are right, and `record --engine agent` samples whole stacks"
        }
        AlternateStack => {
            "the signal handler's frames are right; `record --engine agent` also samples what it interrupted"
        }
        NoTable => "build that code with -fasynchronous-unwind-tables, or with frame pointers",
        UnreadableModule => "keep each binary in place and readable until it has been recorded",
        UnmappedCode | UnreadableMemory | BadTable | UnknownRegister | NoProgress => {
            "`print` shows where they stop; the unwind table there may not match its code"
        }
        FramePointers | NotRecorded => {
            "use `tracewright record`, or `perf record --call-graph dwarf`"
        }
        UnsupportedArch => "on AArch64 and ppc64le, only 64-bit programs can be unwound",
        TooDeep | ProgramReplaced | NotSampled | Complete => "the inner frames are right",
    }
}

fn unnamed_code(recording: &Recording, profile: &Profile) -> Vec<Diagnostic> {
    let Recording { definitions, names, .. } = recording;
    let unnamed = profile.by_frame_key(recording, |frame| {
        let function = names.function(names.locations(frame).last()?.function);
        Some((function.module, function.unnamed?))
    });
    let whole = profile.total();
    let share = |part: Weight| percent(part.time, whole.time);
    let notable =
        unnamed.iter().filter(|(_, cost)| cost.total.samples * NOTABLE_UNNAMED > whole.samples);
    let warnings = notable.map(|&((module, reason), cost)| {
        let module = definitions.module(module);
        let (name, own, total) = (module.name(), share(cost.own), share(cost.total));
        Diagnostic::new(
            format!(
                "unnamed code in {name} has {own} of the time, {total} with its callees: {}",
                reason.reason()
            ),
            naming_cure(module, reason),
        )
    });
    warnings.collect()
}

fn naming_cure(module: &Module, reason: Unnamed) -> String {
    match reason {
        Unnamed::NoSymbol if module.path.starts_with("/usr") || module.path.starts_with("/lib") => {
            let path = module.path.display();
            format!(
                "install the debug symbols (the -dbgsym or debuginfo package) for {path}, or set \
                 DEBUGINFOD_URLS; then record again, or read this with --debug-dir"
            )
        }
        Unnamed::NoSymbol => {
            "build it with -g and do not strip it, or name its debug file's folder with --debug-dir"
                .into()
        }
        Unnamed::HiddenKernelSymbols => {
            "record as root, or set the sysctl kernel.kptr_restrict to 0; read a perf.data on \
             the kernel that it came from"
                .into()
        }
        Unnamed::NoJitMap => {
            "have the runtime write /tmp/perf-PID.map, as `node --perf-basic-prof` does".into()
        }
        Unnamed::UnreadableModule => cure(StackEnd::UnreadableModule).into(),
        Unnamed::UnmappedCode => "the record of its mapping was lost, or never made".into(),
        Unnamed::NamesMissing => "read it where the recorded binaries are still in place".into(),
    }
}
