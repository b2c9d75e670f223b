//! The body of a [`WAITING`](crate::message::kind::WAITING) message, with named fields.
//!
//! A body is a [`WaitHeader`] and a [`WaitStep`]. The [`HeldLock`]s of a wait come next. Last is a
//! [`StackHeader`](crate::body::StackHeader) with its stack, for the steps that have one.

use crate::locks::{LockType, MAX_HOLDS, step};

/// What every message about a wait starts with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WaitHeader {
    /// For a release, the timestamp at which the hold began. It is 0 if that was not measured,
    /// and in the other steps.
    pub held_since: u64,
    /// The address of the lock or, for a call that may sleep, of the function.
    pub address: u64,
    /// The type of the lock. A call that may sleep has `Futex`.
    pub lock_type: LockType,
    /// A set of [`flag`](crate::locks::flag) bits.
    pub flags: u64,
}

impl WaitHeader {
    /// Returns the words in the order that the message has them.
    #[inline]
    pub fn encode(self) -> [u64; 4] {
        [self.held_since, self.address, self.lock_type as u64, self.flags]
    }

    /// Returns `None` if the words end too soon or the lock's type is unknown.
    pub fn decode(words: &mut impl Iterator<Item = u64>) -> Option<Self> {
        Some(Self {
            held_since: words.next()?,
            address: words.next()?,
            lock_type: decode_lock_type(words.next()?)?,
            flags: words.next()?,
        })
    }
}

/// What has happened to the lock or the function in the [`WaitHeader`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitStep {
    /// The lock has taken an entry in the shared table, perhaps from another lock.
    New {
        /// The index in [`Locks::entries`](crate::locks::Locks::entries).
        entry: u64,
        /// The entry's new key.
        key: u64,
        /// How often the entry's previous lock was taken, other than by readers.
        previous_count: u64,
        /// How often readers took the entry's previous lock.
        previous_reader_count: u64,
    },
    /// The thread is about to block.
    Wait {
        /// The index in [`Locks::queues`](crate::locks::Locks::queues).
        queue: u32,
        /// What else is known, which depends on the lock's type.
        context: WaitContext,
        /// How many [`HeldLock`]s follow.
        held_count: usize,
    },
    /// The thread's wait has ended.
    Done(WaitOutcome),
    /// The thread is about to release a lock, or wake a futex, that others wait for.
    ///
    /// The first three fields describe the call that took the lock. A field is 0 if it is unknown.
    Release {
        /// The return address of that call.
        return_address: u64,
        /// The stack pointer of its caller.
        stack_pointer: u64,
        /// The frame pointer of its caller.
        frame_pointer: u64,
        /// The stack pointer of the caller that now releases the lock.
        release_stack_pointer: u64,
    },
    /// The thread is about to signal a condition variable that has waiters.
    Signal,
    /// The thread is about to call a function that may sleep.
    Call,
    /// That function has returned.
    Return,
}

impl WaitStep {
    /// Returns the [`step`] number, which is the id in the message's head.
    #[inline(always)]
    pub fn id(self) -> u16 {
        match self {
            Self::New { .. } => step::NEW,
            Self::Wait { .. } => step::WAIT,
            Self::Done(_) => step::DONE,
            Self::Release { .. } => step::RELEASE,
            Self::Signal => step::SIGNAL,
            Self::Call => step::CALL,
            Self::Return => step::RETURN,
        }
    }

    /// Returns whether the message ends with a stack.
    #[inline(always)]
    pub fn has_stack(self) -> bool {
        !matches!(self, Self::Done(_) | Self::Signal | Self::Return)
    }

    /// Passes the step's words to `put`, once. Their number depends on the step.
    #[inline(always)]
    pub fn encode(self, put: impl FnOnce(&[u64])) {
        match self {
            Self::New { entry, key, previous_count, previous_reader_count } => {
                put(&[entry, key, previous_count, previous_reader_count])
            }
            Self::Wait { queue, context, held_count } => {
                let [first, second] = context.encode();
                put(&[queue.into(), first, second, held_count as u64])
            }
            Self::Done(outcome) => put(&[outcome as u64]),
            Self::Release {
                return_address,
                stack_pointer,
                frame_pointer,
                release_stack_pointer,
            } => put(&[return_address, stack_pointer, frame_pointer, release_stack_pointer]),
            Self::Signal | Self::Call | Self::Return => put(&[]),
        }
    }

    /// Reads the words after the header, given the id in the message's head and the header's type.
    ///
    /// Returns `None` if they end too soon, or if the agent cannot have written them.
    pub fn decode(
        id: u16,
        lock_type: LockType,
        words: &mut impl Iterator<Item = u64>,
    ) -> Option<Self> {
        Some(match id {
            step::NEW => Self::New {
                entry: words.next()?,
                key: words.next()?,
                previous_count: words.next()?,
                previous_reader_count: words.next()?,
            },
            step::WAIT => Self::Wait {
                queue: words.next()? as u32,
                context: WaitContext::decode(lock_type, [words.next()?, words.next()?]),
                held_count: words.next().filter(|&count| count <= MAX_HOLDS as u64)? as usize,
            },
            step::DONE => Self::Done(WaitOutcome::decode(words.next()?)?),
            step::RELEASE => Self::Release {
                return_address: words.next()?,
                stack_pointer: words.next()?,
                frame_pointer: words.next()?,
                release_stack_pointer: words.next()?,
            },
            step::SIGNAL => Self::Signal,
            step::CALL => Self::Call,
            step::RETURN => Self::Return,
            _ => return None,
        })
    }
}

/// What a waiter knows beyond the address that it waits on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitContext {
    /// A wait for any type of lock but the two below.
    Lock {
        /// The holder's tid in the process's pid namespace, or 0. Only glibc's mutexes record it.
        owner_tid: u32,
    },
    /// A wait on a condition variable.
    Condition {
        /// The address of the mutex that the wait releases.
        mutex: u64,
        /// [`SHARED`](crate::locks::flag::SHARED) if processes share that mutex, or else 0.
        mutex_flags: u64,
    },
    /// A wait on a futex. The fields describe the thread's latest call of a lock's hooked slow
    /// path, and are 0 if there has been none.
    Futex {
        /// The address of the lock, which may differ from that of the futex.
        lock: u64,
        /// The return address of the call.
        return_address: u64,
    },
}

impl WaitContext {
    #[inline(always)]
    fn encode(self) -> [u64; 2] {
        match self {
            Self::Lock { owner_tid } => [owner_tid.into(), 0],
            Self::Condition { mutex, mutex_flags } => [mutex, mutex_flags],
            Self::Futex { lock, return_address } => [lock, return_address],
        }
    }

    fn decode(lock_type: LockType, [first, second]: [u64; 2]) -> Self {
        match lock_type {
            LockType::Condition => Self::Condition { mutex: first, mutex_flags: second },
            LockType::Futex => Self::Futex { lock: first, return_address: second },
            _ => Self::Lock { owner_tid: first as u32 },
        }
    }
}

/// How a wait has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u64)]
pub enum WaitOutcome {
    /// The thread has the lock, or has been woken.
    Taken = 0,
    /// The wait timed out or was interrupted.
    GaveUp = 1,
    /// The call failed without waiting.
    Refused = 2,
}

impl WaitOutcome {
    fn decode(word: u64) -> Option<Self> {
        match word {
            0 => Some(Self::Taken),
            1 => Some(Self::GaveUp),
            2 => Some(Self::Refused),
            _ => None,
        }
    }
}

/// A lock that a thread holds while it waits for another. A wait lists the oldest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HeldLock {
    /// The lock's address in the waiter's process.
    pub address: u64,
    /// How the thread took it.
    pub lock_type: LockType,
}

impl HeldLock {
    /// Returns the words in the order that the message has them.
    #[inline]
    pub fn encode(self) -> [u64; 2] {
        [self.address, self.lock_type as u64]
    }

    /// Returns `None` if the words end too soon or the lock's type is unknown.
    pub fn decode(words: &mut impl Iterator<Item = u64>) -> Option<Self> {
        Some(Self { address: words.next()?, lock_type: decode_lock_type(words.next()?)? })
    }
}

fn decode_lock_type(word: u64) -> Option<LockType> {
    LockType::ALL.into_iter().find(|&lock_type| lock_type as u64 == word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(step: WaitStep, lock_type: LockType, id: u16, words: &[u64]) {
        assert_eq!(step.id(), id);
        let mut is_encoded = false;
        step.encode(|encoded| is_encoded = encoded == words);
        assert!(is_encoded, "{step:?}");
        let mut rest = words.iter().copied().chain([99]);
        assert_eq!(WaitStep::decode(id, lock_type, &mut rest), Some(step));
        assert_eq!(rest.next(), Some(99));
        if let [fewer @ .., _] = words {
            assert_eq!(WaitStep::decode(id, lock_type, &mut fewer.iter().copied()), None);
        }
    }

    #[test]
    fn steps_round_trip_through_their_words() {
        let new = WaitStep::New { entry: 6, key: 7, previous_count: 8, previous_reader_count: 9 };
        check(new, LockType::Mutex, 0, &[6, 7, 8, 9]);
        check(WaitStep::Done(WaitOutcome::Taken), LockType::Mutex, 2, &[0]);
        check(WaitStep::Done(WaitOutcome::GaveUp), LockType::Mutex, 2, &[1]);
        check(WaitStep::Done(WaitOutcome::Refused), LockType::Mutex, 2, &[2]);
        let release = WaitStep::Release {
            return_address: 6,
            stack_pointer: 7,
            frame_pointer: 8,
            release_stack_pointer: 9,
        };
        check(release, LockType::Mutex, 3, &[6, 7, 8, 9]);
        check(WaitStep::Signal, LockType::Condition, 4, &[]);
        check(WaitStep::Call, LockType::Futex, 5, &[]);
        check(WaitStep::Return, LockType::Futex, 6, &[]);
    }

    #[test]
    fn the_type_of_the_lock_decides_what_a_wait_carries() {
        let wait = |context| WaitStep::Wait { queue: 6, context, held_count: 2 };
        check(wait(WaitContext::Lock { owner_tid: 7 }), LockType::Mutex, 1, &[6, 7, 0, 2]);
        let condition = WaitContext::Condition { mutex: 7, mutex_flags: 1 };
        check(wait(condition), LockType::Condition, 1, &[6, 7, 1, 2]);
        let futex = WaitContext::Futex { lock: 7, return_address: 8 };
        check(wait(futex), LockType::Futex, 1, &[6, 7, 8, 2]);
    }

    #[test]
    fn headers_and_held_locks_round_trip_for_every_type() {
        for (number, lock_type) in (0..).zip(LockType::ALL) {
            let header = WaitHeader { held_since: 10, address: 11, lock_type, flags: 12 };
            assert_eq!(header.encode(), [10, 11, number, 12]);
            assert_eq!(WaitHeader::decode(&mut header.encode().into_iter()), Some(header));
            let lock = HeldLock { address: 11, lock_type };
            assert_eq!(lock.encode(), [11, number]);
            assert_eq!(HeldLock::decode(&mut lock.encode().into_iter()), Some(lock));
        }
    }

    #[test]
    fn words_that_the_agent_cannot_have_written_are_refused() {
        let decode =
            |id, words: [u64; 4]| WaitStep::decode(id, LockType::Mutex, &mut words.into_iter());
        assert!(decode(step::WAIT, [0, 0, 0, MAX_HOLDS as u64]).is_some());
        assert_eq!(decode(step::WAIT, [0, 0, 0, MAX_HOLDS as u64 + 1]), None);
        assert_eq!(decode(step::DONE, [3, 0, 0, 0]), None);
        assert_eq!(decode(7, [0; 4]), None);
        assert_eq!(WaitHeader::decode(&mut [0, 0, 8, 0].into_iter()), None);
    }
}
