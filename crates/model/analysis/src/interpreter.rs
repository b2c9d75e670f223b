//! Shows an interpreter's own frames when a selector asks for them, and would otherwise find nothing.

use crate::named::{NameMatches, named_modules};
use crate::selection::Selection;
use std::slice::from_ref;
use tracewright_recording::{FrameId, FunctionId, ModuleKind, Recording};

impl Selection {
    /// Puts those frames back if `--function`, `--root` or `--module` names some, and none of Python's.
    pub fn show_named_interpreter(&self, recording: &mut Recording) {
        let Recording { definitions, names, .. } = &*recording;
        let names_nothing =
            self.functions.is_empty() && self.shaping.root.is_empty() && self.modules.is_empty();
        if names_nothing || !definitions.stacks.hides_interpreters_frames() {
            return;
        }
        let frames =
            (0..).map(FrameId).zip(&definitions.frames).filter(|(_, it)| it.is_interpreters);
        let hidden: Vec<_> =
            frames.flat_map(|(id, _)| names.locations(id)).map(|at| at.function).collect();
        let is_pythons = |&id: &FunctionId| {
            definitions.module(names.function(id).module).kind == ModuleKind::Python
        };
        let pythons: Vec<_> =
            (0..names.functions().len() as u32).map(FunctionId).filter(is_pythons).collect();
        let is_only_hidden = |matches: NameMatches| {
            let has_any =
                |functions: &[FunctionId]| functions.iter().any(|&it| matches.has_function(it));
            has_any(&hidden) && !has_any(&pythons)
        };
        let functions =
            self.functions.iter().map(|it| NameMatches::functions(recording, from_ref(it)));
        let roots =
            self.shaping.root.iter().map(|it| NameMatches::targets(recording, from_ref(it)));
        let modules = named_modules(recording, &self.modules);
        let has_module = |&id: &FunctionId| modules[names.function(id).module.0 as usize];
        let names_module = hidden.iter().any(has_module) && !pythons.iter().any(has_module);
        if names_module || functions.chain(roots).any(is_only_hidden) {
            recording.definitions.stacks.show_interpreters_frames();
        }
    }
}
