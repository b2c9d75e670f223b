//! Go's tables from an instruction to a value. Each is a list of changes, with how far each holds.

/// The value at `position` bytes into a function, or `None` past the table's end.
pub fn at(mut encoded: &[u8], position: u64, quantum: u8) -> Option<i32> {
    let mut value = -1_i32;
    let mut end = 0;
    loop {
        // Only the first change may be zero, which otherwise ends the table.
        let change = varint(&mut encoded).filter(|&change| change != 0 || end == 0)?;
        // The lowest bit is the sign.
        value = value.wrapping_add((change >> 1).cast_signed() ^ -(change & 1).cast_signed());
        end += u64::from(varint(&mut encoded)?) * u64::from(quantum);
        if position < end {
            return Some(value);
        }
    }
}

fn varint(bytes: &mut &[u8]) -> Option<u32> {
    let mut reader = gimli::EndianSlice::new(bytes, gimli::LittleEndian);
    let value = gimli::leb128::read::unsigned(&mut reader).ok()?;
    *bytes = reader.slice();
    value.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_change_holds_for_its_distance() {
        // 0 for 4 bytes, 200 for 10, and 0 for 1.
        let table = [2, 4, 0x90, 0x03, 10, 0x8f, 0x03, 1, 0];
        let found = [0, 3, 4, 13, 14, 15].map(|position| at(&table, position, 1));
        assert_eq!(found, [Some(0), Some(0), Some(200), Some(200), Some(0), None]);
        assert_eq!(at(&table, 15, 4), Some(0));
        assert_eq!(at(&table[..3], 4, 1), None);
    }
}
