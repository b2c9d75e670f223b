//! Which warnings a report shows below its table.

use crate::terminal::notices;
use crate::views::View;
use tracewright_analysis::{ChargeKind, Metric, Selection};
use tracewright_diagnostic::{Diagnostic, Digest, Relevance, Subject, Urgency};

/// Shows one warning of each kind that affects this view, and a count of the others. `-q` leaves only
/// the messages that say what the table itself does not show to be missing or wrong.
pub fn show(
    warnings: &[Diagnostic],
    view: View,
    metric: &Metric,
    selection: &Selection,
    is_quiet: bool,
) {
    let selects_stacks = selection.selects_stacks();
    let least = if is_quiet { Urgency::Serious } else { Urgency::Evident };
    // `--function` and `--root` go by names and stacks, so with them every view depends on those.
    let is_affected = |subject| selects_stacks || depends_on(view, metric, subject);
    let matters = |it: &Relevance| it.urgency >= least && is_affected(it.subject);
    let digest = Digest::keeping(warnings, matters);
    if is_quiet {
        let bare: Vec<_> = digest.shown.into_iter().map(|it| it.advise("")).collect();
        notices::warnings(&bare);
    } else {
        notices::digest(&digest);
    }
}

/// Whether a fault in the subject can show in the view.
fn depends_on(view: View, metric: &Metric, subject: Subject) -> bool {
    use ChargeKind::*;
    let sums = |kinds: &[ChargeKind]| metric.kinds.iter().any(|kind| kinds.contains(kind));
    match (view, subject) {
        (View::Health, _) | (_, Subject::Everything) => true,
        // It names the holders of locks, whatever the metric.
        (View::Slowest, _) => subject == Subject::WaitStacks,
        (View::Processes | View::Threads | View::Cgroups | View::Events | View::Pairs, _) => false,
        (View::Tasks | View::Contrast, _) => subject != Subject::HeapStacks,
        (_, Subject::SampleStacks | Subject::SampleNames | Subject::WaitStacks)
            if metric.is_critical() =>
        {
            true
        }
        (View::Modules, Subject::SampleNames) => false,
        (_, Subject::SampleStacks | Subject::SampleNames) => {
            metric.kinds.iter().any(|kind| kind.is_sampled())
        }
        (View::Heap, Subject::HeapStacks) => true,
        (_, Subject::HeapStacks) => metric.is_of_memory(),
        (_, Subject::EventStacks) => sums(&[Event, Call]),
        (_, Subject::WaitStacks) => sums(&[Sleep, Preemption, Wait, IdleWait, Blame]),
    }
}
