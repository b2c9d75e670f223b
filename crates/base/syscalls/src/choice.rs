//! The system calls that a user has asked for, by name, glob or class.

use crate::{Signature, Table};
use std::collections::BTreeSet;
use tracewright_abi::Arch;
use tracewright_diagnostic::Diagnostic;
use tracewright_pattern::{Glob, nearest};

#[derive(Clone)]
enum Term {
    Class(String),
    Name(Glob),
}

/// A list such as `%file,read,!stat*`. With only exclusions, or nothing, it starts from all calls.
#[derive(Clone, Default)]
pub struct Choice {
    included: Vec<Term>,
    excluded: Vec<Term>,
}

impl Term {
    fn matches(&self, signature: &Signature) -> bool {
        match self {
            Self::Class(class) => signature.classes().any(|it| it == class),
            Self::Name(glob) => glob.matches(signature.name),
        }
    }
}

impl Choice {
    /// Fails on a term that matches no call of this machine, unless a `?` comes before it.
    pub fn parse<'a>(terms: impl IntoIterator<Item = &'a str>) -> Result<Self, Diagnostic> {
        let tables = [Arch::HOST].into_iter().chain(Arch::HOST.narrow()).map(Table::of);
        let all: Vec<_> = tables.flat_map(Table::all).collect();
        let classes: BTreeSet<_> = all.iter().flat_map(|it| it.classes()).collect();
        let mut choice = Self::default();
        for typed in terms {
            let typed = typed.trim().trim_start_matches("trace=");
            let (list, word) = match typed.strip_prefix('!') {
                Some(word) => (&mut choice.excluded, word),
                None => (&mut choice.included, typed),
            };
            let is_optional = word.starts_with('?');
            let word = word.trim_start_matches('?');
            let term = match word {
                "all" => Term::Name("*".into()),
                "%net" => Term::Class("network".into()),
                _ if let Some(class) = word.strip_prefix('%') => Term::Class(class.into()),
                "file" | "desc" | "network" | "process" | "memory" => Term::Class(word.into()),
                _ => Term::Name(word.into()),
            };
            if is_optional || all.iter().any(|signature| term.matches(signature)) {
                list.push(term);
            } else if word.starts_with('%') {
                let classes: Vec<_> = classes.iter().map(|class| format!("%{class}")).collect();
                let advice = format!("the classes are {}", classes.join(", "));
                return Err(Diagnostic::new(
                    format!("there is no class of system calls `{word}`"),
                    advice,
                ));
            } else {
                return Err(Self::unknown(word));
            }
        }
        Ok(choice)
    }

    /// The error for a name or a glob that matches no call of this machine.
    pub fn unknown(name: &str) -> Diagnostic {
        let near = nearest(name, Table::of(Arch::HOST).all().iter().map(|it| it.name));
        let advice = match near.is_empty() {
            true => "`tracewright list kernel 'syscall.*'` shows them all".into(),
            false => format!("near names: {}", near.join(", ")),
        };
        Diagnostic::new(format!("`{name}` matches no system call of {}", Arch::HOST), advice)
    }

    /// Whether that call is among those asked for.
    pub fn has(&self, signature: &Signature) -> bool {
        let is_in = |terms: &[Term]| terms.iter().any(|term| term.matches(signature));
        (self.included.is_empty() || is_in(&self.included)) && !is_in(&self.excluded)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(list: &str) -> Vec<&'static str> {
        let choice = Choice::parse(list.split(',')).unwrap();
        let some = ["openat", "read", "readv", "connect"].into_iter();
        some.filter(|name| choice.has(Table::of(Arch::HOST).find(name).unwrap())).collect()
    }

    #[test]
    fn classes_globs_and_exclusions_combine() {
        assert_eq!(chosen("%file,%net"), ["openat", "connect"]);
        assert_eq!(chosen("read*,!readv,?nothing"), ["read"]);
        assert_eq!(chosen("!%desc"), ["connect"]);
    }

    #[test]
    fn an_unknown_name_gets_near_ones() {
        let advice = |typed| Choice::parse([typed]).err().unwrap().advice;
        assert!(advice("opnat").contains("openat") && advice("%fiel").contains("%file"));
    }
}
