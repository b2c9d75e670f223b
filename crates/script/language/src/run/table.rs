//! The contents of a global: one slot, or an array of them.

use super::RuntimeValue;
use super::statistics::Statistics;
use crate::limits;
use crate::parse::{Extractor, Sort, SortBy};
use crate::program::Global;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::sync::Arc;

pub type Keys = Arc<[RuntimeValue]>;

#[derive(Default)]
pub struct Slot {
    pub value: RuntimeValue,
    pub statistics: Option<Box<Statistics>>,
    /// Its position in the order of insertion.
    serial: u64,
}

#[derive(Default)]
pub struct Table {
    pub scalar: Slot,
    entries: FxHashMap<Keys, Slot>,
    /// The keys by their serial numbers. It is filled only for an array that wraps.
    by_age: BTreeMap<u64, Keys>,
    inserted: u64,
    text_bytes: usize,
}

fn text_bytes(cells: &[RuntimeValue]) -> usize {
    cells.iter().map(|cell| cell.text().len()).sum()
}

impl Slot {
    /// The value to sort by: the slot's own, or else what `extractor` reads from its statistics.
    fn rank(&self, extractor: Extractor) -> RuntimeValue {
        self.statistics.as_ref().map_or_else(|| self.value.clone(), |s| s.extract(extractor).into())
    }
}

impl Table {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn get(&self, keys: &[RuntimeValue]) -> Option<&Slot> {
        if keys.is_empty() { Some(&self.scalar) } else { self.entries.get(keys) }
    }

    /// Changes a slot, which is added if it is missing.
    #[inline]
    pub fn update<T>(
        &mut self,
        global: &Global,
        keys: &[RuntimeValue],
        change: impl FnOnce(&mut Slot) -> Result<T, String>,
    ) -> Result<T, String> {
        if keys.is_empty() {
            return change(&mut self.scalar);
        }
        let result;
        if let Some(slot) = self.entries.get_mut(keys) {
            let before = slot.value.text().len();
            result = change(slot)?;
            self.text_bytes = self.text_bytes - before + slot.value.text().len();
        } else {
            let mut slot = Slot { serial: self.inserted, ..Slot::default() };
            result = change(&mut slot)?;
            self.insert(global, keys.into(), slot)?;
        }
        if self.text_bytes > limits::ARRAY_TEXT_BYTES {
            self.remove(keys);
            let max = limits::ARRAY_TEXT_BYTES >> 20;
            return Err(format!("the array `{}` holds over {max} MiB of strings", global.name));
        }
        Ok(result)
    }

    fn insert(&mut self, global: &Global, keys: Keys, slot: Slot) -> Result<(), String> {
        if self.entries.len() >= global.capacity {
            let Some((_, oldest)) = self.by_age.pop_first() else {
                let Global { name, capacity, .. } = global;
                return Err(format!("the array `{name}` is full, at {capacity} entries"));
            };
            self.remove(&oldest);
        }
        if global.wraps {
            self.by_age.insert(slot.serial, keys.clone());
        }
        self.inserted += 1;
        self.text_bytes += text_bytes(&keys) + slot.value.text().len();
        self.entries.insert(keys, slot);
        Ok(())
    }

    pub fn remove(&mut self, keys: &[RuntimeValue]) {
        if let Some(slot) = self.entries.remove(keys) {
            self.by_age.remove(&slot.serial);
            self.text_bytes -= text_bytes(keys) + slot.value.text().len();
        }
    }

    /// The entries that have the keys that `slice` gives.
    pub fn matching(&self, slice: &[Option<RuntimeValue>]) -> impl Iterator<Item = (&Keys, &Slot)> {
        self.entries.iter().filter(move |(keys, _)| {
            slice.iter().zip(&***keys).all(|(wanted, key)| wanted.as_ref().is_none_or(|w| w == key))
        })
    }

    /// Ties, and all entries without `sort`, come in the order of insertion.
    pub fn sorted(
        &self,
        slice: &[Option<RuntimeValue>],
        sort: Option<Sort>,
    ) -> Vec<(&Keys, &Slot)> {
        let rank = |keys: &Keys, slot: &Slot| match sort.map(|sort| sort.by) {
            None => RuntimeValue::default(),
            Some(SortBy::Key(index)) => keys[index].clone(),
            Some(SortBy::Value) => slot.rank(Extractor::Count),
            Some(SortBy::Extractor(extractor)) => slot.rank(extractor),
        };
        let is_descending = sort.is_some_and(|sort| sort.is_descending);
        let mut rows: Vec<_> = self.matching(slice).map(|row| (rank(row.0, row.1), row)).collect();
        rows.sort_unstable_by(|(a, (_, first)), (b, (_, second))| {
            let order = if is_descending { b.cmp(a) } else { a.cmp(b) };
            order.then(first.serial.cmp(&second.serial))
        });
        rows.into_iter().map(|(_, row)| row).collect()
    }
}
