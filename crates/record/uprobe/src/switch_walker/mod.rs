//! Walks a thread's user stack in the kernel, at the moment that it leaves a CPU.
//!
//! The kernel's own sample takes 64 KiB of a ring, which a program that switches all the time fills
//! within milliseconds. So a filter runs before each sample. If it has a rule for every frame, it
//! writes the frames and drops the sample. Otherwise the sample is taken, and the recorder can teach
//! the rules from that copy, as it does for the agent.

mod program;

use crate::registers;
use rustix::mm::{MapFlags, ProtFlags};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use tracewright_abi::Arch;
use tracewright_channel::rules::{Key, KnownFrame, Rule};
use tracewright_channel::step::Step;
use tracewright_kernel::bpf::{self, MapSpec, ProgramKind};
use tracewright_kernel::mmap::Mmap;
use tracewright_kernel::perf::Event;

const TABLE_BITS: u32 = 16;
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
/// A deeper stack is copied. The time that the kernel takes to verify the program grows with this.
const MAX_FRAMES: usize = 192;

/// A rule, in the one place of the table that its key can have.
#[repr(C)]
struct Row {
    /// The exclusive or of the salted key and the other words. A row that is half written fails this
    /// check, as does one for another key, so no lock is needed.
    check: AtomicU64,
    step: AtomicU64,
    frame: [AtomicU64; KnownFrame::SIZE / 8],
}

type Table = [Row; 1 << TABLE_BITS];

/// The maps that the program uses.
struct Maps {
    /// The [`Table`].
    rules: OwnedFd,
    /// Each CPU's room for the frames of one stack.
    frames: OwnedFd,
    outputs: OwnedFd,
}

/// The filter for samples at context switches, and its rules.
pub struct SwitchWalker {
    program: OwnedFd,
    table: Mmap,
    _maps: Maps,
}

impl SwitchWalker {
    /// Whether this architecture has one. On the others, the innermost frame seldom has a tiny rule.
    pub const IS_SUPPORTED: bool = matches!(registers::HOST, Some(Arch::X86_64));

    /// Loads the filter, which takes root, Linux 5.15 and a kernel with BTF. It writes each stack as
    /// [`KnownFrame`]s, innermost first, to the one of `outputs` that has its CPU's number. With
    /// `keeps_samples`, it drops no sample.
    pub fn load(outputs: &[(u32, Event)], keeps_samples: bool) -> io::Result<Self> {
        let maps = Maps {
            rules: bpf::create_map(MapSpec::MappableValue { size: size_of::<Table>() as u32 })?,
            frames: bpf::create_map(MapSpec::PerCpuValue {
                size: (MAX_FRAMES * KnownFrame::SIZE) as u32,
            })?,
            outputs: bpf::create_outputs(outputs)?,
        };
        let code = program::assemble(&maps, keeps_samples);
        let program = bpf::load_program(&code, ProgramKind::SampleFilter)?;
        let access = ProtFlags::READ | ProtFlags::WRITE;
        let table = Mmap::new(&maps.rules, 0, size_of::<Table>(), access, MapFlags::SHARED)?;
        Ok(Self { program, table: table.exclude_from_forks()?, _maps: maps })
    }

    /// Makes it the filter of an event that samples context switches.
    pub fn attach(&self, event: &Event) -> io::Result<()> {
        event.set_filter(self.program.as_fd())
    }

    fn table(&self) -> &Table {
        // SAFETY: the mapping is aligned, has that size, lasts as long as `self`, and is all atomics.
        unsafe { &*self.table.at(0) }
    }

    /// Adds a rule for one process, in place of any that shares its row.
    pub fn teach(&self, pid: u32, key: Key, rule: Rule) {
        let salted = key.0.wrapping_add(u64::from(pid).wrapping_mul(GOLDEN_RATIO));
        let index = salted.wrapping_mul(GOLDEN_RATIO) >> (u64::BITS - TABLE_BITS);
        let row = &self.table()[index as usize];
        let step = rule.step.map_or(0, Step::encode);
        let [address, identity] = rule.frame.encode();
        row.step.store(step, Relaxed);
        row.frame[0].store(address, Relaxed);
        row.frame[1].store(identity, Relaxed);
        row.check.store(salted ^ step ^ address ^ identity, Relaxed);
    }

    /// Drops every rule.
    pub fn forget(&self) {
        self.table().iter().for_each(|row| row.check.store(0, Relaxed));
    }
}
