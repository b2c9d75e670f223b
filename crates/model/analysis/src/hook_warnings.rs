//! What to say about the functions that could not be hooked, or timed.

use std::cmp::Reverse;
use std::sync::Arc;
use tracewright_diagnostic::{Diagnostic, Relevance};
use tracewright_recording::{HookProblem, Hooked, Recording};
use tracewright_sort::SharedSort;

/// How many functions, or modules, a warning names.
const MAX_NAMED: usize = 3;

/// The functions of one module that have one kind of problem.
struct Case<'a> {
    module: &'a Hooked,
    problems: Vec<&'a HookProblem>,
}

/// One warning about all these cases. `what` says what happened to their functions.
fn warning(cases: &[&Case], what: &str) -> Diagnostic {
    let problems = || cases.iter().flat_map(|case| &case.problems);
    let named = problems().take(MAX_NAMED).map(|it| format!("`{}`, as {}", it.function, it.reason));
    let mut advice = named.collect::<Vec<_>>().join("; ");
    let count = problems().count();
    if count > MAX_NAMED {
        advice += "; `tracewright report --view health` lists them all";
    }
    let matched: u64 =
        cases.iter().map(|it| it.module.hooked + it.module.skipped.len() as u64).sum();
    let kind = if cases.iter().any(|it| it.module.has_points) { "places" } else { "functions" };
    let modules: Vec<_> = cases.iter().take(MAX_NAMED).map(|it| it.module.module()).collect();
    let mut modules = modules.join(", ");
    if cases.len() > MAX_NAMED {
        modules += &format!(" and {} more", cases.len() - MAX_NAMED);
    }
    Diagnostic::new(format!("{count} of {matched} matching {kind} in {modules} {what}"), advice)
}

/// A warning for each module that has such problems. In a digest they are one.
fn warnings<'a>(cases: impl Iterator<Item = Case<'a>>, what: &str) -> Vec<Diagnostic> {
    let cases: Vec<_> = cases.filter(|case| !case.problems.is_empty()).collect();
    let mut worst_first: Vec<_> = cases.iter().collect();
    worst_first.shared_sort_by_key(|case| Reverse(case.problems.len()));
    let merged = (cases.len() > 1).then(|| Arc::new(warning(&worst_first, what)));
    let relevance = Relevance { merged, ..Relevance::default() };
    cases.iter().map(|case| warning(&[case], what).with_relevance(relevance.clone())).collect()
}

/// Warns, for each module, of the functions that were skipped, and of those that ran untimed.
pub fn hook_warnings(recording: &Recording) -> impl Iterator<Item = Diagnostic> {
    let modules = || recording.hooked.iter();
    let skipped =
        modules().map(|module| Case { module, problems: module.skipped.iter().collect() });
    // Any C library has a few that cannot be timed, and they are only listed unless they ran.
    let has_run = |it: &&HookProblem| {
        recording.definitions.event_types.iter().any(|called| called.name == it.function)
    };
    let untimed = modules().map(|module| Case {
        module,
        problems: module.entry_only.iter().filter(has_run).collect(),
    });
    warnings(skipped, "could not be hooked")
        .into_iter()
        .chain(warnings(untimed, "had entries but no returns"))
}
