//! Names for addresses in a module's data, and questions about its symbols.

use crate::elf::{PT_LOAD, RawSymbols, SymbolKind};
use crate::range_map::RangeMap;
use crate::{Binary, DebugSearch, Error, Symbolizer, demangle, symbols};
use bytes::Bytes;
use std::collections::BTreeMap;
use tracewright_abi::ElfAddress;

pub(crate) type DataSymbols = RangeMap<Bytes>;

impl Binary {
    /// Whether the address is in a loaded segment that is not executable.
    pub fn has_data_at(&self, ElfAddress(address): ElfAddress) -> bool {
        self.segments(PT_LOAD)
            .any(|it| !it.is_executable && address.wrapping_sub(it.address) < it.memory_size)
    }

    /// The mangled names of the dynamic symbols that the file defines.
    pub fn exported_names(&self) -> Vec<Bytes> {
        let symbols = self.dynamic_symbols().ok().flatten();
        symbols
            .iter()
            .flat_map(RawSymbols::iter)
            .filter(|it| it.is_in_section)
            .map(|it| it.name)
            .collect()
    }

    /// Whether the file imports or exports any of `names`.
    pub fn has_dynamic_symbol(&self, names: &[&str]) -> bool {
        let symbols = self.dynamic_symbols().ok().flatten();
        symbols
            .iter()
            .flat_map(RawSymbols::iter)
            .any(|it| names.iter().any(|name| it.name == *name))
    }

    /// The ELF address of an exported symbol, in the version that new programs link to.
    pub fn exported_address(&self, name: &str) -> Option<u64> {
        let symbols = self.dynamic_symbols().ok().flatten()?;
        let mut current = symbols.iter().filter(|it| it.is_in_section && !it.is_old_version);
        current.find(|it| it.name == name.as_bytes()).map(|it| it.value)
    }

    /// Whether the address is inside a symbol that is exported under one of `names`.
    pub fn is_inside_export(&self, address: ElfAddress, names: &[&str]) -> bool {
        let Ok(Some(symbols)) = self.dynamic_symbols() else { return false };
        let mut around = symbols.iter().filter(|it| address.0.wrapping_sub(it.value) < it.size);
        around.any(|it| names.iter().any(|name| it.name == name.as_bytes()))
    }

    /// The address of each symbol, of code or data, whose mangled name contains `text`, with that name demangled.
    pub fn symbols_with(&self, text: &str, search: &DebugSearch) -> Vec<(u64, String)> {
        let ignored = &mut Vec::new();
        let tables = symbols::tables(self, search.debug_file(self, ignored).as_ref(), ignored);
        let finder = memchr::memmem::Finder::new(text);
        let all = tables.iter().flat_map(RawSymbols::iter);
        let found = all.filter(|it| it.is_in_section && finder.find(&it.name).is_some());
        found.map(|it| (it.value, demangle(&String::from_utf8_lossy(&it.name)).into())).collect()
    }

    /// Up to `length` bytes that follow each `prefix` in the read-only data.
    pub fn constants_after(&self, prefix: &str, length: usize) -> Vec<Bytes> {
        let data = self.read_section(".rodata").ok().flatten().unwrap_or_default();
        let starts = memchr::memmem::find_iter(&data, prefix).map(|at| at + prefix.len());
        starts.map(|start| data.slice(start..data.len().min(start + length))).collect()
    }

    /// The words of the data that holds pointers and is constant, each with its address, and as the loader would
    /// leave it at address 0. Vtables and the GOT are among them.
    pub fn constant_words(&self) -> Result<BTreeMap<u64, u64>, Error> {
        let pointers = self.pointers()?;
        let mut words = BTreeMap::new();
        for name in [".data.rel.ro", ".got"] {
            words.extend(pointers.words_in(name)?);
        }
        if self.section(".data.rel.ro").is_none() {
            words.extend(pointers.words_in(".rodata")?);
        }
        Ok(words)
    }

    /// Whether any symbol's name contains `text`, which must not be empty.
    pub fn has_symbol_with(&self, text: &[u8]) -> bool {
        let mut tables =
            [".dynstr", ".strtab"].into_iter().filter_map(|name| self.read_section(name).ok()?);
        tables.any(|names| memchr::memmem::find(&names, text).is_some())
    }
}

impl Symbolizer {
    /// Names an address inside a global, as in `table.buckets[3].lock`, or without DWARF as in
    /// `table+0x18`. It is `None` if no symbol covers the address.
    pub fn name_data(&mut self, ElfAddress(address): ElfAddress) -> Option<String> {
        let symbols = self.data_symbols.get_or_insert_with(|| {
            let ignored = &mut Vec::new();
            let tables = symbols::tables(
                &self.binary,
                self.search.debug_file(&self.binary, ignored).as_ref(),
                ignored,
            );
            let all = tables.iter().flat_map(RawSymbols::iter);
            let data =
                all.filter(|it| it.is_in_section && it.kind == SymbolKind::Other && it.size > 0);
            RangeMap::new(
                data.map(|it| (it.value..it.value.saturating_add(it.size), it.name)).collect(),
            )
        });
        let (range, name) = symbols.find(address)?;
        let name = demangle(&String::from_utf8_lossy(name)).into_owned();
        // gcc numbers the statics of functions.
        let name = name
            .rsplit_once('.')
            .filter(|(_, it)| it.parse::<u32>().is_ok())
            .map_or(&*name, |it| it.0);
        let start = range.start;
        let offset = address - range.start;
        Some(match self.path_within(start, offset) {
            Some(path) => format!("{name}{path}"),
            None if offset == 0 => name.into(),
            None => format!("{name}+{offset:#x}"),
        })
    }
}
