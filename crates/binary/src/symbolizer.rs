//! From an address to functions, files and lines.

use crate::data_names::DataSymbols;
use crate::dwarf::{DebugInfo, Entries};
use crate::symbols::Symbols;
use crate::{Binary, DebugSearch, Problem, Prototype};
use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;
use tracewright_abi::ElfAddress;

/// Stands for an inlined function whose name is in a file that is missing.
pub const UNKNOWN_INLINED: &str = "[unknown inlined function]";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    pub function: Arc<str>,
    pub file: Option<Arc<str>>,
    pub line: Option<u32>,
}

pub struct Symbolizer {
    pub(crate) binary: Arc<Binary>,
    pub(crate) search: DebugSearch,
    pub(crate) symbols: Symbols,
    pub(crate) debug_info: Option<DebugInfo>,
    /// Read when a place in the source is first looked for.
    pub(crate) entries: Option<Entries>,
    pub(crate) data_symbols: Option<DataSymbols>,
    pub(crate) problems: RefCell<Vec<Problem>>,
}

impl Symbolizer {
    /// Never fails: what cannot be read becomes a [`Problem`].
    pub fn new(binary: Arc<Binary>, search: &DebugSearch) -> Symbolizer {
        let mut problems = Vec::new();
        let debug_file = search.debug_file(&binary, &mut problems).map(Arc::new);
        let symbols = Symbols::load(binary.clone(), debug_file.as_deref(), &mut problems);
        let dwarf_file = debug_file.unwrap_or_else(|| binary.clone());
        let debug_info = DebugInfo::load(binary.clone(), dwarf_file, search, &mut problems);
        Symbolizer {
            binary,
            search: search.clone(),
            symbols,
            debug_info,
            entries: None,
            data_symbols: None,
            problems: problems.into(),
        }
    }

    /// The functions at `address`, innermost first; the last is the one that was not inlined.
    /// Empty if nothing covers the address. Subtract 1 from a return address first.
    pub fn resolve(&mut self, address: ElfAddress) -> Vec<Location> {
        let problems = self.problems.get_mut();
        let symbol = self.symbols.find(address.0, problems).map(|(_, name)| name.demangled());
        let frames = match &mut self.debug_info {
            Some(debug_info) => debug_info.frames(address.0, symbol.as_ref(), problems),
            None => Vec::new(),
        };
        if frames.last().is_none_or(|outermost| outermost.function.is_none()) {
            return Vec::from_iter(symbol.map(|function| Location {
                function,
                file: None,
                line: None,
            }));
        }
        let locations = frames.into_iter().map(|frame| Location {
            function: frame.function.unwrap_or_else(|| UNKNOWN_INLINED.into()),
            file: frame.file,
            line: frame.line,
        });
        locations.collect()
    }

    /// The extent of the symbol that covers `address`.
    pub fn function_range(&self, address: ElfAddress) -> Option<Range<ElfAddress>> {
        let (range, _) = self.symbols.find(address.0, &mut self.problems.borrow_mut())?;
        Some(ElfAddress(range.start)..ElfAddress(range.end))
    }

    /// Of the function that starts at `address`.
    pub fn prototype(&mut self, address: ElfAddress) -> Option<Prototype> {
        self.debug_info.as_mut()?.prototype(address.0, self.problems.get_mut())
    }

    /// A function's name for each place where it was inlined. This reads all of the DWARF.
    pub fn inlined(&mut self) -> Vec<Arc<str>> {
        let problems = self.problems.get_mut();
        self.debug_info.as_mut().map(|info| info.inlined(problems)).unwrap_or_default()
    }

    pub fn binary(&self) -> &Arc<Binary> {
        &self.binary
    }

    /// Whether DWARF was found, in the binary or in a debug file.
    pub fn has_debug_info(&self) -> bool {
        self.debug_info.is_some()
    }

    /// The problems met since the last call. Some only show once an address is resolved.
    pub fn take_problems(&mut self) -> Vec<Problem> {
        self.problems.take()
    }
}
