//! Pairs each return with its entry, by stack pointer, and decides which calls are written.

use super::Hooks;
use super::details::{Details, Taken};
use super::pairs::Call;
use crate::tracing::burst::fetch_beyond;
use crate::tracing::{Sink, writers};

use crate::tracing::timeline::Stretch;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use tracewright_channel::message::{Head, kind};
use tracewright_ingest::perf_event::{Fields, Short};

use tracewright_recording::{Body, ContinuedCall, Record, Thread, Writer};
use tracewright_schema::Values;

/// Calls whose stack pointers are this near are taken to be on one stack.
const SAME_STACK: u64 = 1024;
/// The size of a thread's stack, unless the program chooses another.
const USUAL_STACK: u64 = 8 << 20;
/// A loop of tail calls has no end, so beyond this depth each one ends the one before.
const LONGEST_TAIL: usize = 256;
/// More than any stack has room for. Only a stray write gets here.
const MOST_OPEN: usize = 1 << 24;

pub struct Open {
    pub sp: u64,
    pub time: u64,
    /// None if it is not to be written.
    call: Option<Call>,
    /// How many of the open calls, up to this one, are to be written.
    depth: u32,
    is_written: bool,
    details: Option<Box<Details>>,
}

/// One thread's calls that have not returned, outermost first.
#[derive(Default)]
pub struct CallStack {
    pub open: Vec<Open>,
    /// Of the stack that the thread began with.
    top: u64,
}

impl CallStack {
    pub fn below(top: u64) -> Self {
        Self { open: Vec::new(), top }
    }
}

/// Whether a stack pointer is on a thread's own stack, and not on a fiber's.
#[inline(always)]
fn is_own(top: u64, sp: u64) -> bool {
    top.wrapping_sub(sp) <= USUAL_STACK
}

/// How a call ended.
#[derive(Clone, Copy)]
pub enum End<'a> {
    /// With the body of the message, after its stack pointer.
    Returned(&'a [u8]),
    Unwound,
}

impl Open {
    fn write_entry(&mut self, thread: Thread, sink: &mut Sink) {
        let Some(call) = self.call.filter(|_| !self.is_written) else { return };
        let (time, event_type, pair) = (self.time, call.function, [call.pair.0.into()]);
        self.is_written = true;
        if let Some(mut details) = self.details.take() {
            details.words.insert(0, pair[0]);
            details.write(event_type, (time, thread), sink);
        } else {
            let body =
                Body::Event { event_type, values: Values { words: &pair, data: &[] }, stack: None };
            sink.writer.record(&Record { time, thread, body });
        }
    }
}

impl Hooks {
    pub fn read_call(
        &mut self,
        (head, time, mut body): (Head, u64, Fields),
        thread: Thread,
        stack: &mut CallStack,
        sink: &mut Sink,
    ) -> Result<(), Short> {
        let sp = body.u64()?;
        match head.kind() {
            kind::RETURN if is_own(stack.top, sp) => {
                self.returned(sp, (time, thread), body.0, stack, sink)
            }
            kind::RETURN => self.returned_on_fiber(sp, (time, thread), body.0, stack),
            kind::UNWIND => {
                self.pass_over(stack, sp, None, (time, thread));
                if let Some(sp) = stack.open.last().map(|innermost| innermost.sp) {
                    self.end_all_at(sp, (time, thread), End::Unwound, stack, sink);
                }
            }
            kind::JUMP => {
                let left =
                    stack.open.iter().rposition(|open| open.sp >= sp).map_or(0, |last| last + 1);
                let mut above = sp;
                let is_near = |open: &&Open| {
                    std::mem::replace(&mut above, open.sp).wrapping_sub(open.sp) <= SAME_STACK
                };
                if stack.open[left..].iter().take_while(is_near).count() == stack.open.len() - left
                {
                    while stack.open.len() > left {
                        self.end_innermost((time, thread), End::Unwound, stack, sink);
                    }
                }
                self.pass_over(stack, sp, None, (time, thread));
            }
            kind::CALL | kind::TAIL_CALL | kind::UNTIMED_CALL if stack.open.len() < MOST_OPEN => {
                let taken = Taken::read(body, self.planner.kernel.with_stacks)?;
                self.entered((head.kind(), head.pair()), sp, (time, thread), taken, stack, sink);
            }
            _ => return Err(Short),
        }
        Ok(())
    }

    pub(super) fn entered(
        &mut self,
        (kind, pair): (u8, u32),
        sp: u64,
        (time, thread): (u64, Thread),
        taken: Taken,
        stack: &mut CallStack,
        sink: &mut Sink,
    ) {
        // An untimed call may be a tail call too.
        self.pass_over(stack, sp, (kind == kind::CALL).then_some(sp), (time, thread));
        if stack.open.iter().rev().nth(LONGEST_TAIL).is_some_and(|open| open.sp == sp) {
            self.end_innermost((time, thread), End::Returned(&[]), stack, sink);
        }
        let is_timed = kind != kind::UNTIMED_CALL;
        let (options, outer) =
            (&self.planner.options, stack.open.last().map_or(0, |open| open.depth));
        let call = self.pairs.resolve(pair, is_timed, self.counters, &self.planner, sink);
        let call = call.filter(|_| options.depth.is_none_or(|most| outer < most));
        let details = call.filter(|call| !call.is_plain || taken.stack.is_some()).map(|call| {
            let hook = &self.planner.hooks[call.hook as usize];
            Box::new(Details::read(&hook.signature, taken, hook.chosen.name(), sink.writer))
        });
        let depth = outer + u32::from(call.is_some());
        let mut open = Open { sp, time, call, depth, is_written: false, details };
        if options.min_duration == 0 {
            open.write_entry(thread, sink);
        }
        stack.open.extend(is_timed.then_some(open));
    }

    pub(super) fn returned(
        &mut self,
        sp: u64,
        at: (u64, Thread),
        body: &[u8],
        stack: &mut CallStack,
        sink: &mut Sink,
    ) {
        let Some(position) = stack.open.iter().rposition(|open| open.sp == sp) else {
            return self.strays.add_return(sp, at, body);
        };
        stack.open.drain(position + 1..).rev().for_each(|open| self.strays.park(open, at, false));
        self.end_all_at(sp, at, End::Returned(body), stack, sink);
    }

    /// Another thread may have run the fiber since this one's last call there, so the return is paired
    /// only once all threads have been read.
    pub(super) fn returned_on_fiber(
        &mut self,
        sp: u64,
        at: (u64, Thread),
        body: &[u8],
        stack: &mut CallStack,
    ) {
        if let Some(innermost) = stack.open.iter().rposition(|open| open.sp == sp) {
            let jumped =
                stack.open[..innermost].iter().rev().take_while(|open| open.sp == sp).count();
            stack
                .open
                .drain(innermost - jumped..)
                .for_each(|open| self.strays.park(open, at, false));
        }
        self.strays.add_return(sp, at, body);
    }

    /// A thread that has ended may have left calls on fibers, which others can resume.
    pub fn end_thread(&mut self, thread: Thread, stack: CallStack) {
        let on_fibers = stack.open.into_iter().filter(|open| !is_own(stack.top, open.sp));
        on_fibers.for_each(|open| self.strays.adopt(open, thread));
    }

    /// Sets aside the calls below `sp`, and at `reused`. They were left, or are on another stack.
    fn pass_over(
        &mut self,
        stack: &mut CallStack,
        sp: u64,
        reused: Option<u64>,
        at: (u64, Thread),
    ) {
        while let Some(open) = stack.open.pop_if(|open| open.sp < sp || Some(open.sp) == reused) {
            let is_replaced = Some(open.sp) == reused;
            self.strays.park(open, at, is_replaced);
        }
    }

    /// A call ends together with those that it jumped to.
    fn end_all_at(
        &self,
        sp: u64,
        at: (u64, Thread),
        end: End,
        stack: &mut CallStack,
        sink: &mut Sink,
    ) {
        while stack.open.last().is_some_and(|open| open.sp == sp) {
            self.end_innermost(at, end, stack, sink);
        }
    }

    fn end_innermost(&self, at: (u64, Thread), end: End, stack: &mut CallStack, sink: &mut Sink) {
        let Some(open) = stack.open.pop() else { return };
        if at.0.saturating_sub(open.time) >= self.planner.options.min_duration {
            self.write_older(stack, at, sink);
            self.write_end(open, at.1, at, end, sink);
        }
    }

    /// Writes the entries of the calls that have lasted long enough by now.
    pub fn write_older(
        &self,
        stack: &mut CallStack,
        (time, thread): (u64, Thread),
        sink: &mut Sink,
    ) {
        let first = stack.open.iter().rposition(|open| open.is_written).map_or(0, |last| last + 1);
        let is_old =
            |open: &&mut Open| time.saturating_sub(open.time) >= self.planner.options.min_duration;
        stack.open[first..]
            .iter_mut()
            .take_while(is_old)
            .for_each(|open| open.write_entry(thread, sink));
    }

    /// `stacks` are those that the agent has told of.
    pub fn open_calls(
        &mut self,
        stacks: Vec<(Thread, &mut CallStack)>,
        time: u64,
    ) -> Vec<ContinuedCall> {
        // An entry with a stack is written only once its time has come.
        let latest = if self.planner.kernel.with_stacks { time } else { u64::MAX };
        let mut calls = Vec::new();
        for (thread, stack) in stacks.into_iter().chain(self.kernel_hits.call_stacks()) {
            let (Thread { pid, tid }, is_alive) = (thread, !writers::has_ended(thread));
            let written =
                stack.open.iter().filter(|open| is_alive && open.is_written && open.time <= latest);
            calls.extend(written.filter_map(|open| {
                Some(ContinuedCall {
                    pid,
                    tid,
                    pair: open.call?.pair.0,
                    start: open.time.saturating_sub(time),
                })
            }));
        }
        calls
    }

    pub(super) fn write_end(
        &self,
        mut open: Open,
        entered_on: Thread,
        (time, thread): (u64, Thread),
        end: End,
        sink: &mut Sink,
    ) {
        let duration = time.saturating_sub(open.time);
        let Some(call) =
            open.call.filter(|_| open.is_written || duration >= self.planner.options.min_duration)
        else {
            return;
        };
        open.write_entry(entered_on, sink);
        let (column, mut data) =
            (&self.planner.hooks[call.hook as usize].signature.result, Vec::new());
        let word = match end {
            End::Returned(snapshot) => column.as_ref().and_then(|it| it.read(snapshot, &mut data)),
            End::Unwound => None,
        };
        let result = Values { words: word.as_slice(), data: &data };
        let unwound = matches!(end, End::Unwound);
        sink.writer.record(&Record {
            time,
            thread,
            body: Body::Leave { event_type: call.function, duration, unwound, result },
        });
    }

    /// The hot path: reads on for as long as calls have no values, and nest as they should. Gives
    /// how many messages that was.
    pub fn read_plain_calls(
        &self,
        rest: &mut &[AtomicU64],
        (stretch, last_stamp): (Stretch, u64),
        thread: Thread,
        CallStack { open: stack, top }: &mut CallStack,
        writer: &mut Writer,
    ) -> u64 {
        const CALL: u64 = Head::of_call(kind::CALL, 0, 24).0;
        const RETURN: u64 = Head::of_call(kind::RETURN, 0, 24).0;
        const PAIR_BITS: u64 = 0xffff_ff00;
        let (options, mut left) = (&self.planner.options, *rest);

        let (most_depth, min_duration) = (options.depth.unwrap_or(u32::MAX), options.min_duration);
        writer.record_calls(thread, |run| {
            while let Some(([head, stamp, sp], after)) = left.split_first_chunk() {
                fetch_beyond(after);
                let (head, stamp, sp) = (head.load(Relaxed), stamp.load(Relaxed), sp.load(Relaxed));
                let time = stretch.time(stamp);
                if stamp > last_stamp || (min_duration == 0 && !run.takes(time)) {
                    break;
                } else if head & !PAIR_BITS == CALL {
                    let (outer_sp, outer) =
                        stack.last().map_or((u64::MAX, 0), |open| (open.sp, open.depth));
                    let Some(call) = self
                        .pairs
                        .timed(Head(head).pair())
                        .filter(|call| call.is_plain && sp < outer_sp)
                    else {
                        break;
                    };
                    let call = Some(call).filter(|_| outer < most_depth);
                    if let (Some(call), 0) = (call, min_duration) {
                        run.enter(time, call.function, call.pair);
                    }
                    let (depth, is_written) =
                        (outer + u32::from(call.is_some()), call.is_some() && min_duration == 0);
                    stack.push(Open { sp, time, call, depth, is_written, details: None });
                } else if head == RETURN
                    && let [outer @ .., open] = &stack[..]
                    && open.sp == sp
                    && is_own(*top, sp)
                    && outer.last().is_none_or(|outer| outer.sp != sp)
                {
                    let duration = time.saturating_sub(open.time);
                    match open.call {
                        Some(call) if !call.is_plain => break,
                        Some(call) if min_duration == 0 => run.leave(time, call.function, duration),
                        Some(_) if open.is_written || duration >= min_duration => break,
                        _ => {}
                    }
                    stack.pop();
                } else {
                    break;
                }
                left = after;
            }
        });
        ((std::mem::replace(rest, left).len() - left.len()) / 3) as u64
    }
}
