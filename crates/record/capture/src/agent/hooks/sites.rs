//! Where in one module the requests have matched.

use super::choice::{Choice, Match, choose};
use super::module::Module;
use super::prototypes::is_in_libc;
use super::{HookOptions, ProbeAction, ProbeRequest, Site};
use std::collections::BTreeSet;
use tracewright_abi::ElfAddress;
use tracewright_binary::{Mark, Part, Point, ProbePosition, SourcePlace};
use tracewright_pattern::Glob;
use tracewright_sort::SharedSort;

#[derive(Default)]
pub struct Sites {
    pub calls: Choice,
    /// All that are not at a function's very entry.
    pub points: Vec<Site>,
}

impl Site {
    pub(super) fn of_call(module: &Module, function: usize, found: &Match) -> Self {
        let function = &module.functions().all[function];
        let address = ElfAddress(function.address);
        let position = ProbePosition::Entry { start: address, entry: ElfAddress(function.entry) };
        Self {
            request: found.request,
            function: found.name.as_str().into(),
            address,
            position,
            place: None,
            mark: None,
        }
    }

    fn of_place(request: usize, place: SourcePlace) -> Self {
        let address = place.address;
        let function = place.function.clone();
        let position = ProbePosition::Inside { address, scope: Some(place.scope) };
        Self { request, function, address, position, place: Some(place), mark: None }
    }

    fn at(request: usize, address: ElfAddress, mark: Option<Mark>) -> Self {
        let position = ProbePosition::Inside { address, scope: None };
        Self { request, function: "".into(), address, position, place: None, mark }
    }
}

fn points_of(module: &Module, request: usize, point: &Point) -> Vec<Site> {
    let sites = |places: Vec<_>| places.into_iter().map(|it| Site::of_place(request, it)).collect();
    match point {
        Point::Function { source, part: Part::Any | Part::Inline } => {
            sites(module.symbolizer().inlined_copies(source))
        }
        Point::Statement(source) => sites(module.symbolizer().statements(source)),
        &Point::StatementAt(address) if module.file.binary.code_extent().contains(&address) => {
            vec![Site::at(request, ElfAddress(address), None)]
        }
        Point::Mark { provider, name } => {
            let provider = Glob::from(provider.as_deref().unwrap_or("*"));
            let name = Glob::from(name.as_str());
            // dtrace spells `function__entry` as `function-entry`.
            let is_named = |mark: &Mark| {
                name.matches(&mark.name) || name.matches(&mark.name.replace("__", "-"))
            };
            let marks =
                module.marks().iter().filter(|it| provider.matches(&it.provider) && is_named(it));
            marks.map(|mark| Site::at(request, mark.address, Some(mark.clone()))).collect()
        }
        _ => Vec::new(),
    }
}

/// What has become of one request, in the modules so far.
#[derive(Clone, Copy, Default)]
pub struct Progress {
    pub has_matched: bool,
    /// Some function has the whole name, so none is taken for its last parts.
    has_whole_name: bool,
}

/// A module that is yet to come may have the whole name.
fn is_expected_elsewhere(module: &Module, request: &ProbeRequest) -> bool {
    let is_any_module = request.module.is_none();
    let is_known = |glob: Glob| module.imports(&glob) || is_in_libc(&glob.to_string());
    is_any_module && request.named_function().is_some_and(is_known)
}

impl Sites {
    /// Each point has the number of its request.
    fn at(
        module: &Module,
        points: &[(usize, Point)],
        options: &HookOptions,
    ) -> Result<Self, String> {
        let calls =
            choose(module, points, options.binder().is_none()).map_err(ToString::to_string)?;
        let points = points.iter().flat_map(|(request, point)| points_of(module, *request, point));
        Ok(Self { calls, points: points.collect() })
    }

    fn requests(&self) -> BTreeSet<usize> {
        let Choice { chosen, refused } = &self.calls;
        let matches =
            chosen.values().flat_map(|it| &it.matches).chain(refused.iter().map(|it| &it.0));
        matches.map(|it| it.request).chain(self.points.iter().map(|it| it.request)).collect()
    }

    /// By whole names, and by their last parts for the requests that no function has the whole name of.
    fn named(
        module: &Module,
        options: &HookOptions,
        progress: &mut [Progress],
    ) -> Result<Self, String> {
        let requests =
            options.requests.iter().enumerate().filter(|(_, request)| module.is_for(request));
        let mut points: Vec<_> =
            requests.map(|(index, request)| (index, request.point.clone())).collect();
        if module.is_foreign() && !(points.is_empty() && module.marks().is_empty()) {
            let arch = module.file.binary.arch();
            return Err(format!("it is {}-bit code for {arch}", 8 * arch.word_size()));
        }
        let whole = Self::at(module, &points, options)?;
        let matched = whole.requests();
        let mut wider = Vec::new();
        for (index, point) in &points {
            let has_whole_name = &mut progress[*index].has_whole_name;
            *has_whole_name |= matched.contains(index);
            *has_whole_name =
                *has_whole_name || is_expected_elsewhere(module, &options.requests[*index]);
            wider.extend(
                point.in_any_namespace().filter(|_| !*has_whole_name).map(|it| (*index, it)),
            );
        }
        if Self::at(module, &wider, options)?.requests().is_empty() {
            return Ok(whole);
        }
        points.retain(|(index, _)| matched.contains(index));
        points.extend(wider);
        points.shared_sort_by_key(|(index, _)| *index);
        Self::at(module, &points, options)
    }

    pub fn find(
        module: &Module,
        options: &HookOptions,
        progress: &mut [Progress],
    ) -> Result<Self, String> {
        let mut sites = Self::named(module, options, progress)?;
        sites.requests().into_iter().for_each(|request| progress[request].has_matched = true);
        let Choice { chosen, refused } = &mut sites.calls;

        let stays = |request: usize| {
            !options.requests[request].yields_to.iter().any(|&it| progress[it].has_matched)
        };
        sites.points.retain(|site| stays(site.request));
        refused.retain(|(it, _)| stays(it.request));
        for (&function, chosen) in &mut *chosen {
            chosen.matches.retain(|found| {
                let later =
                    stays(found.request).then(|| after_prologue(module, options, function, found));
                later.is_some_and(|later| later.map(|site| sites.points.push(site)).is_none())
            });
        }
        chosen.retain(|_, chosen| !chosen.matches.is_empty());
        Ok(sites)
    }
}

/// The site to use in place of the function's entry, if its values are only there.
fn after_prologue(
    module: &Module,
    options: &HookOptions,
    function: usize,
    found: &Match,
) -> Option<Site> {
    let ProbeRequest { action: ProbeAction::Enter, point: Point::Function { .. }, .. } =
        options.requests[found.request]
    else {
        return None;
    };
    let entry = Site::of_call(module, function, found);
    options.binder()?.needs_prologue(module, &entry).then_some(())?;
    let place = module.symbolizer().after_prologue(entry.address)?;
    // A loop that starts there would count as more calls.
    let is_passed_once = !module.survey().ok()?.is_branched_to(place.address.0);
    is_passed_once
        .then(|| Site { function: entry.function, ..Site::of_place(found.request, place) })
}
