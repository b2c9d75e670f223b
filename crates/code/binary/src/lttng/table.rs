//! The tracepoints that a module defines, read through its table.

use super::names;
use crate::elf::{Pointer, Pointers, RawSymbols};
use crate::{Binary, DebugSearch, Error};
use std::collections::BTreeSet;
use tracewright_sort::SharedSort;

/// An LTTng-UST tracepoint, as a module's table describes it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LttngTracepoint {
    /// The full name, `provider:event`.
    pub name: String,
    /// What a call site passes, each as a C type and a name.
    pub arguments: Vec<(String, String)>,
}

/// The LTTng-UST tracepoints and providers of one module.
#[derive(Clone, Debug, Default)]
pub struct LttngTracepoints {
    /// The tracepoints, in order of name.
    pub found: Vec<LttngTracepoint>,
    /// The providers that the module itself holds.
    pub providers: BTreeSet<String>,
    /// Whether the module registers a provider whose name has been stripped.
    pub has_unnamed_provider: bool,
}

impl LttngTracepoint {
    /// The part of the name before the colon.
    pub fn provider(&self) -> &str {
        self.name.split(':').next().unwrap_or_default()
    }
}

impl Binary {
    /// Reads the module's LTTng-UST tracepoints. The result is empty if it does not use LTTng-UST.
    pub fn lttng_tracepoints(&self, search: &DebugSearch) -> Result<LttngTracepoints, Error> {
        let mut all = LttngTracepoints::default();
        if self.lttng(search).is_none() {
            return Ok(all);
        }
        let pointers = self.pointers()?;
        for table in [names::TABLE, names::OLD_TABLE] {
            for address in pointers.in_section(table)? {
                let read = self.lttng_tracepoint(&pointers, address, table == names::OLD_TABLE);
                let corrupt = || self.error(format_args!("corrupt: an entry of {table} is bad"));
                let (tracepoint, provider) = read.ok_or_else(corrupt)?;
                if provider.own().is_some() {
                    all.providers.insert(tracepoint.provider().into());
                }
                all.found.push(tracepoint);
            }
        }
        all.found.shared_sort();
        all.found.dedup();
        let tables = self.all_symbol_tables(search);
        for symbol in tables.iter().flat_map(RawSymbols::iter).filter(|s| s.is_in_section) {
            let provider = names::provider_of(names::identifier(&symbol.name));
            all.providers.extend(provider.map(String::from));
        }
        all.has_unnamed_provider = all.providers.is_empty() && self.registers_provider();
        Ok(all)
    }

    /// The tracepoint, and its reference to its provider.
    fn lttng_tracepoint(
        &self,
        pointers: &Pointers,
        address: u64,
        is_old: bool,
    ) -> Option<(LttngTracepoint, Pointer)> {
        // Padding gives every member a whole word.
        let word = u64::from(self.arch().word_size());
        let member = |index: u64| pointers.at(address.checked_add(index * word)?);
        let text = |index| self.loaded_text(member(index)?.own()?);
        let (name, provider, signature) = match is_old {
            true => (text(0)?, member(3)?, text(4)?),
            false => (format!("{}:{}", text(1)?, text(2)?), member(5)?, text(6)?),
        };
        let words: Vec<_> = signature.split(',').map(str::trim).collect();
        let arguments = words.chunks_exact(2).map(|pair| (pair[0].into(), pair[1].into()));
        Some((LttngTracepoint { name, arguments: arguments.collect() }, provider))
    }
}
