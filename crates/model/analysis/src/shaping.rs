//! `--root`, `--fold`, `--hide` and `--own-code`, which rewrite stacks before they are added up.

use crate::named::NameMatches;
use crate::own_code::OwnCode;
use crate::shaper::ShapedStacks;
use crate::unmatched::unmatched_target;
use std::sync::Arc;
use tracewright_diagnostic::Diagnostic;
use tracewright_pattern::{Glob, Target};
use tracewright_recording::{FunctionId, Recording};

/// The function that stands for a stack of which `--hide` has left nothing.
pub const HIDDEN: &str = "[hidden]";
/// The function that stands for a stack that has none of the user's code.
pub const NO_OWN_CODE: &str = "[no own code]";

/// How to rewrite stacks.
///
/// A stack is a path of functions here, outermost first and with the inlined ones. The selectors
/// judge it as it was recorded. What they leave of it then goes through three steps.
///
/// 1. `root`: the stack starts at its outermost match, and is complete from then on. A stack with no
///    match is left out.
/// 2. `fold`: the stack ends at the outermost match that is left.
/// 3. `hide` and `own_code`: each function that matches, or is not the user's, is dropped, wherever
///    it is in the stack.
///
/// If the last step leaves no function, a placeholder keeps the weight, in the module of the
/// outermost one that was dropped. It is [`HIDDEN`] if `hide` matched any of them, and otherwise
/// [`NO_OWN_CODE`]. A stack that was recorded with no frames stays as it is, and only `root` makes an
/// incomplete stack complete.
///
/// The paths of timed calls are shaped in the same way. Numbers of calls have no stacks, so they go by
/// the function that was called: a dropped function loses its numbers, and under `root` only the roots
/// keep theirs.
#[derive(Clone, Debug, Default)]
pub struct Shaping {
    /// Keeps the stacks that go through such a function, and starts them there.
    pub root: Vec<Target>,
    /// Drops what these functions call, which gives them its weight.
    pub fold: Vec<Target>,
    /// Drops these functions, which gives their own weight to their callers.
    pub hide: Vec<Target>,
    /// Whether to drop every function that [`OwnCode`] does not have.
    pub own_code: bool,
    /// Functions that `own_code` leaves in place, because the view is about them.
    pub spared: Vec<Glob>,
    /// The result for one recording, which `Selection::shape_stacks` fills in.
    pub stacks: Option<Arc<ShapedStacks>>,
}

impl Shaping {
    /// Whether any stack may change.
    pub fn is_used(&self) -> bool {
        self.own_code || self.targets().next().is_some()
    }

    /// The flags as they would be typed. `None` if there are none.
    pub fn flags(&self) -> Option<String> {
        let named = self.targets().map(|(flag, target)| format!("--{flag} {target}"));
        let flags: Vec<_> = named.chain(self.own_code.then(|| "--own-code".into())).collect();
        self.is_used().then(|| flags.join(" "))
    }

    /// Gives a warning, with near names, for each flag that matches no function.
    pub fn unmatched(&self, recording: &Recording) -> Vec<Diagnostic> {
        self.targets().filter_map(|(flag, it)| unmatched_target(flag, it, recording)).collect()
    }

    /// Each target, after the name of its flag.
    pub fn targets(&self) -> impl Iterator<Item = (&'static str, &Target)> {
        let lists = [("root", &self.root), ("fold", &self.fold), ("hide", &self.hide)];
        lists.into_iter().flat_map(|(flag, targets)| targets.iter().map(move |it| (flag, it)))
    }
}

/// What a [`Shaping`] does to one function.
#[derive(Clone, Copy)]
pub(crate) struct Role {
    pub is_root: bool,
    pub is_folded: bool,
    pub is_hidden: bool,
    /// Whether `--own-code` drops it.
    pub is_foreign: bool,
}

impl Role {
    /// The role of each of the recording's functions, by its id.
    pub fn of_each(recording: &Recording, shaping: &Shaping) -> Vec<Self> {
        let root = NameMatches::targets(recording, &shaping.root);
        let fold = NameMatches::targets(recording, &shaping.fold);
        let hide = NameMatches::targets(recording, &shaping.hide);
        let spared = NameMatches::functions(recording, &shaping.spared);
        let own = shaping.own_code.then(|| OwnCode::of(recording));
        let role = |id| Self {
            is_root: root.has_function(id),
            is_folded: fold.has_function(id),
            is_hidden: hide.has_function(id),
            is_foreign: own.as_ref().is_some_and(|own| !own.has(id)) && !spared.has_function(id),
        };
        (0..recording.names.functions().len() as u32).map(FunctionId).map(role).collect()
    }

    pub fn is_dropped(self) -> bool {
        self.is_hidden || self.is_foreign
    }
}

#[cfg(test)]
mod tests;
