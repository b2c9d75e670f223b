//! Turns the hits of the kernel's uprobes into the entries and returns that the agent would have sent.

use super::call_writer::{CallStack, CallWriter};
use super::details::CapturedValues;
use super::kernel::{Kernel, Role, UprobeSite};
use super::kernel_stack;
use super::planner::Planner;
use super::point_hits::{PointHit, write_point};
use super::timing::{Entry, EntryKind, TimedCalls};
use crate::agent::stacks::{CopiedStack, RecordStack};
use crate::agent::types::Types;
use crate::clock;
use crate::item::{Item, UprobeHit};
use crate::moment::Moment;
use crate::sink::Sink;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use tracewright_abi::{Arch, RuntimeAddress};
use tracewright_binary::{Convention, TermContext};
use tracewright_channel::counters::{Caller, Pair};
use tracewright_channel::hooks::action;
use tracewright_fetch::Snapshot;
use tracewright_ingest::{Converter, InputRecord, Kind, ModuleFile, TimeOrder};
use tracewright_patch::Exit;
use tracewright_recording::{Body, LossSource, PairId, Record, Thread, Writer};

#[derive(Default)]
struct ThreadState {
    calls: CallStack,
    /// The stack pointers of the calls that are in a loop back to their function's start.
    looping: Vec<u64>,
}

/// A timed call that may still be open.
struct Frame {
    thread: Thread,
    return_address: u64,
    /// The hook of the call, and those of the tail calls that followed.
    hooks: Vec<u32>,
}

/// Calls that have been counted and not yet written.
struct Count {
    since: u64,
    calls: u64,
}

/// A hit at a function's entry.
struct EntryHit<'a> {
    /// Its place in [`Planner::hooks`].
    hook: u32,
    sp: u64,
    return_address: u64,
    /// The file that has the return address, and its ELF address there.
    call_site: Option<(Arc<ModuleFile>, u64)>,
    at: Moment,
    captured: CapturedValues<'a>,
}

#[derive(Default)]
pub struct KernelHits {
    /// The processes whose main thread has ended before some other.
    leaderless: FxHashSet<u32>,
    threads: FxHashMap<Thread, ThreadState>,
    /// By process and stack pointer, since a fiber may change threads.
    frames: FxHashMap<u32, FxHashMap<u64, Frame>>,
    counts: FxHashMap<(Thread, PairId), Count>,
    /// How many hits the kernel had dropped at the last look.
    lost: u64,
}

impl KernelHits {
    pub fn call_stacks(&mut self) -> impl Iterator<Item = (Thread, &mut CallStack)> {
        self.threads.iter_mut().map(|(&thread, state)| (thread, &mut state.calls))
    }

    pub fn write_counts(&mut self, writer: &mut Writer) {
        for ((thread, pair), Count { since, calls }) in self.counts.drain() {
            writer.record(&Record {
                time: since,
                thread,
                body: Body::Calls { pair, count: calls },
            });
        }
    }

    /// Drops the state of threads and programs as they end.
    pub fn forget_ended(&mut self, record: &InputRecord, calls: &mut TimedCalls) {
        let Self { threads, frames, leaderless, .. } = self;
        let thread = record.thread;
        match record.kind {
            Kind::Exit => {
                let ended = threads.remove(&thread);
                leaderless.extend(thread.is_main().then_some(thread.pid));
                if threads.keys().all(|it| it.pid != thread.pid) && leaderless.remove(&thread.pid) {
                    frames.remove(&thread.pid);
                } else if let Some(ended) = ended {
                    calls.pairing.end_thread(thread, ended.calls);
                }
            }
            Kind::Exec { .. } => {
                threads.retain(|other, _| other.pid != thread.pid);
                leaderless.remove(&thread.pid);
                frames.remove(&thread.pid);
            }
            // A return may now belong to a call whose entry was lost.
            Kind::Lost { source: LossSource::Events, .. } => {
                threads.clear();
                frames.clear();
            }
            _ => {}
        }
    }

    /// Empties the kernel's ring. The hits wait in line for the mappings that came before them.
    pub fn drain(&mut self, kernel: &mut Kernel, sink: &mut Sink) {
        let now = clock::now();
        kernel.write_problems(sink.writer);
        let Some(uprobes) = kernel.running() else { return };
        uprobes.drain(|hit| {
            let at = Moment { time: hit.time, thread: Thread { pid: hit.pid, tid: hit.tid } };
            sink.order.push(Item::Hit(UprobeHit {
                at,
                site: hit.site,
                snapshot: hit.snapshot.into(),
            }));
        });
        let lost = uprobes.lost();
        if let count @ 1.. = lost - std::mem::replace(&mut self.lost, lost) {
            let kind = Kind::Lost { count, source: LossSource::Events, duration: 0 };
            sink.push(InputRecord { time: now, thread: Thread::default(), kind });
        }
    }

    /// Takes a hit whose turn has come.
    pub fn take(
        &mut self,
        hit: &UprobeHit,
        planner: &mut Planner,
        calls: &mut TimedCalls,
        types: &Types,
        converter: &mut Converter,
    ) {
        let &UprobeHit { at, site, ref snapshot } = hit;
        let world = Snapshot::of(snapshot);
        let convention = Convention::of(Arch::HOST);
        let UprobeSite { role, place: Exit { address, pops, ref condition }, .. } =
            planner.kernel.uprobe_sites[site as usize];
        if condition.as_ref().is_some_and(|it| it.evaluate(&world) == Ok(0)) {
            return;
        }
        let sp = world.register(convention.stack_pointer()).unwrap_or(0).wrapping_add_signed(pops);
        let stack = planner.kernel.with_stacks.then(|| kernel_stack::read(&world, address));
        let copied = |user| RecordStack::Copied(Box::new(CopiedStack { user, call_site: None }));
        let captured = CapturedValues { stack: stack.flatten().map(copied), snapshot };
        let return_address = convention.return_address().evaluate(&world).unwrap_or(0);
        let call_site = converter.locate(at.thread.pid, RuntimeAddress(return_address));

        // The mappings are up to date by now, so stacks need not wait in the pipeline's line.
        let mut stacked = TimeOrder::default();
        let sink = &mut Sink::new(&mut stacked, converter);
        let mut state = self.threads.remove(&at.thread).unwrap_or_default();
        match role {
            Role::Entry { loops: true, .. } if state.looping.last() == Some(&sp) => {}
            Role::Entry { hook, loops } => {
                state.looping.extend(loops.then_some(sp));
                let hit = EntryHit { hook, sp, return_address, call_site, at, captured };
                if let Some(entry) = self.note_entry(hit, planner, calls, sink) {
                    calls.enter(entry, &mut state.calls, &mut CallWriter { planner, sink });
                }
            }
            Role::LoopExit => state.looping.retain(|&other| other != sp),
            Role::Point(number) => {
                drop(write_point(
                    PointHit { number, at, captured, comm: "" },
                    planner,
                    types,
                    sink,
                ));
            }
            Role::Return | Role::AfterCall => {
                let owners = &planner.kernel.uprobe_sites[site as usize].owners;
                let out = &mut CallWriter { planner, sink };
                match self.take_frame(at.thread.pid, sp, owners) {
                    Some(frame) if frame.thread == at.thread => {
                        calls.pairing.returned(&mut state.calls, sp, at, snapshot, out)
                    }
                    Some(_) => calls.pairing.returned_on_fiber(&mut state.calls, sp, at, snapshot),
                    None => {}
                }
            }
        }
        self.threads.insert(at.thread, state);
        for item in stacked.release(u64::MAX) {
            if let Item::Record(record) = item {
                converter.take(record);
            }
        }
    }

    /// Calls of other functions than `owners` end at the same instruction too, and give None.
    fn take_frame(&mut self, pid: u32, sp: u64, owners: &[u32]) -> Option<Frame> {
        let frames = self.frames.get_mut(&pid)?;
        let is_ours = frames.get(&sp)?.hooks.iter().any(|hook| owners.contains(hook));
        is_ours.then(|| frames.remove(&sp))?
    }

    /// The hook of the call that jumped here, if this is a tail call. The same frame means that it is,
    /// unless the earlier call was left by an exception.
    fn tail_caller(&self, hit: &EntryHit, planner: &Planner) -> Option<u32> {
        let frame = self.frames.get(&hit.at.thread.pid)?.get(&hit.sp)?;
        let number = *frame.hooks.last().filter(|_| frame.return_address == hit.return_address)?;
        let earlier = &planner.hooks[number as usize];
        let hook = &planner.hooks[hit.hook as usize];
        let survey = planner.modules[earlier.module].known_survey();
        let may_jump = earlier.module != hook.module
            || survey.is_some_and(|it| it.may_jump(earlier.function, hook.function));
        may_jump.then_some(number)
    }

    /// Counts the call, and gives its entry if that is to be recorded.
    fn note_entry<'a>(
        &mut self,
        hit: EntryHit<'a>,
        planner: &mut Planner,
        calls: &mut TimedCalls,
        sink: &mut Sink,
    ) -> Option<Entry<'a>> {
        let tail_caller = self.tail_caller(&hit, planner);
        let EntryHit { hook, sp, return_address, call_site, at, captured } = hit;
        let module = planner.hooks[hook as usize].module;
        let actions = planner.hooks[hook as usize].actions;
        let caller = tail_caller.map(Caller::Tail).or_else(|| {
            let (file, address) = call_site?;
            Some(Caller::Module(planner.caller(&file, module) as u32, address.try_into().ok()?))
        });
        if caller.is_none() && !planner.options.callers.is_empty() {
            return None;
        }
        let Some(pair) =
            calls.counters.number_of(Pair::new(hook, caller.unwrap_or(Caller::Unknown)))
        else {
            calls.counters.missed.fetch_add(1, Relaxed);
            return None;
        };
        if actions & action::COUNT != 0
            && let Some(call) = calls.pairs.resolve(pair, false, calls.counters, planner, sink)
        {
            let count = self.counts.entry((at.thread, call.pair));
            count.or_insert(Count { since: at.time, calls: 0 }).calls += 1;
        }
        let kind = match tail_caller {
            _ if actions & action::ENTER == 0 => return None,
            _ if actions & action::RETURN == 0 => EntryKind::Untimed,
            Some(_) => EntryKind::TailCall,
            None => EntryKind::Call,
        };
        if kind != EntryKind::Untimed {
            let frames = self.frames.entry(at.thread.pid).or_default();
            let earlier = frames.remove(&sp).filter(|_| kind == EntryKind::TailCall);
            let mut hooks = earlier.map_or(Vec::new(), |frame| frame.hooks);
            hooks.retain(|&other| other != hook);
            hooks.push(hook);
            frames.insert(sp, Frame { thread: at.thread, return_address, hooks });
        }
        Some(Entry { kind, pair, sp, at, captured })
    }
}
