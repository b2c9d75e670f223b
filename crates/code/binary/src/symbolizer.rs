//! From an address to functions, files and lines.

use crate::data_names::DataSymbols;
use crate::dwarf::{DebugInfo, Entries};
use crate::symbols::Symbols;
use crate::{Binary, CodeFacts, DebugSearch, GoTable, Prototype};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;
use tracewright_abi::ElfAddress;
use tracewright_diagnostic::Diagnostic;

/// Stands for an inlined function whose name is in a file that is missing.
pub const UNKNOWN_INLINED: &str = "[unknown inlined function]";

/// One function at an address, which may be an inlined one, and the source line that it is at.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Location {
    /// The function's demangled name.
    pub function: Arc<str>,
    /// The path of the source file, or `None` if it is not known.
    pub file: Option<Arc<str>>,
    /// The line, counted from 1, or `None` if it is not known.
    pub line: Option<u32>,
    /// Where the function is declared, if that is known. It tells apart functions of the same name.
    pub declaration: Option<Declaration>,
    /// The other functions that the linker folded into this code, as in `second and 3 more`.
    pub shares_code_with: Option<Arc<str>>,
}

/// Where a function is declared in the source. A part that is not known is `None`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Declaration {
    /// The path of the source file.
    pub file: Option<Arc<str>>,
    /// The line, counted from 1.
    pub line: Option<u32>,
    /// The column, counted from 1.
    pub column: Option<u32>,
    /// Whether the function has internal linkage, so that another in its module may have the same
    /// name.
    pub is_local: bool,
}

/// A binary with its symbols and DWARF. It parses what each query needs, and keeps that for the
/// next.
pub struct Symbolizer {
    pub(crate) binary: Arc<Binary>,
    pub(crate) search: DebugSearch,
    pub(crate) symbols: Symbols,
    pub(crate) debug_info: Option<DebugInfo>,
    /// Go's own table, which is read only if there is no DWARF.
    go: Option<GoTable>,
    /// The entry points, which are read when a place in the source is first looked for.
    pub(crate) entries: Option<Entries>,
    pub(crate) data_symbols: Option<DataSymbols>,
    /// What the instructions of each function show, by the function's start.
    pub(crate) code_facts: FxHashMap<u64, CodeFacts>,
    pub(crate) problems: RefCell<Vec<Diagnostic>>,
}

impl Symbolizer {
    /// Finds the binary's debug files and reads its symbols. This never fails: what cannot be read
    /// shows up in [`Self::take_problems`].
    pub fn new(binary: Arc<Binary>, search: &DebugSearch) -> Symbolizer {
        let mut problems = Vec::new();
        let debug_file = search.debug_file(&binary, &mut problems).map(Arc::new);
        let symbols = Symbols::load(binary.clone(), debug_file.as_deref(), &mut problems);
        let dwarf_file = debug_file.unwrap_or_else(|| binary.clone());
        let debug_info = DebugInfo::load(binary.clone(), dwarf_file, search, &mut problems);
        Symbolizer {
            go: debug_info.is_none().then(|| GoTable::of(&binary)).flatten(),
            binary,
            search: search.clone(),
            symbols,
            debug_info,
            entries: None,
            data_symbols: None,
            code_facts: FxHashMap::default(),
            problems: problems.into(),
        }
    }

    /// The functions at `address`, innermost first; the last is the one that was not inlined.
    /// Empty if nothing covers the address. Subtract 1 from a return address first.
    pub fn resolve(&mut self, address: ElfAddress) -> Vec<Location> {
        if let Some(function) = self.go.as_ref().and_then(|go| go.function_at(address.0)) {
            return function.locations(address.0);
        }
        let Self { symbols, debug_info, problems, .. } = self;
        let problems = problems.get_mut();
        let (start, symbol) =
            symbols.find(address.0, problems).map(|(range, name)| (range.start, name)).unzip();
        let name_at = |address| Some(symbols.find(address, &mut Vec::new())?.1.demangled());
        let frames = debug_info.as_mut().map(|info| info.frames(address.0, &name_at, problems));
        let mut locations = frames.unwrap_or_default();
        if locations.is_empty() {
            locations
                .extend(symbol.map(|it| Location { function: it.demangled(), ..<_>::default() }));
        }
        if let (Some(outermost), Some(symbol), Some(start)) = (locations.last_mut(), symbol, start)
        {
            let stated = outermost.declaration.take().filter(|_| !symbol.is_compiler_generated());
            outermost.declaration = stated.or_else(|| symbols.declaration(symbol));
            // If the unit's name is gone too, only the address tells it from others of the same
            // name.
            if outermost.declaration.as_ref().is_some_and(|it| it.is_local && it.file.is_none()) {
                outermost.function = format!("{}@{start:#x}", outermost.function).into();
            }
            outermost.shares_code_with = symbol.folded();
        }
        locations
    }

    /// The extent of the symbol that covers `address`.
    pub fn function_range(&self, address: ElfAddress) -> Option<Range<ElfAddress>> {
        let in_go = || Some(self.go.as_ref()?.function_at(address.0)?.range);
        let symbol = self.symbols.find(address.0, &mut self.problems.borrow_mut());
        let range = symbol.map(|(range, _)| range).or_else(in_go)?;
        Some(ElfAddress(range.start)..ElfAddress(range.end))
    }

    /// The prototype of the function that starts at `address`. It is `None` for assembly, and where
    /// there is no DWARF.
    pub fn prototype(&mut self, address: ElfAddress) -> Option<Prototype> {
        self.debug_info.as_mut()?.prototype(address.0, self.problems.get_mut())
    }

    /// What DWARF calls the function that starts at `address`. In Rust that has its generic arguments, which
    /// its symbol may lack.
    pub fn declared_name(&mut self, address: ElfAddress) -> Option<String> {
        self.debug_info.as_mut()?.declared_name(address.0, self.problems.get_mut())
    }

    /// A function's name for each place where it was inlined. This reads all of the DWARF.
    pub fn inlined(&mut self) -> Vec<Arc<str>> {
        let problems = self.problems.get_mut();
        self.debug_info.as_mut().map(|info| info.inlined(problems)).unwrap_or_default()
    }

    /// The binary whose addresses this resolves.
    pub fn binary(&self) -> &Arc<Binary> {
        &self.binary
    }

    /// Whether DWARF was found, in the binary or in a debug file.
    pub fn has_debug_info(&self) -> bool {
        self.debug_info.is_some()
    }

    /// The problems met since the last call. Some only show once an address is resolved.
    pub fn take_problems(&mut self) -> Vec<Diagnostic> {
        self.problems.take()
    }
}
