//! Which of a recording's modules, functions, calls and spans a selector's name means.

use std::path::Path;
use tracewright_pattern::Glob;
use tracewright_recording::{Declaration, EventTypeId, FunctionId, Recording};
use tracewright_schema::EventType;

/// The functions and event types that some globs match.
pub struct NameMatches {
    functions: Vec<bool>,
    event_types: Vec<bool>,
}

struct Candidate<'a> {
    name: &'a str,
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
        .map(|it| is_wanted(it).then_some(Candidate { name: &it.name, declaration: None }))
        .collect();
    for pair in &definitions.pairs {
        let entry = names.locations(pair.entry).last();
        if let Some((candidate, entry)) = all[pair.function.0 as usize].as_mut().zip(entry) {
            candidate.declaration = names.identity(entry.function).declaration.as_ref();
        }
    }
    all
}

/// For each module, whether a glob matches its path or a name that it was loaded under.
pub(crate) fn named_modules(recording: &Recording, globs: &[Glob]) -> Vec<bool> {
    let matches = |path: &Path| globs.iter().any(|glob| glob.matches_module(path));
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
        let names = &recording.names;
        let mut candidates = Vec::new();
        for function in (0..names.functions().len() as u32).map(FunctionId) {
            let declaration = names.identity(function).declaration.as_ref();
            candidates.push(Some(Candidate { name: names.function_name(function), declaration }));
        }
        candidates.extend(event_types(recording, EventType::is_call));
        let mut functions = vec![false; candidates.len()];
        globs.iter().for_each(|glob| mark(glob, &candidates, &mut functions));
        let event_types = functions.split_off(names.functions().len());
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
