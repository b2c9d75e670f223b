//! What a recording says about locks, and about the time that threads spent waiting.

use crate::wire::{Decoded, Input, Put};
use crate::{Definitions, FrameId, StackId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LockId(pub u32);

/// The order is part of the file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum LockKind {
    Mutex,
    Writer,
    Reader,
    Spinlock,
    Semaphore,
    Barrier,
    Condition,
    /// Only the functions that wait on it tell what it is for.
    Futex,
    /// A semaphore that was posted by a thread that had not taken it.
    Signal,
    Once,
    Park,
}

impl LockKind {
    const ALL: [Self; 11] = {
        use LockKind::*;
        [Mutex, Writer, Reader, Spinlock, Semaphore, Barrier, Condition, Futex, Signal, Once, Park]
    };

    pub fn name(self) -> &'static str {
        match self {
            Self::Mutex => "mutex",
            Self::Writer => "rwlock-write",
            Self::Reader => "rwlock-read",
            Self::Spinlock => "spinlock",
            Self::Semaphore | Self::Signal => "semaphore",
            Self::Barrier => "barrier",
            Self::Condition => "condition",
            Self::Futex => "futex",
            Self::Once => "once",
            Self::Park => "park",
        }
    }

    /// Whether a wait for it is a wait for work, and no contention. None if that is not known.
    pub fn is_idle(self) -> Option<bool> {
        (self != Self::Futex).then_some(matches!(self, Self::Condition | Self::Signal | Self::Park))
    }

    pub fn is_contention(self) -> bool {
        self.is_idle() == Some(false)
    }
}

/// Where a lock's name comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// The frame has a global's address, and is named after it.
    Variable(FrameId),
    Made(StackId),
    FirstUsed(StackId),
}

/// One global lock, or all those from one stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lock {
    pub kind: LockKind,
    pub origin: Origin,
}

impl Lock {
    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        let (tag, id) = match self.origin {
            Origin::Variable(frame) => (0, frame.0),
            Origin::Made(stack) => (1, stack.0),
            Origin::FirstUsed(stack) => (2, stack.0),
        };
        [self.kind as u64, tag, id.into()].into_iter().for_each(|number| out.put_varint(number));
    }

    pub(crate) fn decode(input: &mut Input, defined: &Definitions) -> Decoded<Self> {
        let kind = input.variant(&LockKind::ALL)?;
        let origin = match input.index(3)? {
            0 => Origin::Variable(FrameId(input.index(defined.frames.len())?)),
            1 => Origin::Made(StackId(input.index(defined.stacks.count())?)),
            _ => Origin::FirstUsed(StackId(input.index(defined.stacks.count())?)),
        };
        Ok(Self { kind, origin })
    }
}

/// The order is part of the file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitEnd {
    Taken,
    GaveUp,
    /// Its thread or the recording ended first.
    Unfinished,
    Deadlocked,
}

impl WaitEnd {
    const ALL: [Self; 4] = [Self::Taken, Self::GaveUp, Self::Unfinished, Self::Deadlocked];

    pub fn name(self) -> &'static str {
        ["taken", "gave up", "unfinished", "deadlocked"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Holder {
    pub tid: u32,
    pub stack: Option<StackId>,
}

impl Holder {
    /// The `tid` of a holder that stands for several threads with one stack.
    pub const SEVERAL: u32 = 0;

    /// None if it stands for several.
    pub fn thread(self) -> Option<u32> {
        Some(self.tid).filter(|&tid| tid != Self::SEVERAL)
    }

    /// As in "held by thread 1234".
    pub fn who(self) -> String {
        self.thread().map_or("several threads".into(), |tid| format!("thread {tid}"))
    }
}

/// Each holder with its share of a wait, largest first, as the file has them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Holders<'a>(&'a [u8]);

impl<'a> Holders<'a> {
    /// Only the proportions of the shares matter.
    pub fn pack(shares: &[(Holder, u64)], room: &'a mut Vec<u8>) -> Self {
        room.clear();
        for &(Holder { tid, stack }, share) in shares {
            room.put_varint(tid.into());
            room.put_optional(stack.map(|stack| stack.0));
            room.put_varint(if shares.len() == 1 { 1 } else { share });
        }
        Self(room)
    }

    fn read(input: &mut Input, stacks: usize) -> Decoded<(Holder, u64)> {
        let (tid, stack) =
            (input.u32()?, input.index(stacks.saturating_add(1))?.checked_sub(1).map(StackId));
        Ok((Holder { tid, stack }, input.varint()?))
    }

    fn shares(self) -> impl Iterator<Item = (Holder, u64)> {
        let mut input = Input(self.0);
        std::iter::from_fn(move || Self::read(&mut input, usize::MAX).ok())
    }
}

/// It ended at its record's time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wait<'a> {
    pub lock: LockId,
    pub duration: u64,
    pub stack: StackId,
    pub end: WaitEnd,
    pub holders: Holders<'a>,
}

impl<'a> Wait<'a> {
    /// The parts add up to the whole wait, unless no holder is known.
    pub fn blame(&self) -> impl Iterator<Item = (Holder, u64)> + use<'a> {
        let mut shares: u128 = self.holders.shares().map(|(_, share)| u128::from(share)).sum();
        let mut left = self.duration;
        self.holders.shares().map(move |(holder, share)| {
            let part =
                (u128::from(left) * u128::from(share)).checked_div(shares).unwrap_or(0) as u64;
            (left, shares) = (left - part, shares - u128::from(share));
            (holder, part)
        })
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        let numbers = [self.lock.0.into(), self.duration, self.stack.0.into(), self.end as u64];
        numbers.into_iter().for_each(|number| out.put_varint(number));
        out.put_bytes(self.holders.0);
    }

    pub(crate) fn decode(input: &mut Input<'a>, defined: &Definitions) -> Decoded<Self> {
        let wait = Self {
            lock: LockId(input.index(defined.locks.len())?),
            duration: input.varint()?,
            stack: StackId(input.index(defined.stacks.count())?),
            end: input.variant(&WaitEnd::ALL)?,
            holders: Holders(input.bytes()?),
        };
        let mut holders = Input(wait.holders.0);
        while !holders.is_empty() {
            Holders::read(&mut holders, defined.stacks.count())?;
        }
        Ok(wait)
    }
}

/// What a thread did during a stretch that has no samples. The order is part of the file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Sleeping,
    /// It could have run, but had no CPU.
    Preempted,
    /// The sum of all its running time that samples missed.
    Unsampled,
}

impl State {
    pub(crate) const ALL: [Self; 3] = [Self::Sleeping, Self::Preempted, Self::Unsampled];

    pub fn name(self) -> &'static str {
        ["sleep", "preempted", "unsampled"][self as usize]
    }
}
