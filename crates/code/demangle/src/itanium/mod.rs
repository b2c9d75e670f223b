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

/// One of a function's entry points. It may go on to any that is listed after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Variant {
    /// It adjusts `this` for a virtual call.
    Thunk,
    /// The destructor that also frees the object.
    Deleting,
    /// For a whole object, with its virtual bases.
    Complete,
    /// For a base of another object.
    Base,
    /// What GCC shares among the others to save space.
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

/// GCC and clang write a dependent name in two ways, and only the rest of the symbol tells which.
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
