//! The built-in functions, in a table for each topic. In the tables' closures, `m` is the
//! [`Machine`] and `a` holds the arguments.

mod commands;
mod context;
mod floats;
mod kernel;
mod memory;
mod random;
mod speculation;
mod strings;
mod terminal;
mod time;

pub use commands::Commands;
pub use context::Nesting;
pub use random::Random;
pub use speculation::Speculations;

use crate::Uses;
use crate::parse::Type;
use crate::run::{Machine, RuntimeValue};

type BuiltinResult = Result<RuntimeValue, String>;
type Run = fn(&mut Machine, &[RuntimeValue]) -> BuiltinResult;

const USES_NOTHING: Uses = Uses {
    entry: false,
    stack: false,
    address: false,
    parent: false,
    kernel_memory: false,
    kernel_stack: false,
};
const KERNEL_MEMORY: Uses = Uses { kernel_memory: true, ..USES_NOTHING };

pub struct Builtin {
    pub name: &'static str,
    pub parameters: &'static [Type],
    /// How many of the parameters must be given.
    pub required: usize,
    pub result: Type,
    pub uses: Uses,
    pub fetch: Option<Fetch>,
    pub run: Run,
    /// A fast path that replaces `run`, for a function that takes nothing and cannot fail.
    pub read: Option<fn(&Machine) -> i64>,
}

/// What a function reads from the traced program. Its first parameter is the argument's number, the
/// register's name or the address.
#[derive(Clone, Copy)]
pub enum Fetch {
    Argument {
        bytes: u8,
        is_signed: bool,
    },
    Register,
    Integer {
        bytes: u8,
        is_signed: bool,
    },
    Text,
    /// A string whose maximum length in bytes is the second parameter.
    ShortText,
}

pub fn all() -> impl Iterator<Item = &'static Builtin> {
    [
        context::FUNCTIONS,
        memory::FUNCTIONS,
        kernel::FUNCTIONS,
        strings::FUNCTIONS,
        time::FUNCTIONS,
        commands::FUNCTIONS,
        floats::FUNCTIONS,
        random::FUNCTIONS,
        speculation::FUNCTIONS,
        terminal::FUNCTIONS,
    ]
    .into_iter()
    .flatten()
}

/// Defines a function that returns an integer, or nothing.
const fn integer(name: &'static str, parameters: &'static [Type], run: Run) -> Builtin {
    assert!(parameters.len() <= Builtin::MAX_PARAMETERS);
    let required = parameters.len();
    Builtin {
        name,
        parameters,
        required,
        result: Type::Integer,
        uses: USES_NOTHING,
        fetch: None,
        run,
        read: None,
    }
}

/// Defines a function that takes nothing and cannot fail.
const fn infallible(name: &'static str, read: fn(&Machine) -> i64) -> Builtin {
    Builtin { read: Some(read), ..integer(name, &[], |_, _| unreachable!("`read` comes first")) }
}

/// Defines a function that returns a string.
const fn text(name: &'static str, parameters: &'static [Type], run: Run) -> Builtin {
    Builtin { result: Type::Text, ..integer(name, parameters, run) }
}

impl Builtin {
    pub const MAX_PARAMETERS: usize = 3;

    const fn using(self, uses: Uses) -> Self {
        Self { uses, ..self }
    }

    const fn fetching(self, fetch: Fetch) -> Self {
        Self { fetch: Some(fetch), ..self }
    }

    const fn last_optional(self) -> Self {
        Self { required: self.required - 1, ..self }
    }
}
