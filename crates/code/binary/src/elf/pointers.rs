//! Pointers in a file's data, as the loader would leave them with nothing else loaded.

use super::Binary;
use super::headers::{SHT_PROGBITS, SHT_REL, SHT_RELA, SHT_RELR, SectionHeader};
use super::symbols::{RawSymbol, RawSymbols};
use crate::Error;
use tracewright_sort::SharedSort;

pub(crate) struct Pointers<'a> {
    binary: &'a Binary,
    symbols: Option<RawSymbols>,
    /// The relocations in order of address. Packed relative ones are left out, since their targets
    /// are stored in place.
    relocations: Vec<Relocation>,
}

struct Relocation {
    address: u64,
    symbol: usize,
    /// The addend, or `None` where it is stored in place.
    addend: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pointer {
    Null,
    Own(u64),
    Imported,
}

impl Pointer {
    pub fn own(self) -> Option<u64> {
        if let Self::Own(address) = self { Some(address) } else { None }
    }
}

impl Binary {
    /// Finds the words in the file's data that look like addresses in its code. Some may be mere
    /// numbers. The list is empty unless the file has fixed addresses or packed relocations, since
    /// otherwise [`Self::relocated_pointers`] shows them all.
    pub fn code_addresses_in_data(&self) -> Result<Vec<u64>, Error> {
        const WRITABLE: u64 = 1;
        const EXECUTABLE: u64 = 4;
        let is_fixed = self.headers.has_fixed_addresses;
        if !is_fixed && self.sections().iter().all(|section| section.kind != SHT_RELR) {
            return Ok(Vec::new());
        }
        // The loader relocates only what it can write to.
        let may_hold_them = |section: &&SectionHeader| {
            let is_data = section.kind == SHT_PROGBITS && section.flags & EXECUTABLE == 0;
            is_data && section.address != 0 && (is_fixed || section.flags & WRITABLE != 0)
        };
        let size = usize::from(self.arch().word_size());
        let code = self.code_extent();
        let mut found = Vec::new();
        for section in self.sections().iter().filter(may_hold_them) {
            let data = self.section_data(section)?;
            let aligned = data.get((section.address as usize).wrapping_neg() % size..);
            let words = aligned.unwrap_or_default().chunks_exact(size);
            let words = words.filter_map(|word| self.fields(word).word());
            found.extend(words.filter(|word| code.contains(word)));
        }
        Ok(found)
    }

    pub(crate) fn pointers(&self) -> Result<Pointers<'_>, Error> {
        let word = usize::from(self.arch().word_size());
        let symbol_shift = if word == 8 { 32 } else { 8 };
        let mut relocations = Vec::new();
        let is_table = |s: &&SectionHeader| matches!(s.kind, SHT_REL | SHT_RELA) && s.address != 0;
        for table in self.sections().iter().filter(is_table) {
            let entry_size = word * if table.kind == SHT_RELA { 3 } else { 2 };
            let parse = |entry: &[u8]| {
                let mut fields = self.fields(entry);
                let address = fields.word()?;
                let info = fields.word()?;
                let addend = fields.word();
                Some(Relocation { address, symbol: (info >> symbol_shift) as usize, addend })
            };
            let entries = self.section_data(table)?;
            relocations.extend(entries.chunks_exact(entry_size).filter_map(parse));
        }
        relocations.shared_sort_by_key(|relocation| relocation.address);
        Ok(Pointers { binary: self, symbols: self.dynamic_symbols()?, relocations })
    }
}

impl Pointers<'_> {
    pub fn at(&self, address: u64) -> Option<Pointer> {
        let size = self.binary.arch().word_size().into();
        let stored = self.binary.read_loaded("a pointer", address, size).ok()?;
        self.relocate(address, self.binary.fields(&stored).word()?)
    }

    /// The entries of a section that is an array of pointers, if they point into this file.
    pub fn in_section(&self, name: &str) -> Result<Vec<u64>, Error> {
        Ok(self.words_in(name)?.into_iter().map(|(_, word)| word).collect())
    }

    /// Each word of a section that is not 0 or an import's address, with its own address.
    pub fn words_in(&self, name: &str) -> Result<Vec<(u64, u64)>, Error> {
        let Some(section) = self.binary.placed_section(name)? else { return Ok(Vec::new()) };
        let size = self.binary.arch().word_size().into();
        let entries = section.data.chunks_exact(size).enumerate().filter_map(|(index, entry)| {
            let address = section.address.0.wrapping_add((index * size) as u64);
            Some((address, self.relocate(address, self.binary.fields(entry).word()?)?.own()?))
        });
        Ok(entries.collect())
    }

    /// The address and the target of each pointer that has an explicit addend and points into this
    /// file.
    pub fn with_addends(&self) -> impl Iterator<Item = (u64, u64)> {
        let whole = self.relocations.iter().filter(|relocation| relocation.addend.is_some());
        whole.filter_map(|it| Some((it.address, self.relocate(it.address, 0)?.own()?)))
    }

    /// The symbols that the loader looks up for this file, in other modules too.
    pub fn looked_up(&self) -> impl Iterator<Item = RawSymbol> {
        let named = self.relocations.iter().filter(|relocation| relocation.symbol != 0);
        named.filter_map(|relocation| self.symbols.as_ref()?.get(relocation.symbol))
    }

    fn relocate(&self, address: u64, stored: u64) -> Option<Pointer> {
        let Ok(index) = self.relocations.binary_search_by_key(&address, |found| found.address)
        else {
            return Some(if stored == 0 { Pointer::Null } else { Pointer::Own(stored) });
        };
        let Relocation { symbol, addend, .. } = self.relocations[index];
        let addend = addend.unwrap_or(stored);
        if symbol == 0 {
            return Some(Pointer::Own(addend));
        }
        let symbol = self.symbols.as_ref()?.get(symbol)?;
        let own = Pointer::Own(symbol.value.wrapping_add(addend));
        Some(if symbol.is_in_section { own } else { Pointer::Imported })
    }
}
