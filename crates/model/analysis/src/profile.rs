//! A metric's value at each stack, and the sums that can be made of that.

use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::Hash;
use std::ops::AddAssign;
use std::sync::Arc;
use tracewright_recording::{
    FrameId, FunctionId, Location, ModuleId, Recording, StackEnd, StackId,
};
use tracewright_sort::SharedSort;

/// A sum of charges.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Weight {
    /// The amount, in the metric's unit.
    pub value: u64,
    /// How many samples, sleeps, calls or other occurrences gave that amount.
    pub count: u64,
}

impl AddAssign for Weight {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.value = self.value.saturating_add(other.value);
        self.count += other.count;
    }
}

/// The self and total weight of a function, a line or a module.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost {
    /// The weight of the stacks that end here, which reports call "self".
    pub own: Weight,
    /// The weight of the stacks that pass here. A recursive stack counts once.
    pub total: Weight,
}

/// A profile for each thread name. `None` stands for the threads whose name is unknown.
pub type ProfilesByComm = BTreeMap<Option<Arc<str>>, Profile>;

/// The weight of each stack.
#[derive(Clone, Default)]
pub struct Profile {
    stacks: FxHashMap<StackId, Weight>,
    sum: Weight,
}

impl Profile {
    /// Adds one occurrence with this value.
    #[inline]
    pub fn add(&mut self, stack: StackId, value: u64) {
        self.add_weight(stack, Weight { value, count: 1 });
    }

    /// Adds to a stack's weight.
    #[inline]
    pub fn add_weight(&mut self, stack: StackId, weight: Weight) {
        *self.stacks.entry(stack).or_default() += weight;
        self.sum += weight;
    }

    /// Adds all of another profile of the same recording.
    pub fn merge(&mut self, other: &Self) {
        other.stacks().for_each(|(stack, weight)| self.add_weight(stack, weight));
    }

    /// The weight of all stacks together.
    pub fn sum(&self) -> Weight {
        self.sum
    }

    /// Each stack with its weight, in no order.
    pub fn stacks(&self) -> impl Iterator<Item = (StackId, Weight)> {
        self.stacks.iter().map(|(&stack, &weight)| (stack, weight))
    }

    /// The cost of each function, inlined ones too, with the largest self weight first.
    pub fn by_function(&self, recording: &Recording) -> Vec<(FunctionId, Cost)> {
        self.by_function_key(recording, |function| function)
    }

    /// Like [`Self::by_function`], where functions with the same key count as one.
    pub(crate) fn by_function_key<K: Copy + Hash + Ord>(
        &self,
        recording: &Recording,
        key: impl Fn(FunctionId) -> K,
    ) -> Vec<(K, Cost)> {
        self.costs(recording, |frame| {
            recording.names.locations(frame).iter().map(|at| Some(key(at.function)))
        })
    }

    /// The cost of each source line, with the largest self weight first.
    pub fn by_line(&self, recording: &Recording) -> Vec<(Location, Cost)> {
        self.costs(recording, |frame| recording.names.locations(frame).iter().copied().map(Some))
    }

    /// The cost of each module, with the largest self weight first.
    pub fn by_module(&self, recording: &Recording) -> Vec<(ModuleId, Cost)> {
        self.by_frame_key(recording, |frame| Some(recording.definitions.frame(frame).module))
    }

    /// The cost of each key, with the largest self weight first. A frame may have no key.
    pub fn by_frame_key<K: Copy + Hash + Ord>(
        &self,
        recording: &Recording,
        key: impl Fn(FrameId) -> Option<K>,
    ) -> Vec<(K, Cost)> {
        self.costs(recording, |frame| std::iter::once(key(frame)))
    }

    /// Joins the stacks that go through the same functions, heaviest first. The heaviest stack of
    /// each group stands for it.
    pub fn by_path(&self, recording: &Recording) -> Vec<(StackId, Weight)> {
        let mut stacks: Vec<_> = self.stacks().collect();
        stacks.shared_sort_by_key(|&(stack, weight)| (Reverse(weight), stack));
        let mut paths = FxHashMap::<_, (StackId, Weight)>::default();
        for (stack, weight) in stacks {
            let key = path_of(recording, stack);
            paths.entry(key).or_insert((stack, Weight::default())).1 += weight;
        }
        let mut paths: Vec<_> = paths.into_values().collect();
        paths.shared_sort_by_key(|&(stack, weight)| (Reverse(weight), stack));
        paths
    }

    /// The cost of each key, with the largest self weight first. A frame's keys come innermost
    /// first.
    fn costs<K: Copy + Hash + Ord, I: Iterator<Item = Option<K>>>(
        &self,
        recording: &Recording,
        keys_of: impl Fn(FrameId) -> I,
    ) -> Vec<(K, Cost)> {
        let definitions = &recording.definitions;
        // Each frame's keys are looked up once, as positions in `rows`.
        let mut positions = FxHashMap::<K, u32>::default();
        // Each row remembers the last stack that it counted, so that recursion counts once.
        let mut rows = Vec::<(K, Cost, Option<StackId>)>::new();
        // The keys of frame N are `keys[starts[N]..starts[N + 1]]`.
        let mut keys = Vec::new();
        let mut starts = vec![0];
        let mut innermost = Vec::new();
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

/// What the stacks that go through the same functions have in common.
pub(crate) fn path_of(recording: &Recording, stack: StackId) -> (Vec<FunctionId>, StackEnd) {
    let functions = recording.locations(stack).map(|(_, at)| at.function).collect();
    (functions, recording.definitions.stacks.end(stack))
}
