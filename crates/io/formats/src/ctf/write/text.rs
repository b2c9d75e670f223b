//! Strings, in streams and in metadata. What CTF cannot hold is spelled out as `\xNN`.

use std::fmt::Write;

/// Appends UTF-8 with no zero byte, and then the zero byte that ends it.
pub fn put(out: &mut Vec<u8>, text: impl AsRef<[u8]>) {
    let text = text.as_ref();
    if text.iter().all(|byte| (1..0x80).contains(byte)) {
        out.extend(text);
    } else {
        for chunk in text.utf8_chunks() {
            out.extend(chunk.valid().replace('\0', r"\x00").as_bytes());
            out.extend(chunk.invalid().escape_ascii());
        }
    }
    out.push(0);
}

/// A string literal for the metadata.
pub fn quoted(text: &str) -> String {
    let mut literal = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => literal.extend(c.escape_default()),
            _ if c.is_control() => _ = write!(literal, r"\\x{:02x}", c as u8),
            _ => literal.push(c),
        }
    }
    literal + "\""
}
