//! The functions of a file that is not linked yet, such as a kernel module. Each of its sections
//! starts at address 0, so an address means nothing without its section.

use super::symbols::entry_size;
use super::{Binary, RawSymbols, SHT_RELA, c_string};
use crate::code::role;
use crate::symbols::{alias, as_code};
use crate::{EntryPoint, Error, Role, demangle};
use tracewright_abi::{Arch, ElfAddress, FileOffset};
use tracewright_sort::SharedSort;

const SHF_EXECINSTR: u64 = 0x4;
/// The real index is in a table of its own.
const SHN_XINDEX: usize = 0xffff;
const RELA_SIZE: usize = 24;

/// A function whose addresses count from the start of its section.
pub struct SectionEntry {
    /// The function, with its addresses relative to the section.
    pub function: EntryPoint,
    /// The section's name, such as `.text`.
    pub section: String,
    /// Where the section starts in the file.
    pub section_offset: FileOffset,
}

impl Binary {
    /// Whether the file is not linked yet, which shows in its having no segments.
    pub fn is_relocatable(&self) -> bool {
        self.headers.segments.is_empty()
    }

    /// Lists a relocatable file's functions in order of section and address. At each address the
    /// best known name comes first.
    pub fn section_entries(&self) -> Result<Vec<SectionEntry>, Error> {
        let Some(table) = self.static_symbols()? else { return Ok(Vec::new()) };
        let descriptors = self.descriptors(&table)?;
        let mut placed = Vec::new();
        for index in 0..table.entries.len() / entry_size(self.arch()) {
            let symbol = table.get(index).and_then(|symbol| as_code(symbol, self.arch()));
            let Some(symbol) = symbol.filter(|it| !matches!(role(it), Role::Cold | Role::Label))
            else {
                continue;
            };
            let own = (self.section_of(&table, index)?, symbol.value);
            let described = descriptors.binary_search_by_key(&own, |&(descriptor, _)| descriptor);
            placed.push((described.map_or(own, |found| descriptors[found].1), symbol));
        }
        placed.shared_sort_by(|a, b| a.0.cmp(&b.0).then_with(|| alias::compare(&a.1, &b.1)));
        let entries = placed.into_iter().filter_map(|((section, start), symbol)| {
            let section =
                self.sections().get(section).filter(|it| it.flags & SHF_EXECINSTR != 0)?;
            let name = c_string(&self.headers.section_names, section.name_offset as usize)?;
            let function = EntryPoint {
                name: demangle(&String::from_utf8_lossy(&symbol.name)).into_owned(),
                role: role(&symbol),
                start: ElfAddress(start),
                entry: self.entry_address(&symbol, start).map(ElfAddress),
            };
            let section_offset = FileOffset(section.offset);
            let section = String::from_utf8_lossy(name).into();
            Some(SectionEntry { function, section, section_offset })
        });
        Ok(entries.collect())
    }

    fn section_of(&self, table: &RawSymbols, symbol: usize) -> Result<usize, Error> {
        let field =
            symbol * entry_size(self.arch()) + if self.arch().word_size() == 8 { 6 } else { 14 };
        match table.entries.get(field..).and_then(|bytes| self.fields(bytes).u16()).map(usize::from)
        {
            Some(SHN_XINDEX) => Err(self.error("it has too many sections")),
            Some(section) => Ok(section),
            None => Err(self.error("corrupt: a symbol does not exist")),
        }
    }

    /// Lists each relocated word of `.opd` in order, with the place that it points to. Only PPC64's
    /// ELFv1 has such function descriptors.
    fn descriptors(&self, table: &RawSymbols) -> Result<Vec<(Place, Place)>, Error> {
        let relocations = self
            .section(".rela.opd")
            .filter(|it| self.arch() == Arch::Ppc64 && it.kind == SHT_RELA);
        let Some(relocations) = relocations else { return Ok(Vec::new()) };
        let mut found = Vec::new();
        for bytes in self.section_data(relocations)?.chunks_exact(RELA_SIZE) {
            let mut fields = self.fields(bytes);
            let [offset, info, addend] = [(); 3].map(|()| fields.word().unwrap_or(0));
            let symbol = (info >> 32) as usize;
            let Some(value) = table.get(symbol).map(|it| it.value) else { continue };
            let code = (self.section_of(table, symbol)?, value.wrapping_add(addend));
            found.push(((relocations.info as usize, offset), code));
        }
        found.shared_sort();
        Ok(found)
    }
}

/// A section's index, and an offset in it.
type Place = (usize, u64);
