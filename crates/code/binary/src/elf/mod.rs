//! Access to the parts of an ELF file, each read when it is asked for.

mod compression;
mod dynamic;
mod fields;
mod headers;
mod notes;
mod pointers;
mod relocatable;
mod sections;
mod segments;
mod source;
mod symbols;

pub use notes::{BuildId, build_id_from_notes};
pub use relocatable::SectionEntry;

pub(crate) use fields::{Fields, c_string};
pub(crate) use headers::{PT_GNU_EH_FRAME, PT_LOAD, SHT_RELA};
pub(crate) use notes::NoteRun;
pub(crate) use pointers::{Pointer, Pointers};
pub(crate) use symbols::{Binding, RawSymbol, RawSymbols, SymbolKind, Visibility};

use crate::Error;
use bytes::Bytes;
use headers::Headers;
use source::Source;
use std::fmt;
use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use tracewright_abi::{Arch, ElfAddress};

/// An open ELF file. Opening reads only headers and notes.
pub struct Binary {
    path: PathBuf,
    source: Source,
    headers: Headers,
    build_id: Option<BuildId>,
}

impl Binary {
    /// Opens the ELF file at `path`, which must be a regular file.
    pub fn open(path: &Path) -> Result<Binary, Error> {
        // Opening a device can have side effects, and opening a FIFO can block.
        let opened = std::fs::metadata(path).and_then(source::regular).and_then(|_| {
            File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)
        });
        Self::from_file(opened.map_err(|error| Error::new(path, error))?, path)
    }

    /// Takes a file that is already open, and may have been deleted. `path` is for messages and for
    /// the search for debug files.
    pub fn from_file(file: File, path: &Path) -> Result<Binary, Error> {
        Self::new(Source::file(file).map_err(|error| Error::new(path, error))?, path)
    }

    /// Takes an ELF image in memory, such as the vDSO. `name` stands for its path.
    pub fn from_bytes(bytes: Vec<u8>, name: &Path) -> Result<Binary, Error> {
        Self::new(Source::Memory(bytes.into()), name)
    }

    fn new(source: Source, path: &Path) -> Result<Binary, Error> {
        let headers = Headers::read(&source).map_err(|cause| Error::new(path, cause))?;
        let mut binary = Binary { path: path.to_owned(), source, headers, build_id: None };
        binary.build_id = binary.read_build_id();
        Ok(binary)
    }

    /// The path or name that the file was opened with.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The open file, or `None` for an image in memory.
    pub fn file(&self) -> Option<&File> {
        if let Source::File { file, .. } = &self.source { Some(file) } else { None }
    }

    /// Whether both were opened from the same file, which was not written to in between.
    pub fn is_same_version(&self, other: &Self) -> bool {
        (self.source.identity(), self.source.modified(), &self.build_id)
            == (other.source.identity(), other.source.modified(), &other.build_id)
    }

    /// The architecture that the file was built for.
    pub fn arch(&self) -> Arch {
        self.headers.arch
    }

    /// The GNU build id, if the file has one.
    pub fn build_id(&self) -> Option<&BuildId> {
        self.build_id.as_ref()
    }

    /// The entry point in the ELF header, or `None` if that is 0.
    pub fn entry(&self) -> Option<ElfAddress> {
        (self.headers.entry != 0).then_some(ElfAddress(self.headers.entry))
    }

    pub(crate) fn error(&self, cause: impl fmt::Display) -> Error {
        Error::new(&self.path, cause)
    }

    pub(crate) fn fields<'a>(&self, bytes: &'a [u8]) -> Fields<'a> {
        Fields::of(self.arch(), bytes)
    }

    pub(crate) fn endian(&self) -> gimli::RunTimeEndian {
        match self.arch().byte_order() {
            tracewright_abi::ByteOrder::Little => gimli::RunTimeEndian::Little,
            tracewright_abi::ByteOrder::Big => gimli::RunTimeEndian::Big,
        }
    }

    pub(crate) fn is_same_file(&self, other: &Binary) -> bool {
        self.source.identity().is_some_and(|identity| Some(identity) == other.source.identity())
    }

    /// The checksum of the whole file, as `.gnu_debuglink` states it.
    pub(crate) fn crc32(&self) -> Result<u32, Error> {
        const STEP: u64 = 1 << 20;
        let mut hasher = crc32fast::Hasher::new();
        let size = self.source.size();
        for offset in (0..size).step_by(STEP as usize) {
            hasher.update(&self.read_file("the contents", offset, STEP.min(size - offset))?);
        }
        Ok(hasher.finalize())
    }

    fn read_file(&self, what: &str, offset: u64, size: u64) -> Result<Bytes, Error> {
        self.source.read(what, offset, size).map_err(|cause| self.error(cause))
    }
}

impl fmt::Debug for Binary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Binary").field(&self.path).finish()
    }
}
