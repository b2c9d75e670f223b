//! How many stacks are incomplete, guessed or unnamed, and what would help.

use crate::percent::percent;
use crate::profile::{Profile, Weight};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::{Module, Recording, StackEnd, Unnamed};
use tracewright_sort::SharedSort;

/// A fault in fewer than one in this many stacks is counted, but is no warning.
const NOTABLE: u64 = 1000;
/// The same for code with no symbols, of which most programs have a little.
const NOTABLE_UNNAMED: u64 = 100;

/// How well the stacks of some records were unwound. Each number counts records.
pub struct StackQuality {
    /// All the records.
    pub all: u64,
    /// Those whose stack reaches its thread's outermost frame.
    pub complete: u64,
    /// The others, by the reason why unwinding stopped, most frequent first.
    pub incomplete: Vec<(StackEnd, u64)>,
    /// Those with a frame that was found by frame pointer.
    pub guessed: u64,
}

impl StackQuality {
    pub(crate) fn of(profile: &Profile, recording: &Recording) -> Self {
        let definitions = &recording.definitions;
        let mut ends = BTreeMap::<StackEnd, u64>::new();
        for (stack, weight) in profile.stacks() {
            *ends.entry(definitions.stacks.end(stack)).or_default() += weight.count;
        }
        // Those stand for time that has no sample, which has a row of its own.
        ends.remove(&StackEnd::NotSampled);
        let all = ends.values().sum();
        let complete = ends.remove(&StackEnd::Complete).unwrap_or(0);
        let mut incomplete: Vec<_> = ends.into_iter().collect();
        incomplete.shared_sort_by_key(|&(_, count)| Reverse(count));
        let guessed =
            profile.by_frame_key(recording, |frame| definitions.frame(frame).guessed.then_some(()));
        let guessed = guessed.first().map_or(0, |(_, cost)| cost.total.count);
        Self { all, complete, incomplete, guessed }
    }

    /// Warns of each notable fault. `stacks` is what the messages call these stacks.
    pub(crate) fn warnings(&self, stacks: &str) -> Vec<Diagnostic> {
        let all = self.all;
        let notable = self.incomplete.iter().filter(|(_, count)| count * NOTABLE > all);
        let incomplete = notable.map(|&(end, count)| {
            let message =
                format!("{} of {stacks} are incomplete: {}", percent(count, all), end.reason());
            Diagnostic::new(message, advice_for(end))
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

/// What would make the stacks that end in this way complete.
fn advice_for(end: StackEnd) -> &'static str {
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

/// Warns of each module in which a notable share of the samples has no function name.
pub(crate) fn unnamed_code_warnings(recording: &Recording, samples: &Profile) -> Vec<Diagnostic> {
    let Recording { definitions, names, .. } = recording;
    let unnamed = samples.by_frame_key(recording, |frame| {
        let function = names.function(names.locations(frame).last()?.function);
        Some((function.module, function.unnamed?))
    });
    let whole = samples.sum();
    let share = |part: Weight| percent(part.value, whole.value);
    let notable =
        unnamed.iter().filter(|(_, cost)| cost.total.count * NOTABLE_UNNAMED > whole.count);
    let warnings = notable.map(|&((module, reason), cost)| {
        let module = definitions.module(module);
        let message = format!(
            "unnamed code in {} has {} of the time, {} with its callees: {}",
            module.name(),
            share(cost.own),
            share(cost.total),
            reason.reason()
        );
        Diagnostic::new(message, naming_advice(module, reason))
    });
    warnings.collect()
}

fn naming_advice(module: &Module, reason: Unnamed) -> String {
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
        Unnamed::UnreadableModule => advice_for(StackEnd::UnreadableModule).into(),
        Unnamed::UnmappedCode => "the record of its mapping was lost, or never made".into(),
        Unnamed::NamesMissing => "read it where the recorded binaries are still in place".into(),
    }
}
