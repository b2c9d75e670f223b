//! Those who wait for one lock, and each holder's share of their waits.

use super::names::Key;
use crate::moment::Moment;
use tracewright_channel::locks::LockType;
use tracewright_recording::{
    Body, Holder, Holders, Lock, Record, StackId, Thread, Wait, WaitEnd, Writer,
};

/// Beyond this many, a wait's further holders are summed by their stacks. Or else a queue of threads
/// would take room as its length squared.
const MAX_NAMED_THREADS: usize = 16;
/// Beyond this many, a wait's smallest holders are left out.
const MAX_HOLDERS: usize = 1024;

/// A time during which a thread held a lock.
#[derive(Clone, Copy)]
pub struct Hold {
    pub holder: Holder,
    pub start: u64,
    pub end: u64,
}

/// Each holder's share of one wait, in nanoseconds. For a condition variable it may cover only the
/// part spent on the mutex.
#[derive(Clone)]
pub struct Blame {
    pub start: u64,
    pub shares: Vec<(Holder, u64)>,
}

impl Blame {
    pub fn since(start: u64) -> Self {
        Self { start, shares: Vec::new() }
    }

    /// Charges the holder for the part of its hold that fell in the wait, and for at least a
    /// nanosecond.
    pub fn add(&mut self, Hold { holder, start, end }: Hold) {
        let share = end.saturating_sub(start.max(self.start)).max(1);
        let holder = self.as_kept(holder);
        match self.shares.iter_mut().rfind(|(known, _)| *known == holder) {
            Some((_, sum)) => *sum += share,
            None => self.shares.push((holder, share)),
        }
        if self.shares.len() > 2 * MAX_HOLDERS {
            self.keep_largest();
        }
    }

    /// A thread that is among the first keeps its id, with any stack.
    fn as_kept(&self, holder: Holder) -> Holder {
        let is_named = self.shares.len() < MAX_NAMED_THREADS
            || self.shares[..MAX_NAMED_THREADS].iter().any(|it| it.0.tid == holder.tid);
        if is_named { holder } else { Holder { tid: Holder::SEVERAL, ..holder } }
    }

    pub fn held(&self) -> u64 {
        self.shares.iter().map(|(_, share)| share).sum()
    }

    fn keep_largest(&mut self) {
        self.shares.sort_unstable_by_key(|&(holder, share)| (std::cmp::Reverse(share), holder));
        self.shares.truncate(MAX_HOLDERS);
    }

    pub fn write(
        mut self,
        Moment { time, thread }: Moment,
        lock: Lock,
        stack: StackId,
        end: WaitEnd,
        writer: &mut Writer,
    ) {
        self.keep_largest();
        let room = &mut Vec::new();
        let duration = time.saturating_sub(self.start);
        let wait = Wait {
            lock: writer.intern_lock(lock),
            duration,
            stack,
            end,
            holders: Holders::pack(&self.shares, room),
        };
        writer.record(&Record { time, thread, body: Body::Wait(wait) });
    }
}

/// A wait that is under way.
pub struct Waiter {
    pub lock: Lock,
    pub key: Key,
    pub lock_type: LockType,
    pub stack: StackId,
    pub blame: Blame,
    /// Its number in the agent's table.
    pub queue: u32,
    pub is_timed: bool,
    /// The holder's tid if the mutex records it, or else 0.
    pub owner: u32,
    pub holds: Vec<(Key, LockType)>,
    /// A condition's mutex, or the futex that `parking_lot` sleeps on.
    pub other: Option<(Key, u64)>,
    /// A barrier has opened for it, or a semaphore has been given back by one who took it.
    pub is_settled: bool,
}

/// The threads that wait for one lock.
#[derive(Default)]
pub struct Queue {
    pub waiters: Vec<Thread>,
    /// For a mutex: each signal whose waiter is still to come back, with its condition.
    pub woken: Vec<(Key, Blame)>,
    /// Those who gave up, and when. The next release shows whom they were waiting for.
    pub given_up: Vec<(Thread, u64, Waiter)>,
    pub last_release: u64,
}

impl Queue {
    pub fn is_empty(&self) -> bool {
        self.waiters.is_empty() && self.woken.is_empty() && self.given_up.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holder(tid: u32, stack: u32) -> Holder {
        Holder { tid, stack: Some(StackId(stack)) }
    }

    #[test]
    fn a_holder_is_charged_for_the_part_of_its_holds_that_fell_in_the_wait() {
        let mut blame = Blame::since(100);
        blame.add(Hold { holder: holder(1, 7), start: 50, end: 130 });
        blame.add(Hold { holder: holder(2, 7), start: 130, end: 150 });
        blame.add(Hold { holder: holder(1, 7), start: 150, end: 160 });
        assert_eq!(blame.shares, [(holder(1, 7), 40), (holder(2, 7), 20)]);
        assert_eq!(blame.held(), 60);
    }

    #[test]
    fn a_release_stamped_before_the_wait_still_names_its_holder() {
        let mut blame = Blame::since(100);
        blame.add(Hold { holder: holder(1, 7), start: 50, end: 90 });
        assert_eq!(blame.shares, [(holder(1, 7), 1)]);
    }

    #[test]
    fn threads_beyond_the_first_are_summed_by_their_stacks() {
        let mut blame = Blame::since(0);
        for tid in 1..=MAX_NAMED_THREADS as u32 + 3 {
            blame.add(Hold { holder: holder(tid, 7), start: 0, end: 10 });
        }
        blame.add(Hold { holder: holder(1, 8), start: 0, end: 5 });
        let later = &blame.shares[MAX_NAMED_THREADS..];
        assert_eq!(later, [(holder(Holder::SEVERAL, 7), 30), (holder(1, 8), 5)]);
    }

    #[test]
    fn the_smallest_of_very_many_holders_are_left_out() {
        let mut blame = Blame::since(0);
        let count = 2 * MAX_HOLDERS as u32 + 1;
        for stack in 1..=count {
            blame.add(Hold { holder: holder(1, stack), start: 0, end: stack.into() });
        }
        let kept: Vec<_> = blame.shares.iter().map(|&(_, share)| share).collect();
        assert_eq!(kept, Vec::from_iter((1..=u64::from(count)).rev().take(MAX_HOLDERS)));
    }
}
