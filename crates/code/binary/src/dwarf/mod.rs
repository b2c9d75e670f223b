//! Lines and inlined functions from DWARF, parsed a unit and a function at a time.
//!
//! This sits directly on `gimli`, because `addr2line` lets the records of discarded functions
//! shadow real code, and leaves functions that have no linkage name unqualified.

mod declarations;
mod entry;
mod file;
mod frames;
mod functions;
mod index;
mod lines;
mod names;
mod parameters;
mod places;
mod prototype;
mod split;
mod structures;
mod values;

pub(crate) use places::Entries;
pub use places::SourcePlace;
pub use prototype::{Prototype, Type};

use crate::error::OrReport;
use crate::{Binary, DebugSearch, Location};
use bytes::Bytes;
use index::Index;
use std::sync::Arc;
use tracewright_diagnostic::Diagnostic;

type Reader<'data> = gimli::EndianSlice<'data, gimli::RunTimeEndian>;

/// Owns the sections, of which more arrive as split files are opened.
type Arena = typed_arena::Arena<Bytes>;

/// Identifies a function, or one inlined copy of it. It is valid only for the symbolizer that
/// returned it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ScopeId(file::EntryId);

/// Gives the name of the symbol that covers an address.
type SymbolAt<'a> = &'a dyn Fn(u64) -> Option<Arc<str>>;

self_cell::self_cell! {
    pub(crate) struct DebugInfo {
        owner: Arena,
        #[not_covariant]
        dependent: Index,
    }
}

impl DebugInfo {
    /// `file` holds the DWARF for `binary`, and may be `binary` itself.
    pub fn load(
        binary: Arc<Binary>,
        file: Arc<Binary>,
        search: &DebugSearch,
        problems: &mut Vec<Diagnostic>,
    ) -> Option<Self> {
        file.section(".debug_info")?;
        Self::try_new(Arena::new(), |arena| Index::load(arena, binary, file, search, problems))
            .or_report(problems)
    }

    /// The functions at `address`, innermost first. The outermost is named by its symbol, if it has
    /// one.
    pub fn frames(
        &mut self,
        address: u64,
        symbol_at: SymbolAt,
        problems: &mut Vec<Diagnostic>,
    ) -> Vec<Location> {
        self.with_dependent_mut(|_, index| index.frames(address, symbol_at, problems))
    }

    pub fn prototype(&mut self, address: u64, problems: &mut Vec<Diagnostic>) -> Option<Prototype> {
        self.with_dependent_mut(|_, index| index.with_function(address, problems, prototype::read))
    }

    pub fn declared_name(
        &mut self,
        address: u64,
        problems: &mut Vec<Diagnostic>,
    ) -> Option<String> {
        let name = |files: &file::Files, function| prototype::Types::over(files).name(function);
        self.with_dependent_mut(|_, index| index.with_function(address, problems, name))
    }

    pub fn inlined(&mut self, problems: &mut Vec<Diagnostic>) -> Vec<Arc<str>> {
        self.with_dependent_mut(|_, index| index.inlined(problems))
    }
}

fn corrupt(file: &Binary, error: gimli::Error) -> Diagnostic {
    Diagnostic::new(
        file.error(format_args!("corrupt DWARF: {error}")).to_string(),
        "rebuild or reinstall the file; some lines and inlined functions are missing",
    )
}
