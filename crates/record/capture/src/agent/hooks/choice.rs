//! Which of a module's functions the requests name, and what each is to be called.

use super::module::Module;
use super::{ProbeAction, ProbeRequest};
use std::collections::BTreeMap;
use tracewright_abi::ElfAddress;
use tracewright_binary::{Error, Part, Point, Role, SourcePattern, is_from_c_runtime};
use tracewright_channel::hooks::action;
use tracewright_patch::{Function, Refusal};
use tracewright_pattern::Glob;

/// A request, and the name by which it has matched.
#[derive(Clone)]
pub struct Match {
    pub request: usize,
    pub name: String,
    /// The place among the module's functions of the IFUNC that has that name.
    pub resolver: Option<usize>,
}

#[derive(Default)]
pub struct Chosen {
    /// By the best known name first.
    pub matches: Vec<Match>,
    /// Every IFUNC that may choose this function, whether or not a request names it.
    pub resolvers: Vec<usize>,
}

impl Chosen {
    pub fn name(&self) -> &str {
        &self.matches[0].name
    }

    /// For a call that came through that IFUNC.
    pub fn name_through(&self, resolver: usize) -> Option<&str> {
        let by = |wanted| self.matches.iter().find(|it| it.resolver == wanted);
        Some(&by(Some(resolver)).or_else(|| by(None))?.name)
    }

    /// Those that want a call that has been given this name.
    pub fn matches_for(&self, name: &str) -> impl Iterator<Item = (usize, &Match)> {
        let resolver = self.matches.iter().find(|it| it.name == name).and_then(|it| it.resolver);
        self.matches
            .iter()
            .enumerate()
            .filter(move |(_, it)| it.resolver.is_none() || it.resolver == resolver)
    }

    /// Returns the [`action`] bits that its requests ask for.
    pub fn actions(&self, requests: &[ProbeRequest]) -> u32 {
        self.matches.iter().fold(0, |all, it| match requests[it.request].action {
            ProbeAction::Count => all | action::COUNT,
            ProbeAction::Enter => all | action::ENTER,
            ProbeAction::Lock => all | action::LOCK,
            ProbeAction::Time => all | action::ENTER | action::RETURN,
        })
    }
}

#[derive(Default)]
pub struct Choice {
    pub chosen: BTreeMap<usize, Chosen>,
    pub refused: Vec<(Match, Refusal)>,
}

struct NamePattern<'a> {
    request: usize,
    glob: Glob,
    /// None for a PLT stub.
    source: Option<&'a SourcePattern>,
}

impl<'a> NamePattern<'a> {
    fn of((request, point): &'a (usize, Point)) -> Option<Self> {
        let (name, source) = match point {
            Point::Function { source, part } if *part != Part::Inline => {
                (&source.function, Some(source))
            }
            Point::Plt { name, .. } => (name, None),
            _ => return None,
        };
        Some(Self { request: *request, glob: name.as_str().into(), source })
    }
}

/// Each request once, under the best known of the function's names that it matches.
fn matches_of(module: &Module, function: &Function, patterns: &[NamePattern]) -> Vec<Match> {
    let made_up = || {
        function.import.clone().unwrap_or(format!("{}+{:#x}", module.short_name, function.address))
    };
    let made_up = function.symbols.is_empty().then(made_up);
    let is_in = |source: &SourcePattern| {
        source.file.is_none()
            || module.symbolizer().is_in_source(ElfAddress(function.address), source)
    };
    let mut found = Vec::<Match>::new();
    let symbols = function.symbols.iter().map(|symbol| (symbol.name(), &symbol.raw[..]));
    for (name, raw) in symbols.chain(made_up.as_deref().map(|name| (name, &[][..]))) {
        for &NamePattern { request, ref glob, source } in patterns {
            let is_linkers_name = source.is_some_and(|it| it.function.as_bytes() == raw);
            if source.is_none() == function.import.is_some()
                && (is_linkers_name || glob.matches_function(name))
                && found.iter().all(|it| it.request != request)
                && source.is_none_or(is_in)
            {
                found.push(Match { request, name: name.into(), resolver: None });
            }
        }
    }
    found
}

/// The later parts of functions are left out unless `with_parts`.
pub fn choose<'a>(
    module: &'a Module,
    requests: &[(usize, Point)],
    with_parts: bool,
) -> Result<Choice, &'a Error> {
    let patterns = Vec::from_iter(requests.iter().filter_map(NamePattern::of));
    let mut choice = Choice::default();
    if patterns.is_empty() {
        return Ok(choice);
    }
    let functions = module.functions();
    let is_entry = |(_, it): &(usize, &Function)| {
        it.role() != Role::Cold && (with_parts || it.role() != Role::Part)
    };
    let named = functions.all.iter().enumerate().filter(is_entry);
    let named = named.map(|(index, function)| (index, matches_of(module, function, &patterns)));
    let mut named: BTreeMap<_, _> = named.filter(|(_, matches)| !matches.is_empty()).collect();
    if named.is_empty() {
        return Ok(choice);
    }
    let survey = module.survey()?;
    let resolvers =
        (0..functions.all.len()).filter(|&index| functions.all[index].role() == Role::Resolver);
    for resolver in resolvers {
        let mut matches = named.remove(&resolver).unwrap_or_default();
        matches.iter_mut().for_each(|it| it.resolver = Some(resolver));
        match survey.implementations(&module.file.binary, functions, resolver) {
            Ok(implementations) => {
                for index in implementations {
                    let chosen = choice.chosen.entry(index).or_default();
                    chosen.resolvers.push(resolver);
                    chosen.matches.extend_from_slice(&matches);
                }
            }
            Err(refusal) => choice.refused.extend(matches.into_iter().map(|it| (it, refusal))),
        }
    }
    for (index, matches) in named {
        let name = &matches[0].name;
        // A wildcard means functions that somebody wrote, and not labels, pieces or start-up code.
        let is_written =
            survey.check_is_entry(functions, index).is_ok() && !is_from_c_runtime(name.as_bytes());
        if is_written || patterns.iter().any(|it| it.glob.to_string() == *name) {
            choice.chosen.entry(index).or_default().matches.extend(matches);
        }
    }
    choice.chosen.retain(|_, chosen| !chosen.matches.is_empty());
    Ok(choice)
}
