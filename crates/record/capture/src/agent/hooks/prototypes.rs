//! The types of a function's arguments: from DWARF, or from a table for libc, or else unknown.

use super::module::Module;
use super::signature::{Column, Signature};
use tracewright_abi::ElfAddress;
use tracewright_binary::{Call, Convention, Prototype, Role, Term, Type};
use tracewright_schema::{FieldKind, Scalar};

const LIBC: &str = include_str!("libc.txt");
const PARTS_OF_LIBC: [&str; 6] = ["libc", "libm", "libdl", "librt", "libpthread", "ld-musl"];

fn is_libc(name: &str) -> bool {
    let is_part = |part| name.strip_prefix(part).is_some_and(|rest| rest.starts_with(['.', '-']));
    PARTS_OF_LIBC.into_iter().any(is_part) && !name.starts_with("libc-ares")
}

fn by_convention(convention: Convention, prototype: Prototype) -> Call {
    let terms = convention.parameters(&prototype);
    let parameters = prototype.parameters.into_iter().zip(terms);
    Call {
        parameters: parameters.map(|((name, kind), term)| (name, kind, term)).collect(),
        result: prototype.result.map(|kind| (kind.clone(), convention.result(&kind))),
    }
}

fn known_call(module: &Module, function: usize, name: &str) -> Option<Call> {
    let function = &module.functions().all[function];
    let mut known =
        module.symbolizer().call(ElfAddress(function.address), ElfAddress(function.entry));
    let is_whole = !matches!(function.role(), Role::Clone | Role::Part);
    let listed = (is_whole && is_libc(&module.name())).then(|| from_table(name)).flatten();
    // Only the table knows which `char *` is a buffer that is yet to be filled.
    for (known, listed) in known.iter_mut().zip(&listed) {
        let pairs = known.parameters.iter_mut().zip(&listed.parameters);
        let buffers =
            pairs.filter(|(known, listed)| known.1 == Type::Text && listed.1 == Type::Pointer);
        buffers.for_each(|(known, _)| known.1 = Type::Pointer);
    }
    known.or(listed.map(|it| by_convention(Convention::of(module.binary().arch()), it)))
}

impl Module {
    /// What one of libc's functions returns.
    pub fn listed_result(&self, function: &str) -> Option<Type> {
        from_table(function).filter(|_| is_libc(&self.name()))?.result
    }
}

impl Signature {
    /// `can_take` says which terms the engine reaches.
    pub fn of_function(
        module: &Module,
        (function, name): (usize, &str),
        string_size: usize,
        can_take: impl Fn(&Term) -> bool,
    ) -> Self {
        let known = known_call(module, function, name);
        let is_known = known.is_some();
        let registers = || by_convention(Convention::of(module.binary().arch()), parse("p pppppp"));
        let Call { parameters, result } = known.unwrap_or_else(registers);
        let column = |name: &str, kind: &Type, term: Option<Term>| {
            let mut column = Column::new(name, kind, term.filter(&can_take), string_size);
            if !is_known {
                column.field.kind = FieldKind::Scalar(Scalar::Hex(64));
            }
            column
        };
        Self {
            parameters: parameters
                .into_iter()
                .map(|(name, kind, term)| column(&name, &kind, term))
                .collect(),
            result: result.map(|(kind, term)| column("return", &kind, term)),
        }
    }
}

/// Only its common functions are known.
pub fn is_in_libc(name: &str) -> bool {
    from_table(name).is_some()
}

fn from_table(name: &str) -> Option<Prototype> {
    let mut lines =
        LIBC.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(':'));
    lines
        .find(|(_, names)| names.split(' ').any(|known| known == name))
        .map(|(types, _)| parse(types))
}

fn parse(types: &str) -> Prototype {
    let integer = |size, is_signed| Type::Integer { size, is_signed, labels: Vec::new() };
    let mut types = types.chars().filter(|&letter| letter != ' ').map(|letter| match letter {
        'i' => Some(integer(4, true)),
        'u' => Some(integer(4, false)),
        'l' => Some(integer(8, true)),
        'z' => Some(integer(8, false)),
        'f' => Some(Type::Float { size: 4 }),
        'd' => Some(Type::Float { size: 8 }),
        'p' => Some(Type::Pointer),
        's' => Some(Type::Text),
        _ => None,
    });
    let result = types.next().flatten();
    let parameters = types.flatten().zip(1..).map(|(kind, number)| (format!("arg{number}"), kind));
    Prototype { parameters: parameters.collect(), result }
}
