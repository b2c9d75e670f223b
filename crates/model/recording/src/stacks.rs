//! Stacks, as a tree: each is a frame on top of a shorter stack, down to an empty one that says
//! why unwinding ended.

use crate::stored_enum::stored_enum;
use crate::wire::{Decoded, Input, Malformed, Put};
use crate::{Frame, FrameId};

stored_enum! {
    /// Why a stack goes no further. Its number is also the id of an empty stack.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
    pub enum StackEnd {
        /// Unwinding reached the outermost frame.
        Complete = 0,
        /// The stack is deeper than the part that was copied.
        CopyLimit = 1,
        /// The kernel's copy stopped at a page that was not resident.
        UntouchedPage = 2,
        /// The copy stopped at the end of an alternate signal stack.
        AlternateStack = 3,
        /// An unwind rule reads memory outside the stack.
        UnreadableMemory = 4,
        /// No unwind table covers the last frame.
        NoTable = 5,
        /// The last frame's module could not be read.
        UnreadableModule = 6,
        /// The last frame is in no known mapping.
        UnmappedCode = 7,
        /// The last frame's unwind table is damaged.
        BadTable = 8,
        /// An unwind rule needs a register whose value is not known.
        UnknownRegister = 9,
        /// The unwind rules lead round in a loop.
        NoProgress = 10,
        /// The stack has more frames than the unwinder allows.
        TooDeep = 11,
        /// Stacks of this architecture cannot be unwound.
        UnsupportedArch = 12,
        /// The stack is a chain of frame pointers, which may have ended early.
        FramePointers = 13,
        /// The stack was not recorded.
        NotRecorded = 14,
        /// An exec was replacing the program.
        ProgramReplaced = 15,
        /// The stack stands for running time in which no sample was taken.
        NotSampled = 16,
        /// The stack is the CPU's record of the latest calls, which holds only so many.
        BranchStack = 17,
        /// The interpreter's frames were half made, freed or lost.
        TornFrames = 18,
    }
}

impl StackEnd {
    /// The name of the frame that stands where the missing outer ones would be.
    pub fn placeholder_name(self) -> Option<String> {
        (self != Self::Complete).then(|| format!("[incomplete: {}]", self.reason()))
    }

    /// The cause, in words for the user.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Complete => "complete",
            Self::CopyLimit => "deeper than the stack copy",
            Self::UntouchedPage => "the stack copy stopped at an untouched page",
            Self::AlternateStack => {
                "the stack copy stopped at the end of an alternate signal stack"
            }
            Self::UnreadableMemory => "a rule reads memory outside the stack",
            Self::NoTable => "no unwind table",
            Self::UnreadableModule => "the module could not be read",
            Self::UnmappedCode => "an address outside all known code",
            Self::BadTable => "a damaged unwind table",
            Self::UnknownRegister => "a rule needs a register that was lost",
            Self::NoProgress => "the unwind rules go round in a loop",
            Self::TooDeep => "too many frames",
            Self::UnsupportedArch => "an unsupported architecture",
            Self::FramePointers => "the frame pointer chain ended",
            Self::NotRecorded => "the stack was not recorded",
            Self::ProgramReplaced => "exec was replacing the program",
            Self::NotSampled => "it ran, but was not sampled",
            Self::BranchStack => "the CPU's record of calls ended",
            Self::TornFrames => "Python's frames were torn or lost",
        }
    }
}

/// A stack in [`Stacks`]. The lowest ids are empty stacks, one for each [`StackEnd`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StackId(pub u32);

/// Ids below this are empty stacks, with room for more reasons.
const RESERVED: u32 = 64;

impl StackId {
    pub(crate) const FIRST_WITH_FRAMES: Self = Self(RESERVED);

    /// Whether the stack has at least one frame.
    pub fn has_frames(self) -> bool {
        self >= Self::FIRST_WITH_FRAMES
    }

    /// The stack that has no frames, and ends for this reason.
    pub fn empty(end: StackEnd) -> Self {
        Self(end.number())
    }
}

#[derive(Clone, Copy, Debug)]
struct Node {
    caller: StackId,
    frame: FrameId,
}

/// All the stacks of a recording. Those with the same outer frames share them.
///
/// An interpreter's own frames are left out as they are read, until they are asked for.
#[derive(Debug, Default)]
pub struct Stacks {
    nodes: Vec<Node>,
    ends: Vec<StackEnd>,
    /// The index of each node that has been given its caller's contents, with what it really holds.
    hidden: Vec<(usize, Node)>,
    shows_interpreters_frames: bool,
}

impl Stacks {
    /// One more than the highest id. A stack's id is always higher than its caller's.
    pub fn count(&self) -> usize {
        RESERVED as usize + self.nodes.len()
    }

    /// The innermost frame, and the stack below it.
    #[inline]
    pub fn split(&self, stack: StackId) -> Option<(FrameId, StackId)> {
        let node = self.nodes[stack.0.checked_sub(RESERVED)? as usize];
        Some((node.frame, node.caller))
    }

    /// The stack's frames, innermost first.
    pub fn frames(&self, mut stack: StackId) -> impl Iterator<Item = FrameId> {
        std::iter::from_fn(move || {
            let (frame, caller) = self.split(stack)?;
            stack = caller;
            Some(frame)
        })
    }

    /// Why the stack goes no further. A reason from a newer version reads as `NotRecorded`.
    pub fn end(&self, stack: StackId) -> StackEnd {
        match stack.0.checked_sub(RESERVED) {
            Some(index) => self.ends[index as usize],
            None => StackEnd::from_number(stack.0).unwrap_or(StackEnd::NotRecorded),
        }
    }

    /// A caller is stored as a distance back, since it is most often the entry just before.
    pub(crate) fn encode(out: &mut Vec<u8>, id: StackId, caller: StackId, frame: FrameId) {
        out.put_varint((id.0 - caller.0).into());
        out.put_varint(frame.0.into());
    }

    pub(crate) fn read(&mut self, input: &mut Input, frames: &[Frame]) -> Decoded<()> {
        let id = u32::try_from(self.count()).map_err(|_| Malformed("there are too many stacks"))?;
        let caller = id.checked_sub(input.u32()?).filter(|&caller| caller < id).map(StackId);
        let caller = caller.ok_or(Malformed("a stack's caller was never defined"))?;
        let frame = FrameId(input.index(frames.len())?);
        let is_hidden = frames[frame.0 as usize].is_interpreters && !self.shows_interpreters_frames;
        match self.split(caller).filter(|_| is_hidden) {
            Some((callers_frame, callers_caller)) => {
                self.hidden.push((self.nodes.len(), Node { caller, frame }));
                self.push(callers_caller, callers_frame)
            }
            None => self.push(caller, frame),
        };
        Ok(())
    }

    /// Whether any of an interpreter's frames have been left out.
    pub fn hides_interpreters_frames(&self) -> bool {
        !self.hidden.is_empty()
    }

    /// Puts those frames back, and keeps the ones that are still to be read.
    pub fn show_interpreters_frames(&mut self) {
        self.shows_interpreters_frames = true;
        for (index, node) in self.hidden.drain(..) {
            self.nodes[index] = node;
        }
    }

    /// Adds the stack that has `frame` on top of `caller`, without looking for an equal one.
    pub fn push(&mut self, caller: StackId, frame: FrameId) -> StackId {
        self.ends.push(self.end(caller));
        self.nodes.push(Node { caller, frame });
        StackId(self.count() as u32 - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stack_ends_as_its_outermost_part_does() {
        let mut stacks = Stacks::default();
        for end in StackEnd::ALL {
            assert!(!StackId::empty(end).has_frames());
            let outer = stacks.push(StackId::empty(end), FrameId(1));
            let inner = stacks.push(outer, FrameId(2));
            assert_eq!(stacks.end(inner), end);
            assert!(stacks.frames(inner).eq([FrameId(2), FrameId(1)]));
        }
        assert_eq!(stacks.end(StackId(RESERVED - 1)), StackEnd::NotRecorded);
    }
}
