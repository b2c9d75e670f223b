//! Time by stack, and the sums that can be made of it.

use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::Hash;
use std::ops::AddAssign;
use std::sync::Arc;
use tracewright_recording::{FrameId, FunctionId, Location, ModuleId, Recording, StackId};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Weight {
    /// Nanoseconds.
    pub time: u64,
    pub samples: u64,
}

impl AddAssign for Weight {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.time = self.time.saturating_add(other.time);
        self.samples += other.samples;
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost {
    /// Of the stacks that end here.
    pub own: Weight,
    /// Of the stacks that pass here, each counted once however often it does.
    pub total: Weight,
}

pub type ProfilesByComm = BTreeMap<Option<Arc<str>>, Profile>;

#[derive(Clone, Default)]
pub struct Profile {
    stacks: FxHashMap<StackId, Weight>,
    total: Weight,
}

impl Profile {
    #[inline]
    pub fn add(&mut self, stack: StackId, time: u64) {
        self.add_weight(stack, Weight { time, samples: 1 });
    }

    #[inline]
    pub fn add_weight(&mut self, stack: StackId, weight: Weight) {
        *self.stacks.entry(stack).or_default() += weight;
        self.total += weight;
    }

    pub fn merge(&mut self, other: &Self) {
        other.stacks().for_each(|(stack, weight)| self.add_weight(stack, weight));
    }

    pub fn total(&self) -> Weight {
        self.total
    }

    pub fn stacks(&self) -> impl Iterator<Item = (StackId, Weight)> {
        self.stacks.iter().map(|(&stack, &weight)| (stack, weight))
    }

    pub fn by_function(&self, recording: &Recording) -> Vec<(FunctionId, Cost)> {
        self.by_function_key(recording, |function| function)
    }

    pub fn by_function_key<K: Copy + Hash + Ord>(
        &self,
        recording: &Recording,
        key: impl Fn(FunctionId) -> K,
    ) -> Vec<(K, Cost)> {
        self.sum(recording, |frame| {
            recording.names.locations(frame).iter().map(|at| Some(key(at.function)))
        })
    }

    pub fn by_line(&self, recording: &Recording) -> Vec<(Location, Cost)> {
        self.sum(recording, |frame| recording.names.locations(frame).iter().copied().map(Some))
    }

    pub fn by_module(&self, recording: &Recording) -> Vec<(ModuleId, Cost)> {
        self.by_frame_key(recording, |frame| Some(recording.definitions.frame(frame).module))
    }

    pub fn by_frame_key<K: Copy + Hash + Ord>(
        &self,
        recording: &Recording,
        key: impl Fn(FrameId) -> Option<K>,
    ) -> Vec<(K, Cost)> {
        self.sum(recording, |frame| std::iter::once(key(frame)))
    }

    /// The cost of each key, largest own time first. A frame's keys come innermost first.
    fn sum<K: Copy + Hash + Ord, I: Iterator<Item = Option<K>>>(
        &self,
        recording: &Recording,
        keys_of: impl Fn(FrameId) -> I,
    ) -> Vec<(K, Cost)> {
        let definitions = &recording.definitions;
        // Each frame's keys are looked up once, as positions in `rows`.
        let mut positions = FxHashMap::<K, u32>::default();
        let mut rows = Vec::<(K, Cost, Option<StackId>)>::new();
        let (mut keys, mut starts, mut innermost) = (Vec::new(), vec![0], Vec::new());
        for frame in (0..definitions.frames.len() as u32).map(FrameId) {
            let mut found = keys_of(frame).map(|key| {
                Some(*positions.entry(key?).or_insert_with_key(|&key| {
                    rows.push((key, Cost::default(), None));
                    rows.len() as u32 - 1
                }))
            });
            let first = found.next().flatten();
            innermost.push(first);
            keys.extend(first.into_iter().chain(found.flatten()));
            starts.push(keys.len());
        }
        for (stack, weight) in self.stacks().take_while(|_| !keys.is_empty()) {
            let leaf = definitions.stacks.split(stack).map(|(frame, _)| frame.0 as usize);
            if let Some(position) = leaf.and_then(|frame| innermost[frame]) {
                rows[position as usize].1.own += weight;
            }
            for frame in definitions.stacks.frames(stack).map(|frame| frame.0 as usize) {
                for &position in &keys[starts[frame]..starts[frame + 1]] {
                    let (_, cost, last_stack) = &mut rows[position as usize];
                    if last_stack.replace(stack) != Some(stack) {
                        cost.total += weight;
                    }
                }
            }
        }
        let used = rows.into_iter().filter(|(_, cost, _)| cost.total != Weight::default());
        let mut used: Vec<_> = used.map(|(key, cost, _)| (key, cost)).collect();
        used.sort_by_key(|&(key, cost)| (Reverse(cost), key));
        used
    }
}
