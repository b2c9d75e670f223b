//! The hot path of timed calls: a thread's entries and returns, for as long as they nest as they should.

use super::call_writer::{CallStack, CallState};
use super::pairs::{Call, Pairs};
use super::planner::Planner;
use crate::agent::stacks::LastWalk;
use crate::agent::unread::{Unread, fetch_beyond, loaded};
use crate::pairing::OpenCall;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use tracewright_channel::message::{HEADER_SIZE, Head, kind};
use tracewright_recording::{EventRun, StackId, StackTable};
use tracewright_schema::Values;

/// The size of a call's message that has only the stack pointer.
const BARE_SIZE: usize = HEADER_SIZE + 8;
const BARE_CALL: u64 = Head::of_call(kind::CALL, 0, BARE_SIZE).0;
const BARE_RETURN: u64 = Head::of_call(kind::RETURN, 0, BARE_SIZE).0;
const PAIR_BITS: u64 = 0xffff_ff00;

/// Room for one message's values, which is kept from one to the next.
#[derive(Default)]
pub struct CallValues {
    /// Our own copy, which the program cannot change under us.
    snapshot: Vec<[u8; 8]>,
    words: Vec<u64>,
    data: Vec<u8>,
}

/// What reading one thread's calls takes.
pub struct CallRun<'a> {
    pub pairs: &'a Pairs,
    pub planner: &'a Planner,
    pub stack: &'a mut CallStack,
    pub last_walk: &'a mut LastWalk,
    pub stacks: &'a mut StackTable,
    pub values: &'a mut CallValues,
}

impl CallValues {
    #[inline(always)]
    fn start_with(&mut self, snapshot: &[AtomicU64]) {
        self.snapshot.clear();
        self.snapshot.extend(loaded(snapshot).map(u64::to_ne_bytes));
        self.words.clear();
        self.data.clear();
    }
}

impl CallRun<'_> {
    /// Reads as many entries and returns as the run takes.
    #[inline(always)]
    pub fn read<Run: EventRun>(self, unread: &mut Unread, run: Run) -> Run {
        // Under `--min-duration`, values have to be held back.
        if self.pairs.has_values && self.planner.options.min_duration == 0 {
            self.read_each::<true, _>(unread, run)
        } else {
            self.read_each::<false, _>(unread, run)
        }
    }

    #[inline(never)]
    fn read_each<const WITH_VALUES: bool, Run: EventRun>(
        mut self,
        shared: &mut Unread,
        given: Run,
    ) -> Run {
        let max_depth = self.planner.options.depth.unwrap_or(u32::MAX);
        let min_duration = self.planner.options.min_duration;
        let takes_stacks = self.planner.kernel.with_stacks && min_duration == 0;
        // Copies stay in registers.
        let mut unread = *shared;
        let mut run = given;
        while let Some(([head, stamp, sp], mut after)) = unread.words.split_first_chunk() {
            fetch_beyond(after);
            let head = Head(head.load(Relaxed));
            let stamp = stamp.load(Relaxed);
            let sp = sp.load(Relaxed);
            let time = unread.interval.time(stamp);
            let is_bare_call = head.0 & !PAIR_BITS == BARE_CALL;
            if stamp > unread.interval.last_stamp || (min_duration == 0 && !run.takes(time)) {
                break;
            } else if is_bare_call || (head.kind() == kind::CALL && (takes_stacks || WITH_VALUES)) {
                let open = self.stack.open.last();
                let (outer_sp, outer_depth) =
                    open.map_or((u64::MAX, 0), |open| (open.sp, open.state.depth));
                let call = self.pairs.timed(head.pair());
                let call = call.filter(|call| (WITH_VALUES || call.is_plain) && sp < outer_sp);
                let Some(call) = call else { break };
                let call = Some(call).filter(|_| outer_depth < max_depth);
                let mut body = Body { walked: None, snapshot: &[], after };
                if !is_bare_call {
                    let walk = takes_stacks.then_some((&mut *self.last_walk, &mut *self.stacks));
                    let Some(found) = Body::read(head, after, walk) else { break };
                    body = found;
                    after = body.after;
                }
                match call {
                    Some(call) if WITH_VALUES && !call.is_plain => {
                        let Some(()) = self.enter_with(time, call, body, &mut run) else { break };
                    }
                    Some(call) if min_duration == 0 => {
                        run.enter(time, call.function, call.pair, body.walked);
                    }
                    _ => {}
                }
                let depth = outer_depth + u32::from(call.is_some());
                let is_written = call.is_some() && min_duration == 0;
                // Unlike `push`, this builds the call in place, and so avoids a slow copy.
                self.stack.open.extend(std::iter::once_with(|| {
                    let state = CallState { call, depth, is_written, is_queued: false, held: None };
                    OpenCall { sp, time, state }
                }));
            } else if (head.0 == BARE_RETURN || (WITH_VALUES && head.kind() == kind::RETURN))
                && let [outer @ .., open] = &self.stack.open[..]
                && open.sp == sp
                && self.stack.is_own(sp)
                && outer.last().is_none_or(|outer| outer.sp != sp)
            {
                let duration = time.saturating_sub(open.time);
                let mut snapshot = &[][..];
                if WITH_VALUES {
                    let Some(split) = split_body(head, after) else { break };
                    (snapshot, after) = split;
                }
                match open.state.call {
                    Some(call) if WITH_VALUES && !call.is_plain => {
                        let left = self.leave_with((time, duration), call, snapshot, &mut run);
                        let Some(()) = left else { break };
                    }
                    Some(call) if !call.is_plain => break,
                    Some(call) if min_duration == 0 => run.leave(time, call.function, duration),
                    Some(_) if open.state.is_written || duration >= min_duration => break,
                    _ => {}
                }
                // Unlike `pop`, this does not copy the call out.
                self.stack.open.truncate(self.stack.open.len() - 1);
            } else {
                break;
            }
            unread.advance_to(after);
        }
        *shared = unread;
        run
    }

    /// Writes an entry with its arguments. One that cannot be read needs a warning, and is declined.
    #[inline(always)]
    fn enter_with(
        &mut self,
        time: u64,
        call: Call,
        body: Body,
        run: &mut impl EventRun,
    ) -> Option<()> {
        let of = self.pairs.run_type(call.function)?;
        self.values.start_with(body.snapshot);
        let CallValues { snapshot, words, data } = self.values;
        words.push(call.pair.0.into());
        let signature = &self.planner.hooks[call.hook as usize].signature;
        signature.read(snapshot.as_flattened(), words, data).then_some(())?;
        run.event(time, of, Values { words, data }, body.walked).then_some(())
    }

    /// Writes a return with its result, unless there is no room.
    #[inline(always)]
    fn leave_with(
        &mut self,
        (time, duration): (u64, u64),
        call: Call,
        snapshot: &[AtomicU64],
        run: &mut impl EventRun,
    ) -> Option<()> {
        let Some(column) = &self.planner.hooks[call.hook as usize].signature.result else {
            run.leave(time, call.function, duration);
            return Some(());
        };
        self.values.start_with(snapshot);
        let CallValues { snapshot, data, .. } = self.values;
        let word = column.read(snapshot.as_flattened(), data);
        let result = Values { words: word.as_slice(), data };
        run.leave_with(time, call.function, duration, (&column.field, result)).then_some(())
    }
}

/// What an entry's message has after its stack pointer.
#[derive(Clone, Copy)]
struct Body<'a> {
    walked: Option<StackId>,
    snapshot: &'a [AtomicU64],
    /// The words after the message.
    after: &'a [AtomicU64],
}

impl<'a> Body<'a> {
    /// `rest` follows the stack pointer. Returns `None` if the message is cut, or its stack is a copy.
    #[inline(always)]
    fn read(
        head: Head,
        rest: &'a [AtomicU64],
        walk: Option<(&mut LastWalk, &mut StackTable)>,
    ) -> Option<Self> {
        let (mut snapshot, after) = split_body(head, rest)?;
        let walked = match walk {
            Some((last_walk, stacks)) => Some(read_stack(&mut snapshot, last_walk, stacks)?),
            None => None,
        };
        Some(Self { walked, snapshot, after })
    }
}

/// It is kept out of the loop, where calls without stacks need the registers.
#[inline(never)]
fn read_stack(
    body: &mut &[AtomicU64],
    last_walk: &mut LastWalk,
    stacks: &mut StackTable,
) -> Option<StackId> {
    last_walk.read_plain(body, stacks)
}

/// Splits the words after a message's stack pointer at the message's end.
#[inline(always)]
fn split_body(head: Head, rest: &[AtomicU64]) -> Option<(&[AtomicU64], &[AtomicU64])> {
    rest.split_at_checked(head.size()?.checked_sub(BARE_SIZE)? / 8)
}
