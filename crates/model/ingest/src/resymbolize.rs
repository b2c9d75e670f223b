//! Supplies, from this machine's files, what a finished recording lacks.

use crate::namer::{Namer, Source};
use crate::{Finder, Identity, ModuleFile};
use std::sync::Arc;
use tracewright_binary::{Artifact, BuildId, DebugSearch, UNKNOWN_INLINED};
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::{
    CodeBytes, Frame, FrameId, Module, ModuleId, ModuleKind, Name, Names, Recording,
};

/// Which modules are looked at again. One with a frame that has no name at all always is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ResymbolizeScope {
    /// No other module.
    None,
    /// Also the modules that have frames, but no line numbers.
    ThoseWithoutLines,
    /// Every module that has frames.
    All,
}

/// What the names of a module's frames are like so far.
#[derive(Clone, Copy, Default)]
struct State {
    is_used: bool,
    lacks_names: bool,
    lacks_symbols: bool,
    has_lines: bool,
}

fn states(Recording { definitions, names, .. }: &Recording) -> Vec<State> {
    let mut states = vec![State::default(); definitions.modules.len()];
    for (id, frame) in (0..).map(FrameId).zip(&definitions.frames) {
        let state = &mut states[frame.module.0 as usize];
        let locations = names.locations(id);
        state.is_used = true;
        state.lacks_names |= locations.is_empty();
        state.lacks_symbols |=
            locations.iter().any(|at| names.function(at.function).unnamed.is_some());
        state.has_lines |= locations.iter().any(|at| at.line.is_some());
    }
    states
}

/// Names for the frames that have none, as in a recording that was cut short, and for those for
/// which `search` now finds more. Whatever stood in the way joins the recording's warnings.
pub fn better_names(
    recording: &mut Recording,
    search: &DebugSearch,
    renaming: ResymbolizeScope,
) -> Vec<(FrameId, Vec<Name>)> {
    let states = states(recording);
    let Recording { definitions, names, warnings, .. } = recording;
    let is_wanted = |state: &State| match renaming {
        ResymbolizeScope::None => state.lacks_names,
        ResymbolizeScope::ThoseWithoutLines => {
            state.lacks_names || (state.is_used && !state.has_lines)
        }
        ResymbolizeScope::All => state.is_used,
    };
    let mut namer = Namer::default();
    for ((id, module), state) in (0..).map(ModuleId).zip(&definitions.modules).zip(&states) {
        let is_missed = renaming == ResymbolizeScope::All && state.lacks_symbols;
        let source = match module.kind {
            ModuleKind::Elf if is_wanted(state) => {
                let found = file_with_names(module, search, is_missed, &mut namer.warnings);
                found.map_or(Source::Gone, Source::File)
            }
            ModuleKind::Unmapped => Source::Unmapped,
            _ => Source::Gone,
        };
        namer.add_module(id, module.clone(), source);
    }
    let frames = (0..).map(FrameId).zip(&definitions.frames);
    let wanted = frames.filter(|(_, frame)| is_wanted(&states[frame.module.0 as usize]));
    let named = wanted.map(|(id, frame)| (id, namer.name(frame)));
    let better = named.filter(|(id, found)| is_better(found, names, *id)).collect();
    for warning in namer.warnings {
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }
    better
}

/// Compares by how many functions are known, and then by how many lines.
fn is_better(found: &[Name], names: &Names, frame: FrameId) -> bool {
    let is_known = |name: &str, has_symbol: bool| has_symbol && name != UNKNOWN_INLINED;
    let old = names.locations(frame);
    let old_functions = old.iter().map(|at| at.function);
    let old_functions = old_functions
        .filter(|&it| is_known(names.function_name(it), names.function(it).unnamed.is_none()));
    let functions = found.iter().filter(|it| is_known(&it.function, it.unnamed.is_none()));
    let worth = (functions.count(), found.iter().filter_map(|it| it.line).count());
    old.is_empty() || worth > (old_functions.count(), old.iter().filter_map(|at| at.line).count())
}

/// The binary, or else its debug file, which is enough for names.
fn file_with_names(
    module: &Module,
    search: &DebugSearch,
    is_missed: bool,
    warnings: &mut Vec<Diagnostic>,
) -> Option<Arc<ModuleFile>> {
    let cause = match binary_of(module, search) {
        Ok(file) => return Some(file),
        Err(cause) => cause,
    };
    let id = module.build_id.clone().map(BuildId);
    match id.map_or(Ok(None), |id| search.debug_file_of_absent(&module.path, &id)) {
        Ok(Some(file)) => return Some(ModuleFile::new(file, search.clone())),
        Ok(None) if is_missed && module.path.is_absolute() => warnings.push(Diagnostic::new(
            format!("the code in {} was not named again: {cause}", module.name()),
            "that takes its binary or its debug file, with the build id that was recorded",
        )),
        Ok(None) => {}
        Err(problem) => warnings.push(problem),
    }
    None
}

fn binary_of(module: &Module, search: &DebugSearch) -> Result<Arc<ModuleFile>, String> {
    // Without a build id, nothing shows that the file on disk is the one that ran.
    let identity = Identity::BuildId(module.build_id.clone().ok_or("it has no build id")?);
    Finder::new(search.clone(), false).find(&module.path, &identity, std::iter::empty())
}

/// The function around a frame, for one too cold to have been kept in the recording.
pub fn instructions_from_disk(
    recording: &Recording,
    frame: &Frame,
    search: &DebugSearch,
) -> Option<CodeBytes> {
    let module = recording.definitions.module(frame.module);
    let supplied = || {
        let id = BuildId(module.build_id.clone()?);
        let binary = search.supplied(Artifact::Executable, &id, &module.path).ok()??;
        Some(ModuleFile::new(binary, search.clone()))
    };
    (module.kind == ModuleKind::Elf).then_some(())?;
    let file = binary_of(module, search).ok().or_else(supplied)?;
    let mut namer = Namer::default();
    namer.add_module(frame.module, module.clone(), Source::File(file));
    namer.code_of(frame)
}
