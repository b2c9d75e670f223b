//! Symbol tables as the file states them.

use super::headers::{SHT_DYNSYM, SHT_GNU_VERSYM, SHT_SYMTAB};
use super::{Binary, Fields, c_string};
use crate::Error;
use bytes::Bytes;
use tracewright_abi::Arch;

const SHN_UNDEF: u16 = 0;
const SHN_ABS: u16 = 0xfff1;
const VERSYM_HIDDEN: u16 = 0x8000;

pub(crate) struct RawSymbols {
    pub(super) arch: Arch,
    pub(super) entries: Bytes,
    pub(super) names: Bytes,
    pub(super) versions: Bytes,
}

#[derive(Clone)]
pub(crate) struct RawSymbol {
    pub name: Bytes,
    pub value: u64,
    pub size: u64,
    pub kind: SymbolKind,
    pub binding: Binding,
    pub visibility: Visibility,
    /// `st_other`, whose high bits each architecture uses in its own way.
    pub other: u8,
    /// Whether it is Thumb code. This is set only by `as_code`.
    pub is_thumb: bool,
    /// Whether the symbol is defined in a section, and so is neither imported nor absolute.
    pub is_in_section: bool,
    /// Whether this version is kept only for old programs.
    pub is_old_version: bool,
    /// The source file that a local function was compiled from. Only `iter` fills it in.
    pub unit: Option<Bytes>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SymbolKind {
    Untyped,
    Function,
    IndirectFunction,
    /// It names the source file of the local symbols after it.
    File,
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Binding {
    Global,
    Weak,
    Local,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Visibility {
    Default,
    Protected,
    Hidden,
}

pub(super) fn entry_size(arch: Arch) -> usize {
    if arch.word_size() == 8 { 24 } else { 16 }
}

impl RawSymbols {
    pub fn iter(&self) -> impl Iterator<Item = RawSymbol> {
        let all = (0..self.entries.len() / entry_size(self.arch)).filter_map(|it| self.get(it));
        all.scan(None, |unit, symbol| {
            if symbol.kind == SymbolKind::File {
                *unit = Some(symbol.name.clone()).filter(|name| !name.is_empty());
            }
            let is_local_code =
                symbol.binding == Binding::Local && symbol.kind == SymbolKind::Function;
            Some(RawSymbol { unit: if is_local_code { unit.clone() } else { None }, ..symbol })
        })
    }

    pub fn get(&self, index: usize) -> Option<RawSymbol> {
        let entry = self.entries.get(index.checked_mul(entry_size(self.arch))?..)?;
        let mut fields = Fields::of(self.arch, entry);
        let name = c_string(&self.names, fields.u32()? as usize)?;
        let early = if fields.wide { None } else { Some((fields.word()?, fields.word()?)) };
        let info = fields.u8()?;
        let other = fields.u8()?;
        let section = fields.u16()?;
        let (value, size) = early.or_else(|| Some((fields.word()?, fields.word()?)))?;
        let version = self.versions.get(index * 2..).and_then(|v| Fields::of(self.arch, v).u16());
        Some(RawSymbol {
            name: self.names.slice_ref(name),
            value,
            is_thumb: false,
            unit: None,
            size,
            kind: match info & 0xf {
                0 => SymbolKind::Untyped,
                2 => SymbolKind::Function,
                4 => SymbolKind::File,
                10 => SymbolKind::IndirectFunction,
                _ => SymbolKind::Other,
            },
            binding: match info >> 4 {
                0 => Binding::Local,
                2 => Binding::Weak,
                _ => Binding::Global,
            },
            visibility: match other & 3 {
                0 => Visibility::Default,
                3 => Visibility::Protected,
                _ => Visibility::Hidden,
            },
            other,
            is_in_section: section != SHN_UNDEF && section != SHN_ABS,
            is_old_version: match version {
                Some(version) => version & VERSYM_HIDDEN != 0,
                // `.symtab` spells it `name@OLD`, against `name@@DEFAULT`.
                None => name.contains(&b'@') && !name.windows(2).any(|pair| pair == b"@@"),
            },
        })
    }
}

impl Binary {
    /// `.symtab`, which stripping removes.
    pub(crate) fn static_symbols(&self) -> Result<Option<RawSymbols>, Error> {
        self.symbol_section(SHT_SYMTAB)
    }

    pub(crate) fn dynamic_symbols(&self) -> Result<Option<RawSymbols>, Error> {
        let Some(mut symbols) = self.symbol_section(SHT_DYNSYM)? else {
            return self.symbols_from_dynamic_segment();
        };
        if let Some(versions) = self.sections().iter().find(|s| s.kind == SHT_GNU_VERSYM) {
            symbols.versions = self.section_data(versions)?;
        }
        Ok(Some(symbols))
    }

    fn symbol_section(&self, kind: u32) -> Result<Option<RawSymbols>, Error> {
        let Some(table) = self.sections().iter().find(|section| section.kind == kind) else {
            return Ok(None);
        };
        let names = self.sections().get(table.link as usize);
        let names = names.ok_or_else(|| self.error("corrupt: a symbol table has no names"))?;
        Ok(Some(RawSymbols {
            arch: self.arch(),
            entries: self.section_data(table)?,
            names: self.section_data(names)?,
            versions: Bytes::new(),
        }))
    }
}
