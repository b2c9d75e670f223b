//! Which of a recording's modules, functions, calls and spans a selector's name means.

use std::path::Path;
use tracewright_pattern::{Glob, Target};
use tracewright_recording::{Declaration, EventTypeId, FunctionId, ModuleId, Recording};
use tracewright_schema::EventType;

/// The functions and event types that some globs match.
pub struct NameMatches {
    functions: Vec<bool>,
    event_types: Vec<bool>,
}

#[derive(Clone, Copy)]
struct Candidate<'a> {
    name: &'a str,
    /// `None` for an event type that is no hooked function.
    module: Option<ModuleId>,
    declaration: Option<&'a Declaration>,
}

/// What follows the `@` in `NAME@FILE:LINE`.
struct SourceLocation {
    file: Glob,
    line: Option<u32>,
}

impl SourceLocation {
    fn parse(text: &str) -> Self {
        let numbered =
            text.rsplit_once(':').and_then(|(file, line)| Some((file, line.parse().ok()?)));
        let (file, line) = numbered.unzip();
        Self { file: file.unwrap_or(text).trim_start_matches("./").into(), line }
    }

    fn matches(&self, Declaration { file, line, .. }: &Declaration) -> bool {
        file.as_deref().is_some_and(|file| self.file.matches_source_file(file))
            && self.line.is_none_or(|wanted| *line == Some(wanted))
    }
}

/// Marks the candidates that the glob matches. An absent candidate never does.
fn mark(glob: &Glob, candidates: &[Option<Candidate>], marks: &mut [bool]) {
    let typed = glob.to_string();
    let (name, location) = match typed.split_once('@') {
        Some((name, location)) => (Glob::from(name), Some(SourceLocation::parse(location))),
        None => (glob.clone(), None),
    };
    let is_at_location = |candidate: &&Candidate| {
        location
            .as_ref()
            .is_none_or(|location| candidate.declaration.is_some_and(|it| location.matches(it)))
    };
    let name = name.among(candidates.iter().flatten().filter(is_at_location).map(|it| it.name));
    for (candidate, mark) in candidates.iter().zip(marks) {
        let Some(candidate) = candidate else { continue };
        *mark |= glob.matches_function(candidate.name)
            || (is_at_location(&candidate) && name.matches_function(candidate.name));
    }
}

fn event_types(
    recording: &Recording,
    is_wanted: fn(&EventType) -> bool,
) -> Vec<Option<Candidate<'_>>> {
    let Recording { definitions, names, .. } = recording;
    let types = definitions.event_types.iter();
    let mut all: Vec<_> = types
        .map(|it| {
            is_wanted(it).then_some(Candidate { name: &it.name, module: None, declaration: None })
        })
        .collect();
    for pair in &definitions.pairs {
        let entry = names.locations(pair.entry).last();
        if let Some((candidate, entry)) = all[pair.function.0 as usize].as_mut().zip(entry) {
            candidate.module = Some(definitions.frame(pair.entry).module);
            candidate.declaration = names.identity(entry.function).declaration.as_ref();
        }
    }
    all
}

/// The functions on stacks, and after them the event types, of which only hooked functions are there.
fn functions_and_calls(recording: &Recording) -> Vec<Option<Candidate<'_>>> {
    let names = &recording.names;
    let functions = (0..).map(FunctionId).zip(names.functions()).map(|(id, function)| {
        Some(Candidate {
            name: names.function_name(id),
            module: Some(function.module),
            declaration: names.identity(id).declaration.as_ref(),
        })
    });
    functions.chain(event_types(recording, EventType::is_call)).collect()
}

/// Marks the candidates that the target matches.
fn mark_target(
    recording: &Recording,
    target: &Target,
    candidates: &[Option<Candidate>],
    marks: &mut [bool],
) {
    let modules = target_modules(recording, target);
    if !modules.contains(&true) {
        // A function's name can look like a module's, as `liblzma.so.5+0x1a2b0` does.
        return mark(&target.to_string().as_str().into(), candidates, marks);
    }
    let is_inside = |it: &Candidate| it.module.is_some_and(|module| modules[module.0 as usize]);
    let inside: Vec<_> = candidates.iter().map(|it| it.filter(is_inside)).collect();
    mark(target.function.as_ref().unwrap_or(&"*".into()), &inside, marks);
}

/// For each module, whether the target looks for functions there.
pub(crate) fn target_modules(recording: &Recording, target: &Target) -> Vec<bool> {
    modules_where(recording, |path| target.module.as_ref().is_none_or(|it| it.matches(&[path])))
}

/// For each module, whether a glob matches its path or a name that it was loaded under.
pub(crate) fn named_modules(recording: &Recording, globs: &[Glob]) -> Vec<bool> {
    modules_where(recording, |path| globs.iter().any(|glob| glob.matches_module(path)))
}

fn modules_where(recording: &Recording, matches: impl Fn(&Path) -> bool) -> Vec<bool> {
    let mut marks: Vec<_> =
        recording.definitions.modules.iter().map(|it| matches(&it.path)).collect();
    for (module, alias) in recording.names.module_aliases() {
        marks[module.0 as usize] |= matches(Path::new(alias));
    }
    marks
}

impl NameMatches {
    /// Matches the globs against the functions on stacks, and against the hooked ones.
    pub fn functions(recording: &Recording, globs: &[Glob]) -> Self {
        Self::marked(recording, globs, mark)
    }

    /// Like [`Self::functions`], for targets, which may also name a module.
    pub fn targets(recording: &Recording, targets: &[Target]) -> Self {
        Self::marked(recording, targets, |target, candidates, marks| {
            mark_target(recording, target, candidates, marks)
        })
    }

    fn marked<T>(
        recording: &Recording,
        patterns: &[T],
        mark: impl Fn(&T, &[Option<Candidate>], &mut [bool]),
    ) -> Self {
        let count = recording.names.functions().len();
        let mut functions = vec![false; count + recording.definitions.event_types.len()];
        if !patterns.is_empty() {
            let candidates = functions_and_calls(recording);
            patterns.iter().for_each(|pattern| mark(pattern, &candidates, &mut functions));
        }
        let event_types = functions.split_off(count);
        Self { functions, event_types }
    }

    /// Matches the globs against the event types that `is_wanted` picks, and against no function.
    pub fn types(recording: &Recording, globs: &[Glob], is_wanted: fn(&EventType) -> bool) -> Self {
        let candidates = event_types(recording, is_wanted);
        let mut event_types = vec![false; candidates.len()];
        globs.iter().for_each(|glob| mark(glob, &candidates, &mut event_types));
        Self { functions: Vec::new(), event_types }
    }

    /// Whether the function matched. It panics on a value that [`Self::types`] made.
    pub fn has_function(&self, id: FunctionId) -> bool {
        self.functions[id.0 as usize]
    }

    /// Whether the event type matched.
    pub fn has_type(&self, id: EventTypeId) -> bool {
        self.event_types[id.0 as usize]
    }

    /// Whether nothing matched.
    pub fn is_empty(&self) -> bool {
        !self.functions.contains(&true) && !self.event_types.contains(&true)
    }
}
