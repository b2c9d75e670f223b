//! Warnings for the selectors and the shaping flags that match nothing in a recording.

use crate::cgroups::is_within;
use crate::during::has_duration;
use crate::named::{NameMatches, named_modules, target_modules};
use crate::selection::Selection;
use std::collections::BTreeSet;
use std::sync::Arc;
use tracewright_diagnostic::Diagnostic;
use tracewright_pattern::{Glob, Target, nearest, plain_name};
use tracewright_recording::{Recording, Thread};

/// Gives a warning for each such selector. `threads` has every thread, under each of its names.
pub(crate) fn unmatched_selectors(
    selection: &Selection,
    recording: &Recording,
    threads: &BTreeSet<(Thread, Option<Arc<str>>)>,
) -> Vec<Diagnostic> {
    let definitions = &recording.definitions;
    let mut warnings = Vec::new();
    let mut warn = |flag: &str, typed: String, view: &str, candidates: Vec<&str>| {
        warnings.push(unmatched(flag, &typed, view, &near_names(&typed, candidates)));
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
    let lasting = || types().filter(|it| has_duration(it)).map(|it| it.name.as_str());
    for glob in &selection.during {
        if NameMatches::types(recording, std::slice::from_ref(glob), has_duration).is_empty() {
            warn("during", glob.to_string(), "slowest", lasting().collect());
        }
    }
    for glob in &selection.functions {
        if NameMatches::functions(recording, std::slice::from_ref(glob)).is_empty() {
            warn("function", glob.to_string(), "flat", function_names(recording));
        }
    }
    for glob in &selection.modules {
        if !named_modules(recording, std::slice::from_ref(glob)).contains(&true) {
            let near = near_modules(&glob.to_string(), recording);
            warnings.push(unmatched("module", &glob.to_string(), "modules", &near));
        }
    }
    warnings.extend(selection.shaping.unmatched(recording));
    warnings
}

/// Gives a warning for each `--cgroup` that matches none of the recording's `paths`.
pub(crate) fn unmatched_cgroups(
    selection: &Selection,
    paths: &BTreeSet<Arc<str>>,
) -> Vec<Diagnostic> {
    let is_unmatched = |glob: &&Glob| !paths.iter().any(|path| is_within(path, glob));
    let warn = |glob: &Glob| {
        let typed = glob.to_string();
        let names = paths.iter().flat_map(|path| path.split('/').chain([&**path]));
        let near: Vec<_> = nearest(&typed, names).into_iter().map(str::to_owned).collect();
        unmatched("cgroup", &typed, "cgroups", &near)
    };
    selection.cgroups.iter().filter(is_unmatched).map(warn).collect()
}

/// The warning for a `--task` that matches none of the tasks, whose futures have those names.
pub(crate) fn unmatched_task(glob: &Glob, futures: Vec<&str>) -> Diagnostic {
    let typed = glob.to_string();
    unmatched("task", &typed, "tasks", &near_names(&typed, futures))
}

/// Gives a warning if a shaping flag's target matches no function.
pub(crate) fn unmatched_target(
    flag: &str,
    target: &Target,
    recording: &Recording,
) -> Option<Diagnostic> {
    if !NameMatches::targets(recording, std::slice::from_ref(target)).is_empty() {
        return None;
    }
    let has_module = target_modules(recording, target).contains(&true);
    let (view, near) = match (&target.module, &target.function) {
        (Some(module), _) if !has_module => {
            ("modules", near_modules(&module.to_string(), recording))
        }
        (_, Some(function)) => {
            ("flat", near_names(&function.to_string(), function_names(recording)))
        }
        (_, None) => ("modules", Vec::new()),
    };
    Some(unmatched(flag, &target.to_string(), view, &near))
}

/// The names of the functions on stacks, and of the hooked ones.
fn function_names(Recording { definitions, names, .. }: &Recording) -> Vec<&str> {
    let called = definitions.event_types.iter().filter(|it| it.is_call()).map(|it| &*it.name);
    names.functions().iter().map(|function| names.string(function.name)).chain(called).collect()
}

fn near_modules(typed: &str, recording: &Recording) -> Vec<String> {
    let names: Vec<_> = recording.definitions.modules.iter().map(|module| module.name()).collect();
    near_names(typed, names.iter().map(|name| &**name).collect())
}

/// The names that the user may have meant. A function is compared by its plain name, since its
/// parameters would drown a slip of one letter. If that finds none, its last part alone is compared.
fn near_names(typed: &str, candidates: Vec<&str>) -> Vec<String> {
    let plain: BTreeSet<_> = candidates.into_iter().map(plain_name).collect();
    let mut near = nearest(typed, plain.iter().map(String::as_str));
    if near.is_empty() {
        let last_parts = plain.iter().filter_map(|name| name.rsplit("::").next());
        near = nearest(typed, last_parts);
    }
    near.into_iter().map(str::to_owned).collect()
}

/// `view` is the one that lists what the flag can match.
fn unmatched(flag: &str, typed: &str, view: &str, near: &[String]) -> Diagnostic {
    let list = format!("`tracewright report --view {view}` lists what there is");
    let advice = match near {
        [] => list,
        near => format!("the recording has `{}`; {list}", near.join("`, `")),
    };
    Diagnostic::new(format!("`--{flag} {typed}` matched nothing"), advice)
}
