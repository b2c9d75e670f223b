//! Parameters and results, for which the calling convention may know better than DWARF.

use super::Context;
use super::place::{Object, Piece, Place, Unavailable};
use super::scope::Site;
use super::type_ref::TypeRef;
use crate::convention::Passing;
use crate::dwarf::file::EntryId;
use crate::dwarf::prototype::{self, MICROSOFT_CONVENTION, Types};
use crate::{Call, Prototype, Term, Type};
use gimli::{AttributeValue, Operation};
use tracewright_abi::Arch;

/// A type so large that every convention returns it through an address.
const IN_MEMORY: Type =
    Type::Plain { size: 1 << 10, are_floats: [false; 2], float_size: None, alignment: 1 };

/// Under `ms_abi`, the size of the shadow space in the caller's frame, where the function may store
/// its register arguments.
const MICROSOFT_SHADOW_SPACE: i64 = 32;
/// The DWARF numbers of xmm8 to xmm15 as a bit set. They are callee-saved only under `ms_abi`.
const MICROSOFT_CALLEE_SAVED: u64 = 0xff << 25;

/// Where a function's parameters and result are, according to the calling convention.
struct CallLayout {
    parameters: Vec<EntryId>,
    /// How the parameters are passed, up to the first whose location is not certain.
    passings: Vec<Passing>,
    result: Option<Passing>,
    is_microsoft: bool,
}

impl Place {
    pub(super) fn awaits_prologue(&self) -> bool {
        match self {
            Self::Pieces(pieces) => pieces.iter().any(|piece| piece.place.awaits_prologue()),
            _ => *self == Self::Missing(Unavailable::BeforePrologue),
        }
    }
}

impl Context<'_, '_> {
    pub(super) fn variable(&self, id: EntryId) -> Object {
        let stated = self.place_of(id);
        let kind = self.kind_of(id);
        let passed = self.is_at_entry().then(|| self.as_passed(id, &stated, kind)).flatten();
        passed.unwrap_or_else(|| self.object(stated, kind))
    }

    pub(super) fn result(&self, site: &Site) -> Object {
        let kind = self.kind_of(site.function);
        let unknown = |cause| Object::at(Err(Unavailable::Unknown(cause)), kind);
        let Some(call_layout) = self.call_layout(site) else {
            let kept = self.kept_result(site).map(|passing| self.passed_object(passing, kind));
            return kept.unwrap_or_else(|| unknown("the compiler has changed what it returns"));
        };
        match call_layout.result {
            _ if !self.keeps_result(site) => unknown("the compiler may have dropped it"),
            // LLVM need not give back the address of a local function's result.
            Some(Passing::Memory(_)) if !self.keeps_convention(site) => {
                unknown("its address may be gone")
            }
            Some(passing) => self.passed_object(passing, kind),
            None => unknown("where it is returned is not certain"),
        }
    }

    /// A compiler that changes a function may drop a number that it returns, but does not move it.
    fn kept_result(&self, site: &Site) -> Option<Passing> {
        let is_piece = self.symbol_at(site.start).is_none_or(|symbol| symbol.is_piece);
        let result = prototype::read(self.types.files, site.function)?.result?;
        let is_kept = self.facts.is_result_used && !is_piece;
        self.convention.scalar_size(&result).filter(|_| is_kept)?;
        self.convention.returning(&result)
    }

    /// The parameters and the result of the function, at its entry. It is `None` for assembly, and
    /// where there is no DWARF.
    pub(super) fn call(&self) -> Option<Call> {
        let site = self.site.as_ref()?;
        let Prototype { parameters, result } = prototype::read(self.types.files, site.function)?;
        let bits = |object: Object, kind: &Type| -> Option<Term> {
            let is_signed = matches!(kind, Type::Integer { is_signed: true, .. });
            self.fetch(&object, self.convention.scalar_size(kind)?.into(), is_signed).ok()
        };
        let ids = self.types.parameters(site.function).into_iter().enumerate();
        let ids = ids.filter(|&(index, id)| index == 0 || !self.types.is_artificial(id));
        let parameters = parameters.into_iter().zip(ids).map(|((name, kind), (_, id))| {
            let term = bits(self.variable(id), &kind);
            (name, kind, term)
        });
        let result = result.map(|kind| (bits(self.result(site), &kind), kind));
        Some(Call {
            parameters: parameters.collect(),
            result: result.map(|(term, kind)| (kind, term)),
        })
    }

    /// Whether a parameter is passed by its address, as most are in Fortran, and in C++ those that
    /// cannot be copied bit by bit.
    fn is_passed_by_address(&self, types: &Types, id: EntryId) -> bool {
        match types.is_fortran {
            true => matches!(self.sole_location(id)[..], [_, Operation::Deref { .. }]),
            false => {
                types.bare_type(id).and_then(|it| types.is_passed_by_address(it.0)) == Some(true)
            }
        }
    }

    /// The types as the calling convention sees them. `parameters` are those that this copy of the
    /// function takes.
    fn passed_types(&self, types: &Types, function: EntryId, parameters: &[EntryId]) -> Prototype {
        // An old-style definition takes a `float` as a `double`.
        let promotes = types.is_c && types.inherited(function, gimli::DW_AT_prototyped).is_none();
        // On ARM, a variadic function has its floats in other registers.
        let moves_floats = self.binary.arch() == Arch::Arm
            && !types.declared_in(function, gimli::DW_TAG_unspecified_parameters).is_empty();
        let as_passed = |kind| match kind {
            Type::Float { size } if moves_floats || (promotes && size == 4) => {
                Type::Opaque { size: Some(size.into()) }
            }
            other => other,
        };
        let of_parameter = |&id: &EntryId| match self.is_passed_by_address(types, id) {
            true => Type::Pointer,
            false => types.type_of(id).map_or(Type::Opaque { size: None }, as_passed),
        };
        let first_name = parameters.first().and_then(|&first| types.name(first));
        let result = match types.type_of(function).map(as_passed) {
            // gfortran lists the address of a string or an array among the parameters.
            _ if types.is_fortran && first_name.as_deref() == Some("__result") => None,
            Some(_) if !types.is_fortran && self.is_passed_by_address(types, function) => {
                Some(IN_MEMORY)
            }
            result => result,
        };
        let parameters = parameters.iter().map(|id| (String::new(), of_parameter(id)));
        Prototype { parameters: parameters.collect(), result }
    }

    /// Works out where the function's values are passed. It is `None` where the compiler has
    /// changed the convention, or uses one that we do not know.
    fn call_layout(&self, site: &Site) -> Option<CallLayout> {
        let function = site.function;
        let types = Types::around(self.types.files, function).filter(|it| !it.is_assembly)?;
        let is_original = || types.referred(function, gimli::DW_AT_abstract_origin).is_none();
        self.symbol_at(site.start).map_or_else(is_original, |it| it.is_whole).then_some(())?;
        let stated = match types.inherited(function, gimli::DW_AT_calling_convention) {
            Some((_, AttributeValue::CallingConvention(stated))) => stated,
            _ => gimli::DW_CC_normal,
        };
        [gimli::DW_CC_normal, MICROSOFT_CONVENTION].contains(&stated).then_some(())?;

        // Only some copies of a C++ constructor take the hidden parameters after `this`.
        let own = types.children(function)?;
        let mut parameters = types.parameters(function);
        let first = parameters.first().copied();
        parameters.retain(|&id| {
            Some(id) == first || !types.is_artificial(id) || own.iter().any(|it| it.0 == id)
        });
        let prototype = self.passed_types(&types, function, &parameters);
        let passings = self.convention.passings(&prototype);
        let result = prototype.result.as_ref().and_then(|it| self.convention.returning(it));

        // In Fortran, only a place in the frame shows that a parameter is passed by reference.
        let is_off_the_frame = |&id: &EntryId| self.frame_offset(id).is_none();
        if (types.is_fortran && parameters.iter().any(is_off_the_frame))
            || types.lacks_parameters(function)
        {
            return Some(CallLayout {
                parameters,
                passings: Vec::new(),
                result,
                is_microsoft: false,
            });
        }

        // GCC does not mark `ms_abi`. Only there does a register have its home in the caller's frame.
        let others = self.convention.microsoft_passings(&prototype);
        let has_home_above = |(&id, passing): (&EntryId, &Passing)| {
            passing.takes_a_register() && self.frame_offset(id).is_some_and(|it| it >= 0)
        };
        let are_read =
            |passings: &[Passing]| passings.iter().all(|it| it.is_within(self.facts.first_read));
        let reads_the_others = !self.is_optimised_by_gcc(function)
            && !others.is_empty()
            && are_read(&others)
            && !are_read(&passings);
        let keeps_vectors =
            self.facts.first_read & MICROSOFT_CALLEE_SAVED == MICROSOFT_CALLEE_SAVED;
        let is_microsoft = stated == MICROSOFT_CONVENTION
            || (self.binary.arch() == Arch::X86_64
                && self.is_from_gcc(function)
                && (reads_the_others
                    || keeps_vectors
                    || parameters.iter().zip(&passings).any(has_home_above)));
        let is_scalar = prototype.result.as_ref().and_then(|it| self.convention.scalar_size(it));
        let (passings, result) =
            if is_microsoft { (others, is_scalar.and(result)) } else { (passings, result) };
        Some(CallLayout { parameters, passings, result, is_microsoft })
    }

    /// The parameter as the convention passes it, or `None` unless that is more reliable at the
    /// entry than what DWARF states.
    fn as_passed(&self, id: EntryId, stated: &Place, kind: TypeRef) -> Option<Object> {
        let site = self.site.as_ref().filter(|site| site.scope == site.function)?;
        // Without optimisation, GCC's prologue moves a `register` parameter to another register.
        let may_have_moved = matches!(self.sole_location(id)[..], [Operation::Register { .. }])
            && self.is_from_gcc(id)
            && !self.is_optimised_by_gcc(id);
        // Callers may leave out what a function ignores, unless another could take its place.
        let is_unstated = *stated == Place::Missing(Unavailable::OptimisedOut)
            && self.symbol_at(site.start).is_some_and(|symbol| symbol.is_weak);
        let is_late = stated.awaits_prologue() || may_have_moved || is_unstated;
        (is_late || self.frame_offset(id).is_some()).then_some(())?;
        let CallLayout { parameters, passings, is_microsoft, .. } = self.call_layout(site)?;
        let is_home =
            is_microsoft && self.frame_offset(id).is_some_and(|it| it < MICROSOFT_SHADOW_SPACE);
        let index = parameters.iter().position(|&it| it == id).filter(|_| is_late || is_home)?;
        let Some(passing) = passings.get(index).cloned() else {
            return is_microsoft.then(|| Object::at(Err(Unavailable::BeforePrologue), kind));
        };
        // LLVM drops and splits the parameters of a local function, and need not say so.
        let is_as_expected = |(&id, passing): (&EntryId, &Passing)| {
            let stated = self.place_of(id);
            let kind = self.kind_of(id);
            let first_bits = |object| self.fetch(&object, 1, false).ok();
            stated.awaits_prologue()
                || first_bits(self.object(stated, kind)).is_some_and(|it| {
                    Some(it) == first_bits(self.passed_object(passing.clone(), kind))
                })
        };
        let earlier = || parameters[..index].iter().zip(&passings);
        (self.keeps_convention(site) || earlier().all(is_as_expected)).then_some(())?;
        let types = Types::around(self.types.files, id)?;
        Some(match self.is_passed_by_address(&types, id) {
            true => Object::at(Ok(self.convention.scalar(passing, &Type::Pointer)?), kind),
            false => self.passed_object(passing, kind),
        })
    }

    fn passed_object(&self, passing: Passing, kind: TypeRef) -> Object {
        let word = u64::from(self.binary.arch().word_size());
        let place = match passing {
            Passing::Memory(address) => Place::Memory(address),
            Passing::Float(bits) => Place::Value(bits, 64),
            Passing::Floats(members) => {
                let bits = 8 * self.size(kind).unwrap_or(0) / members.len() as u64;
                let piece = |term| Piece { place: Place::Value(term, 64), bits, skipped: 0 };
                Place::Pieces(members.into_iter().map(piece).collect())
            }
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
}
