//! What the targets missed: names that match nothing, and calls that the compiler inlined.

use super::HookOptions;
use super::choice::Wanted;
use super::module::Module;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use tracewright_binary::Symbolizer;
use tracewright_pattern::{Glob, ModulePattern, nearest};
use tracewright_recording::Warning;

const MOST_NAMED: usize = 5;

#[derive(Default)]
pub struct Findings {
    /// For each module, a name for each inlined copy of a function that was asked for.
    inlined: Vec<JoinHandle<Vec<Arc<str>>>>,
}

fn list<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    names.into_iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}

impl Findings {
    /// It takes all of a module's DWARF, so the system's libraries are read only if they matched.
    pub fn look_for_inlined(&mut self, module: &Module, named: Vec<Glob>, has_matched: bool) {
        if !named.is_empty() && (has_matched || module.file.binary.has_own_dwarf()) {
            let file = module.file.clone();
            self.inlined.push(thread::spawn(move || {
                let mut names = Symbolizer::new(file.binary.clone(), &file.search).inlined();
                names.retain(|name| named.iter().any(|glob| glob.matches_function(name)));
                names
            }));
        }
    }

    pub fn into_warnings(
        self,
        wanted: &[Wanted],
        options: &HookOptions,
        modules: &[Module],
    ) -> Vec<Warning> {
        let mut inlined = BTreeMap::<_, u64>::new();
        for name in self.inlined.into_iter().flat_map(|search| search.join().unwrap_or_default()) {
            *inlined.entry(name).or_default() += 1;
        }
        let is_inlined = |glob: &Glob| inlined.keys().any(|name| glob.matches_function(name));
        let missed = wanted.iter().filter(|it| {
            !it.has_matched
                && !it.wish.is_optional
                && !it.wish.target.function.as_ref().is_some_and(is_inlined)
        });
        let mut warnings: Vec<_> = missed.map(|wanted| unmatched(wanted, modules)).collect();
        for caller in &options.callers {
            if !modules.iter().any(|module| caller.matches(&module.paths)) {
                warnings.push(no_module(format!("--caller {caller}"), caller, modules));
            }
        }
        if let places @ 1.. = inlined.values().sum::<u64>() {
            let more = if inlined.len() > MOST_NAMED { " and more" } else { "" };
            let names = list(inlined.keys().take(MOST_NAMED).map(|name| &**name));
            let places = if places == 1 { "1 place".into() } else { format!("{places} places") };
            warnings.push(Warning::new(
                format!("the compiler inlined {names}{more} in {places}, and those calls are not seen"),
                "build with -fno-inline, or mark the function noinline; `--cpu` does show inlined time",
            ));
        }
        warnings
    }
}

fn no_module(typed: String, pattern: &ModulePattern, modules: &[Module]) -> Warning {
    let mut names: Vec<_> = modules.iter().map(|module| module.short_name.clone()).collect();
    names.retain(|name| !name.starts_with("tracewright-"));
    names.sort_unstable();
    names.dedup();
    let names = || names.iter().map(String::as_str);
    let advice = match nearest(&pattern.to_string(), names()) {
        _ if modules.is_empty() => "hooks need a dynamically linked program".into(),
        near if near.is_empty() => format!("among those loaded are {}", list(names().take(12))),
        near => format!("the nearest that were loaded are {}", list(near)),
    };
    Warning::new(format!("`{typed}` matched no module"), advice)
}

fn unmatched(wanted: &Wanted, modules: &[Module]) -> Warning {
    let (target, typed) = (&wanted.wish.target, wanted.wish.typed.clone());
    if let Some(pattern) = target.module.as_ref().filter(|_| !wanted.has_matched_module) {
        return no_module(typed, pattern, modules);
    }
    let function = target.function.as_ref().map_or("*".into(), Glob::to_string);
    let searched = || {
        modules
            .iter()
            .filter(|it| target.module.as_ref().is_none_or(|pattern| pattern.matches(&it.paths)))
    };
    let is_module = searched().any(|module| ModulePattern::from(&*function).matches(&module.paths));
    let elsewhere =
        modules.iter().find(|module| module.function_names().any(|name| name == function));
    let bare_names = searched()
        .flat_map(Module::function_names)
        .map(|name| name.split('(').next().unwrap_or(name));
    let advice = match (elsewhere, nearest(&function, bare_names)) {
        _ if modules.is_empty() => "hooks need a dynamically linked program".into(),
        _ if is_module && target.module.is_none() => {
            format!("for all of that module, type '{function}:*'")
        }
        (Some(module), _) => format!("{} has `{function}`", module.short_name),
        (None, near) if near.is_empty() => {
            "a stripped module names only what it exports; install its debug symbols".into()
        }
        (None, near) => format!("the nearest names are {}", list(near)),
    };
    Warning::new(format!("`{typed}` matched no function"), advice)
}
