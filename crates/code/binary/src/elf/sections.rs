//! Finding sections and reading their contents.

use super::compression::{self, MAX_SECTION_SIZE};
use super::headers::{PT_LOAD, SHT_NOBITS, SectionHeader};
use super::{Binary, c_string};
use crate::Error;
use crate::range_map::RangeMap;
use crate::task::Task;
use bytes::Bytes;
use std::ops::Range;
use std::thread;

const SHF_EXECINSTR: u64 = 0x4;
const SHF_COMPRESSED: u64 = 0x800;

/// The size in bytes below which a section is read in less time than a thread takes to start.
const MIN_SIZE_FOR_THREAD: u64 = 128 << 10;

impl SectionHeader {
    pub fn addresses(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.size)
    }
}

impl Binary {
    pub(crate) fn sections(&self) -> &[SectionHeader] {
        &self.headers.sections
    }

    fn section_name(&self, section: &SectionHeader) -> &[u8] {
        c_string(&self.headers.section_names, section.name_offset as usize).unwrap_or_default()
    }

    /// The section of this name, if it has contents here. `.debug_x` also finds `.zdebug_x`.
    pub(crate) fn section(&self, name: &str) -> Option<&SectionHeader> {
        self.sections_named(name).next()
    }

    fn sections_named<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a SectionHeader> {
        let debug_suffix = name.strip_prefix(".debug_").map(str::as_bytes);
        self.sections().iter().filter(|s| s.kind != SHT_NOBITS && s.size > 0).filter(
            move |section| {
                let found = self.section_name(section);
                found == name.as_bytes()
                    || (debug_suffix.is_some() && found.strip_prefix(b".zdebug_") == debug_suffix)
            },
        )
    }

    /// The contents of a section, decompressed.
    pub(crate) fn section_data(&self, section: &SectionHeader) -> Result<Bytes, Error> {
        if section.kind == SHT_NOBITS {
            return Ok(Bytes::new());
        }
        let name = String::from_utf8_lossy(self.section_name(section));
        let stored = self.read_file(&format!("section {name}"), section.offset, section.size)?;
        let decompressed = if section.flags & SHF_COMPRESSED != 0 {
            compression::decompress_flagged(self.fields(&stored))
        } else if name.starts_with(".zdebug_") {
            compression::decompress_zdebug(&stored)
        } else if name == ".gnu_debugdata" {
            compression::decompress_xz(&stored)
        } else {
            return Ok(stored);
        };
        decompressed
            .map(Bytes::from)
            .map_err(|cause| self.error(format_args!("cannot decompress {name}: {cause}")))
    }

    pub(crate) fn read_section(&self, name: &str) -> Result<Option<Bytes>, Error> {
        let mut all = self.sections_named(name).map(|section| self.section_data(section));
        let first = all.next().transpose()?;
        let Some(first) = first.as_ref().filter(|_| name.ends_with(".dwo")) else {
            return Ok(first);
        };
        // No linker has joined a split file's sections, of which each type unit has its own.
        let mut joined = first.to_vec();
        for more in all {
            joined.extend(more?);
            if joined.len() as u64 > MAX_SECTION_SIZE {
                return Err(self.error(format_args!("its {name} sections are too large")));
            }
        }
        Ok(Some(joined.into()))
    }

    /// Reads several sections, the large ones in parallel. An absent one is empty.
    pub(crate) fn read_sections(&self, names: &[&str]) -> Result<Vec<Bytes>, Error> {
        let read = |name| self.read_section(name).map(Option::unwrap_or_default);
        thread::scope(|scope| {
            let start = |&name| {
                let is_large = self.section(name).is_some_and(|s| s.size >= MIN_SIZE_FOR_THREAD);
                Task::start(scope, is_large, move || read(name))
            };
            let tasks: Vec<_> = names.iter().map(start).collect();
            tasks.into_iter().map(Task::finish).collect()
        })
    }

    /// Where the code is: by sections, or by segments in a file that has no sections.
    pub(crate) fn code_ranges(&self) -> RangeMap<()> {
        if self.sections().is_empty() {
            let code = self.segments(PT_LOAD).filter(|segment| segment.is_executable);
            return code
                .map(|s| (s.address..s.address.saturating_add(s.memory_size), ()))
                .collect();
        }
        let code = self.sections().iter().filter(|section| section.flags & SHF_EXECINSTR != 0);
        code.map(|section| (section.addresses(), ())).collect()
    }
}
