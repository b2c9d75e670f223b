//! What to say about the functions that could not be hooked, or timed.

use tracewright_diagnostic::Diagnostic;
use tracewright_recording::{HookProblem, Hooked, Recording};

const MAX_NAMED: usize = 3;

fn warning(module: &Hooked, remarks: &[HookProblem], what: &str) -> Option<Diagnostic> {
    let named =
        remarks.iter().take(MAX_NAMED).map(|it| format!("`{}`, as {}", it.function, it.reason));
    let matched = module.hooked + module.skipped.len() as u64;
    let kind = if module.has_points { "places" } else { "functions" };
    let message =
        format!("{} of {matched} matching {kind} in {} {what}", remarks.len(), module.module());
    let mut advice = named.collect::<Vec<_>>().join("; ");
    if remarks.len() > MAX_NAMED {
        advice += "; `tracewright report --view health` lists them all";
    }
    (!remarks.is_empty()).then(|| Diagnostic::new(message, advice))
}

/// Warns, for each module, of the functions that were skipped, and of those that ran untimed.
pub fn hook_warnings(recording: &Recording) -> impl Iterator<Item = Diagnostic> {
    recording.hooked.iter().flat_map(|module| {
        // Any C library has a few that cannot be timed, and they are only listed unless they ran.
        let has_run = |it: &&HookProblem| {
            recording.definitions.event_types.iter().any(|called| called.name == it.function)
        };
        let untimed: Vec<_> = module.entry_only.iter().filter(has_run).cloned().collect();
        let skipped = warning(module, &module.skipped, "could not be hooked");
        skipped.into_iter().chain(warning(module, &untimed, "had entries but no returns"))
    })
}
