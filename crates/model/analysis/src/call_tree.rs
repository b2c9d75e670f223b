//! How often each pair of a caller and a callee was called, and the tree of timed calls with their
//! exact times.

use crate::events::EventTally;
use crate::open_calls::{OpenCalls, ThreadCalls};
use crate::profile::{Profile, Weight};
use crate::selection::Selection;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::sync::Arc;
use tracewright_recording::{
    Body, EventTypeId, FrameId, Name, PlainCall, PlainCalls, Record, Recording, StackEnd, StackId,
    Thread,
};
use tracewright_schema::EventKind;

/// Below this depth, a path keeps only the calls of functions that are not on it yet.
const DEEPEST: usize = 4096;
const NO_NODE: u32 = u32::MAX;

/// A function, under one path of timed calls. A root stands for a thread's name.
struct Node {
    parent: u32,
    function: EventTypeId,
    /// Its self time, and its number of calls.
    own: Weight,
    /// Whether its function is also further out on the path.
    is_recursive: bool,
    /// The nearest node above that is not recursive.
    distinct_parent: u32,
    /// The callee that was entered last, and its node. A loop finds it here without a look-up.
    last_child: (EventTypeId, u32),
}

/// What is kept for each open call.
#[derive(Clone, Copy)]
struct ActiveCall {
    node: u32,
    pair: u32,
}

#[derive(Default)]
struct ThreadState {
    /// The moment up to which the thread's time has been given to some call.
    time: u64,
    /// The thread's name when it last made an outermost call, and the root for that name.
    root: Option<(Option<Arc<str>>, u32)>,
}

/// The selected calls from one call site to one hooked function.
#[derive(Clone, Copy, Default)]
pub(crate) struct PairTotals {
    /// The calls that `--count` counted.
    pub counted: u64,
    /// The calls that `--calls` recorded.
    pub entered: u64,
    /// The nanoseconds in timed calls, leaving out those inside another call of their function.
    pub time: u64,
}

/// Builds the totals of pairs, and the tree, from the records of a pass.
#[derive(Default)]
pub(crate) struct CallTally {
    pub pairs: Vec<PairTotals>,
    kinds: Vec<EventKind>,
    /// The first and the last moment that count.
    since: u64,
    until: u64,
    open: OpenCalls<ActiveCall, ThreadState>,
    nodes: Vec<Node>,
    children: FxHashMap<(u32, EventTypeId), u32>,
    roots: BTreeMap<Option<Arc<str>>, u32>,
}

/// Gives the thread's time up to `time` to its innermost open call.
#[inline(always)]
fn add_self_time(nodes: &mut [Node], calls: &mut ThreadCalls<ActiveCall, ThreadState>, time: u64) {
    let since = std::mem::replace(&mut calls.state.time, time);
    if let Some(innermost) = calls.innermost() {
        let own = &mut nodes[innermost.node as usize].own;
        own.value = own.value.saturating_add(time.saturating_sub(since));
    }
}

fn add_node(nodes: &mut Vec<Node>, parent: u32, function: EventTypeId) -> u32 {
    let distinct_parent = match nodes.get(parent as usize) {
        Some(node) if node.is_recursive => node.distinct_parent,
        _ => parent,
    };
    let node = |index: u32| nodes.get(index as usize);
    let mut ancestors = std::iter::successors(node(distinct_parent), |it| node(it.distinct_parent));
    let is_recursive = ancestors.any(|node| node.function == function);
    let own = Weight::default();
    let last_child = (EventTypeId(NO_NODE), NO_NODE);
    nodes.push(Node { parent, function, own, is_recursive, distinct_parent, last_child });
    nodes.len() as u32 - 1
}

impl CallTally {
    pub fn new(recording: &Recording, selection: &Selection) -> Self {
        let pairs = vec![PairTotals::default(); recording.definitions.pairs.len()];
        let kinds = recording.definitions.event_types.iter().map(|it| it.kind).collect();
        let (since, until) = selection.window().into_inner();
        let mut tally = Self { pairs, kinds, since, until, ..Self::default() };
        for (call, pair) in recording.continued_calls() {
            if selection.selects_from_the_start(call.thread()) {
                tally.enter(call.start, call.thread(), pair.function, call.pair, None);
            }
        }
        tally
    }

    #[inline(always)]
    fn within_window(&self, time: u64) -> u64 {
        time.max(self.since).min(self.until)
    }

    /// Takes a record of a selected thread. A call that began outside the selected time is not
    /// counted, but its time inside is.
    #[inline(always)]
    pub fn add(&mut self, record: &Record, comm: Option<&Arc<str>>, is_counted: bool) {
        let now = self.within_window(record.time);
        match record.body {
            Body::Event { event_type, values, .. } => {
                let kind = self.kinds[event_type.0 as usize];
                if matches!(kind, EventKind::Call | EventKind::Entry)
                    && let Some(&pair) = values.words.first()
                    && let Some(totals) = self.pairs.get_mut(pair as usize)
                {
                    totals.entered += u64::from(is_counted);
                    if kind == EventKind::Call {
                        let node =
                            self.enter(record.time, record.thread, event_type, pair as u32, comm);
                        self.nodes[node as usize].own.count += u64::from(is_counted);
                    }
                }
            }
            Body::Leave { event_type, duration, .. }
                if self.kinds[event_type.0 as usize] == EventKind::Call =>
            {
                add_self_time(&mut self.nodes, self.open.of(record.thread), now);
                if let Some(call) = self.open.leave(record, event_type, duration) {
                    self.add_to_pair(call, record.time.saturating_sub(duration), now);
                }
            }
            Body::Calls { pair, count } => {
                let totals = &mut self.pairs[pair.0 as usize];
                totals.counted = totals.counted.saturating_add(count);
            }
            Body::Sample { .. }
            | Body::Leave { .. }
            | Body::Syscall(_)
            | Body::Allocation(_)
            | Body::Free(_) => {}
            _ => {
                // The thread's calls may be resumed elsewhere, but its own time in them ends here.
                if self.open.leaves_orphans(record) {
                    add_self_time(&mut self.nodes, self.open.of(record.thread), now);
                }
                self.open.end(record).into_iter().for_each(|calls| self.abandon(calls, now));
            }
        }
    }

    #[inline(always)]
    fn add_to_pair(&mut self, ActiveCall { node, pair }: ActiveCall, start: u64, end: u64) {
        if !self.nodes[node as usize].is_recursive {
            let covered = end.saturating_sub(self.within_window(start));
            let totals = &mut self.pairs[pair as usize];
            totals.time = totals.time.saturating_add(covered);
        }
    }

    /// Ends the calls of a thread that will not be seen to return from them.
    fn abandon(&mut self, mut calls: ThreadCalls<ActiveCall, ThreadState>, time: u64) {
        let time = self.within_window(calls.exit_time.unwrap_or(time));
        add_self_time(&mut self.nodes, &mut calls, time);
        calls.into_open().for_each(|call| self.add_to_pair(call.data, call.start, time));
    }

    /// Opens a call, and gives its node.
    #[inline(always)]
    fn enter(
        &mut self,
        time: u64,
        thread: Thread,
        function: EventTypeId,
        pair: u32,
        comm: Option<&Arc<str>>,
    ) -> u32 {
        let now = self.within_window(time);
        let Self { open, nodes, children, roots, .. } = self;
        let calls = open.of(thread);
        add_self_time(nodes, calls, now);
        let address = |comm: Option<&Arc<str>>| comm.map(|comm| comm.as_ptr());
        let parent = match (calls.innermost(), &calls.state.root) {
            (Some(outer), _) => match &nodes[outer.node as usize] {
                node if node.is_recursive && calls.depth() > DEEPEST => node.parent,
                _ => outer.node,
            },
            (None, Some((name, root))) if address(name.as_ref()) == address(comm) => *root,
            (None, _) => {
                let root = roots
                    .entry(comm.cloned())
                    .or_insert_with(|| add_node(nodes, NO_NODE, EventTypeId(NO_NODE)));
                calls.state.root.insert((comm.cloned(), *root)).1
            }
        };
        let node = match nodes[parent as usize].last_child {
            (last, node) if last == function => node,
            _ => *children
                .entry((parent, function))
                .or_insert_with(|| add_node(nodes, parent, function)),
        };
        nodes[parent as usize].last_child = (function, node);
        calls.enter(function, time, ActiveCall { node, pair });
        node
    }

    /// The hot path, for calls that nest, along paths that have been seen before.
    #[inline(never)]
    pub fn add_plain(
        &mut self,
        plain: PlainCalls,
        thread: Thread,
        comm: Option<&Arc<str>>,
        events: &mut EventTally,
    ) {
        let Self { open, nodes, children, pairs, .. } = self;
        let calls = open.of(thread);
        let Some(&(_, root)) = calls.state.root.as_ref().filter(|(name, _)| name.as_ref() == comm)
        else {
            return;
        };
        let mut now = calls.state.time;
        let mut node = calls.innermost().map_or(root, |it| it.node);
        plain.take_while(
            #[inline(always)]
            |time, function, call| {
                let next = match call {
                    PlainCall::Enter { pair } => {
                        let child = match nodes[node as usize].last_child {
                            (last, child) if last == function => Some(child),
                            _ => children.get(&(node, function)).copied(),
                        };
                        let child = child.filter(|_| calls.depth() <= DEEPEST);
                        let Some((child, totals)) = child.zip(pairs.get_mut(pair as usize)) else {
                            return false;
                        };
                        totals.entered += 1;
                        events.of(function).count += 1;
                        nodes[child as usize].own.count += 1;
                        calls.enter(function, time, ActiveCall { node: child, pair: pair as u32 });
                        child
                    }
                    PlainCall::Leave { duration } => {
                        let Some(ActiveCall { pair, .. }) =
                            calls.leave_innermost(function, time.saturating_sub(duration))
                        else {
                            return false;
                        };
                        let totals = events.of(function);
                        totals.leaves += 1;
                        totals.durations.add(duration);
                        let of_pair = &mut pairs[pair as usize].time;
                        *of_pair = of_pair.saturating_add(if nodes[node as usize].is_recursive {
                            0
                        } else {
                            duration.min(time)
                        });
                        calls.innermost().map_or(root, |it| it.node)
                    }
                };
                // A root's time is never shown.
                let own = &mut nodes[std::mem::replace(&mut node, next) as usize].own.value;
                *own = own.saturating_add(time.saturating_sub(std::mem::replace(&mut now, time)));
                true
            },
        );
        calls.state.time = now;
    }

    /// A call that never returned lasts until its thread, or the recording, ends.
    pub fn finish(&mut self, time: u64) {
        self.open.take(|_| true).into_iter().for_each(|calls| self.abandon(calls, time));
    }

    /// Adds the tree to the recording's stacks, so that every view of stacks can show it. Gives a
    /// profile for each thread name, with each path's self time and number of calls.
    pub fn add_stacks_to(&self, recording: &mut Recording) -> Vec<(Option<Arc<str>>, Profile)> {
        let Recording { definitions, names, .. } = recording;
        let mut frames = FxHashMap::default();
        for pair in definitions.pairs.clone() {
            frames.entry(pair.function).or_insert_with(|| {
                let id = FrameId(definitions.frames.len() as u32);
                let frame = *definitions.frame(pair.entry);
                let declared = names.locations(pair.entry).last();
                let file = declared.and_then(|at| Some(names.string(at.file?).into()));
                let function = definitions.event_type(pair.function).name.as_str().into();
                let name = Name {
                    function,
                    file,
                    line: declared.and_then(|at| at.line),
                    ..Name::default()
                };
                definitions.frames.push(frame);
                names.set(id, frame.module, &[name]);
                id
            });
        }
        let mut profiles: Vec<_> =
            self.roots.keys().map(|comm| (comm.clone(), Profile::default())).collect();
        let positions: FxHashMap<_, _> = self.roots.values().zip(0..).collect();
        let mut placed = Vec::<(usize, StackId)>::new();
        for (index, node) in (0..).zip(&self.nodes) {
            let outermost = || (positions[&index], StackId::empty(StackEnd::Complete));
            let (root, mut stack) =
                placed.get(node.parent as usize).copied().unwrap_or_else(outermost);
            if let Some(&frame) = frames.get(&node.function) {
                stack = definitions.stacks.push(stack, frame);
                if node.own != Weight::default() {
                    profiles[root].1.add_weight(stack, node.own);
                }
            }
            placed.push((root, stack));
        }
        profiles
    }
}
