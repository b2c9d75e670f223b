//! Why one module's LTTng tracepoints would stay silent.

use super::finding::{Affects, Finding, abbreviated_list};
use super::libraries::Module;
use std::collections::BTreeMap;
use tracewright_binary::{DebugSearch, LttngUntracedFunctions};

pub fn findings(module: &Module, all: &[Module], search: &DebugSearch) -> Vec<Finding> {
    let Some(lttng) = &module.lttng else { return Vec::new() };
    let name = module.name();
    let mut findings = Vec::new();
    if lttng.is_before_2_13 {
        findings.push(Finding::new(
            "old-lttng",
            Affects::Tracewright,
            format!(
                "{name} has a `__tracepoints_ptrs` section: it was built with an LTTng-UST before \
                 2.13, whose tracepoints tracewright cannot record"
            ),
            "rebuild it with the headers of LTTng-UST 2.13 or later; its source can stay as it is",
        ));
    }
    if lttng.is_stripped {
        findings.push(Finding::new(
            "stripped",
            Affects::Both,
            format!(
                "{name} has no symbols for its LTTng registration, so events from its earliest \
                 constructors and latest destructors can be neither checked nor saved"
            ),
            "install its debug file, or build it unstripped and without GCC's -flto",
        ));
    }
    if !module.tracepoints.found.is_empty() {
        match module.binary.lttng_untraced_functions(search) {
            Ok(outsiders) => findings.extend(out_of_order(module, outsiders)),
            Err(error) => findings.push(error.into()),
        }
    }
    findings.extend(without_provider(module, all));
    findings
}

fn out_of_order(
    module: &Module,
    outsiders: LttngUntracedFunctions,
) -> impl Iterator<Item = Finding> {
    let cases = [
        ("constructor", outsiders.constructors, "before its tracepoints exist"),
        ("destructor", outsiders.destructors, "after its tracepoints are gone"),
    ];
    cases.into_iter().filter(|case| !case.1.is_empty()).map(|(kind, functions, when)| {
        let name = module.name();
        let functions = abbreviated_list(functions);
        let message =
            format!("{name} runs {kind}s {when}, and any event in them is lost: {functions}");
        let advice = format!(
            "if they emit events, give those {kind}s no priority, and link the files that define \
             the tracepoints and their provider first; or move both into a library that {name} \
             links to"
        );
        Finding::new(kind, module.affected(), message, advice)
    })
}

fn without_provider(module: &Module, all: &[Module]) -> Vec<Finding> {
    let may_provide = |other: &Module, provider: &str| {
        other.tracepoints.providers.contains(provider) || other.tracepoints.has_unnamed_provider
    };
    let mut orphans = BTreeMap::<_, Vec<_>>::new();
    for tracepoint in &module.tracepoints.found {
        orphans.entry(tracepoint.provider()).or_default().push(&tracepoint.name);
    }
    orphans.retain(|provider, _| !all.iter().any(|other| may_provide(other, provider)));
    let finding = |(provider, events)| {
        let message = format!(
            "{} has call sites for {}, but the provider `{provider}` is in none of these files or \
             the libraries found for them",
            module.name(),
            abbreviated_list(events)
        );
        let advice = format!(
            "put the library that builds `{provider}` with LTTNG_UST_TRACEPOINT_CREATE_PROBES in \
             LD_PRELOAD, or link to it; if the program loads it by itself, name it here too"
        );
        Finding::new("no-provider", Affects::Both, message, advice)
    };
    orphans.into_iter().map(finding).collect()
}
