//! The `format` text of a kernel tracepoint, and the fields that it finds in a sample's raw bytes.

use tracewright_schema::{EventKind, EventType, Extent, Field, FieldKind, Level, Scalar, Values};

/// The kernel's own have a few dozen at most.
const MAX_FIELDS: usize = 256;

/// Where a field's bytes are.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Storage {
    /// At its offset. With a size of 0, they go on to the sample's end.
    Inline,
    /// Its own four bytes give an offset from the sample's start, and a length.
    Located,
    /// The same, with the offset counted from the end of those four bytes.
    Relative,
}

struct Member {
    field: Field,
    offset: usize,
    size: usize,
    storage: Storage,
}

/// One tracepoint's layout.
pub struct TracepointFormat {
    /// The `config` of perf events on it.
    pub id: u64,
    /// Its name, without that of its system.
    pub name: String,
    members: Vec<Member>,
}

impl TracepointFormat {
    /// Returns `None` unless the text has a name and an id.
    pub fn parse(text: &str) -> Option<Self> {
        let value = |key: &str| text.lines().find_map(|line| line.strip_prefix(key));
        let members = text.lines().filter_map(Member::parse);
        // These describe the sample, and not what happened.
        let own = members.filter(|it| !it.field.name.starts_with("common_"));
        Some(Self {
            id: value("ID: ")?.parse().ok()?,
            name: value("name: ")?.into(),
            members: own.take(MAX_FIELDS).collect(),
        })
    }

    /// A tracepoint whose fields are not known.
    pub fn without_fields(id: u64) -> Self {
        Self { id, name: String::new(), members: Vec::new() }
    }

    /// Describes its events, under a name such as `sched:sched_switch`.
    pub fn event_type(&self, name: String) -> EventType {
        let fields = self.members.iter().map(|member| member.field.clone()).collect();
        EventType {
            name,
            kind: EventKind::Event,
            level: Level::DEBUG,
            module: None,
            fields,
            result: None,
        }
    }

    /// Gives the words and the data of a sample's `Values`, or `None` if `raw` is too short.
    pub fn decode(&self, raw: &[u8]) -> Option<(Vec<u64>, Vec<u8>)> {
        let mut words = Vec::with_capacity(self.members.len());
        let mut data = Vec::new();
        for member in &self.members {
            let bytes = member.bytes(raw)?;
            let kept = match member.field.kind {
                FieldKind::Scalar(scalar) => {
                    words.push(word(bytes, matches!(scalar, Scalar::Signed(_))));
                    continue;
                }
                FieldKind::Text => bytes.split(|&byte| byte == 0).next().unwrap_or_default(),
                FieldKind::Array(element) => &bytes[..bytes.len() - bytes.len() % element.size()],
                FieldKind::Bytes => bytes,
            };
            words.push(Values::span(data.len(), kept.len(), false));
            data.extend(kept);
        }
        Some((words, data))
    }
}

/// Widens a little-endian integer of 1 to 8 bytes.
fn word(bytes: &[u8], is_signed: bool) -> u64 {
    let is_negative = is_signed && bytes.last().is_some_and(|&byte| byte >= 0x80);
    let mut all = [if is_negative { 0xff } else { 0 }; 8];
    all[..bytes.len()].copy_from_slice(bytes);
    u64::from_le_bytes(all)
}

impl Member {
    /// Reads a line such as `field:char comm[16]; offset:8; size:16; signed:0;`.
    fn parse(line: &str) -> Option<Self> {
        let part = |key: &str| line.split(';').find_map(|part| part.trim().strip_prefix(key));
        let declaration = part("field:")?;
        let offset = part("offset:")?.parse::<u16>().ok()?.into();
        let size = part("size:")?.parse::<u16>().ok()?.into();
        let (name_start, length) = match declaration.strip_suffix(']') {
            Some(rest) => rest.rsplit_once('[').map(|(start, length)| (start, Some(length)))?,
            None => (declaration, None),
        };
        let (c_type, name) = name_start.split_at(name_start.rfind([' ', '*'])? + 1);
        let storage = match c_type.split(' ').next() {
            Some("__data_loc") if size == 4 => Storage::Located,
            Some("__rel_loc") if size == 4 => Storage::Relative,
            _ => Storage::Inline,
        };
        let scalar = |size: usize| {
            let bits = matches!(size, 1 | 2 | 4 | 8).then(|| 8 * size as u8)?;
            Some(match part("signed:") {
                _ if c_type.contains('*') || name.starts_with("__probe_") => Scalar::Hex(bits),
                Some("1") => Scalar::Signed(bits),
                _ => Scalar::Unsigned(bits),
            })
        };
        let words = || c_type.split([' ', '[', ']']);
        let is_text =
            words().any(|it| it == "char") && !words().any(|it| matches!(it, "unsigned" | "*"));
        let kind = match length {
            None if storage == Storage::Inline && size > 0 => scalar(size).map(FieldKind::Scalar),
            _ if is_text => Some(FieldKind::Text),
            Some(length) => {
                let element =
                    length.parse().ok().and_then(|length| usize::checked_div(size, length));
                element.filter(|&size| size > 1).and_then(scalar).map(FieldKind::Array)
            }
            None => None,
        };
        let kind = kind.unwrap_or(FieldKind::Bytes);
        let field = Field { name: name.into(), kind, labels: Vec::new(), extent: Extent::Own };
        Some(Self { field, offset, size, storage })
    }

    fn bytes<'a>(&self, raw: &'a [u8]) -> Option<&'a [u8]> {
        let end = if self.size == 0 { raw.len() } else { self.offset + self.size };
        let own = raw.get(self.offset..end)?;
        let base = match self.storage {
            Storage::Inline => return Some(own),
            Storage::Located => 0,
            Storage::Relative => end,
        };
        let place = word(own, false) as usize;
        raw.get(base + (place & 0xffff)..)?.get(..place >> 16)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT: &str = "name: opened\nID: 7\nformat:\n\
        \tfield:int common_pid;\toffset:0;\tsize:4;\tsigned:1;\n\
        \tfield:short result;\toffset:4;\tsize:2;\tsigned:1;\n\
        \tfield:char comm[TASK_COMM_LEN];\toffset:6;\tsize:4;\tsigned:0;\n\
        \tfield:u16 ports[2];\toffset:10;\tsize:4;\tsigned:0;\n\
        \tfield:__data_loc char[] path;\toffset:14;\tsize:4;\tsigned:0;\n\
        \tfield:__rel_loc char[] note;\toffset:18;\tsize:4;\tsigned:0;\n\
        \tfield:const char * buffer;\toffset:0;\tsize:4;\tsigned:0;\n";
    const RAW: &[u8] = b"\x01\0\0\0\xfe\xffsh\0x\x50\0\x51\0\x16\0\x03\0\x03\0\x02\0/a\0b\0";

    #[test]
    fn each_kind_of_field_is_typed_and_found() {
        let format = TracepointFormat::parse(FORMAT).unwrap();
        let fields = format.event_type(String::new()).fields;
        let typed: Vec<_> = fields.iter().map(ToString::to_string).collect();
        assert_eq!(
            typed,
            ["result: i16", "comm: str", "ports: [u16]", "path: str", "note: str", "buffer: x32"]
        );
        let (words, data) = format.decode(RAW).unwrap();
        let values = Values { words: &words, data: &data };
        assert_eq!([words[0] as i64, words[5] as i64], [-2, 1]);
        let others: Vec<_> = words[1..5].iter().map(|&word| values.bytes(word).unwrap()).collect();
        assert_eq!(others, [&b"sh"[..], b"\x50\0\x51\0", b"/a", b"b"]);
    }

    #[test]
    fn a_short_sample_has_no_values() {
        let format = TracepointFormat::parse(FORMAT).unwrap();
        assert!((0..RAW.len()).all(|length| format.decode(&RAW[..length]).is_none()));
    }
}
