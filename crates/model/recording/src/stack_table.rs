//! Gives ids to the frames and the stacks of a recording that is being written.

use crate::{Frame, FrameId, StackId, Stacks};
use rustc_hash::FxHashMap;

/// The frames and the stacks that have been defined.
#[derive(Default)]
pub struct StackTable {
    /// Each with its version, which tells apart the generated code that has had one address.
    pub(crate) frames: FxHashMap<(Frame, u64), FrameId>,
    pub(crate) stacks: FxHashMap<(StackId, FrameId), StackId>,
    /// The definitions that are not yet written.
    pub(crate) pending_frames: Vec<u8>,
    pub(crate) pending_stacks: Vec<u8>,
}

impl StackTable {
    pub(crate) fn intern_frame(&mut self, frame: Frame, version: u64) -> FrameId {
        let next = FrameId(self.frames.len() as u32);
        *self.frames.entry((frame, version)).or_insert_with(|| {
            frame.encode(&mut self.pending_frames);
            next
        })
    }

    /// Whether the frame has been defined.
    #[inline]
    pub fn has_frame(&self, frame: FrameId) -> bool {
        (frame.0 as usize) < self.frames.len()
    }

    /// The stack that has `frame` on top of `caller`.
    #[inline]
    pub fn intern_stack(&mut self, caller: StackId, frame: FrameId) -> StackId {
        self.stacks.get(&(caller, frame)).copied().unwrap_or_else(|| self.add_stack(caller, frame))
    }

    fn add_stack(&mut self, caller: StackId, frame: FrameId) -> StackId {
        let next = StackId(StackId::FIRST_WITH_FRAMES.0 + self.stacks.len() as u32);
        Stacks::encode(&mut self.pending_stacks, next, caller, frame);
        self.stacks.insert((caller, frame), next);
        next
    }
}
