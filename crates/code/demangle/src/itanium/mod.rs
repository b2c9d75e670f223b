//! The Itanium C++ ABI's names, spelt as `c++filt -i` and gdb spell them.
//!
//! A symbol is parsed into a tree, which is then printed. A template's parameter is looked up only
//! as it is printed, since a back-reference can carry it into another template.

mod declarators;
mod expressions;
mod names;
mod operators;
mod parser;
mod printer;
mod tree;
mod types;

use parser::Parser;
use tree::{Id, Node, Tree};

/// How deep template arguments are shown, in each attempt to fit a name within the limit.
const SHOWN_DEPTHS: [u32; 4] = [u32::MAX, 4, 1, 0];

/// Which of a C++ function's entry points a symbol is. Each may go on to any that is listed after
/// it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Variant {
    /// A thunk, which adjusts `this` for a virtual call.
    Thunk,
    /// The destructor that also frees the object.
    Deleting,
    /// The constructor or destructor of a complete object, with its virtual bases.
    Complete,
    /// The constructor or destructor of a base class's part of an object.
    Base,
    /// The body that GCC shares among the others to save space.
    Shared,
}

pub fn demangle(symbol: &str) -> Option<String> {
    let (tree, root) = parse(symbol)?;
    let function = source_function(&tree, root);
    SHOWN_DEPTHS.into_iter().find_map(|depth| printer::print(&tree, function, depth))
}

pub fn variant(symbol: &str) -> Option<Variant> {
    let (tree, root) = parse(symbol)?;
    match tree[root] {
        Node::Thunk(_) => Some(Variant::Thunk),
        Node::Function { name, .. } => match tree[tree.last_part(name)] {
            Node::Structor { variant, .. } => Some(variant),
            _ => None,
        },
        _ => None,
    }
}

/// Parses a symbol. GCC and clang write a dependent name in two ways, and only the rest of the
/// symbol tells which, so both are tried.
fn parse(symbol: &str) -> Option<(Tree<'_>, Id)> {
    let encoding = symbol.strip_prefix("_Z")?;
    [false, true].into_iter().find_map(|scopes_are_types| {
        let mut parser = Parser::new(encoding, scopes_are_types);
        let root = parser.encoding()?;
        let is_whole = matches!(parser.peek(), 0 | b'.');
        is_whole.then_some((parser.tree, root))
    })
}

/// The function that a thunk leads to, or that GCC's body of a coroutine came from.
fn source_function(tree: &Tree, root: Id) -> Id {
    if let Node::Thunk(target) = tree[root] {
        return target;
    }
    if let Node::Function { signature, .. } = tree[root]
        && let Node::Signature(signature) = &tree[signature]
        && let [.., last] = signature.parameters[..]
        && let Node::Pointer(frame) = tree[last]
        && let Node::Local(coroutine, name) = tree[frame]
        && matches!(tree[name], Node::Word(name) if name.ends_with(".Frame"))
    {
        return coroutine;
    }
    root
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_types_and_back_references_are_spelt_out() {
        for (symbol, name) in [
            ("_Z1fv", "f()"),
            ("_ZNK4shop4Cart5totalEi", "shop::Cart::total(int) const"),
            ("_Z1fPKcS0_", "f(char const*, char const*)"),
            ("_Z1fPFivE", "f(int (*)())"),
            ("_ZSt4swapIiEvRT_S1_", "std::swap<int>(int&, int&)"),
        ] {
            assert_eq!(demangle(symbol).as_deref(), Some(name), "{symbol}");
        }
    }

    #[test]
    fn a_symbol_that_is_cut_short_or_refers_to_nothing_is_refused() {
        for symbol in ["_Z", "_Z9f", "_ZN4shop", "_Z1fS_"] {
            assert_eq!(demangle(symbol), None, "{symbol}");
        }
    }

    #[test]
    fn each_entry_point_of_a_destructor_has_its_variant() {
        assert_eq!(variant("_ZThn8_N4RackD1Ev"), Some(Variant::Thunk));
        assert_eq!(variant("_ZN4RackD0Ev"), Some(Variant::Deleting));
        assert_eq!(variant("_ZN4RackD1Ev"), Some(Variant::Complete));
        assert_eq!(variant("_ZN4RackD2Ev"), Some(Variant::Base));
        assert_eq!(variant("_ZN4Rack4fillEv"), None);
    }
}
