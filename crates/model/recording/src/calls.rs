//! What a recording says about hooked functions.

use crate::wire::{Decoded, Input, Put};
use crate::{Definitions, EventTypeId, FrameId, Recording, Thread};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PairId(pub u32);

/// A hooked function, and a place that calls it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pair {
    /// It has the name that the function was asked for by.
    pub function: EventTypeId,
    pub entry: FrameId,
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
    pub pid: u32,
    pub tid: u32,
    pub pair: u32,
    /// In the file's own time, and so mostly 0.
    pub start: u64,
}

impl ContinuedCall {
    pub fn thread(&self) -> Thread {
        Thread { pid: self.pid, tid: self.tid }
    }
}

impl Recording {
    pub fn continued_calls(&self) -> impl Iterator<Item = (&ContinuedCall, &Pair)> {
        let calls = self.info.continued_calls.iter();
        calls.filter_map(|call| Some((call, self.definitions.pairs.get(call.pair as usize)?)))
    }

    /// The function that really made the call, and not one that was inlined into it.
    pub fn caller_name(&self, pair: &Pair) -> Option<&str> {
        Some(self.names.function_name(self.names.locations(pair.caller?).last()?.function))
    }
}

/// How many of the functions that were asked for in one module could be hooked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hooked {
    pub path: String,
    pub hooked: u64,
    /// Some of them are no functions, but places inside those.
    pub has_points: bool,
    pub skipped: Vec<Remark>,
    /// Hooked, but with no returns.
    pub entry_only: Vec<Remark>,
    /// Left to the kernel, with the reason why the agent could not have them.
    pub by_kernel: Vec<Remark>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Remark {
    pub function: String,
    pub reason: String,
}

impl Hooked {
    pub fn module(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}
