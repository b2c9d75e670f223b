//! Pairs each return with its entry, by stack pointer. The calls of both engines and of kprobes go
//! through here.
//!
//! Most calls nest, and are paired on their thread's [`CallStack`]. A call that its thread has passed
//! over was left by a jump, or is on a fiber that may be resumed, even by another thread. It is parked,
//! and counts as unwound only once its place on the stack has been used again, or the recording ends.
//! Its end then has the time at which it was passed over.

use crate::moment::Moment;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::VecDeque;
use std::ops::Range;
use tracewright_recording::Thread;
use tracewright_sort::SharedSort;

/// Calls whose stack pointers are this near are taken to be on one stack.
const SAME_STACK: u64 = 1024;
/// The size of a thread's stack, unless the program chooses another.
const USUAL_STACK: u64 = 8 << 20;
/// A loop of tail calls has no end, so beyond this depth each one ends the one before.
const LONGEST_TAIL: usize = 256;
/// Beyond this many, all parked calls are taken to have been left.
const MAX_PARKED: usize = 1 << 20;

/// A call that has not returned. `T` is whatever the caller wants back when it does.
pub struct OpenCall<T> {
    pub sp: u64,
    /// When it was entered.
    pub time: u64,
    pub state: T,
}

/// One thread's open calls.
pub struct CallStack<T> {
    /// Outermost first.
    pub open: Vec<OpenCall<T>>,
    /// The top of the stack that the thread began with.
    top: u64,
}

impl<T> Default for CallStack<T> {
    fn default() -> Self {
        Self::below(0)
    }
}

impl<T> CallStack<T> {
    pub fn below(top: u64) -> Self {
        Self { open: Vec::new(), top }
    }

    /// Says whether a stack pointer is on the thread's own stack, and not on a fiber's.
    #[inline(always)]
    pub fn is_own(&self, sp: u64) -> bool {
        self.top.wrapping_sub(sp) <= USUAL_STACK
    }
}

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End<'a> {
    /// It returned, and the probe captured this snapshot of its result.
    Returned(&'a [u8]),
    /// An exception or a jump left it.
    Unwound,
}

/// A call whose end has been found.
pub struct EndedCall<'a, T> {
    pub call: OpenCall<T>,
    /// A fiber may return on another thread than this.
    pub entered_on: Thread,
    pub at: Moment,
    pub end: End<'a>,
}

/// Takes each call as its end is found.
pub trait CallListener<T> {
    /// `outer` are the calls that are still open around it. A parked call has none.
    fn call_ended(&mut self, ended: EndedCall<T>, outer: &mut [OpenCall<T>]);
}

#[derive(Clone, Copy, PartialEq)]
enum Parking {
    /// The thread went on further out, or on another stack.
    PassedOver,
    /// A new call took its place on the stack, so it cannot be resumed.
    Replaced,
    /// Its thread ended without passing it over, so unless it returns, it never ends.
    Orphaned,
}

struct ParkedCall<T> {
    call: OpenCall<T>,
    since: Moment,
    cause: Parking,
}

/// A return that is not on top of its thread's open calls.
struct StrayReturn {
    sp: u64,
    at: Moment,
    snapshot: Vec<u8>,
    has_waited: bool,
}

/// A place on a stack: a pid and a stack pointer.
type StackSlot = (u32, u64);

/// The calls and the returns that do not nest, of all threads.
pub struct Pairing<T> {
    /// A fiber's calls from one place are paired oldest first, so each slot is a queue.
    parked: FxHashMap<StackSlot, VecDeque<ParkedCall<T>>>,
    /// The slots that have had a call parked since the last [`Pairing::settle`].
    changed: Vec<StackSlot>,
    returns: Vec<StrayReturn>,
}

impl<T> Default for Pairing<T> {
    fn default() -> Self {
        Self { parked: FxHashMap::default(), changed: Vec::new(), returns: Vec::new() }
    }
}

impl<T> Pairing<T> {
    /// Makes way for a call at `sp`, which the caller then pushes. A tail call shares its stack
    /// pointer with the call that made it.
    pub fn make_way(
        &mut self,
        stack: &mut CallStack<T>,
        sp: u64,
        may_be_tail_call: bool,
        at: Moment,
        listener: &mut impl CallListener<T>,
    ) {
        self.pass_over(stack, sp, (!may_be_tail_call).then_some(sp), at);
        if stack.open.iter().rev().nth(LONGEST_TAIL).is_some_and(|open| open.sp == sp) {
            end_innermost(stack, at, End::Returned(&[]), listener);
        }
    }

    /// Takes a return on the stack that its thread entered the call on.
    pub fn returned(
        &mut self,
        stack: &mut CallStack<T>,
        sp: u64,
        at: Moment,
        snapshot: &[u8],
        listener: &mut impl CallListener<T>,
    ) {
        let Some(position) = stack.open.iter().rposition(|open| open.sp == sp) else {
            return self.add_stray_return(sp, at, snapshot);
        };
        for inner in stack.open.drain(position + 1..).rev() {
            self.park(inner, at, Parking::PassedOver);
        }
        end_all_at(stack, sp, at, End::Returned(snapshot), listener);
    }

    /// Another thread may have run the fiber since this one's last call there, so the return is paired
    /// only once all threads have been read.
    pub fn returned_on_fiber(
        &mut self,
        stack: &mut CallStack<T>,
        sp: u64,
        at: Moment,
        snapshot: &[u8],
    ) {
        if let Some(innermost) = stack.open.iter().rposition(|open| open.sp == sp) {
            let outer = stack.open[..innermost].iter().rev();
            let tail_calls = outer.take_while(|open| open.sp == sp).count();
            for call in stack.open.drain(innermost - tail_calls..) {
                self.park(call, at, Parking::PassedOver);
            }
        }
        self.add_stray_return(sp, at, snapshot);
    }

    /// An exception passes the innermost call at or above `sp`.
    pub fn unwound(
        &mut self,
        stack: &mut CallStack<T>,
        sp: u64,
        at: Moment,
        listener: &mut impl CallListener<T>,
    ) {
        self.pass_over(stack, sp, None, at);
        if let Some(sp) = stack.open.last().map(|innermost| innermost.sp) {
            end_all_at(stack, sp, at, End::Unwound, listener);
        }
    }

    /// A `longjmp` goes to `sp`. Calls that are plainly on the same stack end at once.
    pub fn jumped(
        &mut self,
        stack: &mut CallStack<T>,
        sp: u64,
        at: Moment,
        listener: &mut impl CallListener<T>,
    ) {
        let kept = stack.open.iter().rposition(|open| open.sp >= sp).map_or(0, |last| last + 1);
        let mut above = sp;
        let is_near = |open: &OpenCall<T>| {
            std::mem::replace(&mut above, open.sp).wrapping_sub(open.sp) <= SAME_STACK
        };
        if stack.open[kept..].iter().all(is_near) {
            while stack.open.len() > kept {
                end_innermost(stack, at, End::Unwound, listener);
            }
        }
        self.pass_over(stack, sp, None, at);
    }

    /// A thread that has ended may have left calls on fibers, which others can resume.
    pub fn end_thread(&mut self, thread: Thread, mut stack: CallStack<T>) {
        for call in std::mem::take(&mut stack.open) {
            if !stack.is_own(call.sp) {
                self.park(call, Moment { time: 0, thread }, Parking::Orphaned);
            }
        }
    }

    /// Pairs the stray returns, once all threads have been read up to `time`. After the last time, no
    /// call is left parked.
    pub fn settle(
        &mut self,
        stacks: &mut [(Thread, &mut CallStack<T>)],
        time: u64,
        is_last: bool,
        listener: &mut impl CallListener<T>,
    ) {
        let mut returns = std::mem::take(&mut self.returns);
        returns.shared_sort_by_key(|stray| stray.at.time);
        self.park_sought(stacks, &returns, time);
        self.changed.shared_sort();
        self.changed.dedup();
        for slot in &self.changed {
            if let Some(calls) = self.parked.get_mut(slot) {
                calls.make_contiguous().shared_sort_by_key(|parked| parked.call.time);
            }
        }
        let mut ended = self.match_returns(&returns);
        self.end_abandoned(is_last, &mut ended);
        ended.shared_sort_by_key(|ended| (ended.at.time, Reverse(ended.call.time)));
        for call in ended {
            listener.call_ended(call, &mut []);
        }
    }

    /// A fiber's calls may still be on top of the thread that last ran it.
    fn park_sought(
        &mut self,
        stacks: &mut [(Thread, &mut CallStack<T>)],
        returns: &[StrayReturn],
        time: u64,
    ) {
        if returns.is_empty() {
            return;
        }
        let latest: FxHashMap<StackSlot, u64> =
            returns.iter().map(|stray| ((stray.at.thread.pid, stray.sp), stray.at.time)).collect();
        for (thread, stack) in stacks {
            let is_sought =
                |open: &mut OpenCall<T>| latest.get(&(thread.pid, open.sp)) > Some(&open.time);
            for call in stack.open.extract_if(.., is_sought) {
                self.park(call, Moment { time, thread: *thread }, Parking::PassedOver);
            }
        }
    }

    fn match_returns<'a>(&mut self, returns: &'a [StrayReturn]) -> Vec<EndedCall<'a, T>> {
        let mut ended = Vec::new();
        for stray in returns {
            let before = ended.len();
            if let Some(calls) = self.parked.get_mut(&(stray.at.thread.pid, stray.sp)) {
                let found = calls.drain(last_call_before(calls, stray.at.time)).rev();
                ended.extend(
                    found.map(|parked| parked.end(stray.at, End::Returned(&stray.snapshot))),
                );
            }
            // Its entry may be in the next pass. If not, it was made before a fork or a loss.
            if ended.len() == before && !stray.has_waited {
                let snapshot = stray.snapshot.clone();
                self.returns.push(StrayReturn { snapshot, has_waited: true, ..*stray });
            }
        }
        ended
    }

    /// Only the newest call in each slot can still be resumed.
    fn end_abandoned(&mut self, is_last: bool, ended: &mut Vec<EndedCall<T>>) {
        let is_final = is_last || self.parked.len() > MAX_PARKED;
        let changed = std::mem::take(&mut self.changed);
        let slots = if is_final { self.parked.keys().copied().collect() } else { changed };
        for slot in slots {
            let mut calls = self.parked.remove(&slot).unwrap_or_default();
            if !is_final && calls.back().is_some_and(|newest| newest.cause != Parking::Replaced) {
                let newest = last_call_before(&calls, u64::MAX).start;
                self.parked.insert(slot, calls.split_off(newest));
            }
            for parked in calls.into_iter().filter(|parked| parked.cause != Parking::Orphaned) {
                let since = parked.since;
                ended.push(parked.end(since, End::Unwound));
            }
        }
    }

    /// Parks the calls below `sp`, and those at `reused`. They were left, or are on another stack.
    fn pass_over(&mut self, stack: &mut CallStack<T>, sp: u64, reused: Option<u64>, at: Moment) {
        while let Some(call) = stack.open.pop_if(|open| open.sp < sp || Some(open.sp) == reused) {
            let cause =
                if Some(call.sp) == reused { Parking::Replaced } else { Parking::PassedOver };
            self.park(call, at, cause);
        }
    }

    fn park(&mut self, call: OpenCall<T>, since: Moment, cause: Parking) {
        let slot = (since.thread.pid, call.sp);
        self.parked.entry(slot).or_default().push_back(ParkedCall { call, since, cause });
        self.changed.push(slot);
    }

    fn add_stray_return(&mut self, sp: u64, at: Moment, snapshot: &[u8]) {
        self.returns.push(StrayReturn { sp, at, snapshot: snapshot.into(), has_waited: false });
    }
}

impl<T> ParkedCall<T> {
    fn end(self, at: Moment, end: End<'_>) -> EndedCall<'_, T> {
        EndedCall { call: self.call, entered_on: self.since.thread, at, end }
    }
}

/// Finds the latest call before `time`, together with its tail calls.
fn last_call_before<T>(calls: &VecDeque<ParkedCall<T>>, time: u64) -> Range<usize> {
    let end = calls.partition_point(|parked| parked.call.time <= time);
    let together =
        calls.range(..end).rev().take_while(|parked| parked.since == calls[end - 1].since);
    end - together.count()..end
}

/// A call ends together with its tail calls.
fn end_all_at<T>(
    stack: &mut CallStack<T>,
    sp: u64,
    at: Moment,
    end: End,
    listener: &mut impl CallListener<T>,
) {
    while stack.open.last().is_some_and(|open| open.sp == sp) {
        end_innermost(stack, at, end, listener);
    }
}

fn end_innermost<T>(
    stack: &mut CallStack<T>,
    at: Moment,
    end: End,
    listener: &mut impl CallListener<T>,
) {
    if let Some(call) = stack.open.pop() {
        listener.call_ended(EndedCall { call, entered_on: at.thread, at, end }, &mut stack.open);
    }
}

#[cfg(test)]
#[path = "pairing_tests.rs"]
mod tests;
