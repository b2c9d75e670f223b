//! Expressions that name a value at a probe, and the plans for reading such values.

use crate::dwarf::ScopeId;
use crate::{Term, Type};
use tracewright_abi::ElfAddress;

/// Where a probe is, which decides what variables exist and where they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ProbePosition {
    /// At a function's entry point.
    Entry {
        /// Where the function's code starts, which is how DWARF knows it.
        start: ElfAddress,
        /// Where the probe is. On PPC64 that may be a little after `start`.
        entry: ElfAddress,
    },
    /// As a function returns. Only its result and globals can be read.
    Return {
        /// Where the function's code starts.
        start: ElfAddress,
    },
    /// Just before an instruction runs.
    Inside {
        /// The instruction's address.
        address: ElfAddress,
        /// Whose variables are meant. `None` means the innermost function or inlined copy.
        scope: Option<ScopeId>,
    },
}

/// A value that a user names, such as `$order->items[2]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Expression {
    /// The variable or pointer that it starts from.
    pub origin: Origin,
    /// The members and elements to follow from there.
    pub path: Vec<Access>,
    /// What to read at the end of the path.
    pub form: Form,
}

/// What an expression starts from.
#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    /// The innermost variable of that name: a local, a parameter, the unit's global, or else any
    /// unit's.
    Variable(String),
    /// A global or a static of one source file, as in `@var("NAME@FILE")`.
    Global {
        /// The variable's name.
        name: String,
        /// A glob for the source file that the unit was compiled from.
        file: String,
    },
    /// The function's result, as it returns.
    Result,
    /// An address that is taken as a pointer to a type, as in `@cast`.
    Cast {
        /// The name of the type, such as `struct order`.
        type_name: String,
        /// The value of the pointer.
        address: Term,
    },
}

/// One step from a value to a part of it.
#[derive(Clone, Debug, PartialEq)]
pub enum Access {
    /// A member of a structure, or of the one that a pointer or a reference leads to.
    Member(String),
    /// The element at this index of an array, a slice or a pointer.
    Element(Term),
    /// The object at another address.
    At {
        /// That address.
        address: Term,
        /// Whether the object has the value's own type, and not the type that the value points to.
        is_own_type: bool,
    },
}

/// What an expression reads of the value that it names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The value as a [`ValuePlan::Number`]. An array gives its address.
    Number,
    /// The value's address, as a [`ValuePlan::Number`].
    Address,
    /// All that the value holds, or that a pointer to a structure leads to.
    Pretty {
        /// Whether nested structures are read too. Otherwise they are [`ValuePlan::Hidden`].
        is_deep: bool,
    },
}

/// A plan for reading a value from a thread's registers and memory, or the reason why there is
/// none.
#[derive(Clone, Debug, PartialEq)]
pub enum ValuePlan {
    /// An integer, a float, a boolean or a pointer.
    Number {
        /// Its bits. An integer is extended to 64 bits as its type requires.
        bits: Term,
        /// How to interpret the bits.
        kind: Type,
    },
    /// A string in memory.
    Text {
        /// Where it starts.
        address: Term,
        /// Its greatest length in bytes, or `None` if only a zero byte ends it.
        length: Option<Term>,
        /// Whether a zero byte ends it, as in C.
        ends_at_zero: bool,
    },
    /// A structure, with the name of each member.
    Members(Vec<(String, ValuePlan)>),
    /// The first few elements of an array, and whether there are more.
    Elements(Vec<ValuePlan>, bool),
    /// Alternatives, each with a condition and a name. The first whose condition is not 0 applies.
    /// A Rust enum has one for each variant. A slice has a nameless one for each number of
    /// [`ValuePlan::Elements`] that it may show.
    Variants(Vec<(Term, String, ValuePlan)>),
    /// A part that is left out, since it is nested too deeply or the value is too large.
    Hidden,
    /// A value that the compiler did not keep at this place.
    OptimisedOut,
    /// A value that cannot be read for another reason, which the text gives.
    Unknown(String),
}

/// The error for an expression that means nothing at the probe, such as an unknown variable.
#[derive(Clone, Debug, PartialEq)]
pub struct ExpressionError {
    /// What is wrong, as a message for the user.
    pub cause: String,
    /// For a name that was not found: that name, and the variables, members or types that exist.
    pub choices: Option<(String, Vec<String>)>,
}

/// A variable that is in scope at a probe.
#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    /// Its name in the source.
    pub name: String,
    /// Whether it is a parameter, and not a local.
    pub is_parameter: bool,
    /// The type that reading it gives.
    pub kind: Type,
}

/// A function's parameters and result. Each has a term if it is a number whose location is certain.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    /// The name and type of each parameter, and its term at the function's entry.
    pub parameters: Vec<(String, Type, Option<Term>)>,
    /// The type of the result and its term as the function returns, or `None` for `void`.
    pub result: Option<(Type, Option<Term>)>,
}

/// What a function's instructions show, and DWARF does not.
#[derive(Clone, Copy, Default)]
pub struct CodeFacts {
    /// Whether some caller reads the result, which proves that the compiler has not dropped it.
    pub is_result_used: bool,
    /// The registers that the function's first instructions read, as a bit set of DWARF numbers.
    pub first_read: u64,
}
