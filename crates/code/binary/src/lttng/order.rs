//! A module's constructors and destructors that run while its tracepoints are not registered.

use super::names;
use crate::elf::{RawSymbols, SymbolKind};
use crate::symbols::is_from_c_runtime;
use crate::{Binary, DebugSearch, Error, demangle};
use bytes::Bytes;
use rustc_hash::{FxHashMap, FxHashSet};

/// The functions that run while a module's tracepoints are not registered, so that their events are
/// lost. The names are demangled, and in the order of running.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LttngUntracedFunctions {
    /// The constructors that run before registration.
    pub constructors: Vec<String>,
    /// The destructors that run after the tracepoints are unregistered.
    pub destructors: Vec<String>,
}

impl Binary {
    /// Finds the constructors and destructors that cannot be traced. Both lists are empty for a
    /// stripped module, whose entries cannot be told apart.
    pub fn lttng_untraced_functions(
        &self,
        search: &DebugSearch,
    ) -> Result<LttngUntracedFunctions, Error> {
        let pointers = self.pointers()?;
        let tables = self.all_symbol_tables(search);
        let functions = tables.iter().flat_map(RawSymbols::iter);
        let functions = functions.filter(|s| s.is_in_section && s.kind == SymbolKind::Function);
        let functions: FxHashMap<_, _> = functions.map(|s| (s.value, s.name)).collect();
        let outside = |section| -> Result<_, Error> {
            let entries = pointers.in_section(section)?;
            let entries: Vec<_> = entries.iter().filter_map(|entry| functions.get(entry)).collect();
            Ok(ahead_of_registration(&entries))
        };
        // `.fini_array` runs backwards, so what is ahead there runs afterwards.
        let mut destructors = outside(".fini_array")?;
        destructors.reverse();
        Ok(LttngUntracedFunctions { constructors: outside(".init_array")?, destructors })
    }
}

fn ahead_of_registration(entries: &[&Bytes]) -> Vec<String> {
    // Each source file repeats the same entries, and only the first of a name does the work.
    let mut seen = FxHashSet::default();
    let mut ahead = Vec::new();
    let mut settled = 0;
    for entry in entries {
        let name = names::identifier(entry);
        if names::is_registration(name) {
            if seen.insert(name) {
                settled = ahead.len();
            }
        } else if !is_from_c_runtime(entry) {
            ahead.push(demangle(&String::from_utf8_lossy(entry)).into_owned());
        }
    }
    ahead.truncate(settled);
    ahead
}
