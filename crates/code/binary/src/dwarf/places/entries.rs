//! What the symbol tables know of functions and DWARF does not.

use crate::error::OrReport;
use crate::{Binary, DebugSearch, EntryPoint, Role};
use tracewright_abi::{Arch, ElfAddress};
use tracewright_diagnostic::Diagnostic;

pub(crate) struct Entries {
    /// The entry points, in order of address.
    all: Vec<EntryPoint>,
    arch: Arch,
}

impl Entries {
    pub(super) fn read(
        binary: &Binary,
        search: &DebugSearch,
        problems: &mut Vec<Diagnostic>,
    ) -> Self {
        let all = binary.entry_points(search).or_report(problems).unwrap_or_default();
        Self { all, arch: binary.arch() }
    }

    fn at(&self, start: u64) -> impl Iterator<Item = &EntryPoint> {
        let later = &self.all[self.all.partition_point(|it| it.start.0 < start)..];
        later.iter().take_while(move |it| it.start.0 == start)
    }

    /// The names of the function at `start`, the best known first.
    pub(super) fn names(&self, start: u64) -> impl Iterator<Item = &str> {
        self.at(start).map(|it| &*it.name)
    }

    pub(super) fn is_part(&self, start: u64) -> bool {
        self.at(start).any(|it| it.role == Role::Part)
    }

    /// Moves an address past what local callers skip, and takes the Thumb bit off it.
    pub(super) fn probe_address(&self, address: u64) -> ElfAddress {
        let address = if self.arch == Arch::Arm { address & !1 } else { address };
        let around = self.all[..self.all.partition_point(|it| it.start.0 <= address)].last();
        let entry = around.and_then(|it| it.entry.as_ref().ok());
        ElfAddress(entry.map_or(address, |entry| entry.0.max(address)))
    }
}
