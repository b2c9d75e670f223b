//! The contents of a global: one slot, or an array of them. Once an array has grown, adding and
//! deleting entries allocates nothing.

use super::RuntimeValue;
use super::statistics::Statistics;
use crate::limits;
use crate::parse::{Extractor, Sort, SortBy};
use crate::program::Global;
use hashbrown::HashTable;
use rustc_hash::FxHasher;
use std::collections::BTreeMap;
use std::hash::Hasher;

/// One key of an array's entry. Integers need not be made into values to be looked up.
pub trait Key {
    fn hash_into(&self, hasher: &mut FxHasher);
    fn is(&self, stored: &RuntimeValue) -> bool;
    fn store(&self, place: &mut RuntimeValue);
    fn text_bytes(&self) -> usize;
}

impl Key for i64 {
    #[inline(always)]
    fn hash_into(&self, hasher: &mut FxHasher) {
        hasher.write_i64(*self);
    }

    #[inline(always)]
    fn is(&self, stored: &RuntimeValue) -> bool {
        matches!(stored, RuntimeValue::Integer(number) if number == self)
    }

    #[inline(always)]
    fn store(&self, place: &mut RuntimeValue) {
        place.set_integer(*self);
    }

    #[inline(always)]
    fn text_bytes(&self) -> usize {
        0
    }
}

impl Key for RuntimeValue {
    #[inline]
    fn hash_into(&self, hasher: &mut FxHasher) {
        match self {
            Self::Integer(number) => number.hash_into(hasher),
            Self::Text(text) => hasher.write(text.as_bytes()),
        }
    }

    #[inline]
    fn is(&self, stored: &RuntimeValue) -> bool {
        self == stored
    }

    fn store(&self, place: &mut RuntimeValue) {
        place.clone_from(self);
    }

    fn text_bytes(&self) -> usize {
        self.text().len()
    }
}

#[derive(Default)]
pub struct Slot {
    pub value: RuntimeValue,
    pub statistics: Option<Box<Statistics>>,
    /// Its position in the order of insertion.
    serial: u64,
}

/// An entry's keys and its slot.
pub type Row<'a> = (&'a [RuntimeValue], &'a Slot);

#[derive(Default)]
pub struct Table {
    pub scalar: Slot,
    /// The places of the entries in `slots`.
    places: HashTable<usize>,
    slots: Vec<Slot>,
    /// The keys of each of `slots` in turn.
    keys: Vec<RuntimeValue>,
    /// The places that deleted entries have left.
    free: Vec<usize>,
    /// The places by their serial numbers. It is filled only for an array that wraps.
    by_age: BTreeMap<u64, usize>,
    inserted: u64,
    text_bytes: usize,
}

#[inline(always)]
fn text_bytes(keys: &[impl Key]) -> usize {
    keys.iter().map(Key::text_bytes).sum()
}

#[inline(always)]
fn hash(keys: &[impl Key]) -> u64 {
    let mut hasher = FxHasher::default();
    keys.iter().for_each(|key| key.hash_into(&mut hasher));
    hasher.finish()
}

/// Returns the keys of the entry at `place`, in an array whose entries have `count` of them.
#[inline(always)]
fn keys_at(all: &[RuntimeValue], place: usize, count: usize) -> &[RuntimeValue] {
    &all[place * count..][..count]
}

#[inline(always)]
fn is_at(keys: &[impl Key], all: &[RuntimeValue], place: usize) -> bool {
    keys.iter().zip(keys_at(all, place, keys.len())).all(|(key, stored)| key.is(stored))
}

impl Slot {
    /// The value to sort by: the slot's own, or else what `extractor` reads from its statistics.
    fn rank(&self, extractor: Extractor) -> RuntimeValue {
        self.statistics.as_ref().map_or_else(|| self.value.clone(), |s| s.extract(extractor).into())
    }
}

impl Table {
    pub fn len(&self) -> usize {
        self.places.len()
    }

    #[inline(always)]
    fn find(&self, keys: &[impl Key]) -> Option<usize> {
        self.places.find(hash(keys), |&place| is_at(keys, &self.keys, place)).copied()
    }

    #[inline(always)]
    pub fn get(&self, keys: &[impl Key]) -> Option<&Slot> {
        if keys.is_empty() { Some(&self.scalar) } else { Some(&self.slots[self.find(keys)?]) }
    }

    /// Changes a slot, which is added if it is missing.
    #[inline(always)]
    pub fn update<T>(
        &mut self,
        global: &Global,
        keys: &[impl Key],
        change: impl FnOnce(&mut Slot) -> Result<T, String>,
    ) -> Result<T, String> {
        if keys.is_empty() {
            return change(&mut self.scalar);
        }
        let result;
        if let Some(place) = self.find(keys) {
            let slot = &mut self.slots[place];
            let before = slot.value.text().len();
            result = change(slot)?;
            self.text_bytes = self.text_bytes - before + slot.value.text().len();
        } else {
            // The slot is changed where it is to stay, since moving it would take as long.
            let place = self.free.last().copied().unwrap_or_else(|| self.add_place(keys.len()));
            result = change(&mut self.slots[place])?;
            self.insert(global, keys, place)?;
        }
        if self.text_bytes > limits::ARRAY_TEXT_BYTES {
            return Err(self.refuse_text(global, keys));
        }
        Ok(result)
    }

    #[cold]
    fn refuse_text(&mut self, global: &Global, keys: &[impl Key]) -> String {
        self.remove(keys);
        let max = limits::ARRAY_TEXT_BYTES >> 20;
        format!("the array `{}` holds over {max} MiB of strings", global.name)
    }

    /// Drops the oldest entry of an array that wraps, and otherwise fails.
    #[cold]
    fn make_room(&mut self, global: &Global, count: usize) -> Result<(), String> {
        let Some((_, oldest)) = self.by_age.pop_first() else {
            let Global { name, capacity, .. } = global;
            return Err(format!("the array `{name}` is full, at {capacity} entries"));
        };
        let keys = keys_at(&self.keys, oldest, count).to_vec();
        self.remove(&keys);
        Ok(())
    }

    /// Makes an entry of the last free place.
    #[inline(always)]
    fn insert(&mut self, global: &Global, keys: &[impl Key], place: usize) -> Result<(), String> {
        let count = keys.len();
        self.free.pop();
        if self.len() >= global.capacity {
            self.make_room(global, count).inspect_err(|_| self.release(place))?;
        }
        if global.wraps {
            self.by_age.insert(self.inserted, place);
        }
        let slot = &mut self.slots[place];
        slot.serial = self.inserted;
        self.inserted += 1;
        self.text_bytes += text_bytes(keys) + slot.value.text().len();
        for (stored, key) in self.keys[place * count..].iter_mut().zip(keys) {
            key.store(stored);
        }
        self.places.insert_unique(hash(keys), place, |&it| hash(keys_at(&self.keys, it, count)));
        Ok(())
    }

    /// Adds a free place.
    fn add_place(&mut self, count: usize) -> usize {
        self.keys.resize(self.keys.len() + count, RuntimeValue::default());
        self.free.push(self.slots.len());
        self.slots.push(Slot::default());
        self.slots.len() - 1
    }

    #[inline(always)]
    fn release(&mut self, place: usize) {
        let slot = &mut self.slots[place];
        slot.value.set_integer(0);
        if slot.statistics.is_some() {
            slot.statistics = None;
        }
        self.free.push(place);
    }

    #[inline(always)]
    pub fn remove(&mut self, keys: &[impl Key]) {
        let found = self.places.find_entry(hash(keys), |&place| is_at(keys, &self.keys, place));
        let Ok(entry) = found else { return };
        let place = entry.remove().0;
        let slot = &self.slots[place];
        if !self.by_age.is_empty() {
            self.by_age.remove(&slot.serial);
        }
        self.text_bytes -= text_bytes(keys) + slot.value.text().len();
        if text_bytes(keys) > 0 {
            self.keys[place * keys.len()..][..keys.len()].fill(RuntimeValue::default());
        }
        self.release(place);
    }

    /// The entries that have the keys that `slice` gives.
    pub fn matching(&self, slice: &[Option<RuntimeValue>]) -> impl Iterator<Item = Row<'_>> {
        let count = self.keys.len() / self.slots.len().max(1);
        let row = move |&place: &usize| (keys_at(&self.keys, place, count), &self.slots[place]);
        self.places.iter().map(row).filter(move |(keys, _)| {
            slice.iter().zip(*keys).all(|(wanted, key)| wanted.as_ref().is_none_or(|w| w == key))
        })
    }

    /// Ties, and all entries without `sort`, come in the order of insertion.
    pub fn sorted(&self, slice: &[Option<RuntimeValue>], sort: Option<Sort>) -> Vec<Row<'_>> {
        let rank = |(keys, slot): Row| match sort.map(|sort| sort.by) {
            None => RuntimeValue::default(),
            Some(SortBy::Key(index)) => keys[index].clone(),
            Some(SortBy::Value) => slot.rank(Extractor::Count),
            Some(SortBy::Extractor(extractor)) => slot.rank(extractor),
        };
        let is_descending = sort.is_some_and(|sort| sort.is_descending);
        let mut rows: Vec<_> = self.matching(slice).map(|row| (rank(row), row)).collect();
        rows.sort_unstable_by(|(a, (_, first)), (b, (_, second))| {
            let order = if is_descending { b.cmp(a) } else { a.cmp(b) };
            order.then(first.serial.cmp(&second.serial))
        });
        rows.into_iter().map(|(_, row)| row).collect()
    }
}
