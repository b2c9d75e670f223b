//! Go's own table of functions, `pclntab`. Its runtime needs that, so stripping leaves it in.
//!
//! The formats of Go 1.18 and of 1.20 and later are read, in 64-bit little-endian programs.

mod locate;
mod values;

use crate::elf::c_string;
use crate::{Binary, Location};
use bytes::Bytes;
use std::ops::Range;
use std::sync::Arc;

const MAGIC_1_18: u32 = 0xffff_fff0;
const MAGIC_1_20: u32 = 0xffff_fff1;
/// Ends a cycle in a damaged tree of inlined calls.
const MAX_INLINED: usize = 256;

/// The offsets of the fields in a function's record.
mod field {
    pub const NAME: usize = 4;
    pub const FRAME_SIZES: usize = 16;
    pub const FILES: usize = 20;
    pub const LINES: usize = 24;
    pub const TABLE_COUNT: usize = 28;
    pub const UNIT: usize = 32;
}

/// The functions of a Go program.
pub struct GoTable {
    binary: Arc<Binary>,
    data: Bytes,
    /// The address that entries count from.
    text: u64,
    /// The address that a function's further data counts from, if it was found.
    function_data: Option<u64>,
    is_1_20: bool,
    /// Every instruction's size is a multiple of this.
    quantum: u8,
    function_count: usize,
    // Where each part starts in `data`.
    names: usize,
    units: usize,
    files: usize,
    values: usize,
    functions: usize,
}

/// One function of a [`GoTable`].
pub struct GoFunction<'a> {
    table: &'a GoTable,
    /// The addresses of its code.
    pub range: Range<u64>,
    /// Its record, and all that follows.
    record: &'a [u8],
}

fn u32_at(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

fn u64_at(bytes: &[u8], offset: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

impl GoTable {
    /// Returns `None` unless the file has such a table.
    pub fn of(binary: &Arc<Binary>) -> Option<Self> {
        let (address, data) = locate::table(binary)?;
        let header = |index: usize| usize::try_from(u64_at(&data, 8 + 8 * index)?).ok();
        let is_1_20 = u32_at(&data, 0)? == MAGIC_1_20;
        let names = header(3)?;
        let module = locate::Module::find(binary, address, names as u64, is_1_20);
        Some(Self {
            binary: binary.clone(),
            text: module.map_or(header(2)? as u64, |module| module.text),
            function_data: module.and_then(|module| module.function_data),
            is_1_20,
            quantum: *data.get(6)?,
            function_count: header(0)?.min(data.len() / 8),
            names,
            units: header(4)?,
            files: header(5)?,
            values: header(6)?,
            functions: header(7)?,
            data,
        })
    }

    /// Each function's entry and the place of its record, and then the end of the last one.
    fn index(&self) -> &[[u8; 8]] {
        let all = self.data.get(self.functions..).unwrap_or_default().as_chunks().0;
        &all[..all.len().min(self.function_count + 1)]
    }

    fn function(&self, number: usize) -> Option<GoFunction<'_>> {
        let [this, next] = self.index().get(number..)?.first_chunk()?;
        let address = |entry: &[u8; 8]| self.text.checked_add(u32_at(entry, 0)?.into());
        let record = self.data.get(self.functions..)?.get(u32_at(this, 4)? as usize..)?;
        Some(GoFunction { table: self, range: address(this)?..address(next)?, record })
    }

    /// The function that has an instruction at `address`.
    pub fn function_at(&self, address: u64) -> Option<GoFunction<'_>> {
        let offset = u32::try_from(address.checked_sub(self.text)?).ok()?;
        let started = self.index().partition_point(|entry| u32_at(entry, 0) <= Some(offset));
        // With cgo, the C code that Go's own linker has placed among them has no frame sizes.
        self.function(started.checked_sub(1)?).filter(|it| it.frame_size(address).is_some())
    }

    /// Looks a function up by its name, which takes a pass over all.
    pub fn function_named(&self, name: &str) -> Option<GoFunction<'_>> {
        let mut all = (0..self.function_count).map_while(|number| self.function(number));
        all.find(|function| function.name() == name.as_bytes())
    }

    fn text_at(&self, part: usize, offset: u32) -> Option<&[u8]> {
        c_string(self.data.get(part..)?, offset as usize)
    }
}

impl GoFunction<'_> {
    /// Its name, with its package's path.
    pub fn name(&self) -> &[u8] {
        let offset = u32_at(self.record, field::NAME);
        offset.and_then(|it| self.table.text_at(self.table.names, it)).unwrap_or_default()
    }

    /// Where the record's four bytes of identity, flags, padding and count of data start.
    fn last_fields(&self) -> usize {
        if self.table.is_1_20 { 40 } else { 36 }
    }

    fn has_flag(&self, flag: u8) -> bool {
        self.record.get(self.last_fields() + 1).is_some_and(|flags| flags & flag != 0)
    }

    /// Whether it is the first function on its stack.
    pub fn is_outermost(&self) -> bool {
        self.has_flag(1)
    }

    /// Whether it sets the stack pointer in a way that the table cannot describe.
    pub fn writes_sp(&self) -> bool {
        self.has_flag(2)
    }

    /// How far the stack pointer is at `address` below what it was at the entry.
    pub fn frame_size(&self, address: u64) -> Option<u32> {
        self.value(field::FRAME_SIZES, address)
    }

    /// Looks `address` up in the table of values whose place is in that field. Negative values are `None`.
    fn value(&self, field: usize, address: u64) -> Option<u32> {
        let table = self.table;
        let offset = u32_at(self.record, field).filter(|&offset| offset != 0)?;
        let encoded = table.data.get(table.values..)?.get(offset as usize..)?;
        let position = address.checked_sub(self.range.start)?;
        values::at(encoded, position, table.quantum)?.try_into().ok()
    }

    fn file(&self, address: u64) -> Option<Arc<str>> {
        let table = self.table;
        let index =
            u32_at(self.record, field::UNIT)?.checked_add(self.value(field::FILES, address)?)?;
        let offset = u32_at(table.data.get(table.units..)?, (index as usize).checked_mul(4)?)?;
        Some(String::from_utf8_lossy(table.text_at(table.files, offset)?).into())
    }

    /// The name of the innermost function that is inlined at `address`, and the address of its call.
    fn inlined_at(&self, address: u64) -> Option<(&[u8], u64)> {
        const INDEX_TABLE: usize = 2;
        const TREE: usize = 3;
        let table = self.table;
        let table_count = u32_at(self.record, field::TABLE_COUNT)? as usize;
        let tables = self.last_fields() + 4;
        let data_count = usize::from(*self.record.get(tables - 1)?);
        (INDEX_TABLE < table_count && TREE < data_count).then_some(())?;
        let index = self.value(tables + 4 * INDEX_TABLE, address)?;
        let tree = u32_at(self.record, table_count.checked_add(TREE)?.checked_mul(4)? + tables)?;
        let (size, name, call) = if table.is_1_20 { (16, 4, 8) } else { (20, 12, 16) };
        let start = table.function_data?.checked_add(u64::from(tree) + u64::from(index) * size)?;
        let entry = table.binary.read_loaded("an inlined call", start, size).ok()?;
        let name = table.text_at(table.names, u32_at(&entry, name)?)?;
        Some((name, self.range.start.checked_add(u32_at(&entry, call)?.into())?))
    }

    /// The functions at `address`, innermost first. The last is this one.
    pub(crate) fn locations(&self, mut address: u64) -> Vec<Location> {
        let location = |name: &[u8], address| Location {
            function: String::from_utf8_lossy(name).into(),
            file: self.file(address),
            line: self.value(field::LINES, address),
            ..Location::default()
        };
        let mut locations = Vec::new();
        while let Some((name, call)) =
            self.inlined_at(address).filter(|_| locations.len() < MAX_INLINED)
        {
            locations.push(location(name, address));
            address = call;
        }
        locations.push(location(self.name(), address));
        locations
    }
}
