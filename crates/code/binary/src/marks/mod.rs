//! USDT probes, which `<sys/sdt.h>` and its like describe in notes.

mod argument;
mod arm;
mod notes;
mod ppc64;
mod x86_64;

use crate::elf::RawSymbols;
use crate::{Binary, DebugSearch, ValuePlan, symbols};
use bytes::Bytes;
use rustc_hash::FxHashMap;
use std::cell::LazyCell;
use tracewright_abi::ElfAddress;
use tracewright_diagnostic::Diagnostic;

/// A USDT probe, which SystemTap's probe points call a mark.
#[derive(Clone, Debug, PartialEq)]
pub struct Mark {
    /// The provider's name, such as `libc`.
    pub provider: String,
    /// The probe's name within its provider.
    pub name: String,
    /// The address of the probe's `nop`.
    pub address: ElfAddress,
    /// The address of a 16-bit counter, if the probe has one. While it is 0, the program may skip
    /// the probe.
    pub semaphore: Option<ElfAddress>,
    /// How to read each argument, as a [`ValuePlan::Number`] or a [`ValuePlan::Unknown`].
    pub arguments: Vec<ValuePlan>,
    /// Whether it belongs to one of the file's [`Binary::tracepoints`].
    pub is_own: bool,
}

impl Binary {
    /// Lists the file's USDT probes in order of provider, name and address, with warnings about
    /// notes that cannot be read.
    pub fn marks(&self) -> (Vec<Mark>, Vec<Diagnostic>) {
        let mut problems = Vec::new();
        let own = self.tracepoint_semaphores();
        let addresses = LazyCell::new(|| self.addresses_by_name());
        let symbol = |name: &str| match addresses.get(name.as_bytes()) {
            Some(Some(address)) => Ok(*address),
            Some(None) => Err(format!("several symbols are named `{name}`")),
            None => Err(format!("the symbol tables do not have `{name}`")),
        };
        let marks = self.mark_notes(&mut problems).into_iter().map(|note| Mark {
            arguments: argument::read_all(&note.arguments, self.arch(), &symbol),
            is_own: note.semaphore.is_some_and(|semaphore| own.contains(&semaphore)),
            provider: note.provider,
            name: note.name,
            address: note.address,
            semaphore: note.semaphore,
        });
        (marks.collect(), problems)
    }

    /// The address of each symbol, or `None` for a name that the statics of several source files
    /// share.
    fn addresses_by_name(&self) -> FxHashMap<Bytes, Option<u64>> {
        let ignored = &mut Vec::new();
        let debug_file = DebugSearch::default().debug_file(self, ignored);
        let tables = symbols::tables(self, debug_file.as_ref(), ignored);
        let mut addresses = FxHashMap::default();
        for symbol in tables.iter().flat_map(RawSymbols::iter).filter(|it| it.is_in_section) {
            let known = addresses.entry(symbol.name).or_insert(Some(symbol.value));
            *known = known.filter(|&address| address == symbol.value);
        }
        addresses
    }
}
