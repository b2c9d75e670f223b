//! Where a probe has to go to see every call of a function. The file's ABI decides, not the host's.

use crate::code::role;
use crate::elf::{Pointers, RawSymbol};
use crate::symbols::{Demangler, alias};
use crate::{Binary, DebugSearch, Error, Role};
use tracewright_abi::{Arch, ElfAddress};
use tracewright_sort::SharedSort;

/// One name of one function, with where its calls enter.
pub struct EntryPoint {
    /// The demangled name.
    pub name: String,
    /// What kind of code the symbol names.
    pub role: Role,
    /// Where its code starts, which is how DWARF knows it.
    pub start: ElfAddress,
    /// The first instruction that every call passes, or why that is not known.
    pub entry: Result<ElfAddress, Error>,
}

impl Binary {
    /// Lists the functions in order of address. At each address the best known name comes first.
    pub fn entry_points(&self, search: &DebugSearch) -> Result<Vec<EntryPoint>, Error> {
        let code = self.code_ranges();
        let pointers = self.pointers()?;
        let all = self.raw_code_symbols(search).into_iter();
        let all = all.filter(|symbol| !matches!(role(symbol), Role::Cold | Role::Label));
        let placed = all.filter_map(|symbol| Some((self.start_of(&symbol, &pointers)?, symbol)));
        let mut placed: Vec<_> = placed.filter(|(start, _)| code.find(*start).is_some()).collect();
        placed.shared_sort_by(|a, b| a.0.cmp(&b.0).then_with(|| alias::compare(&a.1, &b.1)));
        let demangler = Demangler::in_module(self);
        let mut found = Vec::<EntryPoint>::new();
        for (start, symbol) in placed {
            let name = demangler.of(&symbol.name);
            let mut aliases = found.iter().rev().take_while(|it| it.start.0 == start);
            if !aliases.any(|alias| alias.name == name) {
                let entry = self.entry_address(&symbol, start).map(ElfAddress);
                found.push(EntryPoint {
                    name,
                    role: role(&symbol),
                    start: ElfAddress(start),
                    entry,
                });
            }
        }
        Ok(found)
    }

    /// Where a function's code starts. Under PPC64's ELFv1, its symbol is a descriptor, whose first
    /// word points to the code.
    fn start_of(&self, symbol: &RawSymbol, pointers: &Pointers) -> Option<u64> {
        let descriptors = self.section(".opd").filter(|_| self.arch() == Arch::Ppc64);
        match descriptors.is_some_and(|section| section.addresses().contains(&symbol.value)) {
            true => pointers.at(symbol.value)?.own(),
            false => Some(symbol.value),
        }
    }

    /// The local entry point of a function. Under PPC64's ELFv2, callers in the same module skip
    /// the instructions that set up the TOC pointer.
    pub(crate) fn entry_address(&self, symbol: &RawSymbol, start: u64) -> Result<u64, Error> {
        match (self.arch(), symbol.other >> 5) {
            (Arch::Ppc64 | Arch::Ppc64Le, 7) => {
                let name = String::from_utf8_lossy(&symbol.name);
                Err(self
                    .error(format_args!("the local entry of `{name}` has the reserved value 7")))
            }
            (Arch::Ppc64 | Arch::Ppc64Le, power @ 2..) => Ok(start.wrapping_add(1 << power)),
            _ => Ok(start),
        }
    }
}
