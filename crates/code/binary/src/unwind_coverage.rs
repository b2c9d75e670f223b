//! Which code the unwind tables describe.

use crate::elf::{RawSymbols, SymbolKind};
use crate::range_map::RangeMap;
use crate::symbols::{self, as_code, is_from_c_runtime};
use crate::{Binary, DebugSearch, Section, demangle};
use gimli::{EndianSlice, RunTimeEndian, UnwindSection};
use std::collections::BTreeMap;
use std::ops::Range;

/// The second word of an `.ARM.exidx` entry for code that it cannot unwind.
const EXIDX_CANTUNWIND: u32 = 1;

impl Binary {
    /// The demangled names of functions that no table covers, in order of address.
    pub fn functions_without_unwind_table(&self, search: &DebugSearch) -> Vec<String> {
        let mut ranges = self.eh_frame_ranges();
        if let Some(section) = self.unwind_sections(search).debug_frame {
            let mut debug_frame = gimli::DebugFrame::new(&section.data, self.endian());
            debug_frame.set_address_size(self.arch().word_size());
            ranges.extend(described(&debug_frame, &section));
        }
        ranges.extend(self.arm_index_ranges());
        let covered: RangeMap<()> = ranges.into_iter().map(|range| (range, ())).collect();

        let ignored = &mut Vec::new();
        let tables = symbols::tables(self, search.debug_file(self, ignored).as_ref(), ignored);
        let code = self.code_ranges();
        let functions = tables.iter().flat_map(RawSymbols::iter);
        let functions = functions.filter_map(|symbol| as_code(symbol, self.arch()));
        let bare = functions.filter(|function| {
            function.kind != SymbolKind::Untyped
                && code.find(function.value).is_some()
                && covered.find(function.value).is_none()
                && !is_from_c_runtime(&function.name)
        });
        let bare: BTreeMap<_, _> = bare.map(|function| (function.value, function.name)).collect();
        bare.values().map(|name| demangle(&String::from_utf8_lossy(name)).into_owned()).collect()
    }

    /// The range of ELF addresses that each FDE in `.eh_frame` covers. Damage is left for the
    /// unwinder to report.
    pub fn eh_frame_ranges(&self) -> Vec<Range<u64>> {
        let Ok(Some(section)) = self.eh_frame() else { return Vec::new() };
        let mut eh_frame = gimli::EhFrame::new(&section.data, self.endian());
        eh_frame.set_address_size(self.arch().word_size());
        described(&eh_frame, &section)
    }

    /// The ranges that `.ARM.exidx` can unwind. Each entry reaches to the next one's function.
    fn arm_index_ranges(&self) -> Vec<Range<u64>> {
        let Ok(Some(index)) = self.placed_section(".ARM.exidx") else { return Vec::new() };
        let entries = index.data.chunks_exact(8).enumerate().filter_map(|(number, entry)| {
            let mut fields = self.fields(entry);
            let distance = (fields.u32()? << 1) as i32 >> 1;
            let here = index.address.0.wrapping_add(8 * number as u64);
            Some((here.wrapping_add_signed(distance.into()), fields.u32()? != EXIDX_CANTUNWIND))
        });
        let entries: Vec<_> = entries.chain([(u64::MAX, false)]).collect();
        entries.windows(2).filter(|pair| pair[0].1).map(|pair| pair[0].0..pair[1].0).collect()
    }
}

fn described<'a, T>(table: &T, section: &Section) -> Vec<Range<u64>>
where
    T: UnwindSection<EndianSlice<'a, RunTimeEndian>>,
{
    let bases = gimli::BaseAddresses::default().set_eh_frame(section.address.0);
    let mut entries = table.entries(&bases);
    let mut ranges = Vec::new();
    while let Ok(Some(entry)) = entries.next() {
        if let gimli::CieOrFde::Fde(partial) = entry
            && let Ok(fde) = partial.parse(T::cie_from_offset)
        {
            ranges.push(fde.initial_address()..fde.end_address());
        }
    }
    ranges
}
