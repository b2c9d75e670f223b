//! Names for the kernel's code, which has no ELF file.

use std::ops::Range;

/// kallsyms states no sizes. Past this distance an address is in code that it does not list.
const MAX_KERNEL_FUNCTION_SIZE: u64 = 256 << 10;

/// A table from runtime addresses to names, read from kallsyms.
#[derive(Clone, Debug, Default)]
pub struct AddressMap {
    /// All names in one string, since the kernel has over 100,000.
    names: String,
    symbols: Vec<Symbol>,
    /// Sorted and disjoint, each with an index into `symbols`.
    spans: Vec<(Range<u64>, usize)>,
}

#[derive(Clone, Debug)]
struct Symbol {
    address: u64,
    name: Range<usize>,
}

impl AddressMap {
    /// Parses `/proc/kallsyms`. With addresses hidden (all zero), the map is empty.
    pub fn parse_kallsyms(text: &[u8]) -> Self {
        let mut map = Self::default();
        let mut starts = Vec::new();
        for line in String::from_utf8_lossy(text).lines() {
            let mut words = line.split_ascii_whitespace();
            let (Some(address @ 1..), Some(kind), Some(name)) =
                (words.next().and_then(hex), words.next(), words.next())
            else {
                continue;
            };
            let index = map.add(address, name);
            if name.starts_with('$') || name.starts_with(".L") {
                continue;
            }
            let ends_code = matches!(name, "_etext" | "_einittext");
            let is_code = matches!(kind, "t" | "T" | "w" | "W") && !ends_code;
            let underscores = name.bytes().take_while(|&byte| byte == b'_').count();
            starts.push((address, !is_code, underscores, index));
        }
        starts.sort_unstable();
        starts.dedup_by_key(|start| start.0);
        for (position, &(address, is_data, _, index)) in starts.iter().enumerate() {
            let next = starts.get(position + 1).map_or(u64::MAX, |next| next.0);
            if !is_data {
                let end = next.min(address.saturating_add(MAX_KERNEL_FUNCTION_SIZE));
                map.spans.push((address..end, index));
            }
        }
        map
    }

    /// The name of the function that covers `address`, as the file spells it. It is not demangled.
    pub fn resolve(&self, address: u64) -> Option<&str> {
        let started = self.spans.partition_point(|(range, _)| range.start <= address);
        let (range, index) = self.spans[..started].last()?;
        range.contains(&address).then(|| self.name(&self.symbols[*index]))
    }

    /// The address on the first line with this name, be it code or data.
    pub fn address_of(&self, name: &str) -> Option<u64> {
        self.symbols.iter().find(|symbol| self.name(symbol) == name).map(|symbol| symbol.address)
    }

    /// Whether the map has no symbols at all.
    pub fn is_empty(&self) -> bool {
        self.symbols.is_empty()
    }

    fn name(&self, symbol: &Symbol) -> &str {
        &self.names[symbol.name.clone()]
    }

    fn add(&mut self, address: u64, name: &str) -> usize {
        let start = self.names.len();
        self.names.push_str(name);
        self.symbols.push(Symbol { address, name: start..self.names.len() });
        self.symbols.len() - 1
    }
}

fn hex(word: &str) -> Option<u64> {
    u64::from_str_radix(word.strip_prefix("0x").unwrap_or(word), 16).ok()
}
