//! Names for PLT stubs.
//!
//! Linkers lay stubs out differently, so each is decoded: it jumps through a GOT slot, whose
//! relocation names the target. What is not decoded carries the name of its section.

mod calls;
mod risc;

pub(crate) use calls::call_stubs;

use super::Name;
use crate::elf::SHT_RELA;
use crate::error::OrReport;
use crate::range_map::RangeMap;
use crate::unwind_sections::PLT_SECTIONS;
use crate::{Binary, Error, Import};
use rustc_hash::FxHashMap;
use std::cell::OnceCell;
use std::ops::Range;
use tracewright_abi::Arch;
use tracewright_diagnostic::Diagnostic;

const R_X86_64_GLOB_DAT: u32 = 6;
const R_X86_64_JUMP_SLOT: u32 = 7;
const R_X86_64_IRELATIVE: u32 = 37;
const RELA_SIZE: usize = 24;

const ENDBR64: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];
const SHORT_STUB: usize = 8;
const LONG_STUB: usize = 16;

pub(super) struct Plt {
    sections: RangeMap<Name>,
    stubs: OnceCell<Option<RangeMap<Name>>>,
}

enum Stub {
    Jump {
        slot: u64,
        size: usize,
    },
    /// The half of a split stub that runs only until the target is bound.
    Lazy {
        relocation: usize,
    },
}

enum Target {
    Symbol(usize),
    ChosenBy { resolver: u64 },
}

impl Plt {
    pub fn new(binary: &Binary) -> Self {
        let named = |name| Some((binary.section(name)?.addresses(), Name::new(name)));
        let sections = PLT_SECTIONS.into_iter().filter_map(named).collect();
        Self { sections, stubs: OnceCell::new() }
    }

    pub fn find(
        &self,
        address: u64,
        binary: &Binary,
        functions: &RangeMap<Name>,
        problems: &mut Vec<Diagnostic>,
    ) -> Option<&(Range<u64>, Name)> {
        let section = self.sections.find(address)?;
        let stubs = self.stubs.get_or_init(|| match binary.arch() {
            Arch::X86_64 => x86_64_stubs(binary, functions).or_report(problems),
            _ => None,
        });
        stubs.as_ref().and_then(|stubs| stubs.find(address)).or(Some(section))
    }
}

fn x86_64_stubs(binary: &Binary, functions: &RangeMap<Name>) -> Result<RangeMap<Name>, Error> {
    let symbols = binary.dynamic_symbols()?;
    let targets = slot_targets(binary)?;
    let named = stubs(binary, &targets)?.into_iter().filter_map(|(range, slot)| {
        let target = match targets[&slot] {
            Target::Symbol(index) => symbols.as_ref()?.get(index)?.name,
            Target::ChosenBy { resolver } => functions.find(resolver)?.1.raw.clone(),
        };
        Some((range, Name::new([&target[..], b"@plt"].concat())))
    });
    Ok(named.collect())
}

pub(crate) fn imports(binary: &Binary) -> Result<FxHashMap<u64, Import>, Error> {
    if binary.arch() != Arch::X86_64 {
        let stubs = calls::with_raw_names(binary)?.into_iter();
        return Ok(stubs.map(|(range, name)| (range.start, Import::Named(name))).collect());
    }
    let symbols = binary.dynamic_symbols()?;
    let targets = slot_targets(binary)?;
    let stubs = stubs(binary, &targets)?.into_iter().map(|(range, slot)| (range.start, slot));
    let imports = stubs.chain(targets.keys().map(|&slot| (slot, slot))).filter_map(|(at, slot)| {
        let import = match targets[&slot] {
            Target::Symbol(index) => Import::Named(symbols.as_ref()?.get(index)?.name),
            Target::ChosenBy { resolver } => Import::ChosenBy { resolver },
        };
        Some((at, import))
    });
    Ok(imports.collect())
}

/// The address range of each x86-64 stub, with its GOT slot, which is one of `targets`.
fn stubs(
    binary: &Binary,
    targets: &FxHashMap<u64, Target>,
) -> Result<Vec<(Range<u64>, u64)>, Error> {
    let lazy_relocations = binary.read_section(".rela.plt")?.unwrap_or_default();
    let describe = |stub| {
        let (slot, size) = match stub {
            Stub::Jump { slot, size } => (slot, size),
            Stub::Lazy { relocation } => {
                let entry = lazy_relocations.chunks_exact(RELA_SIZE).nth(relocation)?;
                (binary.fields(entry).u64()?, LONG_STUB)
            }
        };
        targets.contains_key(&slot).then_some((slot, size))
    };

    let mut stubs = Vec::new();
    for name in PLT_SECTIONS {
        let Some(section) = binary.placed_section(name)? else { continue };
        let mut position = 0;
        while let Some(code) = section.data.get(position..) {
            let address = section.address.0.wrapping_add(position as u64);
            if let Some((slot, size)) = decode(code, address).and_then(describe) {
                stubs.push((address..address.saturating_add(size as u64), slot));
                position += size;
            } else {
                position += SHORT_STUB;
            }
        }
    }
    Ok(stubs)
}

fn slot_targets(binary: &Binary) -> Result<FxHashMap<u64, Target>, Error> {
    let parse = |entry| {
        let mut fields = binary.fields(entry);
        let slot = fields.u64()?;
        let info = fields.u64()?;
        let addend = fields.u64()?;
        match info as u32 {
            R_X86_64_GLOB_DAT | R_X86_64_JUMP_SLOT => {
                Some((slot, Target::Symbol((info >> 32) as usize)))
            }
            R_X86_64_IRELATIVE => Some((slot, Target::ChosenBy { resolver: addend })),
            _ => None,
        }
    };
    let loaded = binary.sections().iter().filter(|s| s.kind == SHT_RELA && s.address != 0);
    let tables = loaded.map(|s| binary.section_data(s)).collect::<Result<Vec<_>, _>>()?;
    Ok(tables.iter().flat_map(|table| table.chunks_exact(RELA_SIZE)).filter_map(parse).collect())
}

fn decode(stub: &[u8], address: u64) -> Option<Stub> {
    let code = stub.strip_prefix(ENDBR64).unwrap_or(stub);
    let jump = match *code {
        // push $index
        [0x68, a, b, c, d, ..] => {
            return Some(Stub::Lazy { relocation: u32::from_le_bytes([a, b, c, d]) as usize });
        }
        // mold's `mov $index, %r11d`, or a `bnd` prefix
        [0x41, 0xbb, _, _, _, _, ref rest @ ..] | [0xf2, ref rest @ ..] => rest,
        _ => code,
    };
    // jmp *offset(%rip)
    let [0xff, 0x25, a, b, c, d, ref after @ ..] = *jump else { return None };
    let used = stub.len() - after.len();
    let offset = i64::from(i32::from_le_bytes([a, b, c, d]));
    let pushes_index = after.first() == Some(&0x68);
    Some(Stub::Jump {
        slot: address.wrapping_add(used as u64).wrapping_add_signed(offset),
        size: if used <= SHORT_STUB && !pushes_index { SHORT_STUB } else { LONG_STUB },
    })
}
