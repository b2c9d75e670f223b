//! Symbols that LTTng-UST needs to be private to a module, where they are not.

use super::names;
use crate::elf::{Binding, RawSymbol, RawSymbols, Visibility};
use crate::{Binary, Error};
use std::collections::BTreeSet;

/// The symbols of LTTng-UST's that a module shares with others, although each needs its own.
#[derive(Clone, Debug, Default)]
pub struct LttngSharing {
    /// The names that the module exports, so that other modules may bind to them.
    pub exported: BTreeSet<String>,
    /// The names for which the module uses the first definition that the loader finds.
    pub looked_up: BTreeSet<String>,
}

impl Binary {
    /// Finds the symbols of LTTng-UST's that should be private to this module, but are not.
    pub fn lttng_sharing(&self) -> Result<LttngSharing, Error> {
        let table = self.dynamic_symbols()?;
        let global = table.iter().flat_map(RawSymbols::iter).filter(|symbol| {
            symbol.binding != Binding::Local && symbol.visibility != Visibility::Hidden
        });
        let shared: Vec<_> = global.filter(|symbol| private_name(symbol).is_some()).collect();
        if shared.is_empty() {
            return Ok(LttngSharing::default());
        }
        let pointers = self.pointers()?;
        let looked_up = pointers.looked_up().filter(|symbol| {
            symbol.binding != Binding::Local && symbol.visibility == Visibility::Default
        });
        Ok(LttngSharing {
            exported: shared.iter().filter(|s| s.is_in_section).filter_map(private_name).collect(),
            looked_up: looked_up.filter_map(|symbol| private_name(&symbol)).collect(),
        })
    }
}

fn private_name(symbol: &RawSymbol) -> Option<String> {
    let name = names::identifier(&symbol.name);
    (names::is_table_bound(name) || names::is_bookkeeping(name)).then(|| name.into())
}
