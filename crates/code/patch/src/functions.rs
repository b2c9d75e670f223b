//! Where a module's functions are, by its symbols and its unwind table.

use rustc_hash::FxHashMap;
use std::ops::Range;
use tracewright_binary::{Binary, CodeSymbol, DebugSearch, Import, Role};
use tracewright_sort::SharedSort;

pub struct Function {
    pub address: u64,
    /// Where every call passes.
    pub entry: u64,
    pub is_thumb: bool,
    /// None if nothing says where it ends.
    pub end: Option<u64>,
    /// The best known first. Empty for a function that only the unwind table has.
    pub symbols: Vec<CodeSymbol>,
    /// For a PLT stub, the name that it leads to.
    pub import: Option<String>,
}

impl Function {
    fn unnamed(binary: &Binary, Range { start, end }: Range<u64>, import: Option<String>) -> Self {
        Self {
            address: start,
            entry: binary.entry_by_code(start),
            is_thumb: false,
            end: Some(end),
            symbols: Vec::new(),
            import,
        }
    }
    pub fn role(&self) -> Role {
        let is_resolver = self.symbols.iter().any(|symbol| symbol.role == Role::Resolver);
        let first = self.symbols.first().map_or(Role::Function, |symbol| symbol.role);
        if is_resolver { Role::Resolver } else { first }
    }

    /// As the linker has it.
    pub fn has_name(&self, name: &[u8]) -> bool {
        self.symbols.iter().any(|symbol| symbol.raw == name)
    }
}

pub struct Functions {
    /// In order of address.
    pub all: Vec<Function>,
    pub imports: FxHashMap<u64, Import>,
}

impl Functions {
    pub fn of(binary: &Binary, search: &DebugSearch, with_plt: bool) -> Self {
        let mut all = Vec::<Function>::new();
        for symbol in binary.code_symbols(search) {
            let end = (symbol.size > 0).then(|| symbol.address.saturating_add(symbol.size));
            match all.last_mut().filter(|last| last.address == symbol.address) {
                Some(last) => {
                    last.end = last.end.max(end);
                    last.symbols.push(symbol);
                }
                None => all.push(Function {
                    address: symbol.address,
                    entry: symbol.entry,
                    is_thumb: symbol.is_thumb,
                    end,
                    symbols: vec![symbol],
                    import: None,
                }),
            }
        }
        let named = all.len();
        let plt = binary.plt_ranges();
        for Range { start, end } in binary.eh_frame_ranges() {
            let after = all[..named].partition_point(|function| function.address <= start);
            match all[..after].last_mut() {
                Some(function) if function.address == start => {
                    function.end = function.end.or(Some(end))
                }
                Some(function) if function.end > Some(start) => {}
                _ if start == end || plt.iter().any(|plt| plt.contains(&start)) => {}
                _ => all.push(Function::unnamed(binary, start..end, None)),
            }
        }
        if with_plt {
            // Some linkers give stubs symbols of their own.
            let stubs = binary.plt_stubs().unwrap_or_default();
            let is_stub = |address| {
                plt.iter().chain(stubs.iter().map(|it| &it.0)).any(|it| it.contains(&address))
            };
            all.retain(|function| !is_stub(function.address));
            all.extend(
                stubs.into_iter().map(|(range, name)| Function::unnamed(binary, range, Some(name))),
            );
        }
        all.shared_sort_by_key(|function| function.address);
        all.dedup_by_key(|function| function.address);
        Self { all, imports: binary.imports().unwrap_or_default() }
    }

    /// Up to its end, or to the next.
    pub fn extent(&self, index: usize) -> Range<u64> {
        let next = self.all.get(index + 1).map_or(u64::MAX, |next| next.address);
        self.all[index].address..self.all[index].end.map_or(next, |end| end.min(next))
    }

    /// Or that has its entry there.
    pub fn starting_at(&self, address: u64) -> Option<usize> {
        self.around(address)
            .filter(|&it| [self.all[it].address, self.all[it].entry].contains(&address))
    }

    /// The last that starts at or before the address.
    pub fn around(&self, address: u64) -> Option<usize> {
        self.all.partition_point(|function| function.address <= address).checked_sub(1)
    }

    pub fn named(&self, name: &[u8]) -> Option<usize> {
        self.all.iter().position(|function| function.has_name(name))
    }
}
