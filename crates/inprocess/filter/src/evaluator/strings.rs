//! String operands and globs.

use super::{Event, cursor::Cursor};
use crate::bytecode::text;

/// Reads a `text` argument. As in LTTng, a string ends at its first zero byte, and a null one reads
/// `(null)`.
#[inline]
pub fn operand<'a, 'code: 'a>(code: &mut Cursor<'code>, event: &'a impl Event) -> Option<&'a [u8]> {
    let bytes = match code.u8()? {
        text::LITERAL => return code.counted_bytes(),
        text::FIELD => event.bytes(code.u16()?).unwrap_or(b"(null)"),
        text::PROCNAME => event.procname(),
        _ => return None,
    };
    bytes.split(|&byte| byte == 0).next()
}

/// Reads the whole pattern, also once it has failed to match.
#[inline]
pub fn matches_glob(code: &mut Cursor, text: &[u8]) -> Option<bool> {
    let stars = code.u16()?;
    let mut rest = text.strip_prefix(code.counted_bytes()?);
    for _ in 1..stars {
        let piece = code.counted_bytes()?;
        rest = rest.and_then(|rest| after_first(piece, rest));
    }
    let last = code.counted_bytes()?;
    Some(rest.is_some_and(|rest| rest.ends_with(last)))
}

/// Returns what follows the first match of `piece`. The earliest match leaves the most for the
/// later pieces, so there is no need to backtrack.
#[inline]
fn after_first<'a>(piece: &[u8], mut text: &'a [u8]) -> Option<&'a [u8]> {
    let Some(first) = piece.first() else { return Some(text) };
    loop {
        text = text.get(text.iter().position(|byte| byte == first)?..)?;
        if let Some(rest) = text.strip_prefix(piece) {
            return Some(rest);
        }
        text = text.get(1..)?;
    }
}
