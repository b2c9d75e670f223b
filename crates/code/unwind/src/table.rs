//! All that one module says about unwinding its code.

use crate::GoFrames;
use crate::arch::ExceptionIndex;
use crate::cfi::{Cfi, Damaged, Function};
use bytes::Bytes;
use std::fmt;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use tracewright_abi::{Arch, ElfAddress};

/// The contents of a section, or of another range of a module's addresses.
#[derive(Clone)]
pub struct Section {
    /// The address of the first byte.
    pub address: ElfAddress,
    /// The bytes, decompressed.
    pub data: Bytes,
}

impl Section {
    pub(crate) fn offset_of(&self, address: u64) -> Option<usize> {
        let offset = usize::try_from(address.checked_sub(self.address.0)?).ok()?;
        (offset < self.data.len()).then_some(offset)
    }
}

/// Gives a module's instructions when they are needed, which is seldom.
pub trait CodeReader: Send + Sync {
    /// Returns the code around `address`, or `None` if that is not in code. A few hundred bytes on
    /// each side are enough.
    fn around(&self, address: ElfAddress) -> Option<Section>;
}

impl CodeReader for Vec<Section> {
    fn around(&self, address: ElfAddress) -> Option<Section> {
        self.iter().find(|section| section.offset_of(address.0).is_some()).cloned()
    }
}

/// The parts of a module from which its [`Table`] is made. Whatever it lacks is `None`.
#[derive(Clone, Default)]
pub struct Sections {
    /// `.eh_frame`, which is searched first.
    pub eh_frame: Option<Section>,
    /// `.eh_frame_hdr`, the sorted index of `.eh_frame`.
    pub eh_frame_hdr: Option<Section>,
    /// `.debug_frame`, which is searched where `.eh_frame` has nothing.
    pub debug_frame: Option<Section>,
    /// `.ARM.exidx`, which is searched where `.debug_frame` has nothing.
    pub arm_exidx: Option<Section>,
    /// `.ARM.extab`, which holds the entries that do not fit in `.ARM.exidx`.
    pub arm_extab: Option<Section>,
    /// `.plt`, `.plt.got`, `.plt.sec` and `.iplt`.
    pub plt: Vec<Section>,
    /// The address of `.text`, to which pointers in `.eh_frame` may be relative.
    pub text: Option<ElfAddress>,
    /// The address of `.got`, to which pointers in `.eh_frame` may be relative.
    pub got: Option<ElfAddress>,
    /// The module's entry point, where a stack is complete even if no table says so.
    pub entry: Option<ElfAddress>,
}

/// The unwind tables of one module. Any number of processes and threads can share it.
pub struct Table {
    /// Identifies the table in the cache. It is never zero and never reused, so that a cached rule
    /// cannot pass to another module.
    id: AtomicU64,
    pub(crate) plt: Vec<Section>,
    pub(crate) code: Box<dyn CodeReader>,
    pub(crate) entry: Option<ElfAddress>,
    pub(crate) damage: Damage,
    pub(crate) exception_index: Option<ExceptionIndex>,
    pub(crate) is_signal_page: bool,
    /// The code was made at run time, and may change.
    pub(crate) is_generated: bool,
    pub(crate) go: Option<Box<dyn GoFrames>>,
    cfi: Vec<Cfi>,
}

fn next_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Relaxed)
}

impl Table {
    /// Makes a table in constant time. A section without `.eh_frame_hdr` is indexed when it is
    /// first searched.
    pub fn new(arch: Arch, sections: Sections) -> Table {
        Table {
            id: next_id().into(),
            cfi: Cfi::all(arch, &sections),
            exception_index: sections
                .arm_exidx
                .filter(|_| arch == Arch::Arm)
                .map(|index| ExceptionIndex { index, table: sections.arm_extab }),
            is_signal_page: false,
            is_generated: false,
            go: None,
            plt: sections.plt,
            code: Box::new(Vec::new()),
            entry: sections.entry,
            damage: Damage::default(),
        }
    }

    /// Makes the table for ARM's `[sigpage]`, which holds nothing but signal trampolines.
    pub fn of_signal_page() -> Table {
        Table { is_signal_page: true, ..Table::new(Arch::Arm, Sections::default()) }
    }

    /// Makes the table for code that was generated at run time. Each step out of it is a guess.
    pub fn of_generated(arch: Arch, code: impl CodeReader + 'static) -> Table {
        Table { is_generated: true, ..Table::new(arch, Sections::default()).with_code(code) }
    }

    /// Adds the module's instructions, which are followed where it has no FDE.
    pub fn with_code(self, code: impl CodeReader + 'static) -> Table {
        Table { id: next_id().into(), code: Box::new(code), ..self }
    }

    /// Adds the tables of a Go program, which come before its FDEs.
    pub fn with_go(self, frames: impl GoFrames + 'static) -> Table {
        Table { id: next_id().into(), go: Some(Box::new(frames)), ..self }
    }

    /// Drops what unwinders have learned of the code, which may have changed.
    pub fn expire(&self) {
        self.id.store(next_id(), Relaxed);
    }

    #[inline]
    pub(crate) fn id(&self) -> u64 {
        self.id.load(Relaxed)
    }

    /// The range of the FDE that covers `address`, which delimits a function in stripped code.
    pub fn function_range(&self, address: ElfAddress) -> Option<Range<ElfAddress>> {
        let range = self.function(address.0).ok()??.range();
        Some(ElfAddress(range.start)..ElfAddress(range.end))
    }

    /// Describes the first corruption that was met in this table, or returns `None` if there was
    /// none.
    pub fn damage(&self) -> Option<String> {
        self.damage.first.get().cloned()
    }

    pub(crate) fn function(&self, address: u64) -> Result<Option<Function<'_>>, Damaged> {
        let mut failure = Ok(None);
        for cfi in &self.cfi {
            match cfi.fde_before(address, &self.damage) {
                Ok(Some(found)) if found.range().contains(&address) => return Ok(Some(found)),
                Ok(_) => {}
                Err(Damaged) => failure = Err(Damaged),
            }
        }
        failure
    }

    /// The FDE that ends last before an address that none covers.
    pub(crate) fn previous_function(&self, address: u64) -> Option<Function<'_>> {
        let before =
            self.cfi.iter().filter_map(|cfi| cfi.fde_before(address, &self.damage).ok()?);
        before.max_by_key(|function| function.range().end)
    }

    pub(crate) fn next_function_start(&self, address: u64) -> Option<u64> {
        self.cfi.iter().filter_map(|cfi| cfi.next_start(address, &self.damage)).min()
    }
}

/// What has been found to be corrupt in a table.
#[derive(Default)]
pub(crate) struct Damage {
    first: OnceLock<String>,
    lost_entries: AtomicBool,
}

impl Damage {
    pub fn note(&self, cause: fmt::Arguments<'_>) {
        self.first.get_or_init(|| cause.to_string());
    }

    pub fn note_lost_entries(&self) {
        self.lost_entries.store(true, Relaxed);
    }

    /// Whether code that seems to have no FDE may have one that could not be read.
    pub fn has_lost_entries(&self) -> bool {
        self.lost_entries.load(Relaxed)
    }
}
