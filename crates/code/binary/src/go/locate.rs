//! Finds Go's table, and the runtime's description of its module, without symbols.

use super::{MAGIC_1_18, MAGIC_1_20, u32_at, u64_at};
use crate::Binary;
use bytes::Bytes;
use tracewright_abi::ByteOrder;

fn starts_table(bytes: &[u8]) -> bool {
    matches!(u32_at(bytes, 0), Some(MAGIC_1_18 | MAGIC_1_20))
        && matches!(bytes.get(4..8), Some([0, 0, 1 | 4, 8]))
}

/// The table's address, and its bytes with whatever follows them in its section.
pub fn table(binary: &Binary) -> Option<(u64, Bytes)> {
    let is_go = [".go.buildinfo", ".note.go.buildid"].iter().any(|it| binary.section(it).is_some());
    (is_go && binary.arch().byte_order() == ByteOrder::Little).then_some(())?;
    // A C linker merges it with other data that has to be relocated.
    [".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"].into_iter().find_map(|name| {
        let section = binary.placed_section(name).ok()??;
        let mut offsets = (0..section.data.len()).step_by(8);
        let offset = offsets.find(|&offset| starts_table(&section.data[offset..]))?;
        Some((section.address.0.checked_add(offset as u64)?, section.data.slice(offset..)))
    })
}

/// What is needed of `runtime.firstmoduledata`.
#[derive(Clone, Copy)]
pub struct Module {
    pub text: u64,
    pub function_data: Option<u64>,
}

impl Module {
    /// It starts with pointers to the table at `table`, and to its names at that offset.
    pub fn find(binary: &Binary, table: u64, names: u64, is_1_20: bool) -> Option<Self> {
        const TEXT_WORD: u64 = 22;
        let function_data_word = if is_1_20 { 40 } else { 38 };
        let pointers = binary.pointers().ok()?;
        let word = |start: u64, index: u64| pointers.at(start.checked_add(8 * index)?)?.own();
        let sections =
            [".go.module", ".noptrdata"].map(|it| binary.placed_section(it).ok().flatten());
        let stored = sections.iter().flatten().flat_map(|section| {
            let offsets = (0..section.data.len()).step_by(8);
            let offsets = offsets.filter(|&offset| u64_at(&section.data, offset) == Some(table));
            offsets.map(|offset| section.address.0.wrapping_add(offset as u64))
        });
        let relocated = pointers.with_addends().filter(|it| it.1 == table).map(|it| it.0);
        let start = stored.chain(relocated).find(|&it| word(it, 1) == table.checked_add(names))?;
        Some(Self { text: word(start, TEXT_WORD)?, function_data: word(start, function_data_word) })
    }
}
