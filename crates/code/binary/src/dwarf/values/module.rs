//! What reading a variable needs of the ELF file. Each part is read when it is first needed.

use super::Context;
use crate::code::role;
use crate::dwarf::Reader;
use crate::elf::{Binding, RawSymbols, SHT_RELA, SymbolKind};
use crate::{Binary, Role, Term, UnwindSections};
use bytes::Bytes;
use gimli::{BaseAddresses, CfaRule, FrameDescriptionEntry, UnwindSection};
use rustc_hash::FxHashMap;
use std::cell::OnceCell;
use tracewright_abi::Arch;

const PT_TLS: u32 = 7;
const SHT_REL: u32 = 9;

#[derive(Default)]
pub(in crate::dwarf) struct Module {
    unwind: OnceCell<UnwindSections>,
    /// The linkage of each function, by its address.
    functions: OnceCell<FxHashMap<u64, Linkage>>,
    data: OnceCell<Data>,
    pub(super) globals: OnceCell<super::data_path::Globals>,
}

#[derive(Default)]
struct Data {
    /// The address of each data symbol that other units can see.
    addresses: FxHashMap<Bytes, u64>,
    slots: FxHashMap<Bytes, u64>,
    /// The GOT slots of the module's own data, by the address of the definition, since the slot may
    /// be for an alias.
    slots_of_own: FxHashMap<u64, u64>,
}

/// What a function's symbols say of it.
#[derive(Clone, Copy)]
pub(super) struct Linkage {
    /// Whether the function is neither a clone nor a piece of another.
    pub is_whole: bool,
    pub is_piece: bool,
    pub is_global: bool,
    pub is_weak: bool,
}

/// How the canonical frame address is found.
pub(super) enum FrameRule<'a> {
    Offset(u16, i64),
    Expression(Reader<'a>),
}

impl<'a> Context<'a, '_> {
    pub(super) fn frame_rule(&self, address: u64) -> Option<FrameRule<'a>> {
        let sections = self.module.unwind.get_or_init(|| self.binary.unwind_sections(self.search));
        let endian = self.binary.endian();
        let word = self.binary.arch().word_size();
        let from_eh_frame = sections.eh_frame.as_ref().and_then(|section| {
            let mut table = gimli::EhFrame::new(&section.data, endian);
            table.set_address_size(word);
            let header = sections.eh_frame_hdr.as_ref();
            let bases = BaseAddresses::default()
                .set_eh_frame(section.address.0)
                .set_eh_frame_hdr(header.map_or(0, |it| it.address.0));
            let header = header
                .and_then(|it| gimli::EhFrameHdr::new(&it.data, endian).parse(&bases, word).ok());
            let get_cie = gimli::EhFrame::cie_from_offset;
            let entry = match header.as_ref().and_then(|it| it.table()) {
                Some(sorted) => sorted.fde_for_address(&table, &bases, address, get_cie),
                None => table.fde_for_address(&bases, address, get_cie),
            };
            rule_in(&table, &bases, entry.ok()?, address)
        });
        from_eh_frame.or_else(|| {
            let mut table = gimli::DebugFrame::new(&sections.debug_frame.as_ref()?.data, endian);
            table.set_address_size(word);
            let bases = BaseAddresses::default();
            let mut entries = table.entries(&bases);
            // The entry of a discarded function starts at 0, and may reach into real code.
            let entry = std::iter::from_fn(|| entries.next().ok()?).find_map(|entry| {
                let gimli::CieOrFde::Fde(partial) = entry else { return None };
                let entry = partial.parse(gimli::DebugFrame::cie_from_offset).ok()?;
                (entry.initial_address() != 0 && entry.contains(address)).then_some(entry)
            });
            rule_in(&table, &bases, entry?, address)
        })
    }

    /// The linkage of the function at `start`, or `None` if no symbol is there.
    pub(super) fn symbol_at(&self, start: u64) -> Option<Linkage> {
        let all = self.module.functions.get_or_init(|| {
            let mut all = FxHashMap::default();
            for symbol in self.binary.raw_code_symbols(self.search) {
                let linkage = all.entry(symbol.value).or_insert(Linkage {
                    is_whole: true,
                    is_piece: false,
                    is_global: false,
                    is_weak: true,
                });
                linkage.is_whole &= !matches!(role(&symbol), Role::Clone | Role::Part | Role::Cold);
                linkage.is_piece |= matches!(role(&symbol), Role::Part | Role::Cold);
                linkage.is_global |= symbol.binding != Binding::Local;
                linkage.is_weak &= symbol.binding == Binding::Weak;
            }
            all
        });
        all.get(&start).copied()
    }

    /// A term for a global's address at run time. It goes through the GOT if it can, since a
    /// library's exported data may be copied into the program or be overridden.
    pub(super) fn live_address(&self, address: u64) -> Term {
        let slot = self.data().slots_of_own.get(&address);
        slot.map_or_else(|| Term::address(address), |&slot| self.through(slot))
    }

    /// A term for the address of data that DWARF only declares.
    pub(super) fn address_of_symbol(&self, name: &[u8]) -> Option<Term> {
        let own = self.data().addresses.get(name).map(|&address| self.live_address(address));
        own.or_else(|| self.data().slots.get(name).map(|&slot| self.through(slot)))
    }

    fn through(&self, slot: u64) -> Term {
        Term::address(slot).load(self.binary.arch().word_size())
    }

    fn data(&self) -> &Data {
        self.module.data.get_or_init(|| {
            let mut data = Data::default();
            let exported = self.binary.dynamic_symbols().ok().flatten();
            for (slot, symbol) in slots(self.binary) {
                data.slots
                    .extend(exported.as_ref().and_then(|it| Some((it.get(symbol)?.name, slot))));
            }
            let is_program = self.binary.is_program();
            for symbol in exported.iter().flat_map(RawSymbols::iter).filter(|_| !is_program) {
                if let Some(&slot) = data.slots.get(&symbol.name).filter(|_| symbol.is_in_section) {
                    data.slots_of_own.insert(symbol.value, slot);
                }
            }
            let tables = [exported, self.binary.static_symbols().ok().flatten()];
            // The value of a thread-local symbol is an offset, and not an address.
            let first_data = self.binary.segments(PT_TLS).next().map_or(0, |it| it.memory_size);
            for symbol in tables.iter().flatten().flat_map(RawSymbols::iter) {
                let is_data = symbol.kind != SymbolKind::Function && symbol.value >= first_data;
                if is_data && symbol.is_in_section && symbol.binding != Binding::Local {
                    data.addresses.insert(symbol.name, symbol.value);
                }
            }
            data
        })
    }
}

/// The slots of the GOT that the loader fills with an address, each with its symbol's index.
fn slots(binary: &Binary) -> Vec<(u64, usize)> {
    // `R_*_GLOB_DAT`, and for PPC64's table of contents also `R_PPC64_ADDR64`.
    let (kinds, kind_bits): (&[u64], _) = match binary.arch() {
        Arch::X86_64 => (&[6], 32),
        Arch::I386 => (&[6], 8),
        Arch::Aarch64 => (&[1025], 32),
        Arch::Arm => (&[21], 8),
        Arch::Ppc64 | Arch::Ppc64Le => (&[20, 38], 32),
    };
    let tables = [".got", ".toc"].map(|name| Some(binary.section(name)?.addresses()));
    let parse = |entry: &[u8]| {
        let mut fields = binary.fields(entry);
        let slot = fields.word()?;
        let info = fields.word()?;
        let addend = fields.word().unwrap_or(0);
        let is_slot = tables.iter().flatten().any(|table| table.contains(&slot));
        let is_wanted = is_slot && addend == 0 && kinds.contains(&(info % (1 << kind_bits)));
        is_wanted.then_some((slot, (info >> kind_bits) as usize))
    };
    let mut all = Vec::new();
    for section in binary.sections().iter().filter(|it| it.address != 0) {
        let words = match section.kind {
            SHT_REL => 2,
            SHT_RELA => 3,
            _ => continue,
        };
        let entries = binary.section_data(section).unwrap_or_default();
        let size = words * usize::from(binary.arch().word_size());
        all.extend(entries.chunks_exact(size).filter_map(parse));
    }
    all
}

fn rule_in<'a>(
    table: &impl UnwindSection<Reader<'a>>,
    bases: &BaseAddresses,
    entry: FrameDescriptionEntry<Reader<'a>>,
    address: u64,
) -> Option<FrameRule<'a>> {
    let mut context = gimli::UnwindContext::new();
    let row = entry.unwind_info_for_address(table, bases, &mut context, address).ok()?;
    Some(match row.cfa() {
        CfaRule::RegisterAndOffset { register, offset } => FrameRule::Offset(register.0, *offset),
        CfaRule::Expression(expression) => FrameRule::Expression(expression.get(table).ok()?.0),
    })
}
