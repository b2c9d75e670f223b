//! What the targets missed: names that match nothing, and calls that the compiler inlined.

use super::module::Module;
use super::probes::Hook;
use super::sites::Progress;
use super::{HookOptions, ProbeAction, ProbeRequest};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};
use tracewright_binary::{Point, Symbolizer};
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::ModuleFile;
use tracewright_pattern::{Glob, ModulePattern, nearest};
use tracewright_sort::SharedSort;

const MAX_NAMED: usize = 5;
const NEEDS_DWARF: &str = "files, lines and inlined copies are known only with DWARF, as from -g";

#[derive(Default)]
pub struct MissedTargets {
    inlined: Option<InlinedSearch>,
}

/// One thread that reads the modules' DWARF in turn, since a program may load thousands.
struct InlinedSearch {
    /// Each with the functions that were asked for there.
    files: Sender<(Arc<ModuleFile>, Vec<Glob>)>,
    /// Gives each inlined copy of those.
    thread: JoinHandle<Vec<InlinedCopy>>,
}

struct InlinedCopy {
    name: Arc<str>,
    /// Its module has Rust code, where the cure is spelt differently.
    is_in_rust: bool,
}

impl InlinedSearch {
    fn start() -> Self {
        let (files, inbox) = mpsc::channel();
        let search = |(file, named): (Arc<ModuleFile>, Vec<Glob>)| {
            let mut names = Symbolizer::new(file.binary.clone(), &file.search).inlined();
            let symbols = file.binary.entry_points(&file.search).unwrap_or_default();
            let all = || symbols.iter().map(|it| &*it.name).chain(names.iter().map(|it| &**it));
            let named: Vec<_> = named.iter().map(|glob| glob.among(all())).collect();
            names.retain(|name| named.iter().any(|glob| glob.matches_function(name)));
            let is_in_rust = file.binary.is_from_rust();
            names.into_iter().map(move |name| InlinedCopy { name, is_in_rust })
        };
        Self { files, thread: thread::spawn(move || inbox.into_iter().flat_map(search).collect()) }
    }

    fn finish(self) -> Vec<InlinedCopy> {
        drop(self.files);
        self.thread.join().unwrap_or_default()
    }
}

fn list<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    names.into_iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}

impl MissedTargets {
    /// It takes all of a module's DWARF, so the system's libraries are read only if they matched.
    pub fn look_for_inlined(&mut self, module: &Module, options: &HookOptions, has_matched: bool) {
        // A script's entry probe either covers the copies, or has asked not to.
        let misses_them = |request: &&ProbeRequest| {
            request.action != ProbeAction::Lock
                && module.is_for(request)
                && (options.binder().is_none() || request.action == ProbeAction::Time)
        };
        let named: Vec<_> = options
            .requests
            .iter()
            .filter(misses_them)
            .filter_map(ProbeRequest::named_function)
            .collect();
        if !named.is_empty() && (has_matched || module.file.binary.has_own_dwarf()) {
            let search = self.inlined.get_or_insert_with(InlinedSearch::start);
            // If it has panicked, it has said so.
            let _ = search.files.send((module.file.clone(), named));
        }
    }

    pub fn into_warnings(
        self,
        options: &HookOptions,
        progress: &[Progress],
        modules: &[Module],
    ) -> Vec<Diagnostic> {
        let mut inlined = BTreeMap::<_, u64>::new();
        let mut is_all_rust = true;
        for copy in self.inlined.into_iter().flat_map(InlinedSearch::finish) {
            *inlined.entry(copy.name).or_default() += 1;
            is_all_rust &= copy.is_in_rust;
        }
        let is_inlined = |glob: &Glob| {
            let glob = glob.among(inlined.keys().map(|name| &**name));
            inlined.keys().any(|name| glob.matches_function(name))
        };
        let missed = options
            .missed(progress)
            .filter(|(_, it)| !it.named_function().is_some_and(|it| is_inlined(&it)));
        let mut warnings: Vec<_> = missed.map(|(_, request)| unmatched(request, modules)).collect();
        for caller in &options.callers {
            if !modules.iter().any(|module| caller.matches(&module.paths)) {
                warnings.push(no_module(format!("--caller {caller}"), caller, modules));
            }
        }
        if let places @ 1.. = inlined.values().sum::<u64>() {
            let more = if inlined.len() > MAX_NAMED { " and more" } else { "" };
            let names = list(inlined.keys().take(MAX_NAMED).map(|name| &**name));
            let places = if places == 1 { "1 place".into() } else { format!("{places} places") };
            let cure = match is_all_rust {
                true => "mark the function `#[inline(never)]`",
                false => "build with -fno-inline, or mark the function noinline",
            };
            warnings.push(Diagnostic::new(
                format!(
                    "the compiler inlined {names}{more} in {places}, and those calls are not seen"
                ),
                format!("{cure}; `--cpu` does show inlined time"),
            ));
        }
        warnings
    }
}

/// For the hooked functions that the compiler or the linker has folded with others.
pub fn of_shared_code(module: &Module, hooks: &[Hook]) -> Option<Diagnostic> {
    let mut shared = hooks.iter().filter_map(|hook| {
        let (best, others) = module.functions().all[hook.function].symbols.split_first()?;
        let folded = others.iter().find(|symbol| symbol.is_folded())?;
        Some(format!("`{}` and `{}`", best.name(), folded.name()))
    });
    let first = shared.next()?;
    let more = match shared.count() {
        0 => String::new(),
        more => format!(", as do {more} more sets of functions"),
    };
    let cure = match module.binary().is_from_rust() {
        true => "give them bodies that differ, as `std::hint::black_box(1)` in one of them does",
        false => "build with -fno-ipa-icf and link without --icf",
    };
    Some(Diagnostic::new(
        format!("{first} share their code in {}{more}", module.name()),
        format!("a call of one is taken for a call of each; to part them, {cure}"),
    ))
}

fn no_module(typed: String, pattern: &ModulePattern, modules: &[Module]) -> Diagnostic {
    let mut names: Vec<_> = modules.iter().map(|module| module.short_name.clone()).collect();
    names.retain(|name| !name.starts_with("tracewright-"));
    names.shared_sort();
    names.dedup();
    let names = || names.iter().map(String::as_str);
    let advice = match nearest(&pattern.to_string(), names()) {
        _ if modules.is_empty() => "a static program can be probed only as root".into(),
        near if near.is_empty() => format!("among those loaded are {}", list(names().take(12))),
        near => format!("the nearest that were loaded are {}", list(near)),
    };
    Diagnostic::new(format!("`{typed}` matched no module"), advice)
}

pub fn unmatched(request: &ProbeRequest, modules: &[Module]) -> Diagnostic {
    let searched = || modules.iter().filter(|module| module.is_for(request));
    let offer =
        |typed: &str, names: Vec<&str>, otherwise: &str| match nearest(typed, names.into_iter()) {
            near if near.is_empty() => otherwise.to_owned(),
            near => format!("the nearest names are {}", list(near)),
        };
    let (what, advice) = match &request.point {
        _ if let (Some(pattern), None) = (&request.module, searched().next()) => {
            return no_module(request.typed.clone(), pattern, modules);
        }
        Point::Mark { name, .. } => {
            let names = searched().flat_map(Module::marks).map(|mark| &*mark.name).collect();
            (
                "mark",
                offer(name, names, "`tracewright list BINARY 'mark(\"*\")'` shows a file's marks"),
            )
        }
        Point::Plt { name, .. } => {
            let names = searched()
                .flat_map(|it| &it.functions().all)
                .filter_map(|it| it.import.as_deref())
                .collect();
            (
                "PLT stub",
                offer(
                    name,
                    names,
                    "code that is built with -fno-plt has none; probe the function itself",
                ),
            )
        }
        Point::Statement(source) => {
            let lines =
                searched().flat_map(|module| module.symbolizer().statement_lines_near(source));
            match lines.map(|line| line.to_string()).collect::<Vec<_>>().join(", ") {
                none if none.is_empty() => ("statement", NEEDS_DWARF.into()),
                lines => ("statement", format!("the nearest lines with code are {lines}")),
            }
        }
        Point::Function { source, .. } => {
            ("function", advice_on_function(request, &source.function, modules))
        }
        _ => ("code", "`tracewright list BINARY POINT` gives addresses".into()),
    };
    Diagnostic::new(format!("`{}` matched no {what}", request.typed), advice)
}

fn advice_on_function(request: &ProbeRequest, function: &str, modules: &[Module]) -> String {
    let searched = || modules.iter().filter(|module| module.is_for(request));
    let is_module = searched().any(|module| ModulePattern::from(function).matches(&module.paths));
    let elsewhere =
        modules.iter().find(|module| module.function_names().any(|name| name == function));
    let bare_names = searched()
        .flat_map(Module::function_names)
        .map(|name| name.split('(').next().unwrap_or(name));
    match (elsewhere, nearest(function, bare_names)) {
        _ if modules.is_empty() => "a static program can be probed only as root".into(),
        _ if is_module && request.module.is_none() => {
            format!("for all of that module, type '{function}:*'")
        }
        (Some(module), _) if module.is_for(request) => {
            format!("{} has `{function}`, but not in that form; {NEEDS_DWARF}", module.short_name)
        }
        (Some(module), _) => format!("{} has `{function}`", module.short_name),
        (None, near) if near.is_empty() => {
            "a stripped module names only what it exports; install its debug symbols".into()
        }
        (None, near) => format!("the nearest names are {}", list(near)),
    }
}
