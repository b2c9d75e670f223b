//! The warnings at the end of a pass, other than those of the recording's health.

use super::Pass;
use crate::health::Health;
use crate::heap::HeapSummary;
use crate::percent::percent;
use tracewright_diagnostic::Diagnostic;

/// Incomplete stacks that `--root` leaves out are a warning above one part in this many of the rest.
const NOTABLE_CUT: u64 = 100;

impl Pass<'_> {
    /// Says what the selection has missed, or has had to leave out.
    pub(super) fn selection_warnings(&self) -> Vec<Diagnostic> {
        let Self { recording, selection, metric, .. } = *self;
        let mut warnings = self.selectors.unmatched();
        let is_empty = !self.has_selected_any && self.sums.profile.sum().count == 0;
        if warnings.is_empty() && is_empty && !selection.is_everything() {
            let seconds = recording.duration() as f64 / 1e9;
            warnings.push(Diagnostic::new(
                "the selectors together matched nothing",
                format!("loosen one of them; the recording is {seconds:.3}s long"),
            ));
        }
        if self.selectors.selects_times && recording.info.counts_calls {
            let message = "counted calls have no times, so a selection by time leaves them out";
            warnings.push(Diagnostic::new(message, "record with --calls to select them by time"));
        }
        if selection.metric.is_some() {
            warnings.extend(metric.missing_source(&recording.info));
        }
        let kept = self.sums.profile.sum().value;
        if !selection.shaping.root.is_empty() && self.cut_before_root > kept / NOTABLE_CUT {
            let share = percent(self.cut_before_root, kept.saturating_add(self.cut_before_root));
            warnings.push(Diagnostic::new(
                format!("up to {share} of what is under `--root` may be missing"),
                "some stacks are incomplete, and end before they could reach it; \
                 `tracewright report --view health` says why",
            ));
        }
        if let count @ 1.. = self.sums.without_stack {
            warnings.push(Diagnostic::new(
                format!(
                    "no stack was recorded for {count} of the {}, so they are left out",
                    metric.noun
                ),
                format!("record with {}", metric.sources[0].flags),
            ));
        }
        warnings
    }

    /// Names each source that has recorded nothing at all.
    pub(super) fn emptiness_warnings(
        &self,
        health: &Health,
        heap: &HeapSummary,
        damage: &[Diagnostic],
    ) -> Vec<Diagnostic> {
        let recording = self.recording;
        let mut warnings = Vec::new();
        let expects_samples = recording.info.sample_period.is_some()
            && !recording.info.counts_calls
            && self.selection.is_everything()
            && damage.is_empty();
        if expects_samples && health.samples.all == 0 {
            warnings.push(Diagnostic::new(
                "there are no samples",
                "the program used too little CPU time; give it more work, or raise -F",
            ));
        }
        if let Some(counter) = self.metric.counter()
            && self.sums.profile.sum().count == 0
            && self.selection.is_everything()
        {
            warnings.push(Diagnostic::new(
                format!("there are no samples of {}", recording.info.counter_name(counter)),
                "it happened too seldom; `-c 1` samples it each time",
            ));
        }
        if recording.info.has_heap && heap.stacks.is_empty() && self.selection.is_everything() {
            let advice = match recording.info.heap_interval {
                Some(_) => {
                    "the program allocated too little meanwhile; record for longer, or lower --heap-every"
                }
                None => "the program called no allocator that the agent has hooked",
            };
            warnings.push(Diagnostic::new("no allocation was recorded", advice));
        }
        warnings
    }
}
