//! The rules by which BPF programs walk user stacks. The recorder teaches them from copies of stacks.

use crate::bpf::walk::{GOLDEN_RATIO, Row, TABLE_BITS};
use crate::registers;
use rustix::mm::{MapFlags, ProtFlags};
use std::io;
use std::os::fd::OwnedFd;
use std::sync::atomic::Ordering::Relaxed;
use tracewright_abi::Arch;
use tracewright_channel::rules::{Key, Rule};
use tracewright_channel::step::Step;
use tracewright_kernel::bpf::{self, MapSpec};
use tracewright_kernel::mmap::Mmap;

type Table = [Row; 1 << TABLE_BITS];

/// A table of rules that the kernel and the recorder share.
pub struct WalkRules {
    pub(crate) map: OwnedFd,
    table: Mmap,
}

impl WalkRules {
    /// Whether this architecture has any. On the others, the innermost frame seldom has a tiny rule.
    pub const IS_SUPPORTED: bool = matches!(registers::HOST, Some(Arch::X86_64));

    pub(crate) fn new() -> io::Result<Self> {
        let map = bpf::create_map(MapSpec::MappableValue { size: size_of::<Table>() as u32 })?;
        let access = ProtFlags::READ | ProtFlags::WRITE;
        let table = Mmap::new(&map, 0, size_of::<Table>(), access, MapFlags::SHARED)?;
        Ok(Self { map, table: table.exclude_from_forks()? })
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
