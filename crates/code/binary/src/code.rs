//! What a file says about its code, for those who have to change it.

use crate::elf::{RawSymbol, RawSymbols, SymbolKind};
use crate::symbols::{self, Demangler, alias, as_code, plt};
use crate::unwind_sections::PLT_SECTIONS;
use crate::{Binary, Convention, DebugSearch, Error, Section};
use bytes::Bytes;
use gimli::{CfaRule, RegisterRule, UnwindSection};
use rustc_hash::FxHashMap;
use std::cell::OnceCell;
use std::ops::Range;
use tracewright_abi::{Arch, ElfAddress};
use tracewright_demangle::{Piece, Variant, piece, variant};

/// One symbol that names an address in the code. Addresses here are ELF addresses.
pub struct CodeSymbol {
    /// The mangled name, without a symbol version.
    pub raw: Bytes,
    demangled: OnceCell<String>,
    demangler: Demangler,
    /// Whether it is only another name for the best known function at its address.
    is_alias: bool,
    /// Where the code starts, without ARM's Thumb bit.
    pub address: u64,
    /// The first instruction that every call passes. On PPC64 it is the local entry point.
    pub entry: u64,
    /// Whether the code is Thumb code, on 32-bit ARM.
    pub is_thumb: bool,
    /// The size of the code in bytes, or 0 if the symbol states none.
    pub size: u64,
    /// What kind of code it names.
    pub role: Role,
}

impl CodeSymbol {
    /// The demangled name, without a suffix such as `.constprop.0`.
    pub fn name(&self) -> &str {
        self.demangled.get_or_init(|| self.demangler.of(&self.raw))
    }

    /// Whether it is a function of its own, which the linker has folded into the best known one at
    /// its address.
    pub fn is_folded(&self) -> bool {
        !self.is_alias
    }

    /// Whether this symbol and `next` run as parts of one call in the source, as a thunk and its
    /// target do, or one variant of a destructor and another.
    pub fn continues_in(&self, next: &Self) -> bool {
        let variant = |symbol: &Self| variant(&String::from_utf8_lossy(&symbol.raw));
        self.name() == next.name()
            && match (variant(self), variant(next)) {
                _ if next.role == Role::Part => self.role != Role::Part,
                (Some(Variant::Thunk), None) => true,
                (Some(outer), Some(inner)) => outer < inner,
                _ => false,
            }
    }
}

/// What a symbol's code is, judged by the symbol's type and suffix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A function as the source has it.
    Function,
    /// An IFUNC's resolver, which chooses the function's code when the module is loaded.
    Resolver,
    /// A specialised copy of a function, which may take other arguments.
    Clone,
    /// The rest of a function that the compiler has split, which the first part calls or jumps to.
    Part,
    /// The rarely run code of a function, or a body that a runtime such as OpenMP runs for it.
    /// Entering either is not a call of the function.
    Cold,
    /// A symbol with no type, such as a label in assembly.
    Label,
}

/// What a PLT stub or a GOT slot leads to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Import {
    /// A symbol, by its mangled name.
    Named(Bytes),
    /// Whichever function an IFUNC's resolver returns.
    ChosenBy {
        /// The ELF address of the resolver.
        resolver: u64,
    },
}

/// A word on the stack, at an offset from the value of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackSlot {
    /// The register's DWARF number.
    pub register: u16,
    /// The offset in bytes.
    pub offset: i64,
}

/// What a row of `.eh_frame` says about the stack at a range of instructions.
#[derive(Clone, Copy, Debug)]
pub struct FrameRow {
    /// Where the return address is, or `None` unless it is just below the canonical frame address.
    pub return_address: Option<StackSlot>,
    /// Whether the stack pointer is as it was at the function's entry.
    pub is_frameless: bool,
}

pub(crate) fn role(symbol: &RawSymbol) -> Role {
    let has_suffix = symbol.name.contains(&b'.');
    let piece = has_suffix.then(|| piece(&String::from_utf8_lossy(&symbol.name))).flatten();
    match (symbol.kind, piece) {
        (SymbolKind::IndirectFunction, _) => Role::Resolver,
        (_, Some(Piece::Cold | Piece::Outlined)) => Role::Cold,
        (SymbolKind::Untyped, _) => Role::Label,
        (_, Some(Piece::Rest)) => Role::Part,
        (_, Some(Piece::Clone)) => Role::Clone,
        (_, None) => Role::Function,
    }
}

fn without_version(name: &Bytes) -> Bytes {
    name.slice(..memchr::memchr(b'@', name).unwrap_or(name.len()))
}

impl Binary {
    /// The code symbols from all of the file's symbol tables, and from its debug file's.
    pub(crate) fn raw_code_symbols(&self, search: &DebugSearch) -> Vec<RawSymbol> {
        let ignored = &mut Vec::new();
        let tables = symbols::tables(self, search.debug_file(self, ignored).as_ref(), ignored);
        tables.iter().flat_map(RawSymbols::iter).filter_map(|it| as_code(it, self.arch())).collect()
    }

    /// The mangled names of its functions, in no order. It is much quicker than [`Self::code_symbols`].
    pub fn code_symbol_names(&self, search: &DebugSearch) -> impl Iterator<Item = Bytes> {
        self.raw_code_symbols(search).into_iter().map(|symbol| without_version(&symbol.name))
    }

    /// Whether its read-only data has that text.
    pub fn has_constant(&self, text: &str) -> bool {
        let data = self.read_section(".rodata").ok().flatten();
        data.is_some_and(|data| memchr::memmem::find(&data, text.as_bytes()).is_some())
    }

    /// Lists the code symbols in order of address. At each address the best known name comes first.
    pub fn code_symbols(&self, search: &DebugSearch) -> Vec<CodeSymbol> {
        let code = self.code_ranges();
        let mut all = self.raw_code_symbols(search);
        all.retain(|symbol| code.find(symbol.value).is_some());
        all.sort_by(|a, b| a.value.cmp(&b.value).then_with(|| alias::compare(a, b)));
        let demangler = Demangler::in_module(self);
        let places = all.chunk_by(|a, b| a.value == b.value);
        let marked = places.flat_map(|names| {
            let are_versions = alias::are_versions(names);
            names.iter().map(move |it| (it, are_versions || !alias::is_folded_into(it, &names[0])))
        });
        let named = marked.map(|(symbol, is_alias)| CodeSymbol {
            raw: without_version(&symbol.name),
            demangled: OnceCell::new(),
            demangler,
            is_alias,
            address: symbol.value,
            entry: self.entry_address(symbol, symbol.value).unwrap_or(symbol.value),
            is_thumb: symbol.is_thumb,
            size: symbol.size,
            role: role(symbol),
        });
        let mut named: Vec<_> = named.collect();
        named.dedup_by(|a, b| (a.address, &a.raw) == (b.address, &b.raw));
        named
    }

    /// Reads all code sections but the PLT, in order of address. Each includes the padding that
    /// aligns the next.
    pub fn code_sections(&self) -> Result<Vec<Section>, Error> {
        let ranges = self.code_ranges();
        let plt = self.plt_ranges();
        let own = ranges.ranges().filter(|range| !plt.contains(range));
        let read = |range: &Range<u64>| {
            let next =
                ranges.next_start(range.start).filter(|next| next.wrapping_sub(range.end) < 64);
            let data =
                self.read_loaded("its code", range.start, next.unwrap_or(range.end) - range.start)?;
            Ok(Section { address: ElfAddress(range.start), data })
        };
        own.filter(|range| !range.is_empty()).map(read).collect()
    }

    /// The entry point of a function that has no symbol, judged by its instructions. On
    /// little-endian PPC64 it follows the two that set up r2.
    pub fn entry_by_code(&self, start: u64) -> u64 {
        let code = (self.arch() == Arch::Ppc64Le).then(|| self.read_up_to(ElfAddress(start), 8));
        if let Some([_, _, 0x4c | 0x40, 0x3c, _, _, 0x42, 0x38]) = code.as_deref() {
            start + 8
        } else {
            start
        }
    }

    /// The ELF addresses of the PLT's sections.
    pub fn plt_ranges(&self) -> Vec<Range<u64>> {
        PLT_SECTIONS.iter().filter_map(|name| Some(self.section(name)?.addresses())).collect()
    }

    /// Whether this file itself holds DWARF, as a fresh build with `-g` does.
    pub fn has_own_dwarf(&self) -> bool {
        self.section(".debug_info").is_some()
    }

    /// Whether the Go toolchain built the file. Go moves its stacks, and keeps them small.
    pub fn is_from_go(&self) -> bool {
        [".go.buildinfo", ".note.go.buildid", ".gopclntab"]
            .iter()
            .any(|it| self.section(it).is_some())
    }

    /// Whether rustc compiled any of the file. It leaves a comment, which `strip` keeps.
    pub fn is_from_rust(&self) -> bool {
        let comments = self.read_section(".comment").ok().flatten();
        comments.is_some_and(|it| it.split(|&byte| byte == 0).any(|it| it.starts_with(b"rustc")))
    }

    /// Maps the ELF address of each PLT stub, and on x86-64 of each GOT slot, to what it leads to.
    pub fn imports(&self) -> Result<FxHashMap<u64, Import>, Error> {
        plt::imports(self)
    }

    /// The stubs that calls go to, in order of address, each with the demangled name of its import.
    pub fn plt_stubs(&self) -> Result<Vec<(Range<u64>, String)>, Error> {
        plt::call_stubs(self)
    }

    /// Maps the ELF address of each pointer that the loader relocates to the address that it will
    /// point to. Pointers into other modules are left out.
    pub fn relocated_pointers(&self) -> Result<FxHashMap<u64, u64>, Error> {
        Ok(self.pointers()?.with_addends().collect())
    }

    /// The rows of `.eh_frame`, each with its first address, in order. A row of `None` marks the
    /// end of an FDE.
    pub fn frame_rows(&self) -> Vec<(u64, Option<FrameRow>)> {
        let Ok(Some(section)) = self.eh_frame() else { return Vec::new() };
        let mut table = gimli::EhFrame::new(&section.data, self.endian());
        table.set_address_size(self.arch().word_size());
        if self.arch() == Arch::Aarch64 {
            table.set_vendor(gimli::Vendor::AArch64);
        }
        let stack_pointer = gimli::Register(Convention::of(self.arch()).stack_pointer());
        let bases = gimli::BaseAddresses::default().set_eh_frame(section.address.0);
        let mut entries = table.entries(&bases);
        let mut context = gimli::UnwindContext::new();
        let mut found = Vec::new();
        let word = i64::from(self.arch().word_size());
        while let Ok(Some(entry)) = entries.next() {
            let gimli::CieOrFde::Fde(partial) = entry else { continue };
            let Ok(fde) = partial.parse(gimli::EhFrame::cie_from_offset) else { continue };
            let Ok(mut rows) = fde.rows(&table, &bases, &mut context) else { continue };
            let column = fde.cie().return_address_register();
            while let Ok(Some(row)) = rows.next_row() {
                let return_address = match (row.cfa(), row.register(column)) {
                    (
                        CfaRule::RegisterAndOffset { register, offset },
                        Some(RegisterRule::Offset(at)),
                    ) if at == -word => {
                        Some(StackSlot { register: register.0, offset: offset.wrapping_sub(word) })
                    }
                    _ => None,
                };
                let address = row.start_address();
                if address < row.end_address() {
                    let is_frameless = match self.arch() {
                        Arch::X86_64 | Arch::I386 => {
                            return_address
                                == Some(StackSlot { register: stack_pointer.0, offset: 0 })
                        }
                        _ => {
                            *row.cfa()
                                == CfaRule::RegisterAndOffset { register: stack_pointer, offset: 0 }
                        }
                    };
                    found.push((address, Some(FrameRow { return_address, is_frameless })));
                }
            }
            found.push((fde.end_address(), None));
        }
        found.sort_by_key(|(address, row)| (*address, row.is_some()));
        found
    }
}
