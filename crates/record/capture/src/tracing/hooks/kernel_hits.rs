//! Turns the kernel's hits into what the agent would have said.

use super::details::Taken;
use super::kernel::{Role, Spot};
use super::timing::CallStack;
use super::{Hooks, kernel_stack};
use crate::tracing::Sink;
use crate::tracing::types::Types;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;
use tracewright_abi::{Arch, RuntimeAddress};
use tracewright_binary::{Convention, World};
use tracewright_channel::counters::{Caller, Pair};
use tracewright_channel::hooks::action;
use tracewright_channel::message::kind;
use tracewright_fetch::Snapshot;
use tracewright_ingest::{Converter, KernelRecord, Kind, ModuleFile, TimeOrder};
use tracewright_patch::Exit;
use tracewright_recording::{Body, LossSource, PairId, Record, Thread, Writer};

#[derive(Default)]
struct ThreadState {
    calls: CallStack,

    /// The stack pointers of the calls that are in a loop back to their function's start.
    looping: Vec<u64>,
}

struct Frame {
    thread: Thread,
    return_address: u64,
    /// That of the call, and those of the tail calls that followed.
    hooks: Vec<u32>,
}

#[derive(Default)]
pub struct KernelHits {
    /// The processes whose main thread has ended before some other.
    leaderless: FxHashSet<u32>,
    threads: FxHashMap<Thread, ThreadState>,
    /// The timed calls that may still be open, by process and stack pointer, as a fiber may change threads.
    frames: FxHashMap<u32, FxHashMap<u64, Frame>>,
    /// Since when, and how many.
    counts: FxHashMap<(Thread, PairId), (u64, u64)>,
    lost: u64,
}

impl KernelHits {
    pub fn call_stacks(&mut self) -> impl Iterator<Item = (Thread, &mut CallStack)> {
        self.threads.iter_mut().map(|(&thread, state)| (thread, &mut state.calls))
    }

    pub fn write_counts(&mut self, writer: &mut Writer) {
        for ((thread, pair), (time, count)) in self.counts.drain() {
            writer.record(&Record { time, thread, body: Body::Calls { pair, count } });
        }
    }
}

impl Hooks {
    /// Takes every record but hits.
    pub fn forget_ended(&mut self, &KernelRecord { thread, ref kind, .. }: &KernelRecord) {
        let KernelHits { threads, frames, leaderless, .. } = &mut self.kernel_hits;
        match kind {
            Kind::Exit => {
                let ended = threads.remove(&thread);
                leaderless.extend(thread.is_main().then_some(thread.pid));
                if threads.keys().all(|it| it.pid != thread.pid) && leaderless.remove(&thread.pid) {
                    frames.remove(&thread.pid);
                } else if let Some(ended) = ended {
                    self.end_thread(thread, ended.calls);
                }
            }
            Kind::Exec { .. } => {
                threads.retain(|other, _| other.pid != thread.pid);
                leaderless.remove(&thread.pid);
                frames.remove(&thread.pid);
            }
            // A return may now belong to a call whose entry was lost.
            Kind::Lost { source: LossSource::Events, .. } => (*threads, *frames) = <_>::default(),
            _ => {}
        }
    }

    /// The hits wait in line for the mappings that came before them.
    pub fn drain_kernel(&mut self, now: u64, sink: &mut Sink) {
        self.planner.kernel.write_problems(sink.writer);
        let Some(uprobes) = self.planner.kernel.running() else { return };
        uprobes.drain(|hit| {
            let (thread, kind) = (
                Thread { pid: hit.pid, tid: hit.tid },
                Kind::Hit { site: hit.site, snapshot: hit.snapshot.into() },
            );
            sink.order.push(KernelRecord { time: hit.time, thread, kind });
        });
        let lost = uprobes.lost();
        if let count @ 1.. = lost - std::mem::replace(&mut self.kernel_hits.lost, lost) {
            let kind = Kind::Lost { count, source: LossSource::Events };
            sink.order.push(KernelRecord { time: now, thread: Thread::default(), kind });
        }
    }

    pub fn take_hit(
        &mut self,
        at: (u64, Thread),
        site: u32,
        snapshot: &[u8],
        types: &Types,
        converter: &mut Converter,
    ) {
        let (kernel, world) = (&self.planner.kernel, Snapshot::of(snapshot));
        let (&Spot { role, place: Exit { address, pops, ref condition }, .. }, convention) =
            (&kernel.spots[site as usize], Convention::of(Arch::HOST));
        if condition.as_ref().is_some_and(|it| it.evaluate(&world) == Ok(0)) {
            return;
        }
        let sp = world.register(convention.stack_pointer()).unwrap_or(0).wrapping_add_signed(pops);
        let taken = Taken {
            stack: kernel.with_stacks.then(|| kernel_stack::read(&world, address)).flatten(),
            snapshot,
        };
        let return_address = convention.return_address().evaluate(&world).unwrap_or(0);
        let caller = converter.locate(at.1.pid, RuntimeAddress(return_address));

        let (mut stacked, mut state) =
            (TimeOrder::default(), self.kernel_hits.threads.remove(&at.1).unwrap_or_default());
        let sink = &mut Sink::new(&mut stacked, converter);
        match role {
            Role::Entry(_, true) if state.looping.last() == Some(&sp) => {}
            Role::Entry(hook, loops) => {
                state.looping.extend(loops.then_some(sp));
                self.kernel_entry((sp, return_address, hook), caller, at, taken, &mut state, sink);
            }
            Role::LoopExit => state.looping.retain(|&other| other != sp),
            Role::Point(number) => drop(self.read_point(number, at, taken, "", types, sink)),
            Role::Return | Role::AfterCall => {
                // Other functions' calls end here too.
                let (frames, owners) = (
                    self.kernel_hits.frames.entry(at.1.pid).or_default(),
                    &self.planner.kernel.spots[site as usize].owners,
                );
                if frames
                    .get(&sp)
                    .is_some_and(|frame| frame.hooks.iter().any(|it| owners.contains(it)))
                {
                    match frames.remove(&sp).is_some_and(|frame| frame.thread == at.1) {
                        true => self.returned(sp, at, snapshot, &mut state.calls, sink),
                        false => self.returned_on_fiber(sp, at, snapshot, &mut state.calls),
                    }
                }
            }
        }
        self.kernel_hits.threads.insert(at.1, state);
        stacked.release(u64::MAX).for_each(|record| converter.take(record));
    }

    fn kernel_entry(
        &mut self,
        (sp, return_address, number): (u64, u64, u32),
        caller: Option<(Arc<ModuleFile>, u64)>,
        at: (u64, Thread),
        taken: Taken,
        state: &mut ThreadState,
        sink: &mut Sink,
    ) {
        let (planner, hook) = (&self.planner, &self.planner.hooks[number as usize]);
        let (module, actions) = (hook.module, hook.actions);
        // The same frame means a tail call, unless the earlier call was left by an exception.
        let frame = self.kernel_hits.frames.get(&at.1.pid).and_then(|frames| frames.get(&sp));
        let jumper = frame
            .filter(|it| it.return_address == return_address)
            .and_then(|it| it.hooks.last().copied())
            .filter(|&earlier| {
                let earlier = &planner.hooks[earlier as usize];
                let survey = planner.modules[earlier.module].known_survey();
                earlier.module != module
                    || survey.is_some_and(|it| it.may_jump(earlier.function, hook.function))
            });
        let place = |(file, address): (Arc<ModuleFile>, u64)| {
            Some(Caller::Module(
                self.planner.caller(&file, module) as u32,
                address.try_into().ok()?,
            ))
        };
        let caller = jumper.map(Caller::Tail).or_else(|| caller.and_then(place));
        if caller.is_none() && !self.planner.options.callers.is_empty() {
            return;
        }
        let Some(pair) =
            self.counters.number_of(Pair::new(number, caller.unwrap_or(Caller::Unknown)))
        else {
            self.counters.missed.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
            return;
        };
        if actions & action::COUNT != 0
            && let Some(call) = self.pairs.resolve(pair, false, self.counters, &self.planner, sink)
        {
            self.kernel_hits.counts.entry((at.1, call.pair)).or_insert((at.0, 0)).1 += 1;
        }
        let kind = match jumper {
            _ if actions & action::ENTER == 0 => return,
            _ if actions & action::RETURN == 0 => kind::UNTIMED_CALL,
            Some(_) => kind::TAIL_CALL,
            None => kind::CALL,
        };
        if kind != kind::UNTIMED_CALL {
            let frames = self.kernel_hits.frames.entry(at.1.pid).or_default();
            let mut hooks =
                frames.remove(&sp).filter(|_| jumper.is_some()).map_or(Vec::new(), |it| it.hooks);
            hooks.retain(|&other| other != number);
            hooks.push(number);
            frames.insert(sp, Frame { thread: at.1, return_address, hooks });
        }
        self.entered((kind, pair), sp, at, taken, &mut state.calls, sink);
    }
}
