//! Which function covers an address, according to all of a binary's symbol tables.

pub(crate) mod alias;
mod c_runtime;
mod name;
pub(crate) mod plt;
mod unsized_reach;

pub use c_runtime::is_from_c_runtime;
pub(crate) use name::{Demangler, Name};

use crate::elf::{Binding, RawSymbol, RawSymbols, SymbolKind};
use crate::error::OrReport;
use crate::range_map::RangeMap;
use crate::{Binary, Declaration, Error};
use rustc_hash::FxHashSet;
use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;
use tracewright_abi::Arch;
use tracewright_diagnostic::Diagnostic;
use unsized_reach::UnsizedReach;

pub(crate) struct Symbols {
    binary: Arc<Binary>,
    sized: RangeMap<Name>,
    /// Symbols that state no size, each up to the next symbol or the end of its section.
    labels: RangeMap<Name>,
    reach: UnsizedReach,
    plt: plt::Plt,
    /// The names that more than one function has.
    repeated: OnceCell<FxHashSet<String>>,
}

impl Symbols {
    pub fn load(
        binary: Arc<Binary>,
        debug: Option<&Binary>,
        problems: &mut Vec<Diagnostic>,
    ) -> Self {
        let code = binary.code_ranges();
        let mut symbols = Vec::new();
        for table in tables(&binary, debug, problems) {
            let functions = table.iter().filter_map(|symbol| as_code(symbol, binary.arch()));
            symbols.extend(functions.filter(|symbol| code.find(symbol.value).is_some()));
        }
        let has_locals = symbols.iter().any(|symbol| symbol.binding == Binding::Local);

        symbols.sort_unstable_by_key(|symbol| (symbol.value, symbol.size));
        let demangler = Demangler::in_module(&binary);
        let mut sized = Vec::new();
        let mut labels = Vec::new();
        for aliases in symbols.chunk_by(|a, b| (a.value, a.size) == (b.value, b.size)) {
            let RawSymbol { value, size, .. } = &aliases[0];
            let next = symbols.get(symbols.partition_point(|symbol| symbol.value <= *value));
            if *size > 0 {
                sized
                    .push((*value..value.saturating_add(*size), Name::best_of(aliases, demangler)));
            } else if let Some((section, ())) = code.find(*value) {
                let end = next.map_or(section.end, |next| next.value.min(section.end));
                labels.push((*value..end, Name::best_of(aliases, demangler)));
            }
        }
        let sized = RangeMap::new(sized);
        labels.retain(|(range, _)| sized.find(range.start).is_none());
        Self {
            sized,
            labels: RangeMap::new(labels),
            reach: UnsizedReach::new(has_locals),
            plt: plt::Plt::new(&binary),
            repeated: OnceCell::new(),
            binary,
        }
    }

    pub fn find(
        &self,
        address: u64,
        problems: &mut Vec<Diagnostic>,
    ) -> Option<(Range<u64>, &Name)> {
        let stub = self.plt.find(address, &self.binary, &self.sized, problems);
        if let Some((range, name)) = stub.or_else(|| self.sized.find(address)) {
            return Some((range.clone(), name));
        }
        let (limit, name) = self.labels.find(address)?;
        let range = limit.start..self.reach.end(limit, &self.binary)?;
        range.contains(&address).then_some((range, name))
    }

    /// Stands in for the declaration of a function whose name is not unique. Without DWARF, only
    /// its unit tells a static function from another of the same name.
    pub fn declaration(&self, name: &Name) -> Option<Declaration> {
        let repeated = self.repeated.get_or_init(|| {
            let mut seen = FxHashSet::default();
            let stems = self.sized.values().filter(|it| it.piece().is_none()).map(Name::stem);
            stems.filter(|stem| !seen.insert(*stem)).map(Into::into).collect()
        });
        repeated.contains(name.stem()).then(|| {
            // GCC's LTO has one such name for all units.
            let unit = name.unit.as_ref().filter(|unit| *unit != "<artificial>");
            let file = unit.map(|unit| String::from_utf8_lossy(unit).into());
            Declaration { is_local: name.is_local, file, line: None, column: None }
        })
    }
}

/// Every table that has names for a binary.
pub(crate) fn tables(
    binary: &Binary,
    debug: Option<&Binary>,
    problems: &mut Vec<Diagnostic>,
) -> Vec<RawSymbols> {
    let mut tables = vec![binary.dynamic_symbols(), binary.static_symbols()];
    tables.extend(debug.map(Binary::static_symbols));
    let mini = mini_debug_info(binary).or_report(problems).flatten();
    tables.extend(mini.as_ref().map(Binary::static_symbols));
    tables.into_iter().filter_map(|table| table.or_report(problems).flatten()).collect()
}

/// The symbol with its value as an instruction's address, if it can name a function.
pub(crate) fn as_code(mut symbol: RawSymbol, arch: Arch) -> Option<RawSymbol> {
    let is_marker = symbol.kind == SymbolKind::Untyped && symbol.name.starts_with(b"$");
    let is_unnamed = symbol.name.is_empty() || symbol.name.starts_with(b".L");
    if !symbol.is_in_section || symbol.kind == SymbolKind::Other || is_marker || is_unnamed {
        return None;
    }
    if arch == Arch::Arm {
        // The low bit marks Thumb code.
        symbol.is_thumb = symbol.value & 1 == 1;
        symbol.value &= !1;
    }
    Some(symbol)
}

fn mini_debug_info(binary: &Binary) -> Result<Option<Binary>, Error> {
    let Some(image) = binary.read_section(".gnu_debugdata")? else { return Ok(None) };
    let mut name = binary.path().as_os_str().to_owned();
    name.push(" (.gnu_debugdata)");
    Binary::from_bytes(image.into(), name.as_ref()).map(Some)
}
