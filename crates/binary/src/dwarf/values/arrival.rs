//! Parameters and results, for which the calling convention may know better than DWARF.

use super::Context;
use super::kinds::Kind;
use super::place::{Gap, Object, Piece, Place};
use super::scope::Site;
use crate::Prototype;
use crate::convention::Passing;
use crate::dwarf::file::EntryId;
use crate::dwarf::prototype;
use gimli::Operation;

impl Place {
    pub(super) fn awaits_prologue(&self) -> bool {
        match self {
            Self::Pieces(pieces) => pieces.iter().any(|piece| piece.place.awaits_prologue()),
            _ => *self == Self::Missing(Gap::BeforePrologue),
        }
    }
}

impl Context<'_, '_> {
    pub(super) fn variable(&self, id: EntryId) -> Object {
        let (stated, kind) = (self.place_of(id), self.kind_of(id));
        // Without optimisation, gcc's prologue moves a `register` parameter to another register.
        let may_have_moved = || {
            self.is_from_gcc(id)
                && matches!(self.sole_location(id)[..], [Operation::Register { .. }])
        };
        let needs_convention = self.is_at_entry() && (stated.awaits_prologue() || may_have_moved());
        let passed = needs_convention.then(|| self.as_passed(id, kind)).flatten();
        passed.unwrap_or_else(|| self.object(stated, kind))
    }

    pub(super) fn result(&self, site: &Site) -> Object {
        let kind = self.kind_of(site.function);
        let Some(prototype) = self.whole_prototype(site) else {
            return Object::at(Err(Gap::Unknown("the compiler has changed what it returns")), kind);
        };
        // LLVM need not give back the address of a local function's result.
        let gives_address = self.is_from_gcc(site.function) || self.is_exported(site.function);
        let passing = prototype.result.and_then(|it| self.convention.returning(&it));
        match passing.filter(|it| gives_address || !matches!(it, Passing::Memory(_))) {
            Some(passing) => self.passed_object(passing, kind),
            None => Object::at(Err(Gap::Unknown("where it is returned is not certain")), kind),
        }
    }

    fn whole_prototype(&self, site: &Site) -> Option<Prototype> {
        let is_original =
            || self.types.referred(site.function, gimli::DW_AT_abstract_origin).is_none();
        let is_whole = self.is_whole_by_symbol(site.start).unwrap_or_else(is_original);
        prototype::read(self.types.files, site.function).filter(|_| is_whole)
    }

    fn as_passed(&self, id: EntryId, kind: Kind) -> Option<Object> {
        let site = self.site.as_ref().filter(|site| site.scope == site.function)?;
        let parameters = self.parameters(site.function);
        let index = parameters.iter().position(|&it| it == id)?;
        let passings = self.convention.passings(&self.whole_prototype(site)?);
        let passing = passings.get(index)?.clone();
        // LLVM drops and splits the parameters of a local function, and need not say so.
        let is_exported = self.is_exported(site.function);
        let is_as_expected = |(&id, passing): (&EntryId, &Passing)| {
            let (stated, kind) = (self.place_of(id), self.kind_of(id));
            let first_bits = |object| self.fetch(&object, 1, false);
            match (stated.awaits_prologue(), &stated) {
                (true, _) => true,
                (_, Place::Register(_)) => {
                    first_bits(self.object(stated, kind))
                        == first_bits(self.passed_object(passing.clone(), kind))
                }
                _ => is_exported,
            }
        };
        let is_intact =
            self.is_from_gcc(id) || parameters[..index].iter().zip(&passings).all(is_as_expected);
        is_intact.then(|| self.passed_object(passing, kind))
    }

    fn passed_object(&self, passing: Passing, kind: Kind) -> Object {
        let word = u64::from(self.binary.arch().word_size());
        let place = match passing {
            Passing::Memory(address) => Place::Memory(address),
            Passing::Float(bits) => Place::Value(bits, 64),
            Passing::Words(words) => {
                let bits = 8 * self.size(kind).unwrap_or(word).min(word);
                let piece = |term| Piece { place: Place::Value(term, 8 * word), bits, skipped: 0 };
                Place::Pieces(words.into_iter().map(piece).collect())
            }
        };
        self.object(place, kind)
    }

    pub(super) fn is_exported(&self, id: EntryId) -> bool {
        self.types.inherited(id, gimli::DW_AT_external).is_some()
    }

    fn is_from_gcc(&self, id: EntryId) -> bool {
        let producer = self.types.files.unit(id.unit).ok().and_then(|unit| {
            let root = unit.entry(unit.header.root_offset()).ok()?;
            unit.attr_string(root.attr_value(gimli::DW_AT_producer)?).ok()
        });
        producer.is_some_and(|producer| producer.starts_with(b"GNU "))
    }
}
