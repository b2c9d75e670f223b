//! Which code is where in one process, at one moment.

use crate::ModuleFile;
use crate::generated::Generated;
use std::rc::Rc;
use std::sync::{Arc, LazyLock};
use tracewright_abi::{LoadBias, RuntimeAddress};
use tracewright_recording::ModuleId;
use tracewright_unwind::{Code, Table};

static SIGNAL_PAGE: LazyLock<Table> = LazyLock::new(Table::of_signal_page);

#[derive(Clone)]
pub struct Region {
    pub start: RuntimeAddress,
    pub end: RuntimeAddress,
    pub module: ModuleId,
    /// Takes a runtime address to what the module's frames hold.
    pub bias: LoadBias,
    pub file: Option<Arc<ModuleFile>>,
    /// `None` unless the code was made at run time.
    pub generated: Option<Rc<Generated>>,
    /// ARM's `[sigpage]`, which is no file.
    pub is_signal_page: bool,
}

/// Sorted and disjoint.
#[derive(Clone, Default)]
pub struct AddressSpace(Vec<Region>);

impl AddressSpace {
    /// The kernel reports no unmapping, so a new region replaces whatever it overlaps.
    pub fn insert(&mut self, region: Region) {
        let first = self.0.partition_point(|old| old.end <= region.start);
        let last = self.0.partition_point(|old| old.start < region.end);
        let covered = &self.0[first..last];
        let before = covered.first().filter(|old| old.start < region.start);
        let before = before.map(|old| Region { end: region.start, ..old.clone() });
        let after = covered.last().filter(|old| old.end > region.end);
        let after = after.map(|old| Region { start: region.end, ..old.clone() });
        self.0.splice(first..last, [before, Some(region), after].into_iter().flatten());
    }

    /// The same, but the regions that `stays` picks keep their addresses.
    pub fn insert_preserving(&mut self, region: Region, stays: impl Fn(&Region) -> bool) {
        let is_covered = |old: &&Region| old.start < region.end && old.end > region.start;
        let later = &self.0[self.0.partition_point(|old| old.end <= region.start)..];
        let covered = later.iter().take_while(is_covered);
        let kept: Vec<_> = covered.filter(|old| stays(old)).cloned().collect();
        self.insert(region);
        kept.into_iter().for_each(|old| self.insert(old));
    }

    #[inline]
    pub fn region_at(&self, address: RuntimeAddress) -> Option<&Region> {
        let index = self.0.partition_point(|region| region.end <= address);
        self.0.get(index).filter(|region| region.start <= address)
    }

    /// A module's data follows its code.
    pub fn region_with_data_at(&self, address: RuntimeAddress) -> Option<&Region> {
        let before = &self.0[..self.0.partition_point(|region| region.start <= address)];
        let (region, file) = before.iter().rev().find_map(|it| Some((it, it.file.as_ref()?)))?;
        file.binary.has_data_at(region.bias.to_elf(address)).then_some(region)
    }

    pub fn remove(&mut self, module: ModuleId, bias: LoadBias) {
        self.0.retain(|region| (region.module, region.bias) != (module, bias));
    }

    pub fn holds(&self, module: ModuleId, bias: LoadBias) -> bool {
        self.0.iter().any(|region| (region.module, region.bias) == (module, bias))
    }
}

impl tracewright_unwind::AddressSpace for AddressSpace {
    #[inline]
    fn locate(&self, address: RuntimeAddress) -> Option<Code<'_>> {
        let region = self.region_at(address)?;
        let table = region.file.as_deref().map(ModuleFile::table);
        let table = table.or_else(|| region.is_signal_page.then(|| &*SIGNAL_PAGE));
        let table = table.or_else(|| region.generated.as_ref()?.table.as_ref());
        Some(Code { table, bias: region.bias })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_address_belongs_to_the_last_region_mapped_over_it() {
        let spans: Vec<_> = (0..6).flat_map(|a| (a + 1..7).map(move |b| a..b)).collect();
        let triples = (0..spans.len().pow(3))
            .map(|n| [0, 1, 2].map(|digit| &spans[n / spans.len().pow(digit) % spans.len()]));
        for mapped in triples {
            let mut space = AddressSpace::default();
            for (module, span) in (0..).map(ModuleId).zip(mapped) {
                let start = RuntimeAddress(span.start);
                let end = RuntimeAddress(span.end);
                space.insert(Region {
                    start,
                    end,
                    module,
                    bias: LoadBias(0),
                    file: None,
                    generated: None,
                    is_signal_page: false,
                });
            }
            for address in 0..7 {
                let found = space.region_at(RuntimeAddress(address));
                let last = mapped.iter().rposition(|span| span.contains(&address));
                assert_eq!(found.map(|region| region.module.0 as usize), last, "{mapped:?}");
            }
        }
    }
}
