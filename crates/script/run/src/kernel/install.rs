//! Finds the places that a script names in the kernel, and installs their probes.

use super::point::KernelPoint;
use super::values::{self, Fetches};
use super::{KernelHandlers, Site};
use crate::console::Console;
use crate::points::{PointKind, ResolvedPoint};
use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use tracewright_analysis::OpenCalls;
use tracewright_capture::{KprobeSite, KprobeSource};
use tracewright_diagnostic::Diagnostic;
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
        let mut fetches = BTreeMap::new();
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
            fetches.insert(index, values::fetches(script, &probes[index], point, &scope)?);
        }
        if fetches.is_empty() {
            return Ok(None);
        }
        let needed = fetches.keys().map(|&index| &probes[index]).find(|it| !it.point.is_optional);
        let (mut kprobes, symbols) = match (Kprobes::open(scope), needed) {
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
        let sites = find_sites(script, resolved_points, &symbols)?;
        let refused = install_probes(&mut kprobes, &sites, &fetches, resolved_points)?;
        report(script, &sites, &refused, console)?;
        Ok(Some(Self { kprobes, sites }))
    }

    /// Gives the source that writes their hits to `writer`, and the handlers that read them.
    pub fn split(self, writer: &mut Writer) -> (KprobeSource, KernelHandlers) {
        let describe = |site: &Site| KprobeSite {
            name: site.place.point.clone(),
            awaits_return: site.is_return,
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
) -> Result<Vec<Site>, Diagnostic> {
    let mut sites = Vec::<Site>::new();
    for (index, (probe, resolved)) in script.probes().iter().zip(resolved_points).enumerate() {
        if sites.iter().any(|site| probe.yields_to.contains(&site.index)) {
            resolved.kind = PointKind::Never;
        }
        let Some(point) = resolved.in_kernel() else { continue };
        let refuse = |it: Diagnostic| error_at(script, probe, it.message, it.advice);
        let places = point.matches(symbols).map_err(refuse)?;
        if places.is_empty() && !probe.point.is_optional {
            return Err(refuse(point.explain(symbols)));
        }
        let probe = Arc::new(probe.clone());
        let is_return = point.is_return();
        sites.extend(places.into_iter().map(|place| Site {
            index,
            probe: probe.clone(),
            place,
            is_return,
            result: None,
        }));
    }
    find_results(&mut sites);
    Ok(sites)
}

fn find_results(sites: &mut [Site]) {
    let kernel = LazyCell::new(Btf::of_kernel);
    let mut modules = BTreeMap::new();
    for site in sites.iter_mut().filter(|site| site.is_return) {
        let Some(function) = &site.place.function else { continue };
        let types = match &function.module {
            Some(module) => {
                &*modules.entry(module.clone()).or_insert_with(|| kernel.with_file(module))
            }
            None => &*kernel,
        };
        site.result = types.result_of(&function.name);
    }
}

/// Gives the causes of those that the kernel refused. The order makes handlers run in the script's,
/// and leaves no entry without a probe at its return.
fn install_probes(
    kprobes: &mut Kprobes,
    sites: &[Site],
    fetches: &BTreeMap<usize, Fetches>,
    resolved_points: &[ResolvedPoint],
) -> Result<BTreeMap<usize, String>, Diagnostic> {
    let mut programs = BTreeMap::new();
    let mut refused = BTreeMap::new();
    for (index, Fetches { entry, exit }) in fetches {
        let exit = exit.as_ref().map(|it| kprobes.load(&it.steps)).transpose()?;
        programs.insert(index, (kprobes.load(&entry.steps)?, exit));
    }
    if sites.iter().any(|site| site.is_return) {
        kprobes.watch_thread_ends()?;
    }
    for (number, site) in sites.iter().enumerate() {
        if let (Some(function), (_, Some(exit))) = (&site.place.function, &programs[&site.index])
            && let Err(cause) =
                kprobes.plant(exit, Place::Return(function), KprobeSite::return_number(number))
        {
            refused.insert(number, cause);
        }
    }
    for (number, site) in sites.iter().enumerate().rev() {
        let place = match (&site.place.function, resolved_points[site.index].in_kernel()) {
            _ if refused.contains_key(&number) => continue,
            (Some(function), _) => Place::Entry(function),
            (None, Some(&KernelPoint::Address(address))) => Place::Instruction(address),
            (None, _) => unreachable!("only an address matches without a function"),
        };
        if let Err(cause) =
            kprobes.plant(&programs[&site.index].0, place, KprobeSite::entry_number(number))
        {
            kprobes.remove(KprobeSite::return_number(number));
            refused.insert(number, cause);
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
