//! Pairs each thread's entries and returns into calls.
//!
//! A return finds its entry by the stack pointer, since a signal's handler can make calls in between.
//! The kernel shows an interrupted call as one that returns a restart code. That is not the program's
//! result, so such a call stays open until it is started again, or fails with `EINTR`.

use super::call::{OpenCall, Progress, Step};
use super::files::Files;
use super::output::Output;
use crate::moment::Moment;
use rustc_hash::FxHashMap;
use tracewright_abi::Arch;
use tracewright_channel::syscalls::{ANY_NUMBER, step};
use tracewright_kernel::procfs::Blocked;
use tracewright_recording::{StackId, SyscallEnd, Thread, Writer};

const EINTR: i64 = -(libc::EINTR as i64);
/// After a handler, a call with one of these restart codes may be started again.
const RESTARTS: [i64; 2] = [-512, -513];
/// With these, it is started again only if no handler has run.
const RESTARTS_WITHOUT_HANDLER: [i64; 2] = [-514, -516];
/// Beyond this many open calls in a thread, the oldest counts as left by a jump.
const MAX_OPEN: usize = 8;

#[derive(Default)]
struct ThreadCalls {
    /// Outermost first.
    open: Vec<OpenCall>,
    /// The counts of losses that its latest step has had.
    losses: (u32, u32),
}

pub struct Threads {
    all: FxHashMap<Thread, ThreadCalls>,
    pub files: Files,
    output: Output,
}

/// Writes a call whose return will not be seen.
fn abandon(mut call: OpenCall, at: Moment, output: &Output, writer: &mut Writer) {
    let result = match call.progress {
        Progress::Attempted => return,
        // It has not been started again, so the handler has made it fail.
        Progress::Handled => Some(EINTR),
        Progress::InHandler => {
            call.since = at.time;
            None
        }
        Progress::Found | Progress::Running | Progress::Interrupted => None,
    };
    output.write_end(&call, result, at, writer);
}

impl Threads {
    pub fn new(output: Output, files: Files) -> Self {
        Self { all: FxHashMap::default(), files, output }
    }

    /// Notes the call that a thread is in already, if it is in one.
    pub fn find_open_call(&mut self, thread: Thread, time: u64) {
        let Ok(Some(Blocked { call: Some(call), sp, pc })) = Blocked::of(thread.tid) else {
            return;
        };
        let is_narrow = Arch::HOST.word_size() == 8 && (sp | pc) >> 32 == 0;
        let mut call =
            OpenCall::new(self.output.kind(call.number, is_narrow), &call.arguments, sp, time);
        call.progress = Progress::Found;
        call.has_entry = false;
        self.files.name_files(thread.pid, &mut call);
        self.all.entry(thread).or_default().open.push(call);
    }

    #[inline]
    pub fn take(&mut self, step: &Step, stack: Option<StackId>, writer: &mut Writer) {
        let calls = self.all.entry(step.at.thread).or_default();
        let losses = (step.header.losses, step.header.lost_changes);
        if losses != calls.losses {
            // This step may belong to another call than the one that seems to be open.
            calls.open.clear();
            if std::mem::replace(&mut calls.losses, losses).1 != losses.1 {
                self.files.forget(step.at.thread.pid);
            }
        }
        let mut pairing = Pairing {
            open: &mut calls.open,
            files: &mut self.files,
            output: &mut self.output,
            writer,
        };
        match step.arguments {
            _ if step.has(step::IS_RETURN) => pairing.leave(step),
            Some(arguments) => pairing.enter(step, &arguments, stack),
            None => {}
        }
    }

    /// Gives a stack to the call that the thread has just entered.
    pub fn set_stack(&mut self, thread: Thread, stack: StackId) {
        let innermost = self.all.get_mut(&thread).and_then(|calls| calls.open.last_mut());
        if let Some(call) = innermost.filter(|call| call.progress != Progress::InHandler) {
            call.stack.get_or_insert(stack);
        }
    }

    /// The process has begun to run another program, on its main thread. `will_return` says whether the
    /// return of that exec is still to come.
    pub fn exec(&mut self, at: Moment, will_return: bool, writer: &mut Writer) {
        let is_exec = |call: &mut OpenCall| call.kind.signature.execs();
        let ended: Vec<_> = self.all.extract_if(|thread, _| thread.pid == at.thread.pid).collect();
        for (thread, mut calls) in ended {
            let exec = calls.open.pop_if(is_exec);
            for call in calls.open.drain(..).rev() {
                abandon(call, Moment { thread, ..at }, &self.output, writer);
            }
            match exec {
                Some(exec) if will_return => {
                    self.all.insert(at.thread, ThreadCalls { open: vec![exec], ..calls });
                }
                Some(exec) => self.output.write_end(&exec, Some(0), at, writer),
                // The kernel goes on counting its losses.
                None if will_return && thread == at.thread => {
                    _ = self.all.entry(thread).or_insert(calls)
                }
                None => {}
            }
        }
        self.files.exec(at.thread.pid);
    }

    pub fn end_thread(&mut self, at: Moment, writer: &mut Writer) {
        let open = self.all.remove(&at.thread).map(|calls| calls.open).unwrap_or_default();
        open.into_iter().rev().for_each(|call| abandon(call, at, &self.output, writer));
    }

    pub fn end_all(&mut self, time: u64, writer: &mut Writer) {
        let mut threads: Vec<_> = self.all.keys().copied().collect();
        threads.sort_unstable();
        threads.into_iter().for_each(|thread| self.end_thread(Moment { time, thread }, writer));
    }

    fn blocked(
        all: &mut FxHashMap<Thread, ThreadCalls>,
    ) -> impl Iterator<Item = (Thread, &mut OpenCall)> {
        let innermost =
            all.iter_mut().filter_map(|(&thread, calls)| Some((thread, calls.open.last_mut()?)));
        innermost.filter(|(_, call)| matches!(call.progress, Progress::Found | Progress::Running))
    }

    /// Tells the tap, once each, of the calls that have been under way since `latest_start`.
    pub fn announce_blocked(&mut self, latest_start: u64, time: u64, writer: &mut Writer) {
        for (thread, call) in Self::blocked(&mut self.all) {
            if call.since <= latest_start && !std::mem::replace(&mut call.is_announced, true) {
                let at = Moment { time, thread };
                self.output.describe(
                    call,
                    (SyscallEnd::Blocked, None),
                    at,
                    writer,
                    Writer::record_for_tap,
                );
            }
        }
    }

    /// Writes a notice of each call that is under way, for a file that ends now.
    pub fn write_blocked(&mut self, time: u64, writer: &mut Writer) {
        for (thread, call) in Self::blocked(&mut self.all) {
            self.output.describe(
                call,
                (SyscallEnd::Blocked, None),
                Moment { time, thread },
                writer,
                Writer::record,
            );
        }
    }
}

/// What a step of one thread works on.
struct Pairing<'a> {
    open: &'a mut Vec<OpenCall>,
    files: &'a mut Files,
    output: &'a mut Output,
    writer: &'a mut Writer,
}

impl Pairing<'_> {
    fn abandon_from(&mut self, depth: usize, at: Moment) {
        self.open.drain(depth..).rev().for_each(|call| abandon(call, at, self.output, self.writer));
    }

    #[inline]
    fn enter(&mut self, step: &Step, arguments: &[u64; 6], stack: Option<StackId>) {
        let kind = self.output.kind(step.header.number, step.has(step::IS_NARROW));
        if !self.open.is_empty() && self.make_way(step, kind.number, kind.signature.name) {
            return;
        }
        let mut call = OpenCall::new(kind, arguments, step.header.sp, step.at.time);
        call.stack = stack;
        call.add_memory(step);
        if step.has(step::IS_ATTEMPT) {
            call.progress = Progress::Attempted;
        }
        self.files.enter(step.at.thread.pid, &mut call);
        self.open.push(call);
    }

    /// Settles the open calls before another entry. Returns whether that only starts one of them again.
    fn make_way(&mut self, step: &Step, number: u32, name: &str) -> bool {
        self.open.retain(|call| !matches!(call.progress, Progress::Found | Progress::Attempted));
        let Some(innermost) = self.open.last_mut() else { return false };
        let is_same = innermost.sp == step.header.sp
            && (innermost.kind.number == number || name == "restart_syscall");
        match innermost.progress {
            Progress::Interrupted | Progress::Handled if is_same => {
                innermost.progress = Progress::Running;
                return true;
            }
            _ => innermost.progress = Progress::InHandler,
        }
        if let Some(depth) = self.open.iter().position(|call| call.sp == step.header.sp) {
            self.abandon_from(depth, step.at);
        } else if self.open.len() >= MAX_OPEN {
            abandon(self.open.remove(0), step.at, self.output, self.writer);
        }
        false
    }

    /// Finds the call that a return ends, or makes one if the kernel has seen no entry.
    #[inline]
    fn find_call(&mut self, step: &Step) -> Option<OpenCall> {
        let Step { at, header, arguments, .. } = *step;
        if let Some(arguments) = arguments {
            let found = self.open.pop_if(|call| call.progress == Progress::Found);
            let kind = self.output.kind(header.number, step.has(step::IS_NARROW));
            let is_new_thread = kind.signature.forks() && header.result_or_pc == 0;
            let since = found.map_or(at.time, |found| found.since.min(at.time));
            let mut call =
                OpenCall { has_entry: false, ..OpenCall::new(kind, &arguments, header.sp, since) };
            self.files.name_files(at.thread.pid, &mut call);
            return (!is_new_thread).then_some(call);
        }
        let depth = self.open.iter().rposition(|call| call.sp == header.sp)?;
        if depth + 1 < self.open.len() {
            self.abandon_from(depth + 1, at);
        }
        let mut call = self.open.pop()?;
        // Entering the process has turned a sleep of one thread into `restart_syscall`.
        if call.progress == Progress::Found && header.number != ANY_NUMBER {
            call.kind = self.output.kind(header.number, false);
        }
        (call.has_entry || call.since <= at.time).then_some(call)
    }

    #[inline]
    fn leave(&mut self, step: &Step) {
        let Some(mut call) = self.find_call(step) else { return };
        let pid = step.at.thread.pid;
        let signature = call.kind.signature;
        let result = signature.signed(step.header.result_or_pc);
        if call.add_memory(step) {
            self.files.name_files(pid, &mut call);
        }
        call.fails_after_handler = RESTARTS_WITHOUT_HANDLER.contains(&result);
        if (call.fails_after_handler || RESTARTS.contains(&result)) && !signature.ends_handler() {
            call.progress = Progress::Interrupted;
            return self.open.push(call);
        }
        self.files.leave(pid, &mut call, result);
        self.output.write_end(&call, Some(result), step.at, self.writer);
        if let Some(interrupted) = self.open.last_mut().filter(|_| signature.ends_handler()) {
            // The end of a handler gives back the interrupted call's result.
            interrupted.progress = Progress::Handled;
            if result == EINTR || interrupted.fails_after_handler {
                self.abandon_from(self.open.len() - 1, step.at);
            }
        }
    }
}
