//! The stacks that the kernel's walks have given before. A server sleeps and wakes others at the same few,
//! a hundred thousand times a second, so one look-up stands in for those of all their frames.

use crate::address_space::AddressSpace;
use crate::processes::Process;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;
use std::rc::{Rc, Weak};
use tracewright_channel::rules::KnownFrame;
use tracewright_recording::StackId;

/// At this many, all are forgotten.
const MOST_STACKS: usize = 4096;

struct Walked {
    frames: Box<[KnownFrame]>,
    /// The mappings that the frames were checked against. Any change to them makes a new value.
    space: Weak<AddressSpace>,
    stack: StackId,
}

/// They are kept by the hash of the pid and the frames.
#[derive(Default)]
pub struct WalkedStacks(FxHashMap<u64, Walked>);

fn key_of(process: &Process, frames: &[KnownFrame]) -> u64 {
    FxBuildHasher.hash_one((process.pid, frames))
}

impl WalkedStacks {
    /// The stack that these frames have given, if the process's mappings are the same as then.
    pub fn get(&self, process: &Process, frames: &[KnownFrame]) -> Option<StackId> {
        let known = self.0.get(&key_of(process, frames))?;
        let is_same =
            known.space.as_ptr() == Rc::as_ptr(&process.space) && *known.frames == *frames;
        is_same.then_some(known.stack)
    }

    pub fn insert(&mut self, process: &Process, frames: &[KnownFrame], stack: StackId) {
        if self.0.len() >= MOST_STACKS {
            self.0.clear();
        }
        let walked = Walked { frames: frames.into(), space: Rc::downgrade(&process.space), stack };
        self.0.insert(key_of(process, frames), walked);
    }
}
