//! Finds CPython in a module's file.

use crate::ModuleFile;
use crate::address_space::Region;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use tracewright_abi::{ByteOrder, ElfAddress, LoadBias};
use tracewright_binary::{Binary, CpythonSymbols};
use tracewright_channel::python::{Image, Layout, RUNTIME_SYMBOL, Version};
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::ModuleId;
use tracewright_unwind::Frame as RawFrame;

/// The CPython interpreter in a file.
pub struct Cpython {
    /// `None` if it cannot be told.
    version: Option<Version>,
    /// `None` unless its frames can be read.
    pub layout: Option<Layout>,
    /// The ELF addresses of `_PyRuntime`. They are empty in a version that has none.
    pub runtime: Range<u64>,
    pub(super) symbols: CpythonSymbols,
    is_supported_arch: bool,
}

struct FileImage<'a>(&'a Binary, &'a CpythonSymbols);

impl Image for FileImage<'_> {
    fn symbol(&self, name: &str) -> Option<u64> {
        self.1.find(name).map(|range| range.start)
    }

    fn read(&self, address: u64, into: &mut [u8]) -> bool {
        self.0
            .read(ElfAddress(address), into.len())
            .map(|bytes| into.copy_from_slice(&bytes))
            .is_some()
    }
}

impl Cpython {
    pub(crate) fn of(binary: &Binary) -> Option<Self> {
        let symbols = binary.cpython_symbols()?;
        let image = FileImage(binary, &symbols);
        let runtime =
            symbols.find(RUNTIME_SYMBOL).or(symbols.runtime_section.clone()).unwrap_or_default();
        let in_text = || {
            let (major, minor) = binary.cpython_version_in_text()?;
            Some(Version { major, minor, is_prerelease: false })
        };
        let version = Version::of(&image).or_else(in_text);
        let arch = binary.arch();
        let is_supported_arch = arch.word_size() == 8 && arch.byte_order() == ByteOrder::Little;
        let readable = version.filter(|_| is_supported_arch && !runtime.is_empty());
        let layout = readable.and_then(|version| Layout::of(version, &image, runtime.start));
        Some(Self { version, layout, runtime, symbols, is_supported_arch })
    }

    /// Whether the agent can find it, which takes exported symbols.
    pub fn is_exported(&self) -> bool {
        self.symbols.are_exported
    }

    pub(super) fn minor(&self) -> u8 {
        self.version.map_or(0, |version| version.minor)
    }

    /// Says why its frames cannot be read, if that is so.
    pub(super) fn refusal(&self, path: &Path) -> Option<Diagnostic> {
        self.layout.is_none().then(|| {
            let what = match self.version {
                Some(Version { major, minor, is_prerelease }) => {
                    let stage = if is_prerelease { "a prerelease of " } else { "" };
                    let width = if self.is_supported_arch { "" } else { " for this architecture" };
                    format!("{stage}CPython {major}.{minor}{width}")
                }
                None => "an unknown version of CPython".into(),
            };
            Diagnostic::new(
                format!("{} is {what}, whose Python frames cannot be read", path.display()),
                "its stacks have the interpreter's own frames; Python's are read in 64-bit CPython 3.9 to 3.14",
            )
        })
    }
}

/// An interpreter, as one process has loaded it.
#[derive(Clone)]
pub struct Interpreter {
    pub module: ModuleId,
    pub bias: LoadBias,
    pub file: Arc<ModuleFile>,
    /// The ELF addresses of all its module's code.
    code: Range<u64>,
}

impl Interpreter {
    /// Returns `None` unless the region's file has CPython in it.
    pub fn in_region(region: &Region) -> Option<Self> {
        let file = region.file.clone().filter(|file| file.cpython().is_some())?;
        Some(Self {
            module: region.module,
            bias: region.bias,
            code: file.binary.code_extent(),
            file,
        })
    }

    pub fn cpython(&self) -> &Cpython {
        self.file.cpython().expect("only such a file is taken")
    }

    /// The ELF address of a frame's instruction, if that is in this module.
    pub fn address_of(&self, frame: &RawFrame) -> Option<u64> {
        Some(self.bias.to_elf(frame.lookup_address()).0).filter(|it| self.code.contains(it))
    }

    pub fn has(&self, frame: &RawFrame) -> bool {
        self.address_of(frame).is_some()
    }
}
