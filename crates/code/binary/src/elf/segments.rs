//! The file as the loader sees it.

use super::headers::{PT_INTERP, PT_LOAD, Segment};
use super::{Binary, c_string};
use crate::{Error, Section};
use bytes::Bytes;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use tracewright_abi::{ElfAddress, FileOffset, LoadBias, RuntimeAddress};

/// The page size of the machine that made a mapping is not known here.
const PAGE_SIZES: [u64; 3] = [4 << 10, 16 << 10, 64 << 10];

/// How well a segment explains a mapping, weightiest evidence first. Overlap alone is not enough,
/// since a mapping is rounded out to pages, which may hold parts of other segments.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    is_executable: bool,
    keeps_fixed_addresses: bool,
    same_pages: bool,
    holds_mapping: bool,
    /// The loader's first mapping starts at the first segment, but spans them all.
    same_first_page: bool,
    overlap: u64,
}

impl Binary {
    pub(crate) fn segments(&self, kind: u32) -> impl Iterator<Item = &Segment> {
        self.headers.segments.iter().filter(move |segment| segment.kind == kind)
    }

    /// The loader that the program asks for. A static program has none.
    pub fn interpreter(&self) -> Option<PathBuf> {
        let segment = self.segments(PT_INTERP).next()?;
        let size = segment.file_size.min(libc::PATH_MAX as u64);
        let path = self.read_file("the interpreter", segment.offset, size).ok()?;
        Some(OsStr::from_bytes(c_string(&path, 0)?).into())
    }

    /// The ELF addresses from the start of the first executable segment to the end of the last.
    pub fn code_extent(&self) -> std::ops::Range<u64> {
        let code = self.segments(PT_LOAD).filter(|segment| segment.is_executable);
        let code =
            code.map(|it| it.address..it.address.saturating_add(it.memory_size).min(1 << 62));
        code.reduce(|all, next| all.start.min(next.start)..all.end.max(next.end))
            .unwrap_or_default()
    }

    /// The ELF addresses of each executable segment, with the file offset of the first.
    pub fn code_segments(&self) -> impl Iterator<Item = (std::ops::Range<u64>, FileOffset)> {
        let code = self.segments(PT_LOAD).filter(|segment| segment.is_executable);
        code.map(|it| (it.address..it.address.saturating_add(it.file_size), FileOffset(it.offset)))
    }

    /// Where an address is in the file, or `None` if no segment loads it from the file.
    pub fn file_offset(&self, address: ElfAddress) -> Option<FileOffset> {
        self.locate(address.0).map(|(offset, _)| FileOffset(offset))
    }

    /// Works out the load bias from an executable mapping of `length` bytes from `offset`, placed
    /// at `start`. It is `None` if the mapping overlaps no segment.
    pub fn load_bias(
        &self,
        start: RuntimeAddress,
        length: u64,
        offset: FileOffset,
    ) -> Option<LoadBias> {
        let mapped = offset.0..offset.0.saturating_add(length);
        let judge = |segment: &Segment| {
            let end = segment.offset.checked_add(segment.file_size)?;
            let overlap = end.min(mapped.end).saturating_sub(segment.offset.max(mapped.start));
            let address = segment.address.wrapping_sub(segment.offset).wrapping_add(offset.0);
            let bias = LoadBias::between(start, ElfAddress(address));
            let mut pages = PAGE_SIZES
                .into_iter()
                .filter(|&page| (start.0 | length | offset.0 | bias.0).is_multiple_of(page))
                .map(|page| segment.offset / page * page..end.div_ceil(page).saturating_mul(page));
            let fit = Fit {
                is_executable: segment.is_executable,
                keeps_fixed_addresses: self.headers.has_fixed_addresses && bias.0 == 0,
                same_pages: pages.clone().any(|pages| pages == mapped),
                holds_mapping: pages
                    .clone()
                    .any(|p| p.start <= mapped.start && mapped.end <= p.end),
                same_first_page: pages.any(|pages| pages.start == mapped.start),
                overlap,
            };
            (overlap > 0).then_some((fit, bias))
        };
        let best = self.segments(PT_LOAD).filter_map(judge).max_by(|a, b| a.0.cmp(&b.0));
        best.map(|(_, bias)| bias)
    }

    /// The bytes that the file loads at `address`, if one segment holds them all.
    pub fn read(&self, address: ElfAddress, length: usize) -> Option<Vec<u8>> {
        self.read_loaded("loaded bytes", address.0, length as u64).ok().map(Vec::from)
    }

    /// Reads up to `length` bytes at `address`. There are fewer where the segment ends, and none
    /// outside all segments.
    pub fn read_up_to(&self, address: ElfAddress, length: u64) -> Vec<u8> {
        let available = self.locate(address.0).map_or(0, |(_, available)| available);
        self.read(address, length.min(available) as usize).unwrap_or_default()
    }

    /// Reads up to `reach` bytes on each side of `address`, from the code segment that holds it.
    pub fn code_around(&self, address: ElfAddress, reach: u64) -> Option<Section> {
        let mut code = self.segments(PT_LOAD).filter(|segment| segment.is_executable);
        let segment = code.find(|s| address.0.wrapping_sub(s.address) < s.file_size)?;
        let start = address.0.saturating_sub(reach).max(segment.address);
        let size = (2 * reach).min(self.locate(start)?.1);
        Some(Section {
            address: ElfAddress(start),
            data: self.read_loaded("code", start, size).ok()?,
        })
    }

    pub(crate) fn read_loaded(&self, what: &str, address: u64, size: u64) -> Result<Bytes, Error> {
        match self.locate(address) {
            Some((offset, available)) if size <= available => self.read_file(what, offset, size),
            _ => Err(self.error(format_args!("corrupt: no segment holds {what}"))),
        }
    }

    /// Everything from `address` to the end of its segment, for tables that state no size.
    pub(crate) fn read_loaded_from(&self, what: &str, address: u64) -> Result<Bytes, Error> {
        self.read_loaded(what, address, self.locate(address).map_or(0, |(_, available)| available))
    }

    /// The terminated string at `address`. Most are short, so a short read comes first.
    pub(crate) fn loaded_text(&self, address: u64) -> Option<String> {
        let (offset, available) = self.locate(address)?;
        [256, 64 << 10].into_iter().find_map(|size| {
            let bytes = self.read_file("a string", offset, available.min(size)).ok()?;
            Some(String::from_utf8_lossy(c_string(&bytes, 0)?).into_owned())
        })
    }

    /// The file offset of an address, and how many bytes of its segment follow.
    fn locate(&self, address: u64) -> Option<(u64, u64)> {
        self.segments(PT_LOAD).find_map(|segment| {
            let skip = address.checked_sub(segment.address).filter(|&s| s < segment.file_size)?;
            Some((segment.offset.checked_add(skip)?, segment.file_size - skip))
        })
    }
}
