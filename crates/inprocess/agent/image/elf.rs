//! Reads the ELF structures of modules as the loader has mapped them.

use crate::sys;
use core::ffi::{CStr, c_char};
use core::slice;

pub const PT_LOAD: u32 = 1;
const PT_DYNAMIC: u32 = 2;
const PT_NOTE: u32 = 4;
const PT_PHDR: u32 = 6;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_HASH: usize = 4;
const DT_GNU_HASH: usize = 0x6fff_fef5;
const DT_VERSYM: usize = 0x6fff_fff0;
const DT_DEBUG: usize = 21;
const SMALLEST_PAGE: usize = 4096;

#[repr(C)]
struct Header {
    magic: [u8; 4],
    rest_of_identity: [u8; 12],
    kind_machine_and_version: [u32; 2],
    entry: usize,
    segments_offset: usize,
    sections_offset: usize,
    flags: u32,
    sizes: [u16; 2],
    segment_count: u16,
    about_sections: [u16; 3],
}

/// An ELF program header.
#[repr(C)]
pub struct Segment {
    pub kind: u32,
    #[cfg(target_pointer_width = "64")]
    pub flags: u32,
    pub offset: usize,
    pub address: usize,
    physical_address: usize,
    pub file_size: usize,
    pub memory_size: usize,
    #[cfg(target_pointer_width = "32")]
    pub flags: u32,
    align: usize,
}

#[repr(C)]
struct Symbol {
    name: u32,
    #[cfg(target_pointer_width = "32")]
    value: usize,
    #[cfg(target_pointer_width = "32")]
    size: usize,
    info: u8,
    other: u8,
    section: u16,
    #[cfg(target_pointer_width = "64")]
    value: usize,
    #[cfg(target_pointer_width = "64")]
    size: usize,
}

/// Which version of a versioned symbol to look up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Version {
    /// The one that a program would be linked against today.
    Default,
    /// One that is kept only for programs that were linked earlier.
    Old,
}

/// An ELF note, without its owner's name.
pub struct Note {
    pub kind: u32,
    pub contents: &'static [u8],
}

/// The main program or a shared library, in memory.
///
/// Every method reads the module's memory, which is sound for as long as it stays loaded. The
/// callers of the constructors guarantee that.
#[derive(Clone, Copy)]
pub struct Module {
    /// What is added to an ELF address to get the address in memory.
    pub bias: usize,
    pub segments: &'static [Segment],
}

/// Returns a C string's bytes without the zero byte. A null pointer gives an empty slice.
///
/// # Safety
/// `text` is null, or ends with a zero byte and outlives its use.
pub unsafe fn c_text(text: usize) -> &'static [u8] {
    // SAFETY: the caller guarantees it.
    if text == 0 { &[] } else { unsafe { CStr::from_ptr(text as *const c_char) }.to_bytes() }
}

impl Module {
    /// # Safety
    /// These are the program headers of the main program, from the auxiliary vector.
    pub unsafe fn program(segments: usize, count: usize) -> Self {
        // SAFETY: the caller guarantees it.
        let headers = unsafe { slice::from_raw_parts(segments as *const Segment, count) };
        // A static PIE has no PT_PHDR, but its headers follow the ELF header as usual.
        let first = headers.iter().find(|segment| segment.kind == PT_LOAD);
        let assumed =
            first.map_or(0, |first| first.address.wrapping_sub(first.offset) + size_of::<Header>());
        let stated = headers.iter().find(|segment| segment.kind == PT_PHDR).map(|it| it.address);
        Self { bias: segments.wrapping_sub(stated.unwrap_or(assumed)), segments: headers }
    }

    /// Returns `None` if there is no ELF header at the address.
    ///
    /// # Safety
    /// The page at `address` is readable, and if it starts a module, that module stays loaded.
    pub unsafe fn starting_at(address: usize) -> Option<Self> {
        // SAFETY: the caller guarantees the page.
        let header = unsafe { &*(address as *const Header) };
        if header.magic != *b"\x7fELF" {
            return None;
        }
        let table = address.wrapping_add(header.segments_offset);
        let count = header.segment_count.into();
        if header.segments_offset >= SMALLEST_PAGE && sys::is_readable(table) != Some(true) {
            return None;
        }
        // SAFETY: the table is in the first page, or has just been found to be mapped.
        let segments = unsafe { slice::from_raw_parts(table as *const Segment, count) };
        let first = segments.iter().find(|segment| segment.kind == PT_LOAD)?;
        Some(Self {
            bias: address.wrapping_sub(first.address.wrapping_sub(first.offset)),
            segments,
        })
    }

    /// # Safety
    /// These come from the loader's entry for a library that stays loaded.
    pub unsafe fn library(bias: usize, dynamic: usize) -> Option<Self> {
        // Nearly every library starts at its bias. A prelinked one is found by searching down.
        let below =
            (0..=dynamic / SMALLEST_PAGE).rev().take(1 << 18).map(|page| page * SMALLEST_PAGE);
        let usual = Some(bias).filter(|&bias| bias != 0 && sys::is_readable(bias) != Some(false));
        let mut places =
            usual.into_iter().chain(below.filter(|&page| sys::is_readable(page) == Some(true)));
        places.find_map(|place| {
            // SAFETY: each place is readable.
            unsafe { Self::starting_at(place) }.filter(|it| it.dynamic() == dynamic)
        })
    }

    fn dynamic(&self) -> usize {
        let segment = self.segments.iter().find(|segment| segment.kind == PT_DYNAMIC);
        segment.map_or(0, |segment| self.bias.wrapping_add(segment.address))
    }

    pub fn dynamic_value(&self, tag: usize) -> Option<usize> {
        // SAFETY: an entry is a tag and a value.
        self.dynamic_entry(tag).map(|entry| unsafe { *(entry as *const usize).add(1) })
    }

    /// The address of the dynamic entry with this tag.
    pub fn dynamic_entry(&self, tag: usize) -> Option<usize> {
        let table = Some(self.dynamic() as *const [usize; 2]).filter(|table| !table.is_null())?;
        // SAFETY: the table ends with a zero tag.
        let entries = (0..).map(|index| unsafe { *table.add(index) });
        let index = entries.take_while(|[tag, _]| *tag != 0).position(|[found, _]| found == tag)?;
        Some(table.wrapping_add(index) as usize)
    }

    /// Returns the address in memory that a dynamic entry names. glibc has added the bias to these
    /// entries, except in the vDSO. musl has not.
    pub fn dynamic_address(&self, tag: usize) -> Option<usize> {
        let value = self.dynamic_value(tag)?;
        Some(if value < self.bias { value + self.bias } else { value })
    }

    /// Returns the addresses from the start of the first loaded segment to the end of the last.
    pub fn extent(&self) -> core::ops::Range<usize> {
        let loads = || self.segments.iter().filter(|segment| segment.kind == PT_LOAD);
        let start = loads().map(|segment| segment.address).min().unwrap_or(0);
        let end = loads().map(|segment| segment.address + segment.memory_size).max().unwrap_or(0);
        self.bias.wrapping_add(start)..self.bias.wrapping_add(end)
    }

    #[cfg(not(target_arch = "arm"))]
    pub fn place_of(&self, segment: &Segment) -> core::ops::Range<usize> {
        let start = self.bias.wrapping_add(segment.address);
        start..start + segment.file_size
    }

    /// Writes what tells this file from others: the build id after its length, and then the
    /// segments' sizes, which tell apart builds that have no id.
    pub fn identify(&self, put: &mut dyn FnMut(&[u8])) {
        put(&[self.build_id().len() as u8]);
        put(self.build_id());
        self.segments.iter().for_each(|segment| put(&segment.file_size.to_ne_bytes()));
    }

    pub fn build_id(&self) -> &'static [u8] {
        const BUILD_ID: u32 = 3;
        self.notes(b"GNU\0").find(|note| note.kind == BUILD_ID).map_or(&[], |note| note.contents)
    }

    /// The address of the loader's `r_debug`.
    pub fn debug_interface(&self) -> Option<usize> {
        self.dynamic_value(DT_DEBUG).filter(|&address| address != 0)
    }

    /// The address of a function that the module exports: in its default version or, for a name
    /// that ends with `@`, in an old one.
    pub fn function(&self, name: &[u8]) -> Option<usize> {
        match name.strip_suffix(b"@") {
            Some(name) => self.function_in_version(name, Version::Old),
            None => self.function_in_version(name, Version::Default),
        }
    }

    pub fn is_glibc(&self) -> bool {
        self.function(b"gnu_get_libc_version").is_some()
    }

    /// The index of a symbol's version, whose top bit marks an old one.
    pub fn version_of(&self, symbol: u32) -> Option<u16> {
        // SAFETY: that table has an entry for each symbol.
        Some(unsafe { *(self.dynamic_address(DT_VERSYM)? as *const u16).add(symbol as usize) })
    }

    /// Returns a function from a symbol's index to the address of its name, or to 0 if the module
    /// defines the symbol itself.
    #[cfg(attached)]
    pub fn names_of_imports(&self) -> Option<impl Fn(u32) -> usize> {
        let symbols = self.dynamic_address(DT_SYMTAB)?;
        let names = self.dynamic_address(DT_STRTAB)?;
        Some(move |index: u32| {
            // SAFETY: the index comes from one of the module's own relocations.
            let symbol = unsafe { &*(symbols as *const Symbol).add(index as usize) };
            if symbol.section == 0 { names + symbol.name as usize } else { 0 }
        })
    }

    /// The address of a function or a variable that the module exports.
    pub fn export(&self, name: &[u8]) -> Option<usize> {
        self.find_symbol(name, Version::Default, false)
    }

    pub fn function_in_version(&self, name: &[u8], version: Version) -> Option<usize> {
        self.find_symbol(name, version, true)
    }

    fn find_symbol(&self, name: &[u8], version: Version, only_function: bool) -> Option<usize> {
        const FUNCTION: u8 = 2;
        let wants_old = version == Version::Old;
        let symbols = self.dynamic_address(DT_SYMTAB)?;
        let names = self.dynamic_address(DT_STRTAB)?;
        let matches = |index: u32| {
            // SAFETY: the index comes from the module's own hash table.
            let (symbol, found) = unsafe {
                let symbol = &*(symbols as *const Symbol).add(index as usize);
                (symbol, c_text(names + symbol.name as usize))
            };
            let is_of_kind = !only_function || symbol.info & 0xf == FUNCTION;
            let is_it = symbol.section != 0 && is_of_kind && found == name;
            (is_it && self.version_of(index).is_some_and(|it| it >> 15 != 0) == wants_old)
                .then(|| self.bias.wrapping_add(symbol.value))
        };
        // SAFETY: each index is one that the table's own counts and links allow.
        let word = |table: usize, index: u32| unsafe { *(table as *const u32).add(index as usize) };
        let Some(table) = self.dynamic_address(DT_GNU_HASH) else {
            return (0..word(self.dynamic_address(DT_HASH)?, 1)).find_map(matches);
        };
        let hash = name
            .iter()
            .fold(5381u32, |hash, &byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
        let bucket_count = word(table, 0);
        let first_hashed = word(table, 1);
        let buckets = 4 + word(table, 2) * (usize::BITS / 32);
        let mut index = word(table, buckets + hash.checked_rem(bucket_count)?);
        while index >= first_hashed.max(1) {
            let link = word(table, buckets + bucket_count + index - first_hashed);
            let found = if link | 1 == hash | 1 { matches(index) } else { None };
            if found.is_some() || link & 1 == 1 {
                return found;
            }
            index += 1;
        }
        None
    }

    /// The notes of one owner, whose name is given with its zero byte.
    pub fn notes(self, owner: &'static [u8]) -> impl Iterator<Item = Note> {
        let is_loaded = move |notes: &&Segment| {
            let mut loads = self.segments.iter().filter(|segment| segment.kind == PT_LOAD);
            loads.any(|load| notes.address.wrapping_sub(load.address) < load.file_size)
        };
        let segments =
            self.segments.iter().filter(|segment| segment.kind == PT_NOTE).filter(is_loaded);
        segments
            .flat_map(move |segment| {
                let start = self.bias.wrapping_add(segment.address) as *const u8;
                // SAFETY: the segment is mapped.
                let mut rest = unsafe { slice::from_raw_parts(start, segment.file_size) };
                core::iter::from_fn(move || next_note(&mut rest))
                    .filter(move |(found, _)| *found == owner)
            })
            .map(|(_, note)| note)
    }
}

/// mold mixes 4-aligned and 8-aligned notes in one segment. Reading all as 4-aligned and skipping
/// zero words copes with both, since the 8-aligned ones have the 4-byte owner "GNU".
fn next_note(rest: &mut &'static [u8]) -> Option<(&'static [u8], Note)> {
    let mut take = |size: usize| {
        let taken = rest.get(..size)?;
        *rest = rest.get(size.next_multiple_of(4)..).unwrap_or_default();
        Some(taken)
    };
    let mut word = || Some(u32::from_ne_bytes(take(4)?.try_into().ok()?));
    let owner_size = core::iter::from_fn(&mut word).find(|&size| size != 0)?;
    let size = word()?;
    let kind = word()?;
    Some((take(owner_size as usize)?, Note { kind, contents: take(size as usize)? }))
}
