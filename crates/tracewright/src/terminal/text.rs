//! Single values as text.

use std::borrow::Cow;
use tracewright_analysis::{Metric, Unit};
use tracewright_demangle::shorten;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Spells out the characters that would drive the terminal or reorder a line.
pub fn safe(text: &str) -> Cow<'_, str> {
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let spell = |c: char| if is_unsafe(c) { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(spell).collect::<String>().into()
}

/// How many columns of a terminal the text takes.
pub fn width(text: &str) -> usize {
    text.width()
}

/// Breaks text into lines of at most `room` columns, at spaces where it can. It gives at least one.
pub fn break_lines(text: &str, room: usize) -> Vec<String> {
    let mut lines = Vec::new();
    let mut rest = text;
    loop {
        let mut used = 0;
        let beyond = rest.char_indices().find(|&(at, letter)| {
            used += letter.width().unwrap_or(0);
            used > room && at > 0
        });
        let Some((end, letter)) = beyond else { break };
        let space = rest[..end + letter.len_utf8()].rfind(' ').filter(|&at| at > end / 2);
        let (line, after) = rest.split_at(space.unwrap_or(end));
        lines.push(line.to_owned());
        rest = after.trim_start_matches(' ');
    }
    if lines.is_empty() || !rest.is_empty() {
        lines.push(rest.to_owned());
    }
    lines
}

/// Fits a function's name into a width, if there is one. Only a long own name takes several lines.
pub fn fit_name(name: &str, width: Option<usize>) -> String {
    let room = width.unwrap_or(usize::MAX);
    break_lines(&shorten::fit(&[&safe(name)], room).concat(), room).join("\n")
}

/// Cuts out the middle, since the ends of a path say the most.
pub fn fit(text: &str, room: usize) -> Cow<'_, str> {
    fn take(characters: impl Iterator<Item = char>, mut room: usize) -> Vec<char> {
        let fits =
            |c: &char| room.checked_sub(c.width().unwrap_or(0)).map(|left| room = left).is_some();
        characters.take_while(fits).collect()
    }
    if width(text) <= room {
        return text.into();
    }
    let room = room.saturating_sub(1);
    let start = take(text.chars(), room - room / 3);
    let end = take(text.chars().rev(), room / 3);
    start.into_iter().chain(['…']).chain(end.into_iter().rev()).collect::<String>().into()
}

/// A time in the unit that fits it, such as "1.5 ms".
pub fn time(nanoseconds: u64) -> String {
    let scaled = |unit: f64| nanoseconds as f64 / unit;
    match nanoseconds {
        0 => "0".into(),
        1..1_000 => format!("{nanoseconds} ns"),
        1_000..1_000_000 => format!("{:.1} µs", scaled(1e3)),
        1_000_000..1_000_000_000 => format!("{:.1} ms", scaled(1e6)),
        _ => format!("{:.2} s", scaled(1e9)),
    }
}

fn sign(number: i64) -> &'static str {
    ["-", "", "+"][(number.signum() + 1) as usize]
}

/// A metric's value, such as "1.5 ms" or "1,200".
pub fn amount(value: u64, unit: Unit) -> String {
    match unit {
        Unit::Nanoseconds => time(value),
        Unit::Bytes => size(value),
        Unit::Count => count(value),
    }
}

/// A metric's value with its noun, such as "1.5 ms of sleep" or "1,200 events".
pub fn amount_of(value: u64, metric: &Metric) -> String {
    let joint = if metric.unit == Unit::Count { " " } else { " of " };
    format!("{}{joint}{}", amount(value, metric.unit), metric.noun)
}

/// A change in a metric's value, with its sign.
pub fn growth(change: i64, unit: Unit) -> String {
    format!("{}{}", sign(change), amount(change.unsigned_abs(), unit))
}

/// A change as a percentage, with its sign. It is empty if there was nothing before.
pub fn growth_share(change: i64, before: u64) -> String {
    match before {
        0 => String::new(),
        _ => {
            format!("{}{:.1}%", sign(change), 100.0 * change.unsigned_abs() as f64 / before as f64)
        }
    }
}

/// A number with commas between its thousands.
pub fn count(number: u64) -> String {
    let digits = number.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

/// A number of bytes, in the largest unit that it has one of.
pub fn size(bytes: u64) -> String {
    match bytes {
        ..0x400 => format!("{bytes} B"),
        0x400..0x10_0000 => format!("{} KiB", (bytes + 0x200) >> 10),
        0x10_0000..0x4000_0000 => format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20)),
        _ => format!("{:.2} GiB", bytes as f64 / f64::from(1 << 30)),
    }
}

/// A number with its noun, such as "1 sample" or "2,000 samples".
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// A command as it could be typed to a shell.
pub fn command_line(words: &[impl AsRef<str>]) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "-_./=:,+@%".contains(c);
    let quoted = words.iter().map(AsRef::as_ref).map(|word| match word {
        _ if !word.is_empty() && word.chars().all(is_plain) => word.to_owned(),
        _ => format!("'{}'", word.replace('\'', r"'\''")),
    });
    quoted.collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_characters_are_cut_by_their_width() {
        assert_eq!(fit("日本語のながい名前", 10), "日本語…前");
        assert_eq!(fit("abcdefghij", 7), "abcd…ij");
    }

    #[test]
    fn lines_break_at_spaces_or_else_within_a_word() {
        assert_eq!(break_lines("  one two three", 9), ["  one two", "three"]);
        assert_eq!(break_lines("日本語のな", 5), ["日本", "語の", "な"]);
        assert_eq!(break_lines("", 0), [""]);
    }

    #[test]
    fn a_change_is_shown_in_its_unit() {
        let shown = [Unit::Nanoseconds, Unit::Bytes, Unit::Count].map(|unit| growth(-2048, unit));
        assert_eq!(shown, ["-2.0 µs", "-2 KiB", "-2,048"]);
    }

    #[test]
    fn escapes_are_spelled_out() {
        assert_eq!(safe("a\x1b[2J\nb\u{9b}"), r"a\u{1b}[2J\nb\u{9b}");
    }
}
