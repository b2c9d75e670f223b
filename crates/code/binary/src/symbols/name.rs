//! A function's name as a symbol table has it, which is demangled on first use.

use super::alias;
use crate::elf::{Binding, RawSymbol};
use crate::{Binary, demangle};
use bytes::Bytes;
use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::sync::Arc;
use tracewright_demangle::{Piece, Variant, demangle_in_fortran, piece, variant, without_suffixes};

/// Demangles a module's symbols. Fortran's are mangled so lightly that only the module's libraries
/// show them to be Fortran.
#[derive(Clone, Copy, Default)]
pub(crate) struct Demangler {
    has_fortran: bool,
}

impl Demangler {
    pub fn in_module(binary: &Binary) -> Self {
        let is_runtime = |library: &String| library.starts_with("libgfortran");
        Self { has_fortran: binary.needed().iter().any(is_runtime) }
    }

    pub fn of(self, symbol: &[u8]) -> String {
        let symbol = String::from_utf8_lossy(symbol);
        if self.has_fortran { demangle_in_fortran(&symbol) } else { demangle(&symbol) }.into()
    }
}

pub(crate) struct Name {
    pub raw: Bytes,
    demangler: Demangler,
    /// The source file that a local symbol was compiled from.
    pub unit: Option<Bytes>,
    pub is_local: bool,
    /// All the symbols at this address, or none if they name only one function.
    aliases: Box<[RawSymbol]>,
    demangled: OnceCell<Arc<str>>,
    folded: OnceCell<Option<Arc<str>>>,
}

impl Name {
    pub fn new(raw: impl Into<Bytes>) -> Self {
        Self {
            raw: raw.into(),
            demangler: Demangler::default(),
            unit: None,
            is_local: false,
            aliases: Box::default(),
            demangled: OnceCell::new(),
            folded: OnceCell::new(),
        }
    }

    /// Chooses the best known of `aliases`, which share an address and must not be empty.
    pub fn best_of(aliases: &[RawSymbol], demangler: Demangler) -> Self {
        let best = alias::best_known(aliases);
        let has_others = aliases.iter().any(|other| other.name != best.name);
        let aliases = if has_others && !alias::are_versions(aliases) {
            aliases.into()
        } else {
            Box::default()
        };
        let is_local = best.binding == Binding::Local;
        Self {
            demangler,
            unit: best.unit.clone(),
            is_local,
            aliases,
            ..Self::new(best.name.clone())
        }
    }

    pub fn demangled(&self) -> Arc<str> {
        self.demangled.get_or_init(|| self.demangler.of(&self.raw).into()).clone()
    }

    /// The mangled name without its suffixes, which all pieces of a function share.
    pub fn stem(&self) -> &str {
        without_suffixes(str::from_utf8(&self.raw).unwrap_or_default())
    }

    pub fn piece(&self) -> Option<Piece> {
        piece(str::from_utf8(&self.raw).ok()?)
    }

    /// Whether it is a thunk or an outlined body, whose DWARF is not that of its source function.
    pub fn is_compiler_generated(&self) -> bool {
        let is_thunk = self.raw.starts_with(b"_ZT") && variant(self.stem()) == Some(Variant::Thunk);
        is_thunk || self.piece() == Some(Piece::Outlined)
    }

    /// The other functions that have this very code, as in `second and 3 more`.
    pub fn folded(&self) -> Option<Arc<str>> {
        let describe = || {
            let best = (!self.aliases.is_empty()).then(|| alias::best_known(&self.aliases))?;
            let others = self.aliases.iter().filter(|other| alias::is_folded_into(other, best));
            let others: BTreeSet<_> = others.map(|other| self.demangler.of(&other.name)).collect();
            Some(match (others.first()?, others.len() - 1) {
                (only, 0) => only.as_str().into(),
                (first, more) => format!("{first} and {more} more").into(),
            })
        };
        self.folded.get_or_init(describe).clone()
    }
}
