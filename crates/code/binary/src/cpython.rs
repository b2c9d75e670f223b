//! What an ELF file shows of a CPython interpreter in it.

use crate::Binary;
use crate::elf::{Binding, RawSymbols, SymbolKind};
use bytes::Bytes;
use memchr::memmem;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// Every version exports this, from 2.4 on.
const MARK: &[u8] = b"PyEval_EvalFrameEx";
/// Since 3.10, `_PyRuntime` has this section to itself.
const RUNTIME_SECTION: &str = ".PyRuntime";
/// The names of a larger `.symtab` are not searched for an interpreter that has no such section.
const MAX_SEARCHED_NAMES: u64 = 8 << 20;

/// The symbols of a module that has CPython in it.
pub struct CpythonSymbols {
    /// The extent of `main`, and of each that is named as CPython's are.
    named: FxHashMap<Bytes, Range<u64>>,
    /// The start and the end of each global function, in order, and whether it is CPython's.
    functions: Vec<(u64, u64, bool)>,
    /// Where `_PyRuntime` is, by its section. That survives stripping.
    pub runtime_section: Option<Range<u64>>,
    /// Whether the loader can see them.
    pub are_exported: bool,
}

fn is_cpythons(name: &[u8]) -> bool {
    name.starts_with(b"Py") || name.starts_with(b"_Py")
}

impl CpythonSymbols {
    /// The extent of one of CPython's symbols.
    pub fn find(&self, name: &str) -> Option<Range<u64>> {
        self.named.get(name.as_bytes()).cloned()
    }

    /// Whether the code at `address` lies among CPython's functions, and not among those of a program that
    /// has linked it in. It is `None` if there are no symbols to tell by.
    pub fn has_code_at(&self, address: u64) -> Option<bool> {
        let after = self.functions.partition_point(|&(start, ..)| start <= address);
        let cpythons = |index: usize| self.functions.get(index).filter(|(.., is_named)| *is_named);
        let before = cpythons(after.wrapping_sub(1));
        let is_in_named = before.is_some_and(|&(_, end, _)| address < end);
        let is_between = before.is_some() && cpythons(after).is_some();
        (!self.named.is_empty()).then_some(is_in_named || is_between)
    }
}

impl Binary {
    /// Returns `None` unless CPython is in this file. That is found out quickly.
    pub fn cpython_symbols(&self) -> Option<CpythonSymbols> {
        let runtime_section = self.section(RUNTIME_SECTION).map(|it| it.addresses());
        let names_in = |section: &str| {
            let is_small = self.section(section).is_some_and(|it| it.size <= MAX_SEARCHED_NAMES);
            let names = is_small.then(|| self.read_section(section).ok().flatten()).flatten();
            names.is_some_and(|names| memmem::find(&names, MARK).is_some())
        };
        if runtime_section.is_none() && !names_in(".dynstr") && !names_in(".strtab") {
            return None;
        }
        let defines_mark =
            |table: &RawSymbols| table.iter().any(|it| it.is_in_section && it.name == MARK);
        let exported = self.dynamic_symbols().ok().flatten();
        let are_exported = exported.as_ref().is_some_and(defines_mark);
        let table = self.static_symbols().ok().flatten().or(exported);
        let mut named = FxHashMap::default();
        let mut functions = Vec::new();
        for symbol in table.iter().flat_map(RawSymbols::iter).filter(|it| it.is_in_section) {
            let is_named = is_cpythons(&symbol.name);
            let end = symbol.value.saturating_add(symbol.size);
            if symbol.kind == SymbolKind::Function && (is_named || symbol.binding != Binding::Local)
            {
                functions.push((symbol.value, end, is_named));
            }
            if is_named || symbol.name == "main" {
                named.insert(symbol.name, symbol.value..end);
            }
        }
        functions.sort_unstable();
        (are_exported || runtime_section.is_some() || named.contains_key(MARK))
            .then_some(CpythonSymbols { named, functions, runtime_section, are_exported })
    }

    /// The major and the minor version of the CPython in this file, by the name that it gives its
    /// library's folder or its cached code.
    pub fn cpython_version_in_text(&self) -> Option<(u8, u8)> {
        let text = self.read_section(".rodata").ok()??;
        [&b"cpython-"[..], b"lib/python"].into_iter().find_map(|prefix| {
            memmem::find_iter(&text, prefix).find_map(|start| {
                let [major @ b'2'..=b'9', rest @ ..] = &text[start + prefix.len()..] else {
                    return None;
                };
                let rest = rest.strip_prefix(b".").unwrap_or(rest);
                let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
                Some((major - b'0', str::from_utf8(&rest[..digits]).ok()?.parse().ok()?))
            })
        })
    }
}
