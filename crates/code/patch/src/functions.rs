//! Where a module's functions are, by its symbols and its unwind table.

use rustc_hash::FxHashMap;
use std::ops::Range;
use tracewright_binary::{Binary, CodeSymbol, DebugSearch, Import, Role};
use tracewright_sort::SharedSort;

/// One function, or one piece of a function. Addresses in this crate are ELF addresses.
pub struct Function {
    /// Where its code starts.
    pub address: u64,
    /// The first instruction that every call passes. On PPC64 it is the local entry point.
    pub entry: u64,
    /// Whether it is Thumb code, on 32-bit ARM.
    pub is_thumb: bool,
    /// Where its code ends, or `None` if nothing says.
    pub end: Option<u64>,
    /// Its symbols, the best known first. A function that only the unwind table has, has none.
    pub symbols: Vec<CodeSymbol>,
    /// For a PLT stub, the demangled name of its import. Otherwise `None`.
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
    /// What kind of code it is, according to its symbols.
    pub fn role(&self) -> Role {
        let is_resolver = self.symbols.iter().any(|symbol| symbol.role == Role::Resolver);
        let first = self.symbols.first().map_or(Role::Function, |symbol| symbol.role);
        if is_resolver { Role::Resolver } else { first }
    }

    /// Whether any of its symbols has this mangled name.
    pub fn has_name(&self, name: &[u8]) -> bool {
        self.symbols.iter().any(|symbol| symbol.raw == name)
    }
}

/// All the functions of a module. Other types refer to one by its index in `all`.
pub struct Functions {
    /// The functions, in order of address.
    pub all: Vec<Function>,
    /// What each PLT stub and GOT slot leads to, by its address.
    pub imports: FxHashMap<u64, Import>,
}

impl Functions {
    /// Lists a module's functions. If `with_plt`, each PLT stub counts as a function too.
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

    /// A function's addresses, up to its end or to the start of the next, whichever comes first.
    pub fn extent(&self, index: usize) -> Range<u64> {
        let next = self.all.get(index + 1).map_or(u64::MAX, |next| next.address);
        self.all[index].address..self.all[index].end.map_or(next, |end| end.min(next))
    }

    /// The index of the function that starts at `address`, or has its entry point there.
    pub fn starting_at(&self, address: u64) -> Option<usize> {
        self.around(address)
            .filter(|&it| [self.all[it].address, self.all[it].entry].contains(&address))
    }

    /// The index of the last function that starts at or before `address`. It may end before that.
    pub fn around(&self, address: u64) -> Option<usize> {
        self.all.partition_point(|function| function.address <= address).checked_sub(1)
    }

    /// The index of the first function that has this mangled name.
    pub fn named(&self, name: &[u8]) -> Option<usize> {
        self.all.iter().position(|function| function.has_name(name))
    }
}
