//! Follows each wait for a lock from its start to its end, and blames it on the holders.

use super::deadlock;
use super::gil::GilWaits;
use super::holders::restore_holder;
use super::names::{Key, Names, kind_of};
use super::queue::{Blame, Hold, Queue, Waiter};
use crate::agent::wait_message::WaitMessage;
use crate::control::Status;
use crate::item::Item;
use crate::moment::Moment;
use crate::stage::{Stage, Summary};
use rustc_hash::{FxHashMap, FxHashSet};
use tracewright_channel::locks::{LockType, Locks, flag};
use tracewright_channel::waits::{WaitContext, WaitOutcome, WaitStep};
use tracewright_ingest::{Converter, InputRecord, Kind};
use tracewright_recording::{Holder, Lock, LockKind, Origin, StackId, Thread, WaitEnd, Writer};

/// A mutex that is let go sooner than this after a signal is free by the time its waiter is awake.
const WAKING_UP: u64 = 50_000;
const MAX_GIVEN_UP: usize = 4096;

pub struct Contention {
    table: &'static Locks,
    names: Names,
    waiters: FxHashMap<Thread, Waiter>,
    queues: FxHashMap<Key, Queue>,
    /// For each futex that stands for another lock, that lock.
    futex_aliases: FxHashMap<Key, Key>,
    /// The futex that each thread last woke from, and when.
    last_woken: FxHashMap<Thread, (Key, u64)>,
    /// The semaphores that have been seen to serve as locks.
    lock_like: FxHashSet<Origin>,
    gil_waits: GilWaits,
}

impl Contention {
    pub fn new(table: &'static Locks) -> Self {
        Self {
            table,
            names: Names::new(table),
            waiters: FxHashMap::default(),
            queues: FxHashMap::default(),
            futex_aliases: FxHashMap::default(),
            last_woken: FxHashMap::default(),
            lock_like: FxHashSet::default(),
            gil_waits: GilWaits::default(),
        }
    }

    /// Gives the stack of a wait that begins.
    fn take_message(
        &mut self,
        message: &WaitMessage,
        converter: &mut Converter,
    ) -> Option<StackId> {
        let Moment { time, thread } = message.at;
        let key = Key::of(thread.pid, message);
        match message.step {
            WaitStep::New { .. } => self.names.enter(time, thread.pid, message, converter),
            WaitStep::Wait { queue, context, .. } => {
                return Some(self.begin(key, queue, context, message, converter));
            }
            WaitStep::Done(WaitOutcome::Taken) => self.end(time, thread, WaitEnd::Taken, converter),
            WaitStep::Done(WaitOutcome::GaveUp) => {
                self.end(time, thread, WaitEnd::GaveUp, converter)
            }
            WaitStep::Done(WaitOutcome::Refused) => drop(self.remove(thread)),
            WaitStep::Release { .. } => self.release(time, thread, key, message, converter),
            WaitStep::Signal => self.signal(time, key, message.has(flag::ALL)),
            WaitStep::Call | WaitStep::Return => {}
        }
        None
    }

    fn begin(
        &mut self,
        mut key: Key,
        queue: u32,
        context: WaitContext,
        message: &WaitMessage,
        converter: &mut Converter,
    ) -> StackId {
        let Moment { time, thread } = message.at;
        // The end of the last one was lost, or was left by a jump.
        self.remove(thread);
        let pid = thread.pid;
        let lock_type = message.lock_type;
        let mut address = message.address;
        let mut other = None;
        let stack = message.unwind(pid, converter, |stack| {
            // If the hooked slow path is still on the stack, the futex stands for its lock.
            if let WaitContext::Futex { lock, return_address } = context
                && stack.addresses().any(|it| it.0 == return_address)
            {
                other = Some((key, address));
                key = Key::private(pid, lock, lock_type);
                address = lock;
            }
        });
        self.futex_aliases.extend(other.map(|(futex, _)| (futex, key)));
        let waiting = &mut self.queues.entry(key).or_default().waiters;
        let mut owner = 0;
        match (lock_type, context) {
            (LockType::Mutex, WaitContext::Lock { owner_tid }) => owner = owner_tid,
            (_, WaitContext::Condition { mutex, .. }) => {
                other = Some((self.names.key(pid, mutex, LockType::Mutex), mutex))
            }
            // Everybody waits for the last to arrive.
            (LockType::Barrier, _) => {
                for earlier in waiting.iter() {
                    if let Some(earlier) = self.waiters.get_mut(earlier).filter(|it| !it.is_settled)
                    {
                        earlier.blame.shares =
                            vec![(Holder { tid: thread.tid, stack: Some(stack) }, 1)];
                    }
                }
            }
            _ => {}
        }
        waiting.push(thread);
        let origin = self.names.origin(pid, (address, lock_type), key, stack, converter);
        let waiter = Waiter {
            lock: Lock { kind: kind_of(lock_type), origin },
            key,
            lock_type,
            stack,
            blame: Blame::since(time),
            queue,
            is_timed: message.has(flag::TIMED),
            owner,
            holds: message
                .holds
                .iter()
                .map(|held| (self.names.key(pid, held.address, held.lock_type), held.lock_type))
                .collect(),
            other,
            is_settled: lock_type == LockType::Semaphore && self.lock_like.contains(&origin),
        };
        self.waiters.insert(thread, waiter);
        stack
    }

    fn release(
        &mut self,
        time: u64,
        thread: Thread,
        key: Key,
        message: &WaitMessage,
        converter: &mut Converter,
    ) {
        let key = self.futex_aliases.get(&key).copied().unwrap_or(key);
        let Some(queue) = self.queues.get_mut(&key) else { return };
        let stack = message.unwind(thread.pid, converter, |stack| restore_holder(stack, message));
        let woke = self.last_woken.get(&thread).filter(|it| it.0 == key).map_or(0, |it| it.1);
        let start =
            if message.has(flag::OWN) { message.held_since } else { queue.last_release.max(woke) };
        let hold =
            Hold { holder: Holder { tid: thread.tid, stack: Some(stack) }, start, end: time };
        queue.last_release = time;
        for thread in &queue.waiters {
            if let Some(waiter) = self.waiters.get_mut(thread) {
                waiter.blame.add(hold);
                if message.lock_type == LockType::Semaphore && message.has(flag::OWN) {
                    waiter.is_settled = true;
                    self.lock_like.insert(waiter.lock.origin);
                }
            }
        }
        queue.woken.iter_mut().for_each(|(_, blame)| blame.add(hold));
        for (thread, end, mut waiter) in std::mem::take(&mut queue.given_up) {
            if start < end {
                waiter.blame.add(Hold { end, ..hold });
            }
            write(end, thread, waiter, WaitEnd::GaveUp, converter.writer());
        }
        self.remove_if_empty(key);
    }

    fn signal(&mut self, time: u64, condition: Key, is_for_all: bool) {
        let Some(waiters) = self.queues.get(&condition).map(|queue| &queue.waiters) else { return };
        let Some((mutex, _)) = waiters.first().and_then(|first| self.waiters.get(first)?.other)
        else {
            return;
        };
        let waiting = waiters.len();
        let woken = &mut self.queues.entry(mutex).or_default().woken;
        let asleep = waiting.saturating_sub(woken.iter().filter(|it| it.0 == condition).count());
        woken.extend(vec![
            (condition, Blame::since(time));
            if is_for_all { asleep } else { asleep.min(1) }
        ]);
    }

    /// The oldest signal that a waiter can have had. None is kept that nobody is left to have had.
    fn take_signal(&mut self, waiter: &Waiter, mutex: Key, was_woken: bool) -> Option<Blame> {
        let mut others = self.queues.get(&waiter.key).map_or(0, |queue| queue.waiters.len());
        let woken = &mut self.queues.get_mut(&mutex)?.woken;
        let its = woken.iter().position(|(key, it)| {
            was_woken && *key == waiter.key && it.start >= waiter.blame.start
        });
        let signal = its.map(|position| woken.remove(position).1);
        woken.retain(|(key, _)| {
            *key != waiter.key || others.checked_sub(1).inspect(|&left| others = left).is_some()
        });
        self.remove_if_empty(mutex);
        signal
    }

    fn remove_if_empty(&mut self, key: Key) {
        if self.queues.get(&key).is_some_and(Queue::is_empty) {
            self.queues.remove(&key);
        }
    }

    fn remove(&mut self, thread: Thread) -> Option<Waiter> {
        let waiter = self.waiters.remove(&thread)?;
        self.queues.entry(waiter.key).or_default().waiters.retain(|&other| other != thread);
        self.remove_if_empty(waiter.key);
        if let (LockType::Futex, Some((futex, _))) = (waiter.lock_type, waiter.other) {
            self.futex_aliases.remove(&futex);
        }
        Some(waiter)
    }

    fn end(&mut self, time: u64, thread: Thread, end: WaitEnd, converter: &mut Converter) {
        let Some(waiter) = self.remove(thread) else { return };
        match (waiter.lock_type, waiter.other) {
            (LockType::Condition, Some((mutex, address))) => {
                let signal = self.take_signal(&waiter, mutex, end == WaitEnd::Taken);
                if let Some(relock) = signal.filter(|it| it.held() >= WAKING_UP) {
                    let stack = waiter.stack;
                    let signalled = relock.start;
                    let origin = self.names.origin(
                        thread.pid,
                        (address, LockType::Mutex),
                        mutex,
                        stack,
                        converter,
                    );
                    write(signalled, thread, waiter, end, converter.writer());
                    let lock = Lock { kind: LockKind::Mutex, origin };
                    return relock.write(
                        Moment { time, thread },
                        lock,
                        stack,
                        end,
                        converter.writer(),
                    );
                }
            }
            (LockType::Barrier, _) if end == WaitEnd::Taken => {
                let round = self.queues.get(&waiter.key).filter(|_| !waiter.is_settled);
                for other in round.iter().flat_map(|queue| &queue.waiters) {
                    self.waiters.entry(*other).and_modify(|other| other.is_settled = true);
                }
                if waiter.blame.shares.is_empty() {
                    return;
                }
            }
            (LockType::Futex, _) => _ = self.last_woken.insert(thread, (waiter.key, time)),
            (LockType::Mutex | LockType::Reader | LockType::Writer, _)
                if end == WaitEnd::GaveUp =>
            {
                let given_up = &mut self.queues.entry(waiter.key).or_default().given_up;
                if given_up.len() < MAX_GIVEN_UP {
                    return given_up.push((thread, time, waiter));
                }
            }

            _ => {}
        }
        write(time, thread, waiter, end, converter.writer());
    }

    fn end_thread(&mut self, time: u64, thread: Thread, converter: &mut Converter) {
        self.last_woken.remove(&thread);
        self.gil_waits.end_waits(
            time,
            |other| other == thread,
            Some(self.table),
            converter.writer(),
        );
        if let Some(waiter) = self.waiters.get(&thread) {
            self.table.queue(waiter.queue).leave(false);
            // Its process is ending, and a cycle would be gone with the first thread.
            self.end_waits(time, |other| other == thread, converter);
        }
    }

    /// Ends the waits of those threads, and any deadlock, where they stand.
    fn end_waits(
        &mut self,
        time: u64,
        is_ending: impl Fn(Thread) -> bool,
        converter: &mut Converter,
    ) {
        let mut ending: Vec<_> = self.waiters.keys().copied().filter(|&it| is_ending(it)).collect();
        let may_deadlock =
            ending.iter().any(|thread| deadlock::is_stuck(&self.waiters[thread], time));
        let cycles = if may_deadlock { deadlock::cycles(&self.waiters, time) } else { Vec::new() };
        for cycle in &cycles {
            let warning = deadlock::describe(cycle, &self.waiters, converter);
            converter.writer().warn(warning);
        }
        let deadlocked = cycles.concat();
        if may_deadlock {
            // Those behind a deadlock need their holders to be there still.
            let behind = self.waiters.iter().filter(|(_, it)| {
                deadlocked.iter().any(|thread| deadlock::blocks(&self.waiters[thread], it))
            });
            ending.extend(behind.map(|(&thread, _)| thread));
        }
        let holder_of = |waiter: &Waiter| {
            let (thread, holder) =
                self.waiters.iter().find(|(_, it)| deadlock::blocks(it, waiter))?;
            Some(Holder { tid: thread.tid, stack: Some(holder.stack) })
        };
        let ending: Vec<_> =
            ending.into_iter().map(|thread| (thread, holder_of(&self.waiters[&thread]))).collect();
        for (thread, holder) in ending {
            if let (Some(waiter), Some(holder)) = (self.waiters.get_mut(&thread), holder) {
                let start = self.queues.get(&waiter.key).map_or(0, |queue| queue.last_release);
                waiter.blame.add(Hold { holder, start, end: time });
            }
            let end = if deadlocked.contains(&thread) {
                WaitEnd::Deadlocked
            } else {
                WaitEnd::Unfinished
            };
            self.end(time, thread, end, converter);
        }
    }

    fn write_given_up(&mut self, is_wanted: impl Fn(Thread) -> bool, writer: &mut Writer) {
        self.queues.retain(|_, queue| {
            let given_up = queue.given_up.extract_if(.., |(thread, ..)| is_wanted(*thread));
            given_up.for_each(|(thread, time, waiter)| {
                write(time, thread, waiter, WaitEnd::GaveUp, writer)
            });
            !queue.is_empty()
        });
    }
}

impl Stage for Contention {
    fn take(&mut self, item: &mut Item, converter: &mut Converter) {
        match item {
            Item::Wait(message) => {
                let is_for_gil = self.gil_waits.take(message, converter);
                if !is_for_gil {
                    message.unwound = self.take_message(message, converter);
                }
            }
            &mut Item::Record(InputRecord { time, thread, ref kind }) => match kind {
                Kind::Fork { parent } if parent.pid != thread.pid => {
                    self.names.fork(time, thread.pid, parent.pid)
                }
                Kind::Exit => self.end_thread(time, thread, converter),
                _ => {}
            },
            _ => {}
        }
    }

    fn program_ended(&mut self, time: u64, pid: u32, converter: &mut Converter) {
        let threads: Vec<_> = self
            .waiters
            .keys()
            .chain(self.last_woken.keys())
            .filter(|it| it.pid == pid)
            .copied()
            .collect();
        threads.into_iter().for_each(|thread| self.end_thread(time, thread, converter));
        self.gil_waits.end_waits(time, |it| it.pid == pid, Some(self.table), converter.writer());
        self.write_given_up(|thread| thread.pid == pid, converter.writer());
        self.names.end_process(time, pid, converter.writer());
    }

    fn write_counts(&mut self, time: u64, converter: &mut Converter) {
        for pid in self.names.pids() {
            self.names.write_counts(time, pid, converter.writer());
        }
    }

    /// Writes the waits that were given up, though their holders are not known yet.
    fn write_held_back(&mut self, converter: &mut Converter) {
        self.write_given_up(|_| true, converter.writer());
    }

    fn add_status(&self, time: u64, status: &mut Status, converter: &mut Converter) {
        for cycle in deadlock::cycles(&self.waiters, time) {
            status.deadlocks.push(deadlock::describe(&cycle, &self.waiters, converter));
        }
    }

    fn finish(mut self: Box<Self>, time: u64, _: &mut Summary, converter: &mut Converter) {
        self.end_waits(time, |_| true, converter);
        self.gil_waits.end_waits(time, |_| true, None, converter.writer());
        self.write_held_back(converter);
        self.write_counts(time, converter);
    }
}

fn write(time: u64, thread: Thread, mut waiter: Waiter, end: WaitEnd, writer: &mut Writer) {
    if waiter.lock_type == LockType::Semaphore && !waiter.is_settled {
        waiter.lock.kind = LockKind::Signal;
    } else if waiter.blame.shares.is_empty() && waiter.owner != 0 {
        waiter.blame.shares.push((Holder { tid: waiter.owner, stack: None }, 1));
    }
    waiter.blame.write(Moment { time, thread }, waiter.lock, waiter.stack, end, writer);
}
