//! Uprobes and kprobes as perf events. Each probe lasts as long as its event is open.

use super::{Attributes, Event, PMU_FOLDER, Pmu, Target};
use crate::syscall::{address, retry};
use std::ffi::CStr;
use std::io;

/// The type number that the kernel has given to a PMU, if it has that PMU.
fn pmu_type(name: &str) -> Option<u32> {
    Some(Pmu::open(PMU_FOLDER.as_ref(), name)?.kind)
}

/// The kernel's source of uprobe events.
#[derive(Clone, Copy)]
pub struct UprobePmu(u32);

impl UprobePmu {
    /// Returns `None` if the kernel has no uprobe events, or `/sys` is not mounted.
    pub fn find() -> Option<Self> {
        pmu_type("uprobe").map(Self)
    }

    /// Probes the instruction at `offset` in the file at `path`. The probe fires in every thread
    /// that shares the memory of `tid`, for as long as that thread lives. `semaphore_offset` is the
    /// file offset of a USDT semaphore, or 0 for none.
    pub fn open(
        self,
        path: &CStr,
        offset: u64,
        semaphore_offset: u64,
        tid: u32,
    ) -> io::Result<Event> {
        assert!(tid.cast_signed() > 0, "a probe is always tied to a process");
        // No flags: with `inherit`, the program's forks would look for our path in their own memory.
        let attributes = Attributes {
            kind: self.0,
            config: semaphore_offset << 32,
            config1: address(path),
            config2: offset,
            ..Attributes::default()
        };
        retry(|| Event::open(&attributes, Target::Thread(tid)))
    }
}

/// The kernel's source of kprobe events.
#[derive(Clone, Copy)]
pub struct KprobePmu(u32);

/// Where in the kernel a kprobe goes.
#[derive(Clone, Copy)]
pub enum KprobeAt<'a> {
    /// The start of the function with this name.
    Symbol(&'a CStr),
    /// The instruction at this address.
    Address(u64),
}

/// When a kprobe fires.
#[derive(Clone, Copy)]
pub enum KprobeKind {
    /// Before the probed instruction runs.
    Instruction,
    /// When the function that starts there returns: a kretprobe.
    Return,
}

impl KprobePmu {
    /// Returns `None` if the kernel has no kprobe events, or `/sys` is not mounted.
    pub fn find() -> Option<Self> {
        pmu_type("kprobe").map(Self)
    }

    /// Probes the kernel. The event names one CPU, but a BPF program on it runs on all of them.
    pub fn open(self, at: KprobeAt, kind: KprobeKind) -> io::Result<Event> {
        let config = match kind {
            KprobeKind::Instruction => 0,
            KprobeKind::Return => 1,
        };
        let mut attributes = Attributes { kind: self.0, config, ..Attributes::default() };
        match at {
            KprobeAt::Symbol(name) => attributes.config1 = address(name),
            KprobeAt::Address(address) => attributes.config2 = address,
        }
        retry(|| Event::open(&attributes, Target::Cpu(0)))
    }
}
