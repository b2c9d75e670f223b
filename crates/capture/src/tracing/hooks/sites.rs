//! Where in one module the wishes have matched.

use super::choice::{Choice, Match, choose};
use super::module::Module;
use super::{HookOptions, Site, Wish, Work};
use tracewright_abi::ElfAddress;
use tracewright_binary::{Mark, Part, Point, SourcePlace, Spot};
use tracewright_pattern::Glob;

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
        let spot = Spot::Entry { start: address, entry: ElfAddress(function.entry) };
        Self {
            wish: found.wish,
            function: found.name.as_str().into(),
            address,
            spot,
            place: None,
            mark: None,
        }
    }

    fn of_place(wish: usize, place: SourcePlace) -> Self {
        let (address, function) = (place.address, place.function.clone());
        let spot = Spot::Inside { address, scope: Some(place.scope) };
        Self { wish, function, address, spot, place: Some(place), mark: None }
    }

    fn at(wish: usize, address: ElfAddress, mark: Option<Mark>) -> Self {
        let spot = Spot::Inside { address, scope: None };
        Self { wish, function: "".into(), address, spot, place: None, mark }
    }
}

fn points_of(module: &Module, wish: usize, point: &Point) -> Vec<Site> {
    let sites = |places: Vec<_>| places.into_iter().map(|it| Site::of_place(wish, it)).collect();
    match point {
        Point::Function { source, part: Part::Any | Part::Inline } => {
            sites(module.symbolizer().inlined_copies(source))
        }
        Point::Statement(source) => sites(module.symbolizer().statements(source)),
        &Point::StatementAt(address) if module.file.binary.code_extent().contains(&address) => {
            vec![Site::at(wish, ElfAddress(address), None)]
        }
        Point::Mark { provider, name } => {
            let (provider, name) =
                (Glob::from(provider.as_deref().unwrap_or("*")), Glob::from(name.as_str()));
            // dtrace spells `function__entry` as `function-entry`.
            let is_named = |mark: &Mark| {
                name.matches(&mark.name) || name.matches(&mark.name.replace("__", "-"))
            };
            let marks =
                module.marks().iter().filter(|it| provider.matches(&it.provider) && is_named(it));
            marks.map(|mark| Site::at(wish, mark.address, Some(mark.clone()))).collect()
        }
        _ => Vec::new(),
    }
}

impl Sites {
    /// `has_matched` is for each wish, in any module so far.
    pub fn find(
        module: &Module,
        options: &HookOptions,
        has_matched: &mut [bool],
    ) -> Result<Self, String> {
        let wishes: Vec<_> =
            options.wishes.iter().enumerate().filter(|(_, it)| module.is_for(it)).collect();
        if module.is_foreign() && !(wishes.is_empty() && module.marks().is_empty()) {
            let arch = module.file.binary.arch();
            return Err(format!("it is {}-bit code for {arch}", 8 * arch.word_size()));
        }
        let calls =
            choose(module, &wishes, options.client().is_none()).map_err(ToString::to_string)?;
        let points = wishes.iter().flat_map(|&(index, wish)| points_of(module, index, &wish.point));
        let mut sites = Self { calls, points: points.collect() };
        let Choice { chosen, refused } = &mut sites.calls;
        let matches =
            chosen.values().flat_map(|it| &it.matches).chain(refused.iter().map(|it| &it.0));
        matches
            .map(|it| it.wish)
            .chain(sites.points.iter().map(|it| it.wish))
            .for_each(|wish| has_matched[wish] = true);

        let stays = |wish: usize| !options.wishes[wish].yields_to.iter().any(|&it| has_matched[it]);
        sites.points.retain(|site| stays(site.wish));
        refused.retain(|(it, _)| stays(it.wish));
        for (&function, chosen) in &mut *chosen {
            chosen.matches.retain(|found| {
                let later =
                    stays(found.wish).then(|| after_prologue(module, options, function, found));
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
    let Wish { work: Work::Enter, point: Point::Function { .. }, .. } = options.wishes[found.wish]
    else {
        return None;
    };
    let entry = Site::of_call(module, function, found);
    options.client()?.needs_prologue(module, &entry).then_some(())?;
    let place = module.symbolizer().after_prologue(entry.address)?;
    // A loop that starts there would count as more calls.
    let is_passed_once = !module.survey().ok()?.is_branched_to(place.address.0);
    is_passed_once.then(|| Site { function: entry.function, ..Site::of_place(found.wish, place) })
}
