//! How many stacks are incomplete or guessed, and the warnings about them.

use crate::advice;
use crate::percent::percent;
use crate::profile::Profile;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use tracewright_diagnostic::{Diagnostic, Relevance, Subject, Urgency};
use tracewright_recording::{ModuleId, Recording, StackEnd};
use tracewright_sort::SharedSort;

/// A fault in fewer than one in this many stacks is counted, but is no warning.
const NOTABLE: u64 = 1000;
/// Faults in fewer than one in this many stacks hardly affect a result.
const MINOR: u64 = 100;
/// How many reasons a merged warning names.
const MAX_NAMED: usize = 3;

const GUESS_ADVICE: &str = "no unwind table proves them, so a caller may be wrong or missing; \
                            `print --json --frames` marks them; in a deep stack, `record --engine agent` avoids them";

/// How well the stacks of some records were unwound. Each number counts records.
pub struct StackQuality {
    /// All the records.
    pub all: u64,
    /// Those whose stack reaches its thread's outermost frame.
    pub complete: u64,
    /// The others, by the reason why unwinding stopped, most frequent first.
    pub incomplete: Vec<(StackEnd, u64)>,
    /// Those with a frame that is a guess.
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
}

/// Warns of each notable fault in a profile's stacks. In a digest they are one warning.
pub(crate) fn stack_warnings(
    recording: &Recording,
    profile: &Profile,
    quality: &StackQuality,
    subject: Subject,
) -> Vec<Diagnostic> {
    let StackQuality { all, complete, guessed, ref incomplete } = *quality;
    let stacks = match subject {
        Subject::EventStacks => "events' stacks",
        Subject::HeapStacks => "the stacks of allocations",
        Subject::WaitStacks => "the stacks of waits",
        _ => "stacks",
    };
    let notable: Vec<_> = incomplete.iter().filter(|(_, count)| count * NOTABLE > all).collect();
    let warn = |&&(end, count): &&(StackEnd, u64)| {
        let message =
            format!("{} of {stacks} are incomplete: {}", percent(count, all), end.reason());
        let last_module = || commonest_last_module(recording, profile, end);
        Diagnostic::new(message, advice::for_stacks(recording, end, last_module))
    };
    let mut warnings: Vec<_> = notable.iter().map(warn).collect();
    let mut merged = warnings.first().cloned();
    if let Some(merged) = merged.as_mut().filter(|_| notable.len() > 1) {
        let reason = |&&(end, count): &&(StackEnd, u64)| {
            format!("{} ({})", end.reason(), percent(count, all))
        };
        let mut reasons: Vec<_> = notable.iter().take(MAX_NAMED).map(reason).collect();
        reasons.extend((notable.len() > MAX_NAMED).then(|| "and for other reasons".into()));
        let share = percent(all - complete, all);
        merged.message = format!("{share} of {stacks} are incomplete: {}", reasons.join(", "));
    }

    let has_many_cut = (all - complete) * MINOR > all;
    let has_many_guessed = guessed * MINOR > all;
    if guessed * NOTABLE > all {
        let share = percent(guessed, all);
        let warning =
            Diagnostic::new(format!("{share} of {stacks} have guessed frames"), GUESS_ADVICE);
        match &mut merged {
            Some(merged) if has_many_cut && has_many_guessed => {
                merged.message += &format!("; {share} have guessed frames");
            }
            Some(_) if !has_many_guessed => {}
            _ => merged = Some(warning.clone()),
        }
        warnings.push(warning);
    }
    let urgency = match subject {
        _ if has_many_guessed => Urgency::Serious,
        _ if !has_many_cut => Urgency::Minor,
        // A report's heading gives the share of the samples that have complete stacks.
        Subject::SampleStacks => Urgency::Evident,
        _ => Urgency::Serious,
    };
    let relevance = Relevance { urgency, subject, merged: merged.map(Arc::new) };
    warnings.into_iter().map(|it| it.with_relevance(relevance.clone())).collect()
}

/// The module in which most of the stacks stop that end for this reason.
fn commonest_last_module(
    recording: &Recording,
    profile: &Profile,
    end: StackEnd,
) -> Option<ModuleId> {
    let definitions = &recording.definitions;
    let mut counts = BTreeMap::<ModuleId, u64>::new();
    for (stack, weight) in profile.stacks().filter(|&(it, _)| definitions.stacks.end(it) == end) {
        if let Some(frame) = definitions.stacks.frames(stack).last() {
            *counts.entry(definitions.frame(frame).module).or_default() += weight.count;
        }
    }
    counts.into_iter().max_by_key(|&(_, count)| count).map(|(module, _)| module)
}
