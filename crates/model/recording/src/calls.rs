//! What a recording says about hooked functions.

use crate::wire::{Decoded, Input, Put};
use crate::{Definitions, EventTypeId, FrameId, Recording, Thread};
use serde::{Deserialize, Serialize};

/// The index of a [`Pair`] in [`Definitions::pairs`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PairId(pub u32);

/// A hooked function, and a place that calls it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pair {
    /// The hooked function's event type, which has the name that the function was asked for by.
    pub function: EventTypeId,
    /// The function's first instruction.
    pub entry: FrameId,
    /// The call site, or `None` if it is not known.
    pub caller: Option<FrameId>,
}

impl Pair {
    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.put_varint(self.function.0.into());
        out.put_varint(self.entry.0.into());
        out.put_optional(self.caller.map(|frame| frame.0));
    }

    pub(crate) fn decode(input: &mut Input, defined: &Definitions) -> Decoded<Self> {
        let frames = defined.frames.len();
        Ok(Self {
            function: EventTypeId(input.index(defined.event_types.len())?),
            entry: FrameId(input.index(frames)?),
            caller: input.index(frames + 1)?.checked_sub(1).map(FrameId),
        })
    }
}

/// A timed call that was under way as its file began.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ContinuedCall {
    /// The process that made the call.
    pub pid: u32,
    /// The thread that made the call.
    pub tid: u32,
    /// The call's index in [`Definitions::pairs`].
    pub pair: u32,
    /// When the call began, in nanoseconds from the file's start, and so mostly 0.
    pub start: u64,
}

impl ContinuedCall {
    /// The thread that made the call.
    pub fn thread(&self) -> Thread {
        Thread { pid: self.pid, tid: self.tid }
    }
}

impl Recording {
    /// The calls that were under way as the file began, each with its function and caller.
    pub fn continued_calls(&self) -> impl Iterator<Item = (&ContinuedCall, &Pair)> {
        let calls = self.info.continued_calls.iter();
        calls.filter_map(|call| Some((call, self.definitions.pairs.get(call.pair as usize)?)))
    }

    /// The name of the function that made the call, and not of one that was inlined into it.
    /// Returns `None` if the caller is unknown or has not been named.
    pub fn caller_name(&self, pair: &Pair) -> Option<&str> {
        Some(self.names.function_name(self.names.locations(pair.caller?).last()?.function))
    }
}

/// How many of the functions that were asked for in one module could be hooked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hooked {
    /// The path of the module's file.
    pub path: String,
    /// How many functions were hooked.
    pub hooked: u64,
    /// Some of the hooks are at places inside functions, and not at their entries.
    pub has_points: bool,
    /// The functions that could not be hooked.
    pub skipped: Vec<HookProblem>,
    /// The functions whose entries were hooked, but not their returns.
    pub entry_only: Vec<HookProblem>,
    /// The functions that have uprobes, each with the reason why the agent could not hook it.
    pub by_kernel: Vec<HookProblem>,
}

/// Why a function could not be hooked in the way that was asked for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HookProblem {
    /// The function's name.
    pub function: String,
    /// The cause, in words for the user.
    pub reason: String,
}

impl Hooked {
    /// The module's file name, without its folder.
    pub fn module(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}
