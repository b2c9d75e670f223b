//! The dynamic segment: the names in it, and symbols for files without section headers.

use super::headers::PT_DYNAMIC;
use super::symbols::{RawSymbols, entry_size};
use super::{Binary, Fields};
use crate::Error;
use bytes::Bytes;

const DT_NULL: u64 = 0;
const DT_NEEDED: u64 = 1;
const DT_HASH: u64 = 4;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_STRSZ: u64 = 10;
const DT_SONAME: u64 = 14;
const DT_RPATH: u64 = 15;
const DT_TEXTREL: u64 = 22;
const DT_RUNPATH: u64 = 29;
const DT_FLAGS: u64 = 30;
const DF_TEXTREL: u64 = 4;
const DT_GNU_HASH: u64 = 0x6fff_fef5;
const DT_VERSYM: u64 = 0x6fff_fff0;
const DT_FLAGS_1: u64 = 0x6fff_fffb;
const DF_1_PIE: u64 = 0x800_0000;

impl Binary {
    fn dynamic_entries(&self) -> Result<Vec<(u64, u64)>, Error> {
        // In a debug file the segment is listed, but its contents are gone.
        let is_split_off = !self.sections().is_empty() && self.section(".dynamic").is_none();
        let Some(segment) = self.segments(PT_DYNAMIC).next().filter(|_| !is_split_off) else {
            return Ok(Vec::new());
        };
        let bytes = self.read_file("the dynamic segment", segment.offset, segment.file_size)?;
        let mut fields = self.fields(&bytes);
        let entries = std::iter::from_fn(|| Some((fields.word()?, fields.word()?)));
        Ok(entries.take_while(|&(tag, _)| tag != DT_NULL).collect())
    }

    /// The name that programs link to a library by.
    pub fn soname(&self) -> Option<String> {
        self.dynamic_texts(DT_SONAME).pop()
    }

    /// Whether the file is a program. A library is not, even one that can be run, as the C library
    /// can.
    pub fn is_program(&self) -> bool {
        let flags = self.dynamic_entries().ok().and_then(|all| value_of(&all, DT_FLAGS_1));
        self.headers.has_fixed_addresses
            || flags.is_some_and(|flags| flags & DF_1_PIE != 0)
            || (self.interpreter().is_some() && self.soname().is_none())
    }

    /// Whether the loader writes to its code.
    pub fn has_text_relocations(&self) -> bool {
        let says_so =
            |&(tag, value)| tag == DT_TEXTREL || (tag == DT_FLAGS && value & DF_TEXTREL != 0);
        self.dynamic_entries().unwrap_or_default().iter().any(|entry: &(u64, u64)| says_so(entry))
    }

    /// The libraries that it links to, in the loader's order.
    pub fn needed(&self) -> Vec<String> {
        self.dynamic_texts(DT_NEEDED)
    }

    /// The folders that it names for its libraries, with `$ORIGIN` as written.
    pub fn run_path(&self) -> Vec<String> {
        let list = self.dynamic_texts(DT_RUNPATH).pop().or(self.dynamic_texts(DT_RPATH).pop());
        list.iter().flat_map(|list| list.split(':')).map(String::from).collect()
    }

    /// The strings of the dynamic entries with this tag. Each is read by itself, since the whole
    /// string table can take megabytes.
    fn dynamic_texts(&self, wanted: u64) -> Vec<String> {
        let entries = self.dynamic_entries().unwrap_or_default();
        let table = value_of(&entries, DT_STRTAB);
        let offsets = entries.iter().filter(|(tag, _)| *tag == wanted);
        offsets.filter_map(|(_, offset)| self.loaded_text(table?.checked_add(*offset)?)).collect()
    }

    pub(super) fn symbols_from_dynamic_segment(&self) -> Result<Option<RawSymbols>, Error> {
        let entries = self.dynamic_entries()?;
        let value = |wanted| value_of(&entries, wanted);
        let (Some(table), Some(names), Some(names_size)) =
            (value(DT_SYMTAB), value(DT_STRTAB), value(DT_STRSZ))
        else {
            return Ok(None);
        };
        // Only the hash tables tell how many symbols there are.
        let count = match (value(DT_HASH), value(DT_GNU_HASH)) {
            (Some(hash), _) => {
                let header = self.read_loaded("the symbol hash table", hash, 8)?;
                self.fields(&header[4..]).u32().map(u64::from)
            }
            (None, Some(hash)) => {
                gnu_hash_count(self.fields(&self.read_loaded_from("the symbol hash table", hash)?))
            }
            (None, None) => return Ok(None),
        };
        let count = count.ok_or_else(|| self.error("corrupt symbol hash table"))?;
        let size = count * entry_size(self.arch()) as u64;
        Ok(Some(RawSymbols {
            arch: self.arch(),
            entries: self.read_loaded("the dynamic symbols", table, size)?,
            names: self.read_loaded("the dynamic symbols' names", names, names_size)?,
            versions: match value(DT_VERSYM) {
                Some(versions) => self.read_loaded("the symbol versions", versions, count * 2)?,
                None => Bytes::new(),
            },
        }))
    }
}

fn value_of(entries: &[(u64, u64)], wanted: u64) -> Option<u64> {
    entries.iter().find(|(tag, _)| *tag == wanted).map(|entry| entry.1)
}

/// Counts the symbols through a GNU hash table. The last symbol ends the chain that starts highest.
fn gnu_hash_count(mut table: Fields) -> Option<u64> {
    let buckets = table.u32()?;
    let first_hashed = table.u32()?;
    let filter_words = table.u32()?;
    let _shift = table.u32()?;
    table.bytes((filter_words as usize).checked_mul(if table.wide { 8 } else { 4 })?)?;
    let last_chain = (0..buckets).try_fold(0, |highest, _| Some(table.u32()?.max(highest)))?;
    let Some(earlier) = last_chain.checked_sub(first_hashed) else {
        return Some(first_hashed.into());
    };
    table.bytes((earlier as usize).checked_mul(4)?)?;
    let mut count = u64::from(last_chain) + 1;
    while table.u32()? & 1 == 0 {
        count += 1;
    }
    Some(count)
}
