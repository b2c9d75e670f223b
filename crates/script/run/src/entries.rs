//! What each open call's entry had, for its return. Places are used again, so as not to allocate.

use tracewright_recording::StackId;
use tracewright_schema::Values;
use tracewright_script::EntryValues;

/// The values from a call's entry that its return's handlers need.
#[derive(Default)]
pub struct SavedEntry {
    pub words: Vec<u64>,
    pub data: Vec<u8>,
    pub stack: Option<StackId>,
    pub of_handlers: Vec<EntryValues>,
}

impl SavedEntry {
    pub fn keep(&mut self, values: Values, stack: Option<StackId>) {
        values.words.clone_into(&mut self.words);
        values.data.clone_into(&mut self.data);
        self.stack = stack;
    }
}

/// A slab of saved entries.
#[derive(Default)]
pub struct Entries {
    all: Vec<SavedEntry>,
    free: Vec<u32>,
}

impl Entries {
    /// Returns a free slot and its index. The slot still holds an earlier call's values.
    #[inline(always)]
    pub fn add(&mut self, handlers: usize) -> (u32, &mut SavedEntry) {
        let place = self.free.pop().unwrap_or_else(|| {
            self.all.push(SavedEntry::default());
            self.all.len() as u32 - 1
        });
        let saved = &mut self.all[place as usize];
        if saved.of_handlers.len() < handlers {
            saved.of_handlers.resize_with(handlers, EntryValues::default);
        }
        (place, saved)
    }

    #[inline(always)]
    pub fn at(&self, place: u32) -> &SavedEntry {
        &self.all[place as usize]
    }

    #[inline(always)]
    pub fn release(&mut self, place: u32) {
        self.free.push(place);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_released_slot_is_used_again() {
        let mut entries = Entries::default();
        let (first, _) = entries.add(1);
        let (second, _) = entries.add(1);
        assert_ne!(first, second);
        entries.release(first);
        let (third, saved) = entries.add(2);
        assert_eq!(third, first);
        assert_eq!(saved.of_handlers.len(), 2);
    }
}
