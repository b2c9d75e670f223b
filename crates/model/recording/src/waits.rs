//! What a recording says about locks, and about the time that threads spent waiting.

use crate::stored_enum::stored_enum;
use crate::wire::{Decoded, Input, Put, UNDEFINED};
use crate::{Definitions, FrameId, StackId};

/// The index of a [`Lock`] in [`Definitions::locks`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LockId(pub u32);

stored_enum! {
    /// The kind of object that a thread waits for.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
    pub enum LockKind {
        /// A mutual exclusion lock.
        Mutex = 0,
        /// A read-write lock, taken for writing.
        Writer = 1,
        /// A read-write lock, taken for reading.
        Reader = 2,
        /// A lock whose waiters spin on a CPU.
        Spinlock = 3,
        /// A semaphore that is used as a lock.
        Semaphore = 4,
        /// A point at which threads wait until all have arrived.
        Barrier = 5,
        /// A condition variable.
        Condition = 6,
        /// A bare futex. Only the functions that wait on it show what it is for.
        Futex = 7,
        /// A semaphore that was posted by a thread that had not taken it.
        Signal = 8,
        /// The guard of an initialisation that runs once.
        Once = 9,
        /// The futex on which a parked Rust thread sleeps.
        Park = 10,
        /// CPython's global interpreter lock.
        Gil = 11,
    }
}

impl LockKind {
    /// What reports call it.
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
            Self::Gil => "gil",
        }
    }

    /// Whether a wait for it is a wait for work, and no contention. None if that is not known.
    pub fn is_idle(self) -> Option<bool> {
        (self != Self::Futex).then_some(matches!(self, Self::Condition | Self::Signal | Self::Park))
    }

    /// Whether a wait for it is known to be contention, and not a wait for work.
    pub fn is_contention(self) -> bool {
        self.is_idle() == Some(false)
    }
}

/// Where a lock's name comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// The frame has a global's address, and is named after it.
    Variable(FrameId),
    /// The lock was initialised at this stack.
    Made(StackId),
    /// The lock was first taken or waited for at this stack.
    FirstUsed(StackId),
}

// The numbers that stand for an `Origin` in a file.
const VARIABLE: u32 = 0;
const MADE: u32 = 1;
const FIRST_USED: u32 = 2;

/// One global lock, or all those from one stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lock {
    /// What kind of object it is.
    pub kind: LockKind,
    /// Where its name comes from.
    pub origin: Origin,
}

impl Lock {
    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        let (tag, id) = match self.origin {
            Origin::Variable(frame) => (VARIABLE, frame.0),
            Origin::Made(stack) => (MADE, stack.0),
            Origin::FirstUsed(stack) => (FIRST_USED, stack.0),
        };
        out.put_varint(self.kind.number().into());
        out.put_varint(tag.into());
        out.put_varint(id.into());
    }

    pub(crate) fn decode(input: &mut Input, defined: &Definitions) -> Decoded<Self> {
        let kind = input.variant(LockKind::from_number)?;
        let origin = match input.u32()? {
            VARIABLE => Origin::Variable(FrameId(input.index(defined.frames.len())?)),
            MADE => Origin::Made(StackId(input.index(defined.stacks.count())?)),
            FIRST_USED => Origin::FirstUsed(StackId(input.index(defined.stacks.count())?)),
            _ => return Err(UNDEFINED),
        };
        Ok(Self { kind, origin })
    }
}

stored_enum! {
    /// How a wait ended.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum WaitEnd {
        /// The thread got what it waited for.
        Taken = 0,
        /// The thread stopped waiting without it, as after a timeout.
        GaveUp = 1,
        /// The thread or the recording ended first.
        Unfinished = 2,
        /// The thread was found to be in a deadlock.
        Deadlocked = 3,
    }
}

impl WaitEnd {
    /// What reports call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Taken => "taken",
            Self::GaveUp => "gave up",
            Self::Unfinished => "unfinished",
            Self::Deadlocked => "deadlocked",
        }
    }
}

/// A thread that held a lock while another waited for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Holder {
    /// The thread's id, or [`Holder::SEVERAL`].
    pub tid: u32,
    /// The stack that the wait is blamed on, if it is known.
    pub stack: Option<StackId>,
}

impl Holder {
    /// The `tid` of a holder that stands for several threads with one stack.
    pub const SEVERAL: u32 = 0;

    /// The thread's id, or `None` if the holder stands for several.
    pub fn thread(self) -> Option<u32> {
        Some(self.tid).filter(|&tid| tid != Self::SEVERAL)
    }

    /// Names the holder, to follow the words "held by".
    pub fn who(self) -> String {
        self.thread().map_or("several threads".into(), |tid| format!("thread {tid}"))
    }
}

/// Each holder with its share of a wait, largest first, as the file has them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Holders<'a>(pub(crate) &'a [u8]);

impl<'a> Holders<'a> {
    /// Encodes the holders into `room`. Only the proportions of their shares matter.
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
        let tid = input.u32()?;
        let stack = input.index(stacks.saturating_add(1))?.checked_sub(1).map(StackId);
        Ok((Holder { tid, stack }, input.varint()?))
    }

    fn shares(self) -> impl Iterator<Item = (Holder, u64)> {
        let mut input = Input(self.0);
        std::iter::from_fn(move || Self::read(&mut input, usize::MAX).ok())
    }
}

/// A thread's wait for a lock, which ended at its record's time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wait<'a> {
    /// What was waited for.
    pub lock: LockId,
    /// For how long, in nanoseconds.
    pub duration: u64,
    /// Where the thread waited.
    pub stack: StackId,
    /// How the wait ended.
    pub end: WaitEnd,
    /// Who held the lock meanwhile. It is empty if that is not known.
    pub holders: Holders<'a>,
}

impl<'a> Wait<'a> {
    /// Divides the wait's nanoseconds among its holders. The parts add up to the whole wait, unless
    /// no holder is known.
    pub fn blame(&self) -> impl Iterator<Item = (Holder, u64)> + use<'a> {
        let mut shares: u128 = self.holders.shares().map(|(_, share)| u128::from(share)).sum();
        let mut left = self.duration;
        self.holders.shares().map(move |(holder, share)| {
            let part =
                (u128::from(left) * u128::from(share)).checked_div(shares).unwrap_or(0) as u64;
            left -= part;
            shares -= u128::from(share);
            (holder, part)
        })
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        let numbers =
            [self.lock.0.into(), self.duration, self.stack.0.into(), self.end.number().into()];
        numbers.into_iter().for_each(|number| out.put_varint(number));
        out.put_bytes(self.holders.0);
    }

    pub(crate) fn decode(input: &mut Input<'a>, defined: &Definitions) -> Decoded<Self> {
        let wait = Self {
            lock: LockId(input.index(defined.locks.len())?),
            duration: input.varint()?,
            stack: StackId(input.index(defined.stacks.count())?),
            end: input.variant(WaitEnd::from_number)?,
            holders: Holders(input.bytes()?),
        };
        let mut holders = Input(wait.holders.0);
        while !holders.is_empty() {
            Holders::read(&mut holders, defined.stacks.count())?;
        }
        Ok(wait)
    }
}

stored_enum! {
    /// What a thread did during an interval that has no samples.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum State {
        /// It was blocked.
        Sleeping = 0,
        /// It could have run, but had no CPU.
        Preempted = 1,
        /// It ran. The interval is the sum of all its running time that samples missed.
        Unsampled = 2,
    }
}

impl State {
    /// What reports call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sleeping => "sleep",
            Self::Preempted => "preempted",
            Self::Unsampled => "unsampled",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blame_adds_up_to_the_whole_wait() {
        let shares = [1, 2, 3].map(|tid| (Holder { tid, stack: None }, 7));
        let mut room = Vec::new();
        let holders = Holders::pack(&shares, &mut room);
        let wait = Wait {
            lock: LockId(0),
            duration: 100,
            stack: StackId(0),
            end: WaitEnd::Taken,
            holders,
        };
        let parts: Vec<_> = wait.blame().map(|(holder, part)| (holder.tid, part)).collect();
        assert_eq!(parts, [(1, 33), (2, 33), (3, 34)]);
    }

    #[test]
    fn a_lock_is_stored_as_its_kind_and_its_origin() {
        for (origin, expected) in [
            (Origin::Variable(FrameId(5)), [2, 0, 5]),
            (Origin::Made(StackId(5)), [2, 1, 5]),
            (Origin::FirstUsed(StackId(5)), [2, 2, 5]),
        ] {
            let mut bytes = Vec::new();
            Lock { kind: LockKind::Reader, origin }.encode(&mut bytes);
            assert_eq!(bytes, expected);
        }
    }
}
