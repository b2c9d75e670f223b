//! What compilers and linkers append to a function's symbol.

/// What a symbol stands for, if that is not the function as it was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Piece {
    /// A copy, which may take other arguments.
    Clone,
    /// The rest of the function, which its start calls or jumps to.
    Rest,
    /// A coroutine's body or an OpenMP region, which a runtime calls for the function.
    Outlined,
    /// Rarely run code, which is never called.
    Cold,
}

/// Each known suffix, whether a number has to follow it, and what it marks. Only these are
/// stripped, since names such as Go's hold dots of their own.
const SUFFIXES: [(&str, bool, Option<Piece>); 21] = [
    ("constprop", true, Some(Piece::Clone)),
    ("isra", true, Some(Piece::Clone)),
    ("specialized", true, Some(Piece::Clone)),
    ("clone", true, Some(Piece::Clone)),
    ("part", true, Some(Piece::Rest)),
    ("cold", false, Some(Piece::Cold)),
    ("_omp_fn", true, Some(Piece::Outlined)),
    ("_omp_cpyfn", true, Some(Piece::Outlined)),
    ("_loopfn", true, Some(Piece::Outlined)),
    ("omp_outlined", false, Some(Piece::Outlined)),
    ("omp_outlined_debug__", false, Some(Piece::Outlined)),
    ("lto_priv", true, None),
    ("abi0", false, None),
    ("llvm", true, None),
    ("__uniq", true, None),
    ("localalias", false, None),
    // The rest follow only a mangled name.
    ("actor", false, Some(Piece::Outlined)),
    ("resume", false, Some(Piece::Outlined)),
    ("destroy", false, Some(Piece::Outlined)),
    ("cleanup", false, Some(Piece::Outlined)),
    ("resolver", false, None),
];
/// How many of the first suffixes may follow any name, and not only a mangled one.
const AFTER_ANY_NAME: usize = 16;

/// Takes off the last suffix.
fn split_last(symbol: &str) -> Option<(&str, Option<Piece>)> {
    let (rest, last) = symbol.rsplit_once('.')?;
    let is_mangled = symbol.starts_with("_Z") || symbol.starts_with("_R");
    let known = if is_mangled { &SUFFIXES[..] } else { &SUFFIXES[..AFTER_ANY_NAME] };
    let find = |wanted: &str| known.iter().find(|(suffix, ..)| *suffix == wanted);
    if let Some(&(_, false, piece)) = find(last) {
        return Some((rest, piece));
    }
    let is_all =
        |is_digit: fn(&u8) -> bool| !last.is_empty() && last.as_bytes().iter().all(is_digit);
    if let Some((name, suffix)) = rest.rsplit_once('.')
        && let Some(&(_, _, piece)) = find(suffix).filter(|_| is_all(u8::is_ascii_hexdigit))
    {
        return Some((name, piece));
    }
    // A bare number tells apart local functions of one name.
    let is_identifier = rest.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
    (is_all(u8::is_ascii_digit) && (is_mangled || is_identifier)).then_some((rest, None))
}

/// The symbol with one suffix fewer each time, and what that suffix said.
fn strip_suffixes(symbol: &str) -> impl Iterator<Item = (&str, Option<Piece>)> {
    let unversioned = symbol.split('@').next().filter(|name| !name.is_empty()).unwrap_or(symbol);
    let next = |&(name, _): &_| split_last(name).filter(|(rest, _)| !rest.is_empty());
    std::iter::successors(Some((unversioned, None)), next)
}

/// The symbol of the function as it was written, without a version.
pub fn without_suffixes(symbol: &str) -> &str {
    strip_suffixes(symbol).last().map_or(symbol, |(name, _)| name)
}

/// Whether the symbol is an OpenMP region from clang before version 17, which does not say which
/// function it came from.
pub fn is_nameless_region(symbol: &str) -> bool {
    symbol.starts_with(".omp_")
}

/// What the symbol's suffixes mark it as, or `None` for a function as it was written. Of several,
/// the one listed last in [`Piece`] wins.
pub fn piece(symbol: &str) -> Option<Piece> {
    let pieces = strip_suffixes(symbol).filter_map(|(_, piece)| piece);
    pieces.chain(is_nameless_region(symbol).then_some(Piece::Outlined)).max()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_suffixes_versions_and_bare_numbers_are_stripped() {
        for symbol in ["f.constprop.0.isra.1", "f.cold", "f.llvm.12ab", "f.7", "f@@GLIBC_2.2.5"] {
            assert_eq!(without_suffixes(symbol), "f", "{symbol}");
        }
    }

    #[test]
    fn dots_that_belong_to_a_name_stay() {
        for symbol in ["main.part", "net/http.init.0", "timer.resume", ".cold"] {
            assert_eq!(without_suffixes(symbol), symbol);
        }
    }

    #[test]
    fn the_cold_part_of_a_clone_is_cold() {
        assert_eq!(piece("f.isra.0"), Some(Piece::Clone));
        assert_eq!(piece("f.isra.0.cold"), Some(Piece::Cold));
        assert_eq!(piece("f.lto_priv.0"), None);
    }
}
