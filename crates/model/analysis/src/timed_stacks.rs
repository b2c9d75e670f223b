//! Makes stacks of the paths of timed calls, and selects and shapes them like any others.

use crate::metric::Aggregation;
use crate::pass::Detail;
use crate::profile::Profile;
use crate::selection::Selection;
use crate::shaper::Shaper;
use crate::stack_filter::StackFilter;
use crate::summary::Summary;
use rustc_hash::FxHashSet;
use tracewright_recording::Recording;
use tracewright_schema::EventKind;

/// Adds those stacks to the recording, and their profiles to the summary.
pub(crate) fn add_timed_calls(
    selection: &Selection,
    recording: &mut Recording,
    detail: Detail,
    summary: &mut Summary,
) {
    let profiles = summary.calls.add_stacks_to(recording);
    if profiles.is_empty() {
        return;
    }
    let is_measured = summary.metric.aggregation == Aggregation::CallTree;
    let filter = StackFilter::new(recording, selection);
    let shaping = &selection.shaping;
    let mut shaper = shaping.is_used().then(|| Shaper::new(recording, shaping));
    for (comm, unfiltered) in profiles {
        let mut profile = Profile::default();
        for (stack, mut weight) in unfiltered.stacks() {
            let Some(mut kept) = filter.apply(stack) else { continue };
            // A stack that was cut back has its callee's time, but not its calls.
            weight.count *= u64::from(kept == stack);
            if let Some(shaper) = &mut shaper {
                weight.count *= u64::from(shaper.keeps_innermost(kept));
                kept = shaper.shape(kept);
            }
            profile.add_weight(kept, weight);
        }
        summary.timed.merge(&profile);
        if is_measured && detail == Detail::ThreadNames {
            summary.by_comm.insert(comm, profile);
        }
    }
    if is_measured {
        summary.profile = summary.timed.clone();
    }
    if !shaping.fold.is_empty() {
        forget_folded_calls(recording, summary);
    }
}

/// Takes away the counts of the timed functions that are on no path any more, so that they get no row.
fn forget_folded_calls(recording: &Recording, summary: &mut Summary) {
    let Recording { definitions, names, .. } = recording;
    let functions = summary.timed.by_function(recording).into_iter();
    let left: FxHashSet<_> =
        functions.map(|(id, _)| (names.function(id).module, names.source_name(id))).collect();
    for (pair, totals) in definitions.pairs.iter().zip(&mut summary.calls.pairs) {
        let called = definitions.event_type(pair.function);
        let module = definitions.frame(pair.entry).module;
        if called.kind == EventKind::Call && !left.contains(&(module, &*called.name)) {
            totals.entered = 0;
            totals.time = 0;
        }
    }
}
