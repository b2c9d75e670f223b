//! Pairs returns with their entries, and counts the calls whose returns never come.
//!
//! A kretprobe follows only so many calls at once, and the kernel does not report what it has missed.

use rustc_hash::FxHashMap;
use tracewright_abi::Arch;
use tracewright_script::EntryValues;

/// Frames that are nearer than this are on one stack, and not on a thread's and an interrupt's.
const SAME_STACK: u64 = 4096;

pub struct Call {
    pub site: usize,
    pub stack_pointer: u64,
    pub snapshot: Vec<u8>,
    pub values: EntryValues,
}

#[derive(Default)]
pub struct Calls {
    /// By thread, oldest first.
    open: FxHashMap<u32, Vec<Call>>,
    pub missed: u64,
}

impl Calls {
    pub fn enter(&mut self, tid: u32, call: Call) {
        let open = self.open.entry(tid).or_default();
        let before = open.len();
        // A call that is no further out than the new one is over.
        open.retain(|it| {
            it.site != call.site || call.stack_pointer.wrapping_sub(it.stack_pointer) >= SAME_STACK
        });
        self.missed += (before - open.len()) as u64;
        open.push(call);
    }

    pub fn leave(&mut self, tid: u32, site: usize, stack_pointer: u64) -> Option<Call> {
        let is_it = |call: &Call| match Arch::HOST {
            Arch::X86_64 => call.stack_pointer.wrapping_add(8) == stack_pointer,
            // The kernel does not save the stack pointer at a return.
            Arch::Arm => true,
            _ => call.stack_pointer == stack_pointer,
        };
        let open = self.open.get_mut(&tid)?;
        let call = open.remove(open.iter().rposition(|it| it.site == site && is_it(it))?);
        if open.is_empty() {
            self.open.remove(&tid);
        }
        Some(call)
    }

    pub fn end_thread(&mut self, tid: u32) {
        self.missed += self.open.remove(&tid).map_or(0, |open| open.len() as u64);
    }

    /// After a loss, a return may belong to a call whose entry is missing.
    pub fn forget(&mut self) {
        self.open.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(stack_pointer: u64) -> Call {
        Call { site: 0, stack_pointer, snapshot: Vec::new(), values: EntryValues::default() }
    }

    #[test]
    fn a_call_whose_return_never_came_is_counted() {
        let mut calls = Calls::default();
        calls.enter(1, call(0x9000));
        calls.enter(1, call(0x8f00));
        assert_eq!(calls.missed, 0, "the second is inside the first");
        calls.enter(1, call(0x8f00));
        assert_eq!(calls.missed, 1, "the third has the second's frame");
        calls.end_thread(1);
        assert_eq!(calls.missed, 3);
    }
}
