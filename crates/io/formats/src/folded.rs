//! Folded stacks, as flame graph tools read them: `outer;inner count`, one stack a line.

use std::io::{self, Write};

/// Writes one stack, whose `names` start with the outermost frame. Characters that the format
/// cannot hold are replaced.
pub fn write_line<'a>(
    out: &mut impl Write,
    names: impl Iterator<Item = &'a str>,
    count: u64,
) -> io::Result<()> {
    for (index, name) in names.enumerate() {
        // The format has no escapes, and Rust's array types hold semicolons.
        let name = name.replace(';', ":").replace(char::is_control, "\u{fffd}");
        write!(out, "{}{name}", if index == 0 { "" } else { ";" })?;
    }
    writeln!(out, " {count}")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_cannot_add_a_frame_or_a_line() {
        let mut out = Vec::new();
        super::write_line(&mut out, ["a\nb", "<[u8; 4]>::f"].into_iter(), 3).unwrap();
        assert_eq!(String::from_utf8(out).unwrap(), "a\u{fffd}b;<[u8: 4]>::f 3\n");
    }
}
