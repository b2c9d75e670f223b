//! `.ARM.exidx` and `.ARM.extab`, which describe each function as it is at its calls.

use super::opcodes;
use crate::Section;
use crate::cfi::Damaged;
use crate::row::Row;
use crate::table::Damage;

const ENTRY_SIZE: usize = 8;
const CANNOT_UNWIND: u32 = 1;
const COMPACT: u32 = 1 << 31;

pub(crate) struct ExceptionIndex {
    pub index: Section,
    pub table: Option<Section>,
}

impl ExceptionIndex {
    /// The unwind row for `address`, or `None` if the index has none, as is so for most C code.
    pub fn row(&self, address: u64, damage: &Damage) -> Result<Option<Row>, Damaged> {
        let Some(entry) = self.entry_before(address) else { return Ok(None) };
        let place = entry.wrapping_add(4);
        let opcodes = match word(&self.index, place) {
            None | Some(CANNOT_UNWIND) => return Ok(None),
            Some(inline) if inline & COMPACT != 0 => read_opcodes(&self.index, place),
            Some(offset) => match &self.table {
                Some(table) => read_opcodes(table, resolve(place, offset)),
                None => return Ok(None),
            },
        };
        let row =
            opcodes.ok_or("is cut short or of an unknown kind").and_then(|it| opcodes::run(&it));
        row.map_err(|cause| {
            damage.note(format_args!("the .ARM.exidx entry for {address:#x} {cause}"));
            Damaged
        })
    }

    /// The address of the last entry whose function starts at or before `address`.
    fn entry_before(&self, address: u64) -> Option<u64> {
        let place = |number: usize| self.index.address.0.wrapping_add((number * ENTRY_SIZE) as u64);
        let mut low = 0;
        let mut high = self.index.data.len() / ENTRY_SIZE;
        while low < high {
            let middle = low.midpoint(high);
            match resolve(place(middle), word(&self.index, place(middle))?) <= address {
                true => low = middle + 1,
                false => high = middle,
            }
        }
        low.checked_sub(1).map(place)
    }
}

fn word(section: &Section, address: u64) -> Option<u32> {
    section.data[section.offset_of(address)?..].first_chunk().copied().map(u32::from_le_bytes)
}

/// Resolves a `prel31` offset, which has 31 bits and counts from its own address.
fn resolve(place: u64, offset: u32) -> u64 {
    place.wrapping_add_signed(((offset << 1) as i32 >> 1).into()) & !1
}

fn read_opcodes(section: &Section, start: u64) -> Option<Vec<u8>> {
    let bytes = |number: u64| word(section, start.wrapping_add(4 * number)).map(u32::to_be_bytes);
    let (mut opcodes, more) = match bytes(0)? {
        [0x80, opcodes @ ..] => (opcodes.to_vec(), 0..0),
        [0x81 | 0x82, count, opcodes @ ..] => (opcodes.to_vec(), 1..1 + u64::from(count)),
        [0x83..=0xff, ..] => return None,
        // After the address of a personality routine, GCC's and LLVM's data starts alike.
        _ => bytes(1).map(|[count, opcodes @ ..]| (opcodes.to_vec(), 2..2 + u64::from(count)))?,
    };
    for number in more {
        opcodes.extend(bytes(number)?);
    }
    Some(opcodes)
}
