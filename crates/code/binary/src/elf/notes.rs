//! ELF notes, and the build id among them.

use super::headers::{PT_NOTE, SHT_NOTE};
use super::{Binary, Fields};
use crate::Error;
use bytes::Bytes;
use std::fmt;
use tracewright_abi::ByteOrder;

const NT_GNU_BUILD_ID: u32 = 3;

/// Keeps opening cheap: linkers put the build id ahead of bulky notes.
const BUILD_ID_SEARCH_SIZE: u64 = 64 << 10;

/// The bytes of a GNU build id, which identifies one build of a module. It displays in hexadecimal.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct BuildId(pub Vec<u8>);

impl fmt::Display for BuildId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

pub(crate) struct Note<'a> {
    pub owner: &'a [u8],
    pub kind: u32,
    pub contents: &'a [u8],
    /// The offset of the contents from the start of the section or segment.
    pub offset: usize,
}

/// The notes of one section or segment.
pub(crate) struct NoteRun {
    pub address: u64,
    bytes: Bytes,
    order: ByteOrder,
}

impl NoteRun {
    /// The notes of one owner. They must be aligned to 4 bytes, as they stay in mold's 8-aligned
    /// segments.
    pub fn owned_by(&self, owner: &str) -> impl Iterator<Item = Note<'_>> {
        parse(&self.bytes, self.order, 4)
            .filter(move |note| note.owner.strip_suffix(b"\0") == Some(owner.as_bytes()))
    }
}

/// The notes in `bytes`, up to the first damaged one.
fn parse(bytes: &[u8], order: ByteOrder, align: usize) -> impl Iterator<Item = Note<'_>> {
    let mut fields = Fields::new(order, false, bytes);
    std::iter::from_fn(move || {
        // Zeros are padding ahead of a note with a wider alignment.
        let owner_size = std::iter::from_fn(|| fields.u32()).find(|&size| size != 0)?;
        let size = fields.u32()?;
        let kind = fields.u32()?;
        let mut padded = |size: u32| {
            let value = fields.bytes(size as usize)?;
            let position = bytes.len() - fields.remaining();
            fields.bytes((position.next_multiple_of(align) - position).min(fields.remaining()));
            Some((value, position - value.len()))
        };
        let (owner, _) = padded(owner_size)?;
        let (contents, offset) = padded(size)?;
        Some(Note { owner, kind, contents, offset })
    })
}

fn find_build_id(bytes: &[u8], order: ByteOrder, align: usize) -> Option<BuildId> {
    parse(bytes, order, align)
        .find(|note| {
            note.owner == b"GNU\0" && note.kind == NT_GNU_BUILD_ID && !note.contents.is_empty()
        })
        .map(|note| BuildId(note.contents.to_vec()))
}

/// The build id in a bare run of notes, such as `/sys/kernel/notes`.
pub fn build_id_from_notes(notes: &[u8], order: ByteOrder) -> Option<BuildId> {
    find_build_id(notes, order, 4)
}

impl Binary {
    /// The notes of the section `name`, or those of every segment if the file has no such section.
    pub(crate) fn note_runs(&self, name: &str) -> impl Iterator<Item = Result<NoteRun, Error>> {
        let section = self.section(name).map(|s| (s.address, s.offset, s.size));
        let segments = self.segments(PT_NOTE).map(|s| (s.address, s.offset, s.file_size));
        let places = section.into_iter().chain(segments.filter(move |_| section.is_none()));
        places.map(|(address, offset, size)| {
            let bytes = self.read_file("notes", offset, size)?;
            Ok(NoteRun { address, bytes, order: self.arch().byte_order() })
        })
    }

    pub(super) fn read_build_id(&self) -> Option<BuildId> {
        // Sections first: a debug file's program headers may describe the file it was split from.
        let sections = self.sections().iter().filter(|section| section.kind == SHT_NOTE);
        let segments = self.segments(PT_NOTE).map(|s| (s.offset, s.file_size, s.align));
        let order = self.arch().byte_order();
        let mut places = sections.map(|s| (s.offset, s.size, s.align)).chain(segments);
        places.find_map(|(offset, size, align)| {
            let notes = self.read_file("notes", offset, size.min(BUILD_ID_SEARCH_SIZE)).ok()?;
            // mold puts 4-aligned notes in an 8-aligned segment.
            let wide = if align == 8 { find_build_id(&notes, order, 8) } else { None };
            wide.or_else(|| find_build_id(&notes, order, 4))
        })
    }
}
