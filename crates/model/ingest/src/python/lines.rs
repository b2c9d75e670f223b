//! From an instruction to its line, by a code object's table. Each version before 3.11 has its own format.

/// Returns the line of the instruction at `position`, or `None` if the table ends before that.
pub fn line_at(minor: u8, table: &[u8], first_line: u32, position: u32) -> Option<u32> {
    let change = match minor {
        ..=9 => Some(in_3_9(table, position)),
        // Its positions count instructions, of two bytes each.
        10 => in_3_10(table, position.checked_mul(2)?),
        _ => in_3_11(table, position),
    };
    // A module's first instruction is on line 0.
    Some(first_line.saturating_add_signed(change?).max(1))
}

/// Pairs of how far on the next line starts, and by how much it differs.
fn in_3_9(table: &[u8], offset: u32) -> i32 {
    let mut start = 0;
    let passed = table.as_chunks().0.iter().take_while(|&&[distance, _]| {
        start += u32::from(distance);
        start <= offset
    });
    passed.map(|&[_, change]| i32::from(change.cast_signed())).sum()
}

/// Pairs of how far a line holds, and by how much it differs.
fn in_3_10(table: &[u8], offset: u32) -> Option<i32> {
    const NO_LINE: i8 = i8::MIN;
    let mut end = 0;
    let mut line = 0;
    table.as_chunks().0.iter().find_map(|&[length, change]| {
        line += Some(change.cast_signed()).filter(|&it| it != NO_LINE).map_or(0, i32::from);
        end += u32::from(length);
        (offset < end).then_some(line)
    })
}

/// Entries whose first byte has its top bit set, a form in the next four bits, and a length in the rest.
fn in_3_11(table: &[u8], offset: u32) -> Option<i32> {
    let mut end = 0;
    let mut line = 0_i32;
    table.chunk_by(|_, next| next & 0x80 == 0).find_map(|entry| {
        line = line.wrapping_add(match entry[0] >> 3 & 15 {
            form @ 10..=12 => i32::from(form) - 10,
            13 | 14 => signed_varint(&entry[1..]),
            _ => 0,
        });
        end += 2 * (u32::from(entry[0] & 7) + 1);
        (offset < end).then_some(line)
    })
}

/// Six bits to a byte, lowest first. The seventh says that more follow, and the lowest of all is the sign.
fn signed_varint(bytes: &[u8]) -> i32 {
    let length = bytes.iter().take_while(|&byte| byte & 0x40 != 0).count() + 1;
    let digits = bytes.iter().take(length).rev();
    let value = digits.fold(0_u32, |value, byte| value << 6 | u32::from(byte & 0x3f));
    let size = (value >> 1).cast_signed();
    if value & 1 == 1 { -size } else { size }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_goes_forwards_and_back() {
        let lines = |minor, table: &[u8], positions: [u32; 4]| {
            positions.map(|position| line_at(minor, table, 100, position))
        };
        let whole = [Some(101), Some(170), Some(169), None];
        assert_eq!(lines(9, &[0, 1, 4, 69, 2, 0xff], [2, 4, 6, 8])[..3], whole[..3]);
        assert_eq!(lines(10, &[4, 1, 2, 69, 2, 0xff], [1, 2, 3, 4]), whole);
        assert_eq!(lines(11, &[0xd9, 0, 0, 0xe8, 0x4a, 2, 0xe8, 3], [2, 4, 6, 8]), whole);
    }
}
