//! Supplies, from this machine's files, what a finished recording lacks.

use crate::namer::{Namer, Source};
use crate::{Finder, Identity};
use std::path::Path;
use tracewright_binary::DebugSearch;
use tracewright_recording::{CodeBytes, Frame, FrameId, Module, ModuleKind, Recording};

/// A namer that has opened only the modules for which `needed` holds.
fn namer(modules: &[Module], sysroot: Option<&Path>, needed: impl Fn(u32) -> bool) -> Namer {
    let (mut namer, mut finder) =
        (Namer::default(), Finder::new(DebugSearch::within(sysroot), false));
    for (index, module) in (0..).zip(modules) {
        // Without a build id, nothing shows that the file on disk is the one that ran.
        let source = match (module.kind, &module.build_id) {
            (ModuleKind::Elf, Some(id)) if needed(index) => finder
                .find(&module.path, &Identity::BuildId(id.clone()), std::iter::empty())
                .map_or(Source::Gone, Source::File),
            (ModuleKind::Unmapped, _) => Source::Unmapped,
            _ => Source::Gone,
        };
        namer.add_module(module.clone(), source);
    }
    namer
}

/// Afterwards every frame has a name. A recording lacks some when it was cut short.
pub fn name_missing_frames(recording: &mut Recording, sysroot: Option<&Path>) {
    let Recording { definitions, names, warnings, .. } = recording;
    let frames = (0..).map(FrameId).zip(&definitions.frames);
    let missing: Vec<_> = frames.filter(|(id, _)| names.locations(*id).is_empty()).collect();
    let needed = |module| missing.iter().any(|(_, frame)| frame.module.0 == module);
    let mut namer = namer(&definitions.modules, sysroot, needed);
    for (id, frame) in missing {
        names.set(id, frame.module, &namer.name(frame));
    }
    warnings.append(&mut namer.warnings);
}

/// The function around a frame, for one too cold to have been kept in the recording.
pub fn instructions_from_disk(
    recording: &Recording,
    frame: &Frame,
    sysroot: Option<&Path>,
) -> Option<CodeBytes> {
    namer(&recording.definitions.modules, sysroot, |module| module == frame.module.0).code_of(frame)
}
