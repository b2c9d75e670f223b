//! Choosing among several names for one function.

use crate::elf::{RawSymbol, SymbolKind};

/// The name that a programmer would have written. `aliases` must not be empty.
pub(super) fn best_known(aliases: &[RawSymbol]) -> &RawSymbol {
    match aliases {
        [only] => only,
        _ => aliases.iter().min_by_key(|symbol| obscurity(symbol)).expect("there is an alias"),
    }
}

/// The better known comes first.
pub(crate) fn compare(a: &RawSymbol, b: &RawSymbol) -> std::cmp::Ordering {
    obscurity(a).cmp(&obscurity(b))
}

fn obscurity(symbol: &RawSymbol) -> impl Ord {
    let name = symbol.name.split(|&byte| byte == b'@').next().unwrap_or_default();
    let is_glibc_internal = name.starts_with(b"__GI_");
    let underscores = name.iter().take_while(|&&byte| byte == b'_').count();
    let is_label = symbol.kind == SymbolKind::Untyped;
    (
        is_glibc_internal,
        is_label,
        underscores,
        symbol.is_old_version,
        symbol.binding,
        name.len(),
        name,
    )
}
