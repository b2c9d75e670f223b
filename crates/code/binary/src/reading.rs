//! A question about a variable at one place in the code, and the recipe that answers it.

use crate::dwarf::ScopeId;
use crate::{Term, Type};
use tracewright_abi::ElfAddress;

/// Where a probe looks from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Spot {
    /// At the entry point of the function that starts at `start`.
    Entry { start: ElfAddress, entry: ElfAddress },
    /// As the function that starts there returns. Only its result and globals can be read.
    Return { start: ElfAddress },
    /// Just before an instruction. Without a scope, it is the innermost function or inlined copy.
    Inside { address: ElfAddress, scope: Option<ScopeId> },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Expression {
    pub origin: Origin,
    pub path: Vec<Access>,
    pub form: Form,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    /// The innermost of that name: a local, a parameter, the unit's global, or else any unit's.
    Variable(String),
    /// A global or a static in the unit whose source file this glob matches.
    Global {
        name: String,
        file: String,
    },
    Result,
    /// A pointer to the type of that name.
    Cast {
        type_name: String,
        address: Term,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Access {
    /// Of a structure, or of what a pointer or a reference leads to.
    Member(String),
    Element(Term),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// A [`Reading::Number`]. An array gives its address.
    Number,
    /// A [`Reading::Number`] that says where it is.
    Address,
    /// All that it holds, or that a pointer to a structure leads to. Structures inside it are
    /// [`Reading::Hidden`] unless it is deep.
    Pretty { is_deep: bool },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Reading {
    /// An integer is extended to 64 bits by its sign, and a float is its own bits.
    Number {
        bits: Term,
        kind: Type,
    },
    /// It ends at a zero byte if it may have one, and in any case after `length` bytes.
    Text {
        address: Term,
        length: Option<Term>,
        ends_at_zero: bool,
    },
    Members(Vec<(String, Reading)>),
    /// The first few, and whether there are more.
    Elements(Vec<Reading>, bool),
    /// One of a Rust enum's variants: the first whose term is not 0, with its name. A slice
    /// has a nameless one for each number of [`Reading::Elements`] that it may show.
    Variants(Vec<(Term, String, Reading)>),
    Hidden,
    OptimisedOut,
    /// With the cause.
    Unknown(String),
}

/// Why an expression means nothing there.
#[derive(Clone, Debug, PartialEq)]
pub struct Misfit {
    pub cause: String,
    /// The variables, members or types that could have been named, and the name that was.
    pub choices: Option<(String, Vec<String>)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    pub name: String,
    pub is_parameter: bool,
    pub kind: Type,
}

/// What a function takes and gives. A value has a term if it is a number whose place is certain.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    /// At its entry.
    pub parameters: Vec<(String, Type, Option<Term>)>,
    /// As it returns.
    pub result: Option<(Type, Option<Term>)>,
}

/// What a function's instructions show, and DWARF does not.
#[derive(Clone, Copy, Default)]
pub struct CodeFacts {
    /// Some caller reads its result, so the compiler has not dropped that.
    pub is_result_used: bool,
    /// A bit for each register that its first instructions read, by its DWARF number.
    pub first_read: u64,
}
