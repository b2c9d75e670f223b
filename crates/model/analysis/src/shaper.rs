//! Applies a [`Shaping`] to a recording's stacks, and adds the results to the recording.
//!
//! A shaped stack is a stack like any other, so no view or export has to know about shaping. A frame
//! that loses some of its inlined functions is copied with the rest.

use crate::shaping::{HIDDEN, NO_OWN_CODE, Role, Shaping};
use rustc_hash::FxHashMap;
use std::ops::Range;
use tracewright_recording::{
    Body, Frame, FrameId, Holder, Holders, Location, ModuleId, Name, Record, Recording, StackEnd,
    StackId, Waker,
};

/// What each of a recording's stacks has been shaped into.
#[derive(Debug)]
pub struct ShapedStacks(Vec<StackId>);

impl ShapedStacks {
    pub(crate) fn of(recording: &mut Recording, shaping: &Shaping) -> Self {
        let stacks = (0..recording.definitions.stacks.count() as u32).map(StackId);
        let mut shaper = Shaper::new(recording, shaping);
        Self(stacks.map(|stack| shaper.shape(stack)).collect())
    }

    #[inline(always)]
    pub(crate) fn get(&self, stack: StackId) -> StackId {
        self.0[stack.0 as usize]
    }

    /// Copies a record, with its stack and those of its holders and its waker shaped. The holders go into `room`.
    pub(crate) fn record<'a>(&self, record: &Record<'a>, room: &'a mut Vec<u8>) -> Record<'a> {
        let mut shaped = *record;
        if let Some(stack) = shaped.body.stack_mut() {
            *stack = self.get(*stack);
        }
        if let Body::StateInterval { waker: Some(Waker::Thread { stack, .. }), .. } =
            &mut shaped.body
        {
            *stack = self.get(*stack);
        }
        if let Body::Wait(wait) = &mut shaped.body {
            let shape = |it: Holder| Holder { stack: it.stack.map(|it| self.get(it)), ..it };
            let shares: Vec<_> = wait.blame().map(|(holder, time)| (shape(holder), time)).collect();
            wait.holders = Holders::pack(&shares, room);
        }
        shaped
    }
}

/// The outer part of a stack, shaped.
#[derive(Clone, Copy)]
struct Prefix {
    kept: StackId,
    has_root: bool,
    /// Whether a folded function has ended it.
    is_closed: bool,
    /// What stands for it while it has kept no frame. `None` if nothing has been dropped.
    placeholder: Option<Placeholder>,
}

impl Prefix {
    fn empty(stack: StackId) -> Self {
        Self { kept: stack, has_root: false, is_closed: false, placeholder: None }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Placeholder {
    module: ModuleId,
    is_hidden: bool,
}

/// Shapes stacks one by one. Each node of the recording's tree of stacks is looked at once.
pub(crate) struct Shaper<'a> {
    recording: &'a mut Recording,
    roles: Vec<Role>,
    /// The result for each recorded stack that has been reached.
    prefixes: Vec<Option<Prefix>>,
    added_stacks: FxHashMap<(StackId, FrameId), StackId>,
    /// The copy of a frame that has what is left of this range of its locations.
    added_frames: FxHashMap<(FrameId, Range<usize>), FrameId>,
    placeholders: FxHashMap<Placeholder, FrameId>,
}

impl<'a> Shaper<'a> {
    pub fn new(recording: &'a mut Recording, shaping: &Shaping) -> Self {
        Self {
            roles: Role::of_each(recording, shaping),
            prefixes: vec![None; recording.definitions.stacks.count()],
            added_stacks: FxHashMap::default(),
            added_frames: FxHashMap::default(),
            placeholders: FxHashMap::default(),
            recording,
        }
    }

    /// Shapes a stack. One that has no root goes through the other steps, as a lock's holder may.
    pub fn shape(&mut self, stack: StackId) -> StackId {
        let Prefix { kept, placeholder, .. } = self.prefix(stack);
        match placeholder {
            Some(placeholder) if !kept.has_frames() => {
                let frame = self.placeholder_frame(placeholder);
                self.push(kept, frame)
            }
            _ => kept,
        }
    }

    /// Whether the stack still ends in the function that it ended in, after [`Self::shape`].
    pub fn keeps_innermost(&mut self, stack: StackId) -> bool {
        let Some((_, caller)) = self.recording.definitions.stacks.split(stack) else { return true };
        let kept = self.prefix(stack).kept;
        kept.has_frames() && kept != self.prefix(caller).kept
    }

    fn prefix(&mut self, mut stack: StackId) -> Prefix {
        let mut unshaped = Vec::new();
        let mut prefix = loop {
            match (self.prefixes[stack.0 as usize], self.recording.definitions.stacks.split(stack))
            {
                (Some(known), _) => break known,
                (None, None) => break Prefix::empty(stack),
                (None, Some((frame, caller))) => {
                    unshaped.push((stack, frame));
                    stack = caller;
                }
            }
        };
        for (stack, frame) in unshaped.into_iter().rev() {
            prefix = self.extend(prefix, stack, frame);
            self.prefixes[stack.0 as usize] = Some(prefix);
        }
        prefix
    }

    /// Shapes `stack`, given its innermost frame and what has become of its caller.
    fn extend(&mut self, mut prefix: Prefix, stack: StackId, frame: FrameId) -> Prefix {
        let Recording { definitions, names, .. } = &*self.recording;
        // A frame's locations come innermost first.
        let locations = names.locations(frame);
        let role = |at: &Location| self.roles[at.function.0 as usize];
        let mut range = 0..locations.len();
        if !prefix.has_root
            && let Some(root) = locations.iter().rposition(|at| role(at).is_root)
        {
            prefix = Prefix { has_root: true, ..Prefix::empty(StackId::empty(StackEnd::Complete)) };
            range.end = root + 1;
        }
        if prefix.is_closed {
            return prefix;
        }
        if let Some(folded) = locations[range.clone()].iter().rposition(|at| role(at).is_folded) {
            prefix.is_closed = true;
            range.start = folded;
        }
        let roles = locations[range.clone()].iter().map(role);
        let kept_count = roles.clone().filter(|role| !role.is_dropped()).count();
        if kept_count == locations.len() {
            let is_unchanged = definitions.stacks.split(stack) == Some((frame, prefix.kept));
            prefix.kept = if is_unchanged { stack } else { self.push(prefix.kept, frame) };
        } else if kept_count > 0 {
            let part = self.part_of(frame, range);
            prefix.kept = self.push(prefix.kept, part);
        } else {
            let module = definitions.frame(frame).module;
            let placeholder =
                prefix.placeholder.get_or_insert(Placeholder { module, is_hidden: false });
            placeholder.is_hidden |= roles.clone().any(|role| role.is_hidden);
        }
        prefix
    }

    fn push(&mut self, caller: StackId, frame: FrameId) -> StackId {
        let stacks = &mut self.recording.definitions.stacks;
        *self.added_stacks.entry((caller, frame)).or_insert_with(|| stacks.push(caller, frame))
    }

    /// Gives a frame at the same address, with those locations in `range` that are not dropped.
    fn part_of(&mut self, frame: FrameId, range: Range<usize>) -> FrameId {
        let Self { recording, roles, added_frames, .. } = self;
        *added_frames.entry((frame, range.clone())).or_insert_with(|| {
            let names = &recording.names;
            let locations = names.locations(frame)[range].iter();
            let kept = locations.filter(|at| !roles[at.function.0 as usize].is_dropped());
            // With the same name and identity, each is the same function as before.
            let name = |at: &Location| Name {
                function: names.source_name(at.function).into(),
                file: at.file.map(|file| names.string(file).into()),
                line: at.line,
                unnamed: names.function(at.function).unnamed,
                identity: names.identity(at.function).clone(),
            };
            let kept: Vec<_> = kept.map(name).collect();
            let copy = *recording.definitions.frame(frame);
            add_frame(recording, copy, &kept)
        })
    }

    fn placeholder_frame(&mut self, placeholder: Placeholder) -> FrameId {
        *self.placeholders.entry(placeholder).or_insert_with(|| {
            let Placeholder { module, is_hidden } = placeholder;
            let frame = Frame::new(module, 0, false);
            let function = if is_hidden { HIDDEN } else { NO_OWN_CODE }.into();
            add_frame(self.recording, frame, &[Name { function, ..Name::default() }])
        })
    }
}

fn add_frame(recording: &mut Recording, frame: Frame, names: &[Name]) -> FrameId {
    let id = FrameId(recording.definitions.frames.len() as u32);
    recording.definitions.frames.push(frame);
    recording.names.set(id, frame.module, names);
    id
}
