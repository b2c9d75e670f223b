//! The running kernel's functions, from `/proc/kallsyms`.

use std::collections::HashMap;
use std::sync::LazyLock;
use tracewright_abi::Arch;
use tracewright_diagnostic::Diagnostic;
use tracewright_kernel::procfs;

/// The symbols of the kernel and its loaded modules, as they were when they were read.
pub struct Symbols(String);

/// A function in the kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    /// Its symbol, with any suffix that the compiler has added, such as `.isra.0`.
    pub name: String,
    /// The loadable module that has it, or `None` if it is in the kernel's own image.
    pub module: Option<String>,
    /// Where it starts in the running kernel.
    pub address: u64,
    pub(super) has_unique_name: bool,
}

struct Symbol<'a> {
    address: &'a str,
    kind: &'a str,
    name: &'a str,
    module: Option<&'a str>,
}

impl Symbol<'_> {
    fn address(&self) -> u64 {
        u64::from_str_radix(self.address, 16).unwrap_or(0)
    }

    /// Padding, labels and the cold parts of functions are never called.
    fn is_function(&self) -> bool {
        matches!(self.kind, "t" | "T" | "w" | "W")
            && !["__pfx_", "__cfi_", "$", "."].iter().any(|prefix| self.name.starts_with(prefix))
            && !self.name.split('.').skip(1).any(|suffix| suffix == "cold")
            // Code that the kernel generates is listed as if it were in modules.
            && !self.module.is_some_and(|it| it == "bpf" || it.starts_with("__builtin__"))
    }
}

impl Symbols {
    pub(super) fn read() -> Result<Self, Diagnostic> {
        let symbols = procfs::kallsyms().map(Self).map_err(|cause| {
            let advice = "mount /proc, or use a kernel built with CONFIG_KALLSYMS";
            Diagnostic::new(format!("cannot read /proc/kallsyms: {cause}"), advice)
        })?;
        if symbols.first_address() == 0 {
            let advice = "set the sysctl kernel.kptr_restrict to 1";
            return Err(Diagnostic::new("/proc/kallsyms hides its addresses", advice));
        }
        Ok(symbols)
    }

    fn all(&self) -> impl Iterator<Item = Symbol<'_>> {
        self.0.lines().filter_map(|line| {
            let mut words = line.split_ascii_whitespace();
            let address = words.next()?;
            let kind = words.next()?;
            let name = words.next()?;
            Some(Symbol {
                address,
                kind,
                name,
                module: words.next().map(|it| it.trim_matches(['[', ']'])),
            })
        })
    }

    fn first_address(&self) -> u64 {
        self.all().find(|it| it.name == "_stext").map_or(0, |it| it.address())
    }

    /// The lowest address of kernel memory. On ARM that is a choice of the build, and modules take
    /// the 16 MiB below the kernel.
    pub(super) fn kernel_start(&self, arch: Arch) -> u64 {
        match arch {
            Arch::Arm => (self.first_address() & 0xf000_0000).saturating_sub(16 << 20),
            _ => 1 << 63,
        }
    }

    /// Each function's module, which is `None` for the kernel's own, and its name.
    pub fn names(&self) -> impl Iterator<Item = (Option<&str>, &str)> {
        self.all().filter(Symbol::is_function).map(|it| (it.module, it.name))
    }

    /// The functions whose module and name are wanted, in order of address. Of several aliases,
    /// only the first is kept.
    pub fn functions(&self, is_wanted: impl Fn(Option<&str>, &str) -> bool) -> Vec<Function> {
        let mut found: Vec<_> =
            self.all().filter(|it| is_wanted(it.module, it.name) && it.is_function()).collect();
        found.sort_by_key(Symbol::address);
        found.dedup_by_key(|it| it.address);
        let mut name_counts: HashMap<_, _> = found.iter().map(|it| (it.name, 0)).collect();
        for symbol in self.all() {
            name_counts.get_mut(symbol.name).into_iter().for_each(|count| *count += 1);
        }
        let function = |it: &Symbol| Function {
            name: it.name.into(),
            module: it.module.map(Into::into),
            address: it.address(),
            has_unique_name: name_counts[it.name] == 1,
        };
        found.iter().map(function).collect()
    }

    /// The name of the function that contains the address, or `None` if that is not in code.
    pub fn name_at(&self, address: u64) -> Option<&str> {
        let before = self.all().filter(|it| it.address() <= address);
        let nearest = before.max_by_key(|it| (it.address(), it.is_function()))?;
        matches!(nearest.kind, "t" | "T" | "w" | "W").then_some(nearest.name)
    }
}

/// The symbol of code or data that an address in the kernel belongs to.
pub struct SymbolAt {
    /// Its name.
    pub name: &'static str,
    /// The loadable module that has it, if any.
    pub module: Option<&'static str>,
    /// How far into it the address is.
    pub offset: u64,
    /// How far it is from its start to the next symbol.
    pub size: u64,
}

/// Names an address, by the symbols that the kernel had when this was first called.
pub fn symbol_at(address: u64) -> Option<SymbolAt> {
    /// The gap after the last symbol of the image, or of a module, belongs to nothing.
    const MAX_SIZE: u64 = 1 << 24;
    static SYMBOLS: LazyLock<Symbols> =
        LazyLock::new(|| Symbols::read().unwrap_or(Symbols(String::new())));
    static SORTED: LazyLock<Vec<(u64, Symbol)>> = LazyLock::new(|| {
        let placed = SYMBOLS.all().filter(|it| it.kind != "A" && it.address() != 0);
        let mut sorted: Vec<_> = placed.map(|it| (it.address(), it)).collect();
        sorted.sort_by_key(|(address, symbol)| (*address, symbol.is_function()));
        sorted
    });
    let next = SORTED.partition_point(|(start, _)| *start <= address);
    let (start, Symbol { name, module, .. }) = SORTED[next.checked_sub(1)?];
    let size = SORTED.get(next)?.0 - start;
    (size < MAX_SIZE).then(|| SymbolAt { name, module, offset: address - start, size })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_callable_symbols_are_functions_and_duplicate_names_are_known() {
        let lines = "c0300000 T _stext\nc0300010 t __pfx_f\nc0300020 T f\nc0300020 t f_alias\n\
                     c0300040 t f.cold\nc0300050 t fg\nc0400000 d fg\nbf000000 t fm\t[loop]\n";
        let symbols = Symbols(lines.into());
        let found = symbols.functions(|_, name| name.contains('f'));
        let found = found.iter().map(|it| (&*it.name, it.module.as_deref(), it.has_unique_name));
        assert_eq!(
            Vec::from_iter(found),
            [("fm", Some("loop"), true), ("f", None, true), ("fg", None, false)]
        );
        assert_eq!(symbols.kernel_start(Arch::Arm), 0xbf00_0000);
        assert_eq!(
            (symbols.name_at(0xc030_0054), symbols.name_at(0xc040_0004)),
            (Some("fg"), None)
        );
    }
}
