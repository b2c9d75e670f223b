//! Turns the moments at which threads leave a CPU and get one into sleeps and preemptions.

use super::first_sleeps::FirstSleeps;
use super::wakers::{WakeUp, Wakers};
use crate::agent::wait_message::WaitMessage;
use crate::item::Item;
use crate::sources::kernel_stacks::{KernelStacks, SwitchStack};
use crate::stage::{Stage, Summary};
use rustc_hash::FxHashMap;
use tracewright_abi::RuntimeAddress;
use tracewright_channel::waits::WaitStep;
use tracewright_diagnostic::Diagnostic;
use tracewright_ingest::{Converter, InputRecord, Kind, UserState};
use tracewright_recording::{Body, Record, StackEnd, StackId, State, Thread, Waker, Writer};

/// A thread that is woken on its way off a CPU has left it within this many nanoseconds.
const LONGEST_LEAVING: u64 = 20_000_000;

/// A call that the agent has reported. Most never sleep, so its stack is unwound only if it does.
enum Call {
    Copied(UserState, Option<u64>),
    Unwound(StackId),
}

#[derive(Default)]
struct ThreadState {
    /// When it last left a CPU or got one.
    since: Option<u64>,
    off: Option<(State, StackId)>,
    /// From the kernel, for the switch that is coming.
    next_stack: Option<SwitchStack>,
    call: Option<Call>,
    /// What has ended the sleep that is about to be written.
    waker: Option<Waker>,
    /// When the stack of its first sleep was read. If it woke before that, the stack is another's.
    stack_read_at: u64,
    running: u64,
    sampled: u64,
}

pub struct Switches {
    period: Option<u64>,
    sees_kernel: bool,
    kernel_stacks: KernelStacks,
    first_sleeps: FirstSleeps,
    /// `None` unless the kernel says who wakes each thread.
    wakers: Option<Wakers>,
    states: FxHashMap<Thread, ThreadState>,
    /// Those that are asleep, by tid.
    sleepers: FxHashMap<u32, Thread>,
    /// The time that all threads have slept, in nanoseconds.
    asleep: u64,
    /// The part of that time which has no stack.
    asleep_without_stack: u64,
}

impl Switches {
    pub fn new(
        period: Option<u64>,
        sees_kernel: bool,
        kernel_stacks: KernelStacks,
        first_sleeps: FirstSleeps,
        wakers: Option<Wakers>,
    ) -> Self {
        Self {
            period,
            sees_kernel,
            kernel_stacks,
            first_sleeps,
            wakers,
            states: FxHashMap::default(),
            sleepers: FxHashMap::default(),
            asleep: 0,
            asleep_without_stack: 0,
        }
    }

    /// Follows the calls in which a thread may sleep, whose stacks the agent sends.
    fn take_message(&mut self, message: &mut WaitMessage) {
        let thread = message.at.thread;
        match message.step {
            WaitStep::Wait { .. } | WaitStep::Call if !self.sees_kernel => {
                let Some(thread_state) = self.states.get_mut(&thread) else { return };
                let function = (message.step == WaitStep::Call).then_some(message.address);
                thread_state.call = match message.unwound {
                    Some(stack) => Some(Call::Unwound(stack)),
                    None => message.stack.take().map(|copy| Call::Copied(copy, function)),
                };
            }
            WaitStep::Done(_) | WaitStep::Return => self.leave_call(thread),
            _ => {}
        }
    }

    fn leave_call(&mut self, thread: Thread) {
        self.states.entry(thread).and_modify(|thread_state| thread_state.call = None);
    }

    fn take_record(
        &mut self,
        &InputRecord { time, thread, ref kind }: &InputRecord,
        converter: &mut Converter,
    ) {
        match kind {
            Kind::Sample(sample) => {
                // The agent's weights come from memory that the program can write.
                let add =
                    |it: &mut ThreadState| it.sampled = it.sampled.saturating_add(sample.weight);
                self.states.entry(thread).and_modify(add);
            }
            Kind::SwitchStack(user) => {
                let next = &mut self.states.entry(thread).or_default().next_stack;
                *next = Some(self.kernel_stacks.intern(thread.pid, user, *next, converter));
            }
            &Kind::Switch(state) => {
                if state.is_none() {
                    self.take_wake_up(time, thread, converter);
                }
                let first = self.first_sleeps.take(thread, converter);
                let off = state.map(|state| match first {
                    Some((stack, _)) => (state, stack),
                    None => (state, self.stack_of(thread, converter)),
                });
                self.switch(time, thread, off, converter.writer());
                if let Some((_, read_at)) = first {
                    self.states.entry(thread).or_default().stack_read_at = read_at;
                }
            }
            Kind::Woken { tid } if let Some(&thread) = self.sleepers.get(tid) => {
                self.take_wake_up(time, thread, converter);
                self.end_sleep(time, thread, converter.writer());
            }
            // Stacks are unwound by the mappings of their time.
            Kind::Map(_) | Kind::Unmap(_) => self.read_wake_ups(time, converter),
            // It has no frames yet.
            Kind::Fork { .. } => self.switch(
                time,
                thread,
                Some((State::Preempted, StackId::empty(StackEnd::Complete))),
                converter.writer(),
            ),
            Kind::Exec { .. } => {
                self.read_wake_ups(time, converter);
                // A thread that execs takes the main one's id.
                let others: Vec<_> = self
                    .states
                    .keys()
                    .filter(|it| it.pid == thread.pid && !it.is_main())
                    .copied()
                    .collect();
                others.into_iter().for_each(|other| self.end(time, other, converter.writer()));
                self.switch(time, thread, None, converter.writer());
                self.leave_call(thread);
            }
            Kind::Exit => {
                self.take_wake_up(time, thread, converter);
                self.end(time, thread, converter.writer());
            }
            _ => {}
        }
    }

    fn read_wake_ups(&mut self, time: u64, converter: &mut Converter) {
        if let Some(wakers) = &mut self.wakers {
            wakers.read_until(time, converter);
            converter.set_time(time);
        }
    }

    /// Ends the thread's sleep at its wake-up, if there has been one by `time`.
    fn take_wake_up(&mut self, time: u64, thread: Thread, converter: &mut Converter) {
        self.read_wake_ups(time, converter);
        let Some(WakeUp { time: woken, waker }) =
            self.wakers.as_mut().and_then(|it| it.take(thread))
        else {
            return;
        };
        let Some(state) = self.states.get_mut(&thread) else { return };
        let since = state.since.unwrap_or(0);
        if matches!(state.off, Some((State::Sleeping, _)))
            && since.saturating_sub(woken) < LONGEST_LEAVING
        {
            state.waker = Some(waker);
            self.end_sleep(woken.max(since + 1).min(time), thread, converter.writer());
        }
    }

    /// A thread that is asleep waits for a CPU from now on.
    fn end_sleep(&mut self, time: u64, thread: Thread, writer: &mut Writer) {
        if let Some((State::Sleeping, stack)) = self.states.get(&thread).and_then(|it| it.off) {
            self.switch(time, thread, None, writer);
            self.switch(time, thread, Some((State::Preempted, stack)), writer);
        }
    }

    fn stack_of(&mut self, thread: Thread, converter: &mut Converter) -> StackId {
        let thread_state = self.states.entry(thread).or_default();
        if let Some(Call::Copied(user, function)) = &thread_state.call {
            let stack = converter.stack(thread.pid, user, true, |stack| {
                function
                    .iter()
                    .for_each(|&function| stack.insert(0, RuntimeAddress(function), false))
            });
            thread_state.call = Some(Call::Unwound(stack));
        }
        match (thread_state.next_stack.take().map(|it| it.id), &thread_state.call) {
            (Some(stack), _) | (None, &Some(Call::Unwound(stack))) => stack,
            _ => StackId::empty(StackEnd::NotRecorded),
        }
    }

    fn switch(
        &mut self,
        time: u64,
        thread: Thread,
        off: Option<(State, StackId)>,
        writer: &mut Writer,
    ) {
        match off {
            Some((State::Sleeping, _)) => self.sleepers.insert(thread.tid, thread),
            _ => self.sleepers.remove(&thread.tid),
        };
        let thread_state = self.states.entry(thread).or_default();
        let duration = time.saturating_sub(thread_state.since.replace(time).unwrap_or(time));
        if time < std::mem::take(&mut thread_state.stack_read_at)
            && let Some((_, stack)) = &mut thread_state.off
        {
            *stack = StackId::empty(StackEnd::NotRecorded);
        }
        match std::mem::replace(&mut thread_state.off, off) {
            None => thread_state.running += duration,
            // Otherwise a switch was lost, and some of that time was spent running.
            Some((state, stack)) if off.is_none() => {
                if state == State::Sleeping {
                    self.asleep += duration;
                    self.asleep_without_stack +=
                        if stack == StackId::empty(StackEnd::NotRecorded) { duration } else { 0 };
                }
                writer.record(&Record {
                    time,
                    thread,
                    body: Body::StateInterval {
                        state,
                        duration,
                        stack,
                        waker: thread_state.waker.take(),
                    },
                });
            }
            Some(_) => {}
        }
    }

    fn end(&mut self, time: u64, thread: Thread, writer: &mut Writer) {
        self.switch(time, thread, None, writer);
        let unsampled = self
            .states
            .remove(&thread)
            .map_or(0, |thread_state| thread_state.running.saturating_sub(thread_state.sampled));
        if self.period.is_some() && unsampled > 0 {
            let state = State::Unsampled;
            let stack = StackId::empty(StackEnd::NotSampled);
            writer.record(&Record {
                time,
                thread,
                body: Body::StateInterval { state, duration: unsampled, stack, waker: None },
            });
        }
    }
}

impl Stage for Switches {
    fn take(&mut self, item: &mut Item, converter: &mut Converter) {
        match item {
            Item::Record(record) => self.take_record(record, converter),
            Item::Wait(message) => self.take_message(message),
            _ => {}
        }
    }

    fn catch_up(&mut self, time: u64, converter: &mut Converter) {
        self.read_wake_ups(time, converter);
        let now = time.min(crate::clock::now());
        self.wakers.iter_mut().for_each(|wakers| wakers.write_losses(now, converter.writer()));
    }

    fn stop(&mut self, _: bool) {
        self.wakers.iter_mut().for_each(|wakers| wakers.tracer.stop());
    }

    fn finish(mut self: Box<Self>, time: u64, _: &mut Summary, converter: &mut Converter) {
        let writer = converter.writer();
        let threads: Vec<_> = self.states.keys().copied().collect();
        threads.into_iter().for_each(|thread| self.end(time, thread, writer));
        self.kernel_stacks.finish(writer);
        let share =
            (100 * u128::from(self.asleep_without_stack)).div_ceil(self.asleep.max(1).into());
        if !self.sees_kernel {
            writer.warn(Diagnostic::new(
                format!("this user may not sample the kernel, so waits for a CPU have no stacks, nor has {share}% of the time asleep"),
                "the agent gives the stacks of lock waits and of a launched program's own calls of read, poll, sleep and \
                 the like; for the rest, run as root, or run `sudo sysctl kernel.perf_event_paranoid=1`",
            ));
        } else if share > 1 {
            let message = format!("{share}% of the time asleep has no stack");
            writer.warn(Diagnostic::new(
                message,
                "their stacks were lost, or they began before the recording in a thread that could not be read",
            ));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use tracewright_abi::Arch;
    use tracewright_ingest::{KernelSymbols, Sample};

    #[test]
    fn scribbled_weights_do_not_wrap() {
        let writer = Writer::new(tempfile::tempfile().unwrap()).unwrap();
        let mut converter = Converter::new(writer, Arch::HOST, KernelSymbols::OtherKernel);
        let mut switches =
            Switches::new(Some(1), true, KernelStacks::new(None), <_>::default(), None);
        let thread = Thread::main_of(7);
        switches.switch(0, thread, None, converter.writer());
        for weight in [u64::MAX, 2] {
            let sample = Box::new(Sample { weight, ..Sample::default() });
            switches.take_record(
                &InputRecord { time: 1, thread, kind: Kind::Sample(sample) },
                &mut converter,
            );
        }
        assert_eq!(switches.states[&thread].sampled, u64::MAX);
    }
}
