//! Gets the metadata's text, which LTTng splits into packets.

use crate::whole_file::read_at_most;
use std::fs::File;
use std::path::Path;

const MAX_FILE_BYTES: u64 = 256 << 20;
const PACKET_MAGIC: u32 = 0x75d1_1d57;
const HEADER_SIZE: usize = 37;
/// The header of CTF 2 goes on with three reserved bytes, and its own size in bits.
const CTF_2_HEADER_SIZE: usize = 44;

/// Returns as much of the text as can be read, and the reason if that is not all of it.
pub fn load(path: &Path) -> (Vec<u8>, Option<String>) {
    let bytes = match File::open(path).and_then(|file| read_at_most(MAX_FILE_BYTES, &[], file)) {
        Err(cause) => return (Vec::new(), Some(cause.to_string())),
        Ok(None) => return (Vec::new(), Some(format!("it is over {} MiB", MAX_FILE_BYTES >> 20))),
        Ok(Some(bytes)) => bytes,
    };
    let number: fn([u8; 4]) -> u32 = match bytes.first_chunk::<4>() {
        Some(&magic) if magic == PACKET_MAGIC.to_le_bytes() => u32::from_le_bytes,
        Some(&magic) if magic == PACKET_MAGIC.to_be_bytes() => u32::from_be_bytes,
        _ => return (bytes, None),
    };
    let mut text = Vec::new();
    let mut offset = 0;
    while offset < bytes.len() {
        match unpack(&bytes[offset..], number, &mut text) {
            Ok(size) => offset += size,
            Err(cause) => return (text, Some(format!("at byte {offset}, {cause}"))),
        }
    }
    (text, None)
}

/// Appends the first packet's text, and gives the packet's size.
fn unpack(
    rest: &[u8],
    number: fn([u8; 4]) -> u32,
    text: &mut Vec<u8>,
) -> Result<usize, &'static str> {
    const CUT: &str = "a packet is cut short";
    let header = rest.first_chunk::<HEADER_SIZE>().ok_or(CUT)?;
    let word = |index: usize| number(header.as_chunks().0[index]);
    let content_size = word(6) as usize / 8;
    let packet_size = word(7) as usize / 8;
    let [.., compression, encryption, _checksum, major, _minor] = *header;
    // LTTng gives its CTF 2 the shorter header, whatever version that states.
    let stated = rest.get(..CTF_2_HEADER_SIZE).and_then(<[u8]>::last_chunk).map(|it| number(*it));
    let is_long = major == 2 && stated == Some(8 * CTF_2_HEADER_SIZE as u32);
    let header_size = if is_long { CTF_2_HEADER_SIZE } else { HEADER_SIZE };
    if word(0) != PACKET_MAGIC || !(header_size..=packet_size).contains(&content_size) {
        return Err("a packet's header is damaged");
    } else if compression != 0 || encryption != 0 {
        return Err("a packet is compressed or encrypted");
    }
    text.extend(&rest[header_size..content_size.min(rest.len())]);
    if content_size > rest.len() { Err(CUT) } else { Ok(packet_size) }
}
