//! Warnings about the sampled code that has no function names.

use crate::advice;
use crate::own_code::is_runtime;
use crate::percent::percent;
use crate::profile::{Cost, Profile};
use std::sync::Arc;
use tracewright_diagnostic::{Diagnostic, Relevance, Subject, Urgency};
use tracewright_recording::{ModuleId, Recording, Unnamed};

/// Most programs have a little unnamed code. Under one in this many samples, it is no warning.
const NOTABLE: u64 = 100;
/// Unnamed code hardly affects a result if its own time is under one part in this many.
const MINOR_SELF: u64 = 50;
/// The same for the time with its callees.
const MINOR_TOTAL: u64 = 10;
/// How many modules a merged warning names.
const MAX_NAMED: usize = 3;

/// The code in one module that has no name for one reason.
#[derive(Clone, Copy)]
struct Case {
    module: ModuleId,
    reason: Unnamed,
    cost: Cost,
}

/// The notable cases, with the largest self weight first.
fn cases(recording: &Recording, profile: &Profile) -> Vec<Case> {
    let names = &recording.names;
    let unnamed = profile.by_frame_key(recording, |frame| {
        let function = names.function(names.locations(frame).last()?.function);
        Some((function.module, function.unnamed?))
    });
    let notable =
        unnamed.into_iter().filter(|(_, cost)| cost.total.count * NOTABLE > profile.sum().count);
    notable.map(|((module, reason), cost)| Case { module, reason, cost }).collect()
}

/// Warns of each module in which a notable share of the samples has no function name.
///
/// In a digest they are one warning. That is about the `shaped` samples if there are such, since
/// shaping may have dropped the unnamed frames.
pub(crate) fn unnamed_code_warnings(
    recording: &Recording,
    samples: &Profile,
    shaped: Option<&Profile>,
) -> Vec<Diagnostic> {
    let recorded = cases(recording, samples);
    let shown = shaped.map_or_else(|| recorded.clone(), |shaped| cases(recording, shaped));
    let merged = merged(recording, &shown, shaped.unwrap_or(samples).sum().value);
    let relevance = Relevance {
        urgency: if merged.is_some() { Urgency::Evident } else { Urgency::Minor },
        subject: Subject::SampleNames,
        merged: merged.map(Arc::new),
    };
    let warn = |case| warning(recording, case, samples.sum().value);
    recorded.iter().map(|case| warn(case).with_relevance(relevance.clone())).collect()
}

/// What the shares are of.
fn whole_name(Recording { info, .. }: &Recording) -> &'static str {
    if info.sample_period.is_some() { "time" } else { "samples" }
}

fn warning(recording: &Recording, &Case { module, reason, cost }: &Case, whole: u64) -> Diagnostic {
    let message = format!(
        "unnamed code in {} has {} of the {}, {} with its callees: {}",
        recording.definitions.module(module).name(),
        percent(cost.own.value, whole),
        whole_name(recording),
        percent(cost.total.value, whole),
        reason.reason()
    );
    Diagnostic::new(message, advice::for_names(recording, &[(module, reason)]))
}

/// One warning for all the cases. `None` if together they hardly affect the result.
fn merged(recording: &Recording, cases: &[Case], whole: u64) -> Option<Diagnostic> {
    let module = |case: &Case| recording.definitions.module(case.module);
    let own = cases.iter().fold(0, |sum: u64, case| sum.saturating_add(case.cost.own.value));
    // The runtime is at the root of every stack, where nobody misses its names.
    let hides_callers =
        |case: &Case| case.cost.total.value > whole / MINOR_TOTAL && !is_runtime(module(case));
    if own <= whole / MINOR_SELF && !cases.iter().any(hides_callers) {
        return None;
    }
    let matters = |case: &&Case| case.cost.own.value > whole / MINOR_SELF || hides_callers(case);
    let mut worst: Vec<_> = cases.iter().filter(matters).take(MAX_NAMED).collect();
    if worst.is_empty() {
        worst.extend(cases.iter().take(MAX_NAMED));
    }
    let more = match cases.len() - worst.len() {
        0 => String::new(),
        1 => "; 1 more module has some".into(),
        more => format!("; {more} more modules have some"),
    };
    if let [only] = worst[..] {
        let mut warning = warning(recording, only, whole);
        warning.message += &more;
        return Some(warning);
    }
    let describe = |case: &&Case| {
        let name = module(case).name();
        let Cost { own, total } = case.cost;
        let share = format!("{} in {name}", percent(own.value, whole));
        match own.value <= whole / MINOR_SELF && hides_callers(case) {
            true => format!("{share} ({} with its callees)", percent(total.value, whole)),
            false => share,
        }
    };
    let named: Vec<_> = worst.iter().map(describe).collect();
    let message = format!(
        "unnamed code has {} of the {}: {}{more}",
        percent(own, whole),
        whole_name(recording),
        named.join(", ")
    );
    let worst: Vec<_> = worst.iter().map(|case| (case.module, case.reason)).collect();
    Some(Diagnostic::new(message, advice::for_names(recording, &worst)))
}

#[cfg(test)]
mod tests {
    use crate::testing::{Builder, MAIN};
    use crate::{Detail, Selection};
    use tracewright_diagnostic::Digest;
    use tracewright_recording::{Body, StackEnd};

    /// The digest of a recording with so many samples of each stack.
    fn digest(samples: &[(StackEnd, &[&str], u32)], own_code: bool) -> (Vec<String>, usize) {
        let mut builder = Builder::new();
        for &(end, names, count) in samples {
            let stack = builder.stack_ending(end, names);
            (0..count).for_each(|_| {
                builder.add(10, MAIN, Body::Sample { stack, weight: 1, counted: None })
            });
        }
        let mut selection = Selection::default();
        selection.shaping.own_code = own_code;
        let summary = selection.summarize(&mut builder.finish(), Detail::Totals, |_, _| {});
        let Digest { shown, left_out } = Digest::of(&summary.warnings);
        (shown.into_iter().map(|it| it.message).collect(), left_out)
    }

    #[test]
    fn an_unnamed_root_is_minor_in_the_runtime_but_not_in_the_program() {
        let in_runtime = [(StackEnd::Complete, &["libc.so.6:0x1", "app:main"][..], 10)];
        assert_eq!(digest(&in_runtime, false), (Vec::new(), 1));
        let in_program = [(StackEnd::Complete, &["app:0x1", "libz:inflate"][..], 10)];
        let expected = "unnamed code in app has 0% of the time, 100% with its callees: no symbol";
        assert_eq!(digest(&in_program, false), (vec![expected.into()], 0));
    }

    #[test]
    fn the_merged_warning_is_about_what_shaping_leaves() {
        let samples = [
            (StackEnd::Complete, &["app:main", "libc.so.6:0x1"][..], 3),
            (StackEnd::Complete, &["app:main", "libz:0x2"], 1),
        ];
        let both = "unnamed code has 100% of the time: 75.0% in libc.so.6, 25.0% in libz";
        assert_eq!(digest(&samples, false).0, [both]);
        assert_eq!(digest(&samples[..1], true), (Vec::new(), 1));
    }

    #[test]
    fn rare_reasons_for_incomplete_stacks_matter_once_they_add_up() {
        let main = &["app:main"][..];
        let samples = [
            (StackEnd::Complete, main, 985),
            (StackEnd::NoTable, main, 8),
            (StackEnd::TooDeep, main, 7),
        ];
        let both = "1.5% of stacks are incomplete: no unwind table (0.8%), too many frames (0.7%)";
        assert_eq!(digest(&samples, false), (vec![both.into()], 0));
        assert_eq!(digest(&samples[..2], false), (Vec::new(), 1));
    }
}
