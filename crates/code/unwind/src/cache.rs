//! Two levels of cache: tiny rules in a direct-mapped array, and whole plans behind them.

use crate::Table;
use crate::arch::Machine;
use crate::cfi::Context;
use crate::plan::{Plan, Planner};
use crate::tiny::Tiny;
use rustc_hash::FxHashMap;
use tracewright_abi::ElfAddress;

const SLOT_BITS: u32 = 13;
const SLOTS: usize = 1 << SLOT_BITS;

/// The limit on cached plans, which then take about 10 MiB. At this many they are dropped, and made
/// again as needed.
const MAX_PLANS: usize = 28_000;

/// Identifies a site in the cache. The default matches none, as no table's id is zero.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Key {
    table_and_kind: u64,
    pc: u64,
}

/// Where a frame is executing.
#[derive(Clone, Copy)]
pub(crate) struct Site<'a> {
    pub table: &'a Table,
    pub pc: ElfAddress,
    pub is_return_address: bool,
}

impl Site<'_> {
    #[inline]
    fn key(self) -> Key {
        Key {
            table_and_kind: self.table.id() << 1 | u64::from(self.is_return_address),
            pc: self.pc.0,
        }
    }
}

impl Key {
    #[inline]
    fn slot(self) -> usize {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        let mixed = (self.pc ^ self.table_and_kind << 32).wrapping_mul(GOLDEN_RATIO);
        (mixed >> (u64::BITS - SLOT_BITS)) as usize
    }
}

pub(crate) struct Cache {
    slots: Box<[(Key, Tiny); SLOTS]>,
    plans: FxHashMap<Key, Plan>,
    /// The answers of [`Self::is_return_address`].
    return_addresses: FxHashMap<Key, Option<bool>>,
    context: Context,
}

impl Cache {
    pub fn new() -> Self {
        let slots = vec![(Key::default(), Tiny::General); SLOTS].try_into();
        let slots = slots.unwrap_or_else(|_| unreachable!("the vector has the array's length"));
        Self {
            slots,
            plans: FxHashMap::default(),
            return_addresses: FxHashMap::default(),
            context: Context::new_in(),
        }
    }

    #[inline(always)]
    pub fn tiny(&mut self, machine: &Machine, site: Site<'_>) -> Tiny {
        let key = site.key();
        let (held, tiny) = self.slots[key.slot()];
        if held == key { tiny } else { self.fill(machine, site) }
    }

    #[cold]
    fn fill(&mut self, machine: &Machine, site: Site<'_>) -> Tiny {
        let tiny = Tiny::compile(self.plan(machine, site), machine);
        self.slots[site.key().slot()] = (site.key(), tiny);
        tiny
    }

    /// Whether a function can return to `pc`. It is `None` if the code does not show that.
    pub fn is_return_address(
        &mut self,
        machine: &Machine,
        table: &Table,
        pc: ElfAddress,
    ) -> Option<bool> {
        if self.return_addresses.len() >= MAX_PLANS {
            self.return_addresses.clear();
        }
        let key = Site { table, pc, is_return_address: true }.key();
        *self.return_addresses.entry(key).or_insert_with(|| {
            Planner { machine, table, context: &mut self.context }.is_return_address(pc.0)
        })
    }

    pub fn plan(&mut self, machine: &Machine, site: Site<'_>) -> &Plan {
        if self.plans.len() >= MAX_PLANS {
            self.plans.clear();
        }
        self.plans.entry(site.key()).or_insert_with(|| {
            let mut planner = Planner { machine, table: site.table, context: &mut self.context };
            planner.plan(site.pc.0, site.is_return_address)
        })
    }
}
