//! Calls and returns that do not nest.
//!
//! A call that its thread has passed over was left by a jump, or is on a fiber that may be resumed,
//! even by another thread. So it is unwound only once its place on the stack has been used again,
//! or its recording ends. Its end then has the time at which it was passed over.

use super::Hooks;
use super::timing::{CallStack, End, Open};
use crate::tracing::{Sink, writers};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use tracewright_recording::Thread;
use tracewright_sort::SharedSort;

/// Beyond this many, all are taken to have been left.
const MOST_PARKED: usize = 1 << 20;

struct Parked {
    open: Open,
    /// When it was passed over, and on which thread.
    at: (u64, Thread),
    is_replaced: bool,
    /// Its thread ended without passing it over, so unless it returns, it never ends.
    is_orphan: bool,
}

struct Return {
    sp: u64,
    at: (u64, Thread),
    body: Vec<u8>,
    has_waited: bool,
}

#[derive(Default)]
pub struct Strays {
    /// By process and stack pointer.
    parked: FxHashMap<(u32, u64), Vec<Parked>>,
    /// The places that have had a new call since the last look.
    changed: Vec<(u32, u64)>,
    returns: Vec<Return>,
}

impl Strays {
    pub fn park(&mut self, open: Open, at: (u64, Thread), is_replaced: bool) {
        self.add(Parked { open, at, is_replaced, is_orphan: false });
    }

    pub fn adopt(&mut self, open: Open, thread: Thread) {
        self.add(Parked { open, at: (0, thread), is_replaced: false, is_orphan: true });
    }

    fn add(&mut self, call: Parked) {
        let key = (call.at.1.pid, call.open.sp);
        self.parked.entry(key).or_default().push(call);
        self.changed.push(key);
    }

    pub fn add_return(&mut self, sp: u64, at: (u64, Thread), body: &[u8]) {
        self.returns.push(Return { sp, at, body: body.into(), has_waited: false });
    }
}

/// Where the latest call before `time` starts, with those that it jumped to.
fn last_call_before(calls: &[Parked], time: u64) -> std::ops::Range<usize> {
    let end = calls.partition_point(|call| call.open.time <= time);
    let together = calls[..end].iter().rev().take_while(|call| call.at == calls[end - 1].at);
    end - together.count()..end
}

impl Hooks {
    /// For the end of a pass, when all threads have been read up to `time`.
    pub fn settle(
        &mut self,
        stacks: &mut [(Thread, &mut CallStack)],
        time: u64,
        is_last: bool,
        sink: &mut Sink,
    ) {
        let (mut strays, mut kernel_hits) =
            (std::mem::take(&mut self.strays), std::mem::take(&mut self.kernel_hits));
        let mut returns = std::mem::take(&mut strays.returns);
        returns.shared_sort_by_key(|stray| stray.at.0);
        // A fiber's calls may still be on top of the thread that last ran it.
        let places: FxHashMap<_, _> =
            returns.iter().map(|it| ((it.at.1.pid, it.sp), it.at.0)).collect();
        let of_agent = stacks.iter_mut().map(|(thread, stack)| (*thread, &mut **stack));
        for (thread, stack) in of_agent.chain(kernel_hits.call_stacks()) {
            let is_sought = |open: &mut Open| places.get(&(thread.pid, open.sp)) > Some(&open.time);
            if !places.is_empty() {
                stack
                    .open
                    .extract_if(.., is_sought)
                    .for_each(|open| strays.park(open, (time, thread), false));
            }
            // The calls that a thread died in have not gone on since.
            if self.planner.options.min_duration > 0 && !writers::has_ended(thread) {
                self.write_older(stack, (time, thread), sink);
            }
        }
        strays.changed.shared_sort();
        strays.changed.dedup();
        for key in &strays.changed {
            strays
                .parked
                .get_mut(key)
                .into_iter()
                .for_each(|calls| calls.shared_sort_by_key(|call| call.open.time));
        }

        let mut ended = Vec::new();
        for (index, stray) in returns.iter().enumerate() {
            let calls = strays.parked.get_mut(&(stray.at.1.pid, stray.sp));
            let found = calls.map(|calls| calls.drain(last_call_before(calls, stray.at.0)).rev());
            let before = ended.len();
            ended.extend(found.into_iter().flatten().map(|call| (call, Some(index))));
            // Its entry may be in the next pass. If not, it was made before a fork or a loss.
            if ended.len() == before && !stray.has_waited {
                strays.returns.push(Return {
                    body: stray.body.clone(),
                    has_waited: true,
                    ..*stray
                });
            }
        }
        let is_final = is_last || strays.parked.len() > MOST_PARKED;
        let changed = std::mem::take(&mut strays.changed);
        for key in if is_final { strays.parked.keys().copied().collect() } else { changed } {
            let mut calls = strays.parked.remove(&key).unwrap_or_default();
            let newest = last_call_before(&calls, u64::MAX).start;
            let may_resume = !is_final && calls.last().is_some_and(|call| !call.is_replaced);
            let kept = calls.split_off(if may_resume { newest } else { calls.len() });
            strays.parked.extend((!kept.is_empty()).then_some((key, kept)));
            ended.extend(calls.into_iter().filter(|call| !call.is_orphan).map(|call| (call, None)));
        }
        let end_of = |(call, stray): &(Parked, Option<usize>)| {
            stray.map_or(call.at, |index| returns[index].at)
        };
        ended.shared_sort_by_key(|it| (end_of(it).0, Reverse(it.0.open.time)));
        for it in ended {
            let (at, end) = (
                end_of(&it),
                it.1.map_or(End::Unwound, |index| End::Returned(&returns[index].body)),
            );
            self.write_end(it.0.open, it.0.at.1, at, end, sink);
        }
        (self.strays, self.kernel_hits) = (strays, kernel_hits);
    }
}
