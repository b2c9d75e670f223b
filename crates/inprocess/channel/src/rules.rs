//! The rules by which the agent walks a stack, and which the recorder teaches it.
//!
//! When the agent lacks a rule, it sends a copy of the stack. The recorder unwinds that, and puts a
//! rule here for each of its frames. So the agent reads no unwind table.
//!
//! An address means something only within a *layout*: a number that a process takes afresh whenever
//! its list of modules changes. Forks share a layout, and its rules, until one of them takes another.

use crate::step::Step;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU32, AtomicU64, fence};

const SET_BITS: u32 = 13;
const WAYS: usize = 4;

/// A return address, or else the program counter at a probe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(pub u64);

impl Key {
    /// A return address has another rule than the instruction at that address.
    #[inline(always)]
    pub fn new(pc: u64, is_return_address: bool) -> Self {
        Self(pc ^ u64::from(!is_return_address) << 63)
    }
}

/// A frame as the recorder knows it. The agent passes it back unchanged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KnownFrame {
    /// Its address in the program. For a key in a stub, it is the one that this stands for.
    pub address: u64,
    /// Its id in the recording, or [`KnownFrame::HIDDEN`].
    pub id: u32,
    /// Whether the address follows a call.
    pub is_return_address: bool,
}

impl KnownFrame {
    /// The id of the agent's own frames, which no recording shows.
    pub const HIDDEN: u32 = u32::MAX;
    /// The size of the encoded words, in bytes.
    pub const SIZE: usize = 16;

    /// Returns the words in the order that a message has them.
    #[inline]
    pub fn encode(self) -> [u64; Self::SIZE / 8] {
        [self.address, u64::from(self.id) | u64::from(self.is_return_address) << 32]
    }

    /// Returns `None` if the words end too soon.
    #[inline]
    pub fn decode(words: &mut impl Iterator<Item = u64>) -> Option<Self> {
        let address = words.next()?;
        let rest = words.next()?;
        Some(Self { address, id: rest as u32, is_return_address: rest >> 32 != 0 })
    }
}

/// What a walk needs to know about one program counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rule {
    /// The frame that it stands for.
    pub frame: KnownFrame,
    /// The way to the caller, or `None` if this is the outermost frame.
    pub step: Option<Step>,
}

#[repr(C)]
struct Entry {
    /// It is 0 while the entry is empty or being written, and differs for each rule put here.
    serial: AtomicU32,
    /// The serial number of the last rule that a process has accepted here.
    accepted: AtomicU32,
    layout: AtomicU32,
    key: AtomicU64,
    step: AtomicU64,
    frame: [AtomicU64; KnownFrame::SIZE / 8],
}

/// A cache of rules, which only the recorder fills.
#[repr(C, align(64))]
pub struct Rules {
    sets: [[Entry; WAYS]; 1 << SET_BITS],
    last_layout: AtomicU32,
    last_serial: AtomicU32,
}

impl Entry {
    #[inline(always)]
    fn is_for(&self, layout: u32, key: Key) -> bool {
        self.key.load(Relaxed) == key.0 && self.layout.load(Relaxed) == layout
    }
}

impl Rules {
    /// Returns a layout that no process has had.
    pub fn new_layout(&self) -> u32 {
        self.last_layout.fetch_add(1, Relaxed).wrapping_add(1)
    }

    #[inline(always)]
    fn set_of(&self, layout: u32, key: Key) -> &[Entry; WAYS] {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        let mixed = (key.0 ^ u64::from(layout) << 32).wrapping_mul(GOLDEN_RATIO);
        &self.sets[(mixed >> (u64::BITS - SET_BITS)) as usize]
    }

    /// Looks a rule up. `accepts` is asked about its frame's address until it has agreed once.
    #[inline(always)]
    pub fn find(&self, layout: u32, key: Key, accepts: impl FnOnce(u64) -> bool) -> Option<Rule> {
        let entry = self.set_of(layout, key).iter().find(|entry| entry.is_for(layout, key))?;
        let serial = entry.serial.load(Acquire);
        let is_wanted = entry.is_for(layout, key);
        let step = Step::decode(entry.step.load(Relaxed));
        let frame = KnownFrame::decode(&mut entry.frame.iter().map(|word| word.load(Relaxed)))?;
        // This orders the loads above before the second look at the serial number.
        fence(Acquire);
        if !is_wanted || serial == 0 || entry.serial.load(Relaxed) != serial {
            return None;
        }
        if entry.accepted.load(Relaxed) != serial {
            accepts(frame.address).then_some(())?;
            entry.accepted.store(serial, Relaxed);
        }
        Some(Rule { frame, step })
    }

    /// Adds a rule in place of the oldest that shares its set, unless there is one for that key.
    pub fn insert(&self, layout: u32, key: Key, rule: Rule) {
        let set = self.set_of(layout, key);
        if set.iter().any(|entry| entry.is_for(layout, key)) {
            return;
        }
        let Some(entry) = set.iter().min_by_key(|entry| entry.serial.load(Relaxed)) else { return };
        entry.serial.store(0, Relaxed);
        // A reader that sees any store below also sees that the serial number has changed.
        fence(Release);
        entry.layout.store(layout, Relaxed);
        entry.key.store(key.0, Relaxed);
        entry.step.store(rule.step.map_or(0, Step::encode), Relaxed);
        for (place, word) in entry.frame.iter().zip(rule.frame.encode()) {
            place.store(word, Relaxed);
        }
        entry.serial.store(self.last_serial.fetch_add(1, Relaxed).wrapping_add(1), Release);
    }
}

#[cfg(test)]
mod tests {
    extern crate std;

    use super::*;
    use std::boxed::Box;

    fn empty() -> Box<Rules> {
        // SAFETY: it is all atomics, and all zeros is an empty cache.
        unsafe { Box::new_zeroed().assume_init() }
    }

    fn rule_at(address: u64) -> Rule {
        let step = Step { cfa_offset: 4, return_offset: -8, fp_offset: -16, cfa_from_fp: true };
        let frame = KnownFrame { address, id: address as u32, is_return_address: true };
        Rule { frame, step: address.is_multiple_of(2).then_some(step) }
    }

    #[test]
    fn a_rule_holds_only_for_its_layout_and_its_kind_of_address() {
        let rules = empty();
        let layout = rules.new_layout();
        rules.insert(layout, Key::new(64, true), rule_at(64));
        assert_eq!(rules.find(layout, Key::new(64, true), |_| true), Some(rule_at(64)));
        assert_eq!(rules.find(layout, Key::new(64, false), |_| true), None);
        assert_eq!(rules.find(rules.new_layout(), Key::new(64, true), |_| true), None);
    }

    #[test]
    fn a_rule_is_used_only_once_it_has_been_accepted() {
        let rules = empty();
        rules.insert(1, Key(64), rule_at(64));
        let found = [false, true, false].map(|is_accepted| rules.find(1, Key(64), |_| is_accepted));
        assert_eq!(found, [None, Some(rule_at(64)), Some(rule_at(64))]);
    }

    #[test]
    fn a_full_cache_keeps_the_newest_rules_and_never_gives_a_wrong_one() {
        const COUNT: u64 = 200_000;
        let rules = empty();
        (1..=COUNT).for_each(|pc| rules.insert(1, Key(pc), rule_at(pc)));
        for pc in 1..=COUNT {
            let found = rules.find(1, Key(pc), |_| true);
            assert!(found == Some(rule_at(pc)) || (found.is_none() && pc < COUNT - 1000), "{pc}");
        }
    }
}
