//! The stubs that calls to imports go to, for any architecture.

use super::{Stub, decode, risc};
use crate::elf::SHT_RELA;
use crate::{Binary, Error, demangle};
use bytes::Bytes;
use rustc_hash::FxHashMap;
use std::ops::Range;
use tracewright_abi::Arch;
use tracewright_sort::SharedSort;

const SHT_REL: u32 = 9;

pub(crate) fn call_stubs(binary: &Binary) -> Result<Vec<(Range<u64>, String)>, Error> {
    let readable = |name: Bytes| demangle(&String::from_utf8_lossy(&name)).into_owned();
    Ok(with_raw_names(binary)?.into_iter().map(|(range, name)| (range, readable(name))).collect())
}

pub(super) fn with_raw_names(binary: &Binary) -> Result<Vec<(Range<u64>, Bytes)>, Error> {
    let Some(symbols) = binary.dynamic_symbols()? else { return Ok(Vec::new()) };
    if binary.sections().is_empty() {
        return Err(binary.error("its PLT cannot be found without section headers"));
    }
    let mut stubs = match binary.arch() {
        Arch::X86_64 => x86_64_stubs(binary)?,
        Arch::I386 => Vec::new(),
        _ => risc::stubs(binary)?,
    };
    stubs.shared_sort_by_key(|(range, _)| range.start);
    let imports = imports_by_slot(binary)?;
    let named = stubs
        .into_iter()
        .filter_map(|(range, slot)| Some((range, symbols.get(*imports.get(&slot)?)?.name)));
    Ok(named.filter(|(_, name)| !name.is_empty()).collect())
}

fn x86_64_stubs(binary: &Binary) -> Result<Vec<(Range<u64>, u64)>, Error> {
    let mut stubs = super::stubs(binary, &super::slot_targets(binary)?)?;
    stubs.retain(|(range, _)| {
        let code = binary.read_loaded("its PLT", range.start, range.end - range.start);
        code.is_ok_and(|code| matches!(decode(&code, range.start), Some(Stub::Jump { .. })))
    });
    Ok(stubs)
}

/// Maps each GOT slot to the index of the symbol whose address the loader puts there.
fn imports_by_slot(binary: &Binary) -> Result<FxHashMap<u64, usize>, Error> {
    // GLOB_DAT and JUMP_SLOT. On PPC64 ordinary code jumps through the first kind too.
    let kinds: &[u64] = match binary.arch() {
        Arch::X86_64 | Arch::I386 => {
            &[super::R_X86_64_GLOB_DAT.into(), super::R_X86_64_JUMP_SLOT.into()]
        }
        Arch::Aarch64 => &[1025, 1026],
        Arch::Arm => &[21, 22],
        Arch::Ppc64 | Arch::Ppc64Le => &[21],
    };
    let word = usize::from(binary.arch().word_size());
    let kind_bits = if word == 8 { 32 } else { 8 };
    let parse = |entry: &[u8]| {
        let mut fields = binary.fields(entry);
        let slot = fields.word()?;
        let info = fields.word()?;
        let is_import = kinds.contains(&(info & ((1 << kind_bits) - 1)));
        is_import.then_some((slot, (info >> kind_bits) as usize))
    };
    let mut imports = FxHashMap::default();
    for section in binary.sections().iter().filter(|section| section.address != 0) {
        let words = match section.kind {
            SHT_REL => 2,
            SHT_RELA => 3,
            _ => continue,
        };
        imports.extend(binary.section_data(section)?.chunks_exact(words * word).filter_map(parse));
    }
    Ok(imports)
}
