//! Telling ARM code from Thumb code, since a sample lacks the status register.

use crate::follow::{Position, Text};

/// How many words are scored on each side of the address.
const REACH: i64 = 12;
/// About half of what a side scores when all of it looks one way.
const DECISIVE_SCORE: i64 = 45;

/// The instruction sets that the code at `address` may be in, likeliest first.
pub(super) fn interpretations(text: &Text, address: u64, is_return_address: bool) -> Vec<Position> {
    let arm = Position::at(address & !1);
    let thumb = Position { is_thumb: true, ..arm };
    if !address.is_multiple_of(4) {
        return vec![thumb];
    } else if is_return_address {
        return vec![arm];
    }
    // Near words count most, as the next function may be in the other set.
    let side = |direction: i64| -> i64 {
        let score = |step| {
            Some((REACH - step) * arm_score(text.words::<1>(arm.moved(4 * direction * step))?[0]))
        };
        (0..REACH).filter_map(score).sum()
    };
    match (side(-1), side(1)) {
        (DECISIVE_SCORE.., DECISIVE_SCORE..) => vec![arm],
        (before, after) if before.max(after) <= -DECISIVE_SCORE => vec![thumb],
        (before, after) if before + after > 0 => vec![arm, thumb],
        _ => vec![thumb, arm],
    }
}

/// Positive for a word that is likelier to be an ARM instruction than two Thumb ones.
fn arm_score(word: u32) -> i64 {
    match word.to_be_bytes() {
        [0, 0, ..] | [0xff, 0xff, ..] => 0, // padding or data
        // Arithmetic and transfers under the condition "always"; then near branches and calls.
        [0xe0..=0xe5, ..] => 3,
        [first, 0 | 0xff, ..] if first & 0x0e == 0x0a => 3,
        // Preloads and vector transfers.
        [0xf4, 0x00..=0x0f | 0x20..=0x2f, ..] | [0xf5, _, 0xf0..=0xff, _] => 1,
        // Conditional additions and block transfers, as in unrolled loops.
        [first, 0x40..=0x5f | 0x80..=0x9f, ..] if first < 0xe0 && first & 15 == 2 => 1,
        [first, 0xa0..=0xbf, ..] if first < 0x40 && first & 15 == 8 => 1,
        // Both sets use these, and conditional transfers are rare in both.
        [0xe6..=0xee, ..] => 0,
        [first, ..] if first < 0xe0 && matches!(first & 15, 2 | 4 | 5) => -1,
        _ => -2,
    }
}
