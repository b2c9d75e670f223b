//! Follows timed calls from their entries to their ends, and decides which of them are written.

use super::call_writer::{CallStack, CallState, CallWriter, HeldEntry};
use super::details::{CapturedValues, Details};
use super::pairs::Pairs;
use crate::agent::stacks::RecordStack;
use crate::agent::thread_ids;
use crate::moment::Moment;
use crate::pairing::{OpenCall, Pairing};
use tracewright_channel::counters::Counters;
use tracewright_channel::message::{Head, kind};
use tracewright_ingest::perf_event::Short;
use tracewright_recording::{ContinuedCall, Thread};

/// More open calls than any stack has room for. Only a stray write gets here.
const MAX_OPEN_CALLS: usize = 1 << 24;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EntryKind {
    Call,
    /// It shares the stack pointer and the return of the call that made it.
    TailCall,
    /// Its return is not probed. It may be a tail call too.
    Untimed,
}

/// A hooked function has been entered.
pub struct Entry<'a> {
    pub kind: EntryKind,
    /// The agent's number for the function and its caller.
    pub pair: u32,
    pub sp: u64,
    pub at: Moment,
    pub captured: CapturedValues<'a>,
}

pub struct TimedCalls {
    pub counters: &'static Counters,
    pub pairs: Pairs,
    pub pairing: Pairing<CallState>,
}

impl TimedCalls {
    pub fn new(counters: &'static Counters) -> Self {
        Self { counters, pairs: Pairs::default(), pairing: Pairing::default() }
    }

    /// Reads one of the agent's messages about a call.
    pub fn read_message(
        &mut self,
        (head, sp): (Head, u64),
        captured: CapturedValues,
        at: Moment,
        stack: &mut CallStack,
        out: &mut CallWriter,
    ) -> Result<(), Short> {
        let snapshot = captured.snapshot;
        match head.kind() {
            kind::RETURN if stack.is_own(sp) => self.pairing.returned(stack, sp, at, snapshot, out),
            kind::RETURN => self.pairing.returned_on_fiber(stack, sp, at, snapshot),
            kind::UNWIND => self.pairing.unwound(stack, sp, at, out),
            kind::JUMP => self.pairing.jumped(stack, sp, at, out),
            _ if stack.open.len() >= MAX_OPEN_CALLS => return Err(Short),
            entry => {
                let kind = match entry {
                    kind::CALL => EntryKind::Call,
                    kind::TAIL_CALL => EntryKind::TailCall,
                    kind::UNTIMED_CALL => EntryKind::Untimed,
                    _ => return Err(Short),
                };
                self.enter(Entry { kind, pair: head.pair(), sp, at, captured }, stack, out);
            }
        }
        Ok(())
    }

    pub fn enter(&mut self, entry: Entry, stack: &mut CallStack, out: &mut CallWriter) {
        let Entry { kind, pair, sp, at, captured } = entry;
        self.pairing.make_way(stack, sp, kind != EntryKind::Call, at, out);
        let planner = out.planner;
        let is_timed = kind != EntryKind::Untimed;
        let outer_depth = stack.open.last().map_or(0, |open| open.state.depth);
        let call = self.pairs.resolve(pair, is_timed, self.counters, planner, out.sink);
        let call = call.filter(|_| planner.options.depth.is_none_or(|most| outer_depth < most));
        let details = call.filter(|call| !call.is_plain).map(|call| {
            let hook = &planner.hooks[call.hook as usize];
            Details::read(&hook.signature, captured.snapshot, hook.chosen.name(), out.sink.writer)
        });
        let entry = HeldEntry { details, stack: captured.stack };
        let mut state = CallState {
            call,
            depth: outer_depth + u32::from(call.is_some()),
            is_written: call.is_some() && planner.options.min_duration == 0,
            is_queued: matches!(entry.stack, Some(RecordStack::Copied(_))),
            held: None,
        };
        match call {
            Some(call) if state.is_written => out.write(call, entry, at),
            Some(_) if entry.details.is_some() || entry.stack.is_some() => {
                state.held = Some(Box::new(entry));
            }
            _ => {}
        }
        stack.open.extend(is_timed.then_some(OpenCall { sp, time: at.time, state }));
    }

    /// Ends a pass, in which all threads have been read up to `time`.
    pub fn settle(
        &mut self,
        stacks: &mut [(Thread, &mut CallStack)],
        time: u64,
        is_last: bool,
        out: &mut CallWriter,
    ) {
        self.pairing.settle(stacks, time, is_last, out);
        if out.planner.options.min_duration == 0 {
            return;
        }
        // The calls that a thread died in have not gone on since.
        for (thread, stack) in
            stacks.iter_mut().filter(|(thread, _)| !thread_ids::has_ended(*thread))
        {
            out.write_lasting(&mut stack.open, Moment { time, thread: *thread });
        }
    }
}

/// For a file that begins at `time`: the calls whose entries have been written, and not their ends.
pub fn continued_calls(stacks: &[(Thread, &mut CallStack)], time: u64) -> Vec<ContinuedCall> {
    let is_in_last_file = |open: &&OpenCall<CallState>| {
        open.state.is_written && (!open.state.is_queued || open.time <= time)
    };
    let mut calls = Vec::new();
    for (thread, stack) in stacks.iter().filter(|(thread, _)| !thread_ids::has_ended(*thread)) {
        for open in stack.open.iter().filter(is_in_last_file) {
            calls.extend(open.state.call.map(|call| ContinuedCall {
                pid: thread.pid,
                tid: thread.tid,
                pair: call.pair.0,
                start: open.time.saturating_sub(time),
            }));
        }
    }
    calls
}
