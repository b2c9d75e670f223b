//! Choosing among several names for one function.

use crate::elf::{Binding, RawSymbol, SymbolKind};
use tracewright_demangle::demangle;

/// The name that a programmer would have written. `aliases` must not be empty.
pub(super) fn best_known(aliases: &[RawSymbol]) -> &RawSymbol {
    match aliases {
        [only] => only,
        _ => aliases.iter().min_by_key(|symbol| obscurity(symbol)).expect("there is an alias"),
    }
}

/// Orders two names of one function so that the better known comes first.
pub(crate) fn compare(a: &RawSymbol, b: &RawSymbol) -> std::cmp::Ordering {
    obscurity(a).cmp(&obscurity(b))
}

/// Whether the names at one address are a function's own and those that `.symver` has given it.
pub(crate) fn are_versions(names: &[RawSymbol]) -> bool {
    names.iter().any(|symbol| symbol.name.contains(&b'@'))
}

/// Whether two symbols at one address are two functions, and not two names that one was given.
pub(crate) fn is_folded_into(symbol: &RawSymbol, best: &RawSymbol) -> bool {
    let both = [symbol, best];
    let is_current_function =
        |it: &&RawSymbol| it.kind == SymbolKind::Function && !it.is_old_version;
    if symbol.name == best.name || !both.iter().all(is_current_function) {
        return false;
    }
    let is_mangled = |it: &&RawSymbol| it.name.starts_with(b"_Z") || it.name.starts_with(b"_R");
    let are_mangled = both.iter().all(is_mangled);
    // A C library's aliases are weak, reserved, or a longer form of the name.
    let may_be_alias = |it: &&RawSymbol| it.binding == Binding::Weak || it.name.starts_with(b"_");
    if !are_mangled && both.iter().any(may_be_alias) {
        return false;
    }
    let [first, second] = both.map(|it| demangle(&String::from_utf8_lossy(&it.name)).into_owned());
    let is_longer_form = |long: &str, short: &str| {
        let endings = ["", "64", "_unlocked", "f32", "f32x", "f64", "f64x", "f128"];
        long.strip_prefix(short).is_some_and(|ending| endings.contains(&ending))
    };
    !is_longer_form(&first, &second) && !is_longer_form(&second, &first)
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
