//! The stubs of a module as they grow. `tracewright_channel::hooks` lays them out.

use crate::{Capture, HookTarget, Request};
use rustc_hash::FxHashMap;
use tracewright_channel::hooks::action;
use tracewright_channel::steps::Operation;

/// An offset in the stubs, the address that the code from there on stands for, and how many bytes
/// the stub has pushed.
pub type Place = (u32, u64, u16);

#[derive(Default)]
pub struct Stubs<'a> {
    pub bytes: Vec<u8>,
    /// The offsets of distances to the module, which the agent corrects once it has placed the
    /// stubs.
    pub distances: Vec<u32>,
    /// The offsets of ELF addresses, to which the agent adds the load bias.
    pub addresses: Vec<u32>,
    /// The offsets of instructions that load their own address, which the agent fills in.
    pub own_addresses: Vec<u32>,
    pub places: Vec<Place>,
    /// For the address of each hooked system call, the offset that moved code goes to in its place.
    pub before_syscalls: FxHashMap<u64, u32>,
    captures: FxHashMap<&'a Capture, u32>,
}

impl<'a> Stubs<'a> {
    pub fn new() -> Self {
        Self { bytes: vec![0; 32], ..Self::default() }
    }

    pub fn here(&self) -> u32 {
        self.bytes.len() as u32
    }

    pub fn emit(&mut self, stands_for: u64, pushed: u16, bytes: &[u8]) {
        self.places.push((self.here(), stands_for, pushed));
        self.bytes.extend(bytes);
    }

    pub fn emit_capture(&mut self, capture: &'a Capture) {
        if capture.is_empty() || self.captures.contains_key(capture) {
            return;
        }
        self.bytes.resize(self.bytes.len().next_multiple_of(8), 0);
        self.captures.insert(capture, self.here());
        self.bytes.extend(capture.header());
        for step in capture.steps() {
            self.addresses
                .extend((step.operation == Operation::Bias).then_some(self.bytes.len() as u32));
            self.bytes.extend(step.bytes());
        }
    }

    /// Emits a request's label, which must come after its capture. Returns the offset in the stubs
    /// of the pointer to the hook to call.
    pub fn emit_label(&mut self, request: &Request) -> u32 {
        let capture = self.captures.get(request.capture).map_or(0, |at| self.here() - at);
        self.bytes.extend([request.label, capture].map(u32::to_ne_bytes).concat());
        match request.aim {
            HookTarget::Calls(_) if request.label & action::OPERATION != 0 => 16,
            HookTarget::Calls(_) => 0,
            _ => 8,
        }
    }
}
