//! What a function's compiler may have done to the calling convention.

use super::Context;
use super::scope::Site;
use crate::dwarf::file::EntryId;
use gimli::Operation;
use tracewright_abi::Arch;

/// From this version on, LLVM marks a function whose result or parameters it has dropped.
const LLVM_THAT_MARKS: u32 = 15;

impl Context<'_, '_> {
    fn producer(&self, id: EntryId) -> Option<&str> {
        let unit = self.types.files.unit(id.unit).ok()?;
        let root = unit.entry(unit.header.root_offset()).ok()?;
        unit.attr_string(root.attr_value(gimli::DW_AT_producer)?).ok()?.to_string().ok()
    }

    pub(super) fn is_from_gcc(&self, id: EntryId) -> bool {
        self.producer(id).is_some_and(|producer| producer.starts_with("GNU "))
    }

    /// Whether the flags that GCC records in the DWARF turn optimisation on.
    pub(super) fn is_optimised_by_gcc(&self, id: EntryId) -> bool {
        let level = self.producer(id).and_then(|it| it.rsplit(' ').find(|it| it.starts_with("-O")));
        level.is_some_and(|level| level != "-O0")
    }

    /// A variable's offset from the frame base, if it is always in the frame.
    pub(super) fn frame_offset(&self, id: EntryId) -> Option<i64> {
        if let [Operation::FrameOffset { offset }, ..] = self.sole_location(id)[..] {
            Some(offset)
        } else {
            None
        }
    }

    /// Whether the function certainly follows the calling convention. GCC gives a function another
    /// symbol when it changes how it is called. LLVM changes only one whose callers it all knows,
    /// and keeps the symbol.
    pub(super) fn keeps_convention(&self, site: &Site) -> bool {
        let parameters = self.types.parameters(site.function);
        let is_unoptimised =
            !parameters.is_empty() && parameters.iter().all(|&id| self.frame_offset(id).is_some());
        self.is_from_gcc(site.function)
            || is_unoptimised
            || self.symbol_at(site.start).is_some_and(|symbol| symbol.is_global)
    }

    /// Whether the compiler has kept the function's result. Only on x86-64 do we look at whether
    /// the callers use it.
    pub(super) fn keeps_result(&self, site: &Site) -> bool {
        let version = self.producer(site.function).and_then(|it| it.split_once("clang version "));
        let major = version.and_then(|(_, rest)| rest.split('.').next()?.parse().ok());
        let would_be_marked = major.is_none_or(|major: u32| major >= LLVM_THAT_MARKS);
        self.keeps_convention(site)
            || self.facts.is_result_used
            || (self.binary.arch() != Arch::X86_64 && would_be_marked)
    }
}
