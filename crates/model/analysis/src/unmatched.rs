//! Warnings for the selectors that match nothing in a recording.

use crate::during::has_duration;
use crate::named::{NameMatches, named_modules};
use crate::selection::Selection;
use std::collections::BTreeSet;
use std::sync::Arc;
use tracewright_diagnostic::Diagnostic;
use tracewright_pattern::nearest;
use tracewright_recording::{Recording, Thread};

/// Gives a warning for each such selector. `threads` has every thread, under each of its names.
pub(crate) fn unmatched_selectors(
    selection: &Selection,
    recording: &Recording,
    threads: &BTreeSet<(Thread, Option<Arc<str>>)>,
) -> Vec<Diagnostic> {
    let Recording { definitions, names, .. } = recording;
    let mut warnings = Vec::new();
    let mut warn = |flag: &str, typed: String, view: &str, candidates: Vec<&str>| {
        let list = format!("`tracewright report --view {view}` lists what there is");
        let advice = match nearest(&typed, candidates.into_iter()).join("`, `") {
            near if near.is_empty() => list,
            near => format!("the recording has `{near}`; {list}"),
        };
        warnings.push(Diagnostic::new(format!("`--{flag} {typed}` matched nothing"), advice));
    };
    for pid in
        selection.pids.iter().filter(|&&pid| threads.iter().all(|(thread, _)| thread.pid != pid))
    {
        warn("only-pid", pid.to_string(), "processes", Vec::new());
    }
    for tid in
        selection.tids.iter().filter(|&&tid| threads.iter().all(|(thread, _)| thread.tid != tid))
    {
        warn("tid", tid.to_string(), "threads", Vec::new());
    }
    let comms = || threads.iter().filter_map(|(_, comm)| comm.as_deref());
    for glob in selection.comms.iter().filter(|glob| !comms().any(|comm| glob.matches(comm))) {
        warn("comm", glob.to_string(), "threads", comms().collect());
    }
    let types = || definitions.event_types.iter();
    let called = || types().filter(|it| it.is_call()).map(|it| it.name.as_str());
    let functions =
        || names.functions().iter().map(|function| names.string(function.name)).chain(called());
    let lasting = || types().filter(|it| has_duration(it)).map(|it| it.name.as_str());
    for glob in &selection.during {
        if NameMatches::types(recording, std::slice::from_ref(glob), has_duration).is_empty() {
            warn("during", glob.to_string(), "slowest", lasting().collect());
        }
    }
    for glob in &selection.functions {
        if NameMatches::functions(recording, std::slice::from_ref(glob)).is_empty() {
            warn("function", glob.to_string(), "flat", functions().collect());
        }
    }
    for glob in &selection.modules {
        if !named_modules(recording, std::slice::from_ref(glob)).contains(&true) {
            let modules: Vec<_> = definitions.modules.iter().map(|module| module.name()).collect();
            warn(
                "module",
                glob.to_string(),
                "modules",
                modules.iter().map(|name| &**name).collect(),
            );
        }
    }
    warnings
}
