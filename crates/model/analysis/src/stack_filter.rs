//! What `--function` and `--module` leave of each stack, and whether that goes through a `--root`.

use crate::named::{NameMatches, named_modules};
use crate::selection::Selection;
use tracewright_recording::{FrameId, Recording, StackId};

/// For each stack, the part of it that is selected. It holds `None` if none of those is given.
#[derive(Default)]
pub(crate) struct StackFilter(Option<Vec<Option<StackId>>>);

#[derive(Clone, Copy)]
struct Verdict {
    has_function: bool,
    has_root: bool,
    /// The stack up to its innermost frame in a selected module.
    trimmed: Option<StackId>,
}

impl StackFilter {
    pub fn new(recording: &Recording, selection: &Selection) -> Self {
        if !selection.selects_stacks() {
            return Self(None);
        }
        let Recording { definitions, names, .. } = recording;
        let functions = selection.named_functions(recording);
        let modules = named_modules(recording, &selection.modules);
        let roots = NameMatches::targets(recording, &selection.shaping.root);
        let is_in = |matches: &NameMatches, frame| {
            names.locations(frame).iter().any(|at| matches.has_function(at.function))
        };
        let in_module = |frame: FrameId| {
            selection.modules.is_empty() || modules[definitions.frame(frame).module.0 as usize]
        };
        // A stack's id is higher than its caller's, so the caller's verdict is already there.
        let mut verdicts = Vec::<Verdict>::with_capacity(definitions.stacks.count());
        for stack in (0..definitions.stacks.count() as u32).map(StackId) {
            verdicts.push(match definitions.stacks.split(stack) {
                None => Verdict {
                    has_function: selection.functions.is_empty(),
                    has_root: selection.shaping.root.is_empty(),
                    trimmed: None,
                },
                Some((frame, caller)) => {
                    let outer = verdicts[caller.0 as usize];
                    Verdict {
                        has_function: outer.has_function || is_in(&functions, frame),
                        has_root: outer.has_root || is_in(&roots, frame),
                        trimmed: if in_module(frame) { Some(stack) } else { outer.trimmed },
                    }
                }
            });
        }
        let kept = |it: &Verdict| {
            it.trimmed.filter(|trimmed| it.has_function && verdicts[trimmed.0 as usize].has_root)
        };
        Self(Some(verdicts.iter().map(kept).collect()))
    }

    /// Gives what is left of a stack, or `None` if it is not selected.
    #[inline(always)]
    pub fn apply(&self, stack: StackId) -> Option<StackId> {
        self.0.as_ref().map_or(Some(stack), |kept| kept[stack.0 as usize])
    }
}
