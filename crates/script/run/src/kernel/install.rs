//! Finds the places that a script names in the kernel, and installs their probes.

use super::KernelHandlers;
use super::site::Site;
use super::target::Target;
use super::values::Planner;
use crate::console::Console;
use crate::points::{PointKind, ResolvedPoint};
use std::cell::LazyCell;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use tracewright_analysis::OpenCalls;
use tracewright_capture::{KprobeSite, KprobeSource};
use tracewright_diagnostic::Diagnostic;
use tracewright_fetch::Program;
use tracewright_recording::Writer;
use tracewright_script::{Probe, Script};
use tracewright_uprobe::Scope;
use tracewright_uprobe::kprobes::{Btf, Kprobes, Place, Symbols};

fn error_at(script: &Script, probe: &Probe, message: String, advice: String) -> Diagnostic {
    script.error_at(probe.span, message, Some(advice))
}

/// A script's kprobes, in place in the kernel.
pub struct InstalledProbes {
    kprobes: Kprobes,
    sites: Vec<Site>,
}

impl InstalledProbes {
    /// Installs the script's kprobes, or returns `None` if it has none. Points that yield to one of
    /// them become [`PointKind::Never`].
    pub fn install(
        script: &Script,
        resolved_points: &mut [ResolvedPoint],
        scope: Scope,
        console: Console,
    ) -> Result<Option<Self>, Diagnostic> {
        let probes = script.probes();
        let mut points = Vec::new();
        for (index, point) in resolved_points
            .iter()
            .enumerate()
            .filter_map(|(index, it)| Some((index, it.in_kernel()?)))
        {
            if probes[index]
                .yields_to
                .iter()
                .any(|&earlier| resolved_points[earlier].is_in_program())
            {
                let message = "a point in the kernel cannot follow one in the program marked `!`";
                return Err(error_at(
                    script,
                    &probes[index],
                    message.into(),
                    "give it a handler of its own".into(),
                ));
            }
            points.push((&probes[index], point));
        }
        if points.is_empty() {
            return Ok(None);
        }
        let needed = points.iter().map(|it| it.0).find(|it| !it.point.is_optional);
        let in_functions: Vec<_> =
            points.iter().filter(|it| it.1.needs_kprobes()).map(|it| it.0).collect();
        let without_kprobes = Kprobes::check_functions().err().filter(|_| !in_functions.is_empty());
        let (opened, needed) =
            match (&without_kprobes, in_functions.iter().find(|it| !it.point.is_optional)) {
                (Some(cause), probe) if probe.is_some() || in_functions.len() == points.len() => {
                    (Err(cause.clone()), probe.copied())
                }
                _ => (Kprobes::open(scope.clone()), needed),
            };
        let (mut kprobes, symbols) = match (opened, needed) {
            (Ok(opened), _) => opened,
            (Err(it), Some(probe)) => return Err(error_at(script, probe, it.message, it.advice)),
            (Err(Diagnostic { message, advice, .. }), None) => {
                (console.warn)(Diagnostic::new(
                    format!("the optional points in the kernel are left out: {message}"),
                    advice,
                ));
                return Ok(None);
            }
        };
        let sites = find_sites(script, resolved_points, &symbols, &scope)?;
        install_at_tracepoints(&mut kprobes, &sites)?;
        let refused = install_in_code(&mut kprobes, &sites)?;
        report(script, &sites, &refused, console)?;
        Ok(Some(Self { kprobes, sites }))
    }

    /// Gives the source that writes their hits to `writer`, and the handlers that read them.
    pub fn split(self, writer: &mut Writer) -> (KprobeSource, KernelHandlers) {
        let describe = |site: &Site| KprobeSite {
            name: site.place.point.clone(),
            awaits_return: site.awaits_return(),
        };
        let described: Vec<_> = self.sites.iter().map(describe).collect();
        let kernel_start = self.kprobes.kernel_start();
        let source = KprobeSource::new(self.kprobes, &described, writer);
        let sites = source.event_types().zip(self.sites).collect();
        let calls = OpenCalls::default();
        (source, KernelHandlers { sites, kernel_start, calls, missed_returns: 0 })
    }
}

/// The places that the probes match, in the script's order.
fn find_sites(
    script: &Script,
    resolved_points: &mut [ResolvedPoint],
    symbols: &Symbols,
    scope: &Scope,
) -> Result<Vec<Site>, Diagnostic> {
    let kernel_types: &LazyCell<Btf> = &LazyCell::new(Btf::of_kernel);
    let mut modules = BTreeMap::new();
    let mut sites = Vec::<Site>::new();
    for (index, (probe, resolved)) in script.probes().iter().zip(resolved_points).enumerate() {
        if sites.iter().any(|site| probe.yields_to.contains(&site.index)) {
            resolved.kind = PointKind::Never;
        }
        let Some(point) = resolved.in_kernel() else { continue };
        let refuse = |it: Diagnostic| error_at(script, probe, it.message, it.advice);
        let places = point.matches(symbols, kernel_types).map_err(refuse)?;
        if places.is_empty() && !probe.point.is_optional {
            return Err(refuse(point.explain(symbols, kernel_types)));
        }
        let probe = Arc::new(probe.clone());
        let is_return = point.is_return();
        for place in places {
            let module = match &place.target {
                Target::Function(function) if !probe.needs.is_empty() => function.module.as_ref(),
                _ => None,
            };
            let module_types = module.map(|module| {
                &*modules.entry(module.clone()).or_insert_with(|| kernel_types.with_file(module))
            });
            let planner =
                Planner { probe: &probe, place: &place, is_return, kernel_types, module_types };
            let plan = planner.plan(script, scope)?;
            sites.push(Site { index, probe: probe.clone(), place, is_return, plan });
        }
    }
    Ok(sites)
}

/// Installs the probes at system calls, tracepoints and timers. Handlers run in the script's order,
/// and no entry is left without a probe at its return.
fn install_at_tracepoints(kprobes: &mut Kprobes, sites: &[Site]) -> Result<(), Diagnostic> {
    if sites.iter().any(Site::awaits_return) {
        kprobes.watch_thread_ends()?;
    }
    for is_at_exit in [true, false] {
        // The calls of one probe share a program, where they take the same values.
        let mut groups = Vec::<((usize, &Vec<_>), Vec<_>)>::new();
        for (index, site) in sites.iter().enumerate() {
            let (program, number) = match is_at_exit {
                true if site.awaits_return() => (&site.plan.exit, KprobeSite::return_number(index)),
                true => (&site.plan.exit, KprobeSite::entry_number(index)),
                false => (&site.plan.entry, KprobeSite::entry_number(index)),
            };
            let Some(Program { steps, .. }) = program else { continue };
            match site.place.target {
                Target::Tracepoint => kprobes.plant_tracepoint(&site.place.name, steps, number)?,
                Target::Profile(hertz) => kprobes.plant_timer(hertz, steps, number)?,
                Target::Syscall(call) => {
                    match groups.iter_mut().find(|it| it.0 == (site.index, steps)) {
                        Some((_, calls)) => calls.push((call.number, number)),
                        None => groups.push(((site.index, steps), vec![(call.number, number)])),
                    }
                }
                Target::Function(_) | Target::Address(_) => {}
            }
        }
        for ((_, steps), calls) in groups {
            kprobes.plant_syscalls(&calls, is_at_exit, steps)?;
        }
    }
    Ok(())
}

/// Installs the kprobes, in an order with the same two aims. Gives the causes of those that the
/// kernel refused.
fn install_in_code(
    kprobes: &mut Kprobes,
    sites: &[Site],
) -> Result<BTreeMap<usize, String>, Diagnostic> {
    let mut programs = HashMap::new();
    let mut refused = BTreeMap::new();
    let returns = sites.iter().enumerate().map(|(index, site)| (index, site, true));
    let entries = sites.iter().enumerate().rev().map(|(index, site)| (index, site, false));
    for (index, Site { place, plan, .. }, is_at_exit) in returns.chain(entries) {
        let (place, program, number) = match (&place.target, is_at_exit) {
            _ if refused.contains_key(&index) => continue,
            (Target::Function(it), true) => {
                (Place::Return(it), &plan.exit, KprobeSite::return_number(index))
            }
            (Target::Function(it), false) => {
                (Place::Entry(it), &plan.entry, KprobeSite::entry_number(index))
            }
            (Target::Address(it), false) => {
                (Place::Instruction(*it), &plan.entry, KprobeSite::entry_number(index))
            }
            _ => continue,
        };
        let Some(Program { steps, .. }) = program else { continue };
        let loaded = match programs.entry(steps) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(kprobes.load(steps)?),
        };
        if let Err(cause) = kprobes.plant(loaded, place, number) {
            kprobes.remove(KprobeSite::return_number(index));
            refused.insert(index, cause);
        }
    }
    Ok(refused)
}

/// Fails if a point that is needed has no probe at all.
fn report(
    script: &Script,
    sites: &[Site],
    refused: &BTreeMap<usize, String>,
    console: Console,
) -> Result<(), Diagnostic> {
    let mut first = 0;
    for of_probe in sites.chunk_by(|a, b| a.index == b.index) {
        let Site { probe, place, .. } = &of_probe[0];
        let numbers = first..first + of_probe.len();
        if refused.range(numbers.clone()).count() == of_probe.len() && !probe.point.is_optional {
            let message = format!("`{}` cannot be probed: {}", place.point, refused[&first]);
            return Err(error_at(
                script,
                probe,
                message,
                "probe a function that calls it, or one that it calls".into(),
            ));
        }
        first = numbers.end;
    }
    if let Some((&number, cause)) = refused.first_key_value() {
        let message = format!(
            "{} of {} places in the kernel cannot be probed, and are left out",
            refused.len(),
            sites.len()
        );
        (console.warn)(Diagnostic::new(
            message,
            format!("the first is `{}`: {cause}", sites[number].place.name),
        ));
    }
    Ok(())
}
