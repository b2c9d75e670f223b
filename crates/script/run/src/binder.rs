//! The script, as the planner of probes sees it.

use crate::binding::{Binding, Code, MissingValue, Origin};
use crate::points::ResolvedPoint;
use crate::value_planner::ValuePlanner;
use std::collections::HashMap;
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Mutex, MutexGuard};
use tracewright_binary::{Part, Point, ProbePosition};
use tracewright_capture::{FetchRequests, Module, ScriptBinder, Site};
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::{EventTypeId, TapMessage};
use tracewright_script::{Probe, Root, Script};
use tracewright_sort::SharedSort;

/// What the recorder's thread sends to the script's.
pub enum ScriptInput {
    TapMessage(TapMessage),
    /// The script's thread drops the sender once it has handled all that came before.
    Barrier(mpsc::Sender<()>),
}

/// A probe that needs hooks in a program's code.
struct CodeProbe {
    /// The probe's index in the script.
    index: usize,
    probe: Probe,
    point: Point,
    is_return: bool,
}

/// Binds the script's probes to the sites that the planner finds for them.
pub struct Binder {
    /// One for each request for hooks, in the same order.
    code_probes: Vec<CodeProbe>,
    state: Mutex<State>,
    script: SyncSender<ScriptInput>,
}

#[derive(Default)]
struct State {
    bindings: Vec<Binding>,
    routes: HashMap<EventTypeId, Vec<u32>>,
}

impl Binder {
    pub fn new(
        script: &Script,
        resolved_points: &[ResolvedPoint],
        inputs: SyncSender<ScriptInput>,
    ) -> Self {
        let code_probes = script.probes().iter().zip(resolved_points).enumerate();
        let code_probes = code_probes.filter_map(|(index, (probe, it))| {
            Some(CodeProbe {
                index,
                probe: probe.clone(),
                point: it.in_code()?.clone(),
                is_return: it.is_return(),
            })
        });
        Self { code_probes: code_probes.collect(), state: <_>::default(), script: inputs }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics while it holds the lock")
    }

    /// The index in the script of the probe that made this request for hooks.
    pub fn probe_of(&self, request: usize) -> usize {
        self.code_probes[request].index
    }

    /// The bindings of an event type, in the script's order. Returns `None` unless the type is that
    /// of a probe in the code.
    pub fn bindings_of(&self, event_type: EventTypeId) -> Option<Vec<Binding>> {
        let State { bindings, routes } = &*self.state();
        let mut found: Vec<_> =
            routes.get(&event_type)?.iter().map(|&it| bindings[it as usize].clone()).collect();
        found.shared_sort_by_key(|binding| binding.probe);
        found.dedup_by(|a, b| (a.probe, &a.point) == (b.probe, &b.point));
        Some(found)
    }

    /// Checks the sites so far, and forgets them. Reports the first value that is wrong at some
    /// site, or missing at all of a probe's.
    pub fn first_error(&self, script: &Script) -> Option<Diagnostic> {
        let bindings = std::mem::take(&mut self.state().bindings);
        for CodeProbe { index, probe, .. } in
            self.code_probes.iter().filter(|it| !it.probe.point.is_optional)
        {
            for (place, need) in
                probe.needs.iter().enumerate().filter(|(_, need)| !need.is_optional)
            {
                let sites = bindings.iter().filter(|binding| binding.probe == *index);
                let origins: Vec<_> = sites.map(|binding| &binding.origins[place]).collect();
                if let Some(MissingValue { cause, advice, .. }) = fatal_absence(&origins) {
                    return Some(script.error_at(need.span, cause.clone(), advice.clone()));
                }
            }
        }
        None
    }
}

/// Given a value's origin at each site, finds what makes it an error to read the value.
fn fatal_absence<'a>(origins: &[&'a Origin]) -> Option<&'a MissingValue> {
    let missing: Vec<&MissingValue> = origins
        .iter()
        .filter_map(|&origin| match origin {
            Origin::Missing(missing) => Some(missing),
            _ => None,
        })
        .collect();
    let everywhere = missing.first().filter(|_| missing.len() == origins.len());
    missing.iter().find(|it| it.is_certain).or(everywhere).copied()
}

/// The site's probe point, as `pp()` gives it.
fn point_name(module: &Module, site: &Site, point: &Point) -> String {
    let declared = || {
        module
            .binary()
            .has_own_dwarf()
            .then(|| module.symbolizer().declaration(site.address))
            .flatten()
    };
    let source = || match site
        .place
        .clone()
        .or_else(declared)
        .and_then(|place| place.file.zip(place.line))
    {
        Some((file, line)) => format!("{}@{file}:{line}", site.function),
        None => site.function.to_string(),
    };
    let rest = match point {
        _ if let Some(mark) = &site.mark => format!("mark(\"{}\")", mark.name),
        Point::Plt { is_return, .. } => {
            Point::Plt { name: site.function.to_string(), is_return: *is_return }.to_string()
        }
        Point::Statement(_) => format!("statement(\"{}\")", source()),
        Point::Function { part, .. } => {
            let suffix = match part {
                Part::Any => "",
                Part::Call => ".call",
                Part::Inline => ".inline",
                Part::Return => ".return",
            };
            format!("function(\"{}\"){suffix}", source())
        }
        _ => point.to_string(),
    };
    format!("process(\"{}\").{rest}", module.path().display())
}

impl ScriptBinder for Binder {
    fn needs_prologue(&self, module: &Module, site: &Site) -> bool {
        let probe = &self.code_probes[site.request].probe;
        let mut names = probe.needs.iter().flat_map(|need| match &need.root {
            Root::Variable(name) => vec![name.clone()],
            Root::Parameters | Root::Variables => {
                module.symbolizer().variables(site.position).into_iter().map(|it| it.name).collect()
            }
            _ => Vec::new(),
        });
        (probe.arguments.is_empty() && probe.registers.is_empty())
            && names.any(|name| {
                module.symbolizer().is_readable_only_after_prologue(site.position, &name)
            })
    }

    fn takes_results(&self) -> bool {
        let mut needs = self.code_probes.iter().flat_map(|it| &it.probe.needs);
        needs.any(|need| matches!(need.root, Root::Return | Root::RawReturn | Root::ReturnText))
    }

    fn bind(&self, module: &Module, site: &Site, fetches: &mut FetchRequests) -> u32 {
        let &CodeProbe { index, ref probe, ref point, is_return } = &self.code_probes[site.request];
        let planner = ValuePlanner { probe, is_return, module, site };
        let origins: Vec<_> =
            probe.needs.iter().map(|need| planner.origin(need, fetches)).collect();
        planner.capture_other_reads(fetches);
        let mut early = probe.needs.iter().zip(&origins).filter(|(need, _)| !need.at_entry);
        let around = || {
            module.name_at(site.address.0).map(|name| name.function.to_string()).unwrap_or_default()
        };
        let is_entry = matches!(site.position, ProbePosition::Entry { .. });
        let binding = Binding {
            probe: index,
            is_return,
            uses_entry: probe.uses.stack
                || !probe.arguments.is_empty()
                || early.any(|(_, it)| matches!(it, Origin::Snapshot { is_at_exit: false, .. })),
            point: point_name(module, site, point),
            function: if site.function.is_empty() { around() } else { site.function.to_string() },
            origins,
            code: Some(Code {
                convention: planner.convention(),
                address: site.address.0,
                is_entry,
            }),
        };
        let bindings = &mut self.state().bindings;
        bindings.push(binding);
        bindings.len() as u32 - 1
    }

    fn route(&self, event_type: EventTypeId, bindings: Vec<u32>) {
        self.state().routes.insert(event_type, bindings);
    }

    fn await_script(&self) {
        let (sender, done) = mpsc::channel();
        // The sender is dropped when its turn comes, or at once if the script has stopped.
        drop(self.script.send(ScriptInput::Barrier(sender)));
        let _ = done.recv();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_may_be_missing_at_some_sites_but_not_at_all() {
        let present = Origin::Text("here".into());
        let wrong = Origin::missing("wrong");
        let absent = Origin::Missing(MissingValue {
            cause: "absent".into(),
            advice: None,
            is_certain: false,
        });
        let cause = |origins: &[&Origin]| fatal_absence(origins).map(|it| it.cause.clone());
        assert_eq!(cause(&[]), None);
        assert_eq!(cause(&[&absent, &present]), None);
        assert_eq!(cause(&[&absent, &absent]).as_deref(), Some("absent"));
        assert_eq!(cause(&[&absent, &present, &wrong]).as_deref(), Some("wrong"));
    }
}
