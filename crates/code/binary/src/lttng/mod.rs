//! What LTTng-UST's headers compile into a module.

mod names;
mod order;
mod sharing;
mod table;

pub use order::LttngUntracedFunctions;
pub use sharing::LttngSharing;
pub use table::{LttngTracepoint, LttngTracepoints};

use crate::elf::RawSymbols;
use crate::{Binary, DebugSearch, symbols};
use tracewright_abi::ElfAddress;
use tracewright_sort::SharedSort;

/// What the agent needs to know to take over a module's LTTng-UST tracepoints.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LttngModule {
    /// The module's array of pointers to tracepoints and its number of entries, or `None` if it has
    /// no such array.
    pub table: Option<(ElfAddress, u64)>,
    /// The `.init_array` entries that open the library, then those that register the table.
    pub constructors: Vec<ElfAddress>,
    /// The descriptors of its providers.
    pub providers: Vec<ElfAddress>,
    /// Whether it imports the functions behind `tracef` or `tracelog`.
    pub uses_text_events: bool,
    /// Whether it has a table or registers a provider, but the symbols for that cannot be found.
    pub is_stripped: bool,
    /// Whether it was built with LTTng-UST before 2.13. Nothing else is filled in for such a
    /// module, since its layouts differ.
    pub is_before_2_13: bool,
}

impl Binary {
    /// Finds LTTng-UST's structures in the module. It returns `None`, and quickly, for a module
    /// that has no table and does not link to LTTng-UST. What cannot be read counts as absent.
    pub fn lttng(&self, search: &DebugSearch) -> Option<LttngModule> {
        let word = u64::from(self.arch().word_size());
        let table = self.section(names::TABLE).map(|s| (ElfAddress(s.address), s.size / word));
        if table.is_none() {
            if self.section(names::OLD_TABLE).is_some() {
                return Some(LttngModule { is_before_2_13: true, ..LttngModule::default() });
            } else if !self.needed().iter().any(|name| name.starts_with(names::LIBRARIES)) {
                return None;
            }
        }

        let mut openers = Vec::new();
        let mut registrars = Vec::new();
        let mut providers = Vec::new();
        let tables = self.all_symbol_tables(search);
        for symbol in tables.iter().flat_map(RawSymbols::iter).filter(|s| s.is_in_section) {
            match names::identifier(&symbol.name) {
                names::OPENER => openers.push(symbol.value),
                names::REGISTRAR => registrars.push(symbol.value),
                name if name.starts_with(names::DESCRIPTOR) => providers.push(symbol.value),
                _ => {}
            }
        }
        let is_stripped = (table.is_some() && registrars.is_empty())
            || (providers.is_empty() && self.registers_provider());
        let entries = self.pointers().and_then(|pointers| pointers.in_section(".init_array"));
        let entries = entries.unwrap_or_default();
        let constructors = [openers, registrars].into_iter().flat_map(|mut functions| {
            functions.retain(|function| entries.contains(function));
            distinct(functions)
        });
        Some(LttngModule {
            table,
            constructors: constructors.collect(),
            providers: distinct(providers),
            uses_text_events: self.imports_any(names::is_text_function),
            is_stripped,
            is_before_2_13: false,
        })
    }

    fn all_symbol_tables(&self, search: &DebugSearch) -> Vec<RawSymbols> {
        let ignored = &mut Vec::new();
        symbols::tables(self, search.debug_file(self, ignored).as_ref(), ignored)
    }

    fn registers_provider(&self) -> bool {
        self.imports_any(|name| name == names::REGISTER_PROVIDER)
    }

    fn imports_any(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        self.dynamic_symbols().ok().flatten().is_some_and(|symbols| {
            symbols.iter().any(|s| !s.is_in_section && is_wanted(names::identifier(&s.name)))
        })
    }
}

fn distinct(mut addresses: Vec<u64>) -> Vec<ElfAddress> {
    addresses.shared_sort();
    addresses.dedup();
    addresses.into_iter().map(ElfAddress).collect()
}
