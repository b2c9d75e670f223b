//! The stacks of events, calls and waits. The agent walks one if it has the rules, and otherwise sends
//! a copy, from which it is taught them.

use super::body::{StackCopy, words_of};
use super::unread::loaded;
use crate::item::Item;
use crate::moment::Moment;
use crate::sink::Sink;
use crate::walk_check::WalkCheck;
use rustc_hash::FxHashSet;
use std::sync::atomic::AtomicU64;
use tracewright_abi::RuntimeAddress;
use tracewright_channel::body::{MissingRule, StackParts, WalkChange};
use tracewright_channel::message::{LONGEST_STACK, MAX_WALKED_FRAMES};
use tracewright_channel::rules::{KnownFrame, Rules};
use tracewright_ingest::perf_event::{Fields, Short};
use tracewright_ingest::{Converter, Extras, InputRecord, Kind, StackedEvent, UserState};
use tracewright_recording::{
    Body, EventTypeId, FrameId, Record, StackEnd, StackId, StackTable, Thread, Writer,
};
use tracewright_schema::Values;

/// At this many, the stacks that have been studied are forgotten.
const MAX_STUDIED: usize = 1 << 14;

/// The last stack that one writer has walked, from which the next one differs only in part.
#[derive(Default)]
pub struct LastWalk {
    /// Outermost first.
    frames: Vec<KnownFrame>,
    /// The stack up to each of the first frames. The rest have not been needed yet.
    interned: Vec<StackId>,
}

/// A message's stack.
pub enum AgentStack<'a> {
    /// It has the first `depth` frames of the walk.
    Walked {
        walk: &'a mut LastWalk,
        depth: usize,
    },
    Copied(CopiedStack),
}

/// The stack of a record that is about to be written.
pub enum RecordStack {
    Interned(StackId),
    /// It has to wait for the mappings that came before it.
    Copied(Box<CopiedStack>),
}

/// A stack that is still to be unwound. Its fields are as in [`StackedEvent`].
#[derive(Clone)]
pub struct CopiedStack {
    pub user: UserState,
    pub call_site: Option<RuntimeAddress>,
}

/// A copy of a stack that is to be looked at once its turn in time has come.
pub struct Study {
    pub at: Moment,
    pub copy: CopiedStack,
    purpose: Purpose,
}

enum Purpose {
    Teach(Lack),
    /// The agent's walk has given this stack.
    Check(StackId),
}

/// It stands for the stacks that lack one rule. Those of one length are mostly the same.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Lack {
    rule: MissingRule,
    length: usize,
}

#[derive(Default)]
pub struct AgentStacks {
    /// Those that wait to be studied, and those that no rules can walk.
    studied: FxHashSet<Lack>,
    pub check: WalkCheck,
}

/// Writes an event, or queues it if its stack is still to be unwound.
#[inline(always)]
pub fn write_event(
    event_type: EventTypeId,
    values: Values,
    stack: Option<RecordStack>,
    Moment { time, thread }: Moment,
    sink: &mut Sink,
) {
    let stack = match stack {
        None => None,
        Some(RecordStack::Interned(stack)) => Some(stack),
        Some(RecordStack::Copied(copy)) => {
            let CopiedStack { user, call_site } = *copy;
            let words = values.words.into();
            let event =
                StackedEvent { event_type, words, data: values.data.into(), user, call_site };
            return sink.push(InputRecord { time, thread, kind: Kind::Event(Box::new(event)) });
        }
    };
    sink.writer.record(&Record { time, thread, body: Body::Event { event_type, values, stack } });
}

impl CopiedStack {
    fn read(body: &mut Fields, follows_call: bool) -> Result<Self, Short> {
        let StackCopy { user, call_site } = StackCopy::read(body)?;
        Ok(Self { user, call_site: follows_call.then_some(call_site) })
    }
}

impl LastWalk {
    pub fn held_bytes(&self) -> usize {
        size_of_val(&self.frames[..]) + size_of_val(&self.interned[..])
    }

    /// Takes a stack that was only walked from the front of `body`. It may be taken again, if its
    /// message has to wait.
    #[inline(always)]
    pub fn read_plain(
        &mut self,
        body: &mut &[AtomicU64],
        table: &mut StackTable,
    ) -> Option<StackId> {
        let all = *body;
        let mut words = loaded(all);
        let change = StackParts::decode(&mut words)
            .filter(|parts| !parts.has_copy && !parts.has_extras)?
            .walk?;
        let depth = self.apply(change, &mut words, table).ok()?;
        *body = &all[all.len() - words.len()..];
        Some(self.intern(depth, table))
    }

    /// Takes the added frames from `words`, and returns how many frames are shown.
    #[inline(always)]
    fn apply(
        &mut self,
        change: WalkChange,
        words: &mut impl Iterator<Item = u64>,
        table: &StackTable,
    ) -> Result<usize, Short> {
        let kept = usize::from(change.kept);
        let depth = kept + usize::from(change.added);
        if kept > self.frames.len() || depth > MAX_WALKED_FRAMES {
            return Err(Short);
        }
        self.frames.truncate(kept);
        self.interned.truncate(kept);
        let is_defined = |frame: &KnownFrame| {
            frame.id == KnownFrame::HIDDEN || table.has_frame(FrameId(frame.id))
        };
        for _ in kept..depth {
            self.frames.push(KnownFrame::decode(words).filter(is_defined).ok_or(Short)?);
        }
        depth.checked_sub(change.skipped.into()).filter(|&shown| shown > 0).ok_or(Short)
    }

    /// Returns the stack that has the first `depth` frames.
    #[inline(always)]
    fn intern(&mut self, depth: usize, table: &mut StackTable) -> StackId {
        let mut stack = self.interned.last().copied().unwrap_or(StackId::empty(StackEnd::Complete));
        for frame in self.frames.get(self.interned.len()..depth).unwrap_or_default() {
            if frame.id != KnownFrame::HIDDEN {
                stack = table.intern_stack(stack, FrameId(frame.id));
            }
            self.interned.push(stack);
        }
        self.interned[depth - 1]
    }
}

impl AgentStack<'_> {
    #[inline(always)]
    pub fn for_record(self, writer: &mut Writer) -> RecordStack {
        match self {
            Self::Walked { walk, depth } => {
                RecordStack::Interned(walk.intern(depth, writer.stack_table()))
            }
            Self::Copied(copy) => RecordStack::Copied(Box::new(copy)),
        }
    }

    /// Returns it in a form whose frames can still be edited.
    pub fn into_user_state(self) -> UserState {
        match self {
            Self::Walked { walk, depth } => {
                UserState::Walked(walk.frames[..depth].iter().rev().copied().collect())
            }
            Self::Copied(copy) => copy.user,
        }
    }
}

impl AgentStacks {
    /// Takes a stack from the front of `body`. `follows_call` is false for that of a probe.
    #[inline(always)]
    pub fn read<'a>(
        &mut self,
        body: &mut Fields,
        (at, follows_call): (Moment, bool),
        walk: &'a mut LastWalk,
        sink: &mut Sink,
    ) -> Result<AgentStack<'a>, Short> {
        let parts = StackParts::decode(&mut words_of(body)).ok_or(Short)?;
        if parts.has_extras {
            return self.read_with_extras(parts, body, (at, follows_call), walk, sink);
        }
        self.read_native(parts, body, (at, follows_call), walk, sink)
    }

    /// Python's frames are put among the others by the converter, so such a stack waits for its turn.
    #[inline(never)]
    fn read_with_extras<'a>(
        &mut self,
        parts: StackParts,
        body: &mut Fields,
        (at, follows_call): (Moment, bool),
        walk: &mut LastWalk,
        sink: &mut Sink,
    ) -> Result<AgentStack<'a>, Short> {
        let size = body.u64()?;
        let extras = read_extras(body.take(size)?, at.thread, sink)?;
        let CopiedStack { user, call_site } =
            match self.read_native(parts, body, (at, follows_call), walk, sink)? {
                AgentStack::Copied(copy) => copy,
                // The walk starts at its call site already.
                walked => CopiedStack {
                    user: walked.into_user_state(),
                    call_site: follows_call.then_some(RuntimeAddress(0)),
                },
            };
        Ok(AgentStack::Copied(CopiedStack { user: user.with(extras), call_site }))
    }

    #[inline(always)]
    fn read_native<'a>(
        &mut self,
        parts: StackParts,
        body: &mut Fields,
        (at, follows_call): (Moment, bool),
        walk: &'a mut LastWalk,
        sink: &mut Sink,
    ) -> Result<AgentStack<'a>, Short> {
        let Some(change) = parts.walk else {
            return self.read_copy(parts, body, (at, follows_call), sink).map(AgentStack::Copied);
        };
        let depth = walk.apply(change, &mut words_of(body), sink.writer.stack_table())?;
        if parts.has_copy {
            let purpose = Purpose::Check(walk.intern(depth, sink.writer.stack_table()));
            let copy = CopiedStack::read(body, follows_call)?;
            sink.order.push(Item::Study(Box::new(Study { at, copy, purpose })));
        }
        Ok(AgentStack::Walked { walk, depth })
    }

    fn read_copy(
        &mut self,
        parts: StackParts,
        body: &mut Fields,
        (at, follows_call): (Moment, bool),
        sink: &mut Sink,
    ) -> Result<CopiedStack, Short> {
        let decode = || MissingRule::decode(&mut words_of(body)).ok_or(Short);
        let missing = parts.has_missing_rule.then(decode).transpose()?;
        let copy = CopiedStack::read(body, follows_call)?;
        if self.studied.len() >= MAX_STUDIED {
            self.studied.clear();
        }
        let lack = missing.map(|rule| Lack { rule, length: copy.user.copied_bytes() });
        // The message's own copy may never be unwound, as under `--min-duration`.
        if let Some(lack) = lack.filter(|&lack| self.studied.insert(lack)) {
            let purpose = Purpose::Teach(lack);
            let study = Study { at, copy: copy.clone(), purpose };
            sink.order.push(Item::Study(Box::new(study)));
        }
        Ok(copy)
    }

    pub fn study(&mut self, study: &Study, rules: &Rules, converter: &mut Converter) {
        let &Study { at, copy: CopiedStack { ref user, call_site }, .. } = study;
        match study.purpose {
            Purpose::Teach(lack) => {
                let Some(found) = converter.rules(at.thread.pid, user, call_site.is_some()) else {
                    return;
                };
                found.into_iter().for_each(|(key, rule)| rules.insert(lack.rule.layout, key, rule));
                self.studied.remove(&lack);
            }
            // A walk goes on where a copy has to end.
            Purpose::Check(_) if user.copied_bytes() == LONGEST_STACK => {}
            Purpose::Check(walked) => {
                self.check.compare(walked, converter.event_stack(at.thread.pid, user, call_site));
            }
        }
    }
}

/// Reads the extras of a thread's stack, and passes their definitions on.
pub fn read_extras(stream: &[u8], thread: Thread, sink: &mut Sink) -> Result<Extras, Short> {
    let mut extras = Extras::default();
    extras.read(stream)?;
    extras.take_definitions(thread).into_iter().for_each(|record| sink.push(record));
    Ok(extras)
}
