//! What has to be recorded for a script.

use crate::binder::Binder;
use crate::points::{PointKind, ResolvedPoint};
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use tracewright_binary::Point;
use tracewright_capture::{
    AgentSettings, CallSource, Detail, EventOptions, EventSource, HookOptions, ProbeAction,
    ProbeRequest, Rule, Source,
};
use tracewright_diagnostic::Diagnostic;
use tracewright_script::{Probe, Script};

fn rule(probe: &Probe, resolved: &ResolvedPoint) -> Option<Rule> {
    let (glob, takes_marks) = match &resolved.kind {
        PointKind::UserSpace(Point::Tracepoint(glob)) => (glob.clone(), true),
        // The mark of one of our own tracepoints is reached only while that is on.
        PointKind::UserSpace(Point::Mark { provider, name }) => {
            (format!("{}:{name}", provider.as_deref().unwrap_or("*")), false)
        }
        _ => return None,
    };
    let typed = (takes_marks && !probe.point.is_optional).then(|| probe.point.to_string());
    Some(Rule { glob: glob.as_str().into(), is_on: true, typed, takes_marks })
}

/// The recorder's sources and the agent's settings for a script. It finds the mistakes that would
/// otherwise show only once the program is running.
pub fn for_script(
    script: &Script,
    resolved_points: &[ResolvedPoint],
    binder: &Arc<Binder>,
    program: Option<PathBuf>,
) -> Result<(Vec<Box<dyn Source>>, AgentSettings), Diagnostic> {
    let all = || script.probes().iter().zip(resolved_points);
    let wish_of = |probe: usize| {
        resolved_points[probe]
            .in_code()
            .map(|_| resolved_points[..probe].iter().filter_map(ResolvedPoint::in_code).count())
    };
    let requests = all().filter_map(|(probe, resolved)| {
        Some(ProbeRequest {
            module: resolved.module.clone(),
            point: resolved.in_code()?.clone(),
            action: if resolved.is_return() { ProbeAction::Time } else { ProbeAction::Enter },
            typed: probe.point.to_string(),
            is_optional: probe.point.is_optional,
            yields_to: probe.yields_to.iter().filter_map(|&earlier| wish_of(earlier)).collect(),
        })
    });
    let mut hooks = HookOptions {
        requests: requests.collect(),
        detail: Detail::Script(binder.clone()),
        ..<_>::default()
    };
    let files: BTreeSet<_> = resolved_points
        .iter()
        .filter(|it| it.in_code().is_some())
        .filter_map(|it| it.file.clone())
        .collect();
    for file in &files {
        let is_needed =
            all().any(|(probe, it)| !probe.point.is_optional && it.file.as_ref() == Some(file));
        let missed = match hooks.match_before_start(file) {
            Err(cause) if is_needed => {
                return Err(Diagnostic::plain(format!("cannot probe {cause}"))
                    .advise("name the program that has the code, as in process(\"PATH\")"));
            }
            outcome => outcome.unwrap_or_default(),
        };
        // A point that may be in any module, or that yields to one, is judged at the end.
        for (probe, warning) in
            missed.into_iter().map(|(wish, warning)| (binder.probe_of(wish), warning))
        {
            let Probe { span, yields_to, .. } = &script.probes()[probe];
            if yields_to
                .iter()
                .chain([&probe])
                .all(|&it| resolved_points[it].file.as_ref() == Some(file))
            {
                return Err(script.error_at(*span, warning.message, Some(warning.advice)));
            }
        }
    }
    binder.first_error(script).map_or(Ok(()), Err)?;
    let rules = all().filter_map(|(probe, resolved)| rule(probe, resolved)).collect();
    let events = EventOptions { rules, ..EventOptions::default() };
    let settings = AgentSettings {
        programs: files.into_iter().chain(program).collect(),
        with_stacks: script.probes().iter().any(|probe| probe.uses.stack),
        ..AgentSettings::default()
    };
    Ok((vec![Box::new(EventSource(events)), Box::new(CallSource(hooks))], settings))
}
