//! The functions on a stack, with what is known of each.

use tracewright_recording::{Frame, Location, ModuleKind, Recording, StackId};

/// One function on a stack.
pub struct Call<'a> {
    pub function: &'a str,
    pub frame: &'a Frame,
    pub(super) file: Option<&'a str>,
    pub(super) line: Option<u32>,
    pub(super) is_inlined: bool,
    /// `None` for machine code.
    pub(super) language: Option<&'static str>,
    /// Why it has no name, or is only a guess. `None` if there is no doubt about it.
    pub(super) reason: Option<&'static str>,
}

/// The names of a stack's functions, innermost first.
pub fn function_names(recording: &Recording, stack: StackId) -> Vec<&str> {
    calls(recording, stack).map(|call| call.function).collect()
}

/// A stack's functions, inlined ones too, innermost first.
pub fn calls(recording: &Recording, stack: StackId) -> impl Iterator<Item = Call<'_>> {
    let Recording { definitions, names, .. } = recording;
    definitions.stacks.frames(stack).flat_map(move |id| {
        let frame = definitions.frame(id);
        let locations = names.locations(id);
        locations.iter().enumerate().map(move |(index, &Location { function, file, line })| {
            let unnamed = names.function(function).unnamed.map(|unnamed| unnamed.reason());
            Call {
                function: names.function_name(function),
                frame,
                file: file.map(|file| names.string(file)),
                line,
                is_inlined: index + 1 < locations.len(),
                language: (definitions.module(frame.module).kind == ModuleKind::Python)
                    .then_some("python"),
                reason: frame.guessed.then_some("found by frame pointer").or(unnamed),
            }
        })
    })
}
