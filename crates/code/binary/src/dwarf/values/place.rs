//! Where the bits of a value are, and the terms that fetch them.

use super::Context;
use super::type_ref::TypeRef;
use crate::dwarf::file::EntryId;
use crate::{Operator, Term, ValuePlan};
use std::rc::Rc;
use tracewright_abi::ByteOrder;

/// The limit on a term's nodes, counting a shared one each time it is used.
const MAX_TERM_NODES: usize = 400;

/// Why a value cannot be read.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Unavailable {
    OptimisedOut,
    BeforePrologue,
    Unknown(&'static str),
}

pub(super) const CORRUPT: Unavailable = Unavailable::Unknown("its DWARF is corrupt");
pub(super) const TOO_COMPLEX: Unavailable = Unavailable::Unknown("finding it takes too many steps");
pub(super) const NOT_IN_MEMORY: Unavailable = Unavailable::Unknown("it is not in memory here");

impl From<gimli::Error> for Unavailable {
    fn from(_: gimli::Error) -> Self {
        CORRUPT
    }
}

impl From<Unavailable> for ValuePlan {
    fn from(reason: Unavailable) -> Self {
        match reason {
            Unavailable::OptimisedOut => Self::OptimisedOut,
            Unavailable::BeforePrologue => Self::Unknown("the prologue has yet to store it".into()),
            Unavailable::Unknown(cause) => Self::Unknown(cause.into()),
        }
    }
}

/// Where a value is: the result of evaluating a DWARF location.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Place {
    Memory(Term),
    Register(u16),
    /// In the lowest bits of a term, of which this many are valid.
    Value(Term, u64),
    Bytes(Rc<[u8]>),
    /// An implicit pointer, which is known only as the variable that it points into and an offset.
    Pointer(EntryId, i64),
    Pieces(Rc<[Piece]>),
    Missing(Unavailable),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Piece {
    pub place: Place,
    pub bits: u64,
    /// How many bits of its place come before it.
    pub skipped: u64,
}

/// A variable, or a part of one. Bits are counted in the order of memory.
#[derive(Clone, Debug)]
pub(super) struct Object {
    /// Where the whole variable is. It is never a bare register or value, whose bits depend on the
    /// size.
    pub place: Place,
    pub first_bit: u64,
    /// The width of a bit-field, or `None` for anything else.
    pub bits: Option<u64>,
    pub kind: TypeRef,
}

impl Object {
    pub fn at(address: Result<Term, Unavailable>, kind: TypeRef) -> Self {
        let place = address.and_then(bounded).map_or_else(Place::Missing, Place::Memory);
        Self { place, first_bit: 0, bits: None, kind }
    }

    pub fn part(&self, first_bit: u64, kind: TypeRef) -> Self {
        match self.first_bit.checked_add(first_bit) {
            Some(first_bit) => Self { place: self.place.clone(), first_bit, bits: None, kind },
            None => Self::at(Err(CORRUPT), kind),
        }
    }

    /// The place that holds the object's first `bits` bits, and where they start in it.
    pub fn within(&self, bits: u64) -> Result<(&Place, u64), Unavailable> {
        let Place::Pieces(pieces) = &self.place else { return Ok((&self.place, self.first_bit)) };
        let mut first = self.first_bit;
        for piece in pieces.iter() {
            if first < piece.bits {
                let fits = bits <= piece.bits - first;
                let found = (&piece.place, first.saturating_add(piece.skipped));
                return fits.then_some(found).ok_or(NOT_IN_MEMORY);
            }
            first -= piece.bits;
        }
        Err(Unavailable::OptimisedOut)
    }
}

/// Refuses a term that has too many nodes.
pub(super) fn bounded(term: Term) -> Result<Term, Unavailable> {
    let mut pending = vec![&term];
    for _ in 0..=MAX_TERM_NODES {
        match pending.pop() {
            None => return Ok(term),
            Some(Term::Load(address, _)) => pending.push(address),
            Some(Term::Binary(_, a, b)) => pending.extend([&**a, &**b]),
            Some(Term::Choice(parts)) => pending.extend(parts.iter()),
            Some(_) => {}
        }
    }
    Err(TOO_COMPLEX)
}

impl Context<'_, '_> {
    pub(super) fn is_big_endian(&self) -> bool {
        self.binary.arch().byte_order() == ByteOrder::Big
    }

    pub(super) fn object(&self, place: Place, kind: TypeRef) -> Object {
        let place = match (place, self.size(kind)) {
            (place @ (Place::Register(_) | Place::Value(..)), Some(size)) => {
                Place::Pieces([Piece { place, bits: size.saturating_mul(8), skipped: 0 }].into())
            }
            (Place::Register(_) | Place::Value(..), None) => {
                Place::Missing(Unavailable::Unknown("its size is not known"))
            }
            (place, _) => place,
        };
        Object { place, first_bit: 0, bits: None, kind }
    }

    pub(super) fn address(&self, object: &Object) -> Result<Term, Unavailable> {
        match object.within(self.size(object.kind).unwrap_or(0).saturating_mul(8))? {
            (Place::Memory(start), bit) => Ok(start.clone().plus((bit / 8).cast_signed())),
            (Place::Missing(reason), _) => Err(reason.clone()),
            _ => Err(NOT_IN_MEMORY),
        }
    }

    /// The number that an object of that size holds.
    pub(super) fn fetch(
        &self,
        object: &Object,
        size: u64,
        is_signed: bool,
    ) -> Result<Term, Unavailable> {
        let count = object.bits.unwrap_or(size.saturating_mul(8));
        if !(1..=64).contains(&count) || object.first_bit > u64::MAX / 2 {
            return Err(Unavailable::Unknown("it is not from 1 to 64 bits wide"));
        }
        let bits = self.bits_of(&object.place, object.first_bit, count)?;
        bounded(match bits {
            _ if !is_signed => bits,
            // One pair of shifts serves both to pick the bits and to extend them.
            Term::Binary(Operator::ShiftRight, at_top, by) if *by == Term::Constant(64 - count) => {
                Term::Binary(Operator::ShiftRightSigned, at_top, by)
            }
            _ => bits.bits(0, count as u8, true),
        })
    }

    fn bits_of(&self, place: &Place, first: u64, count: u64) -> Result<Term, Unavailable> {
        let byte = first / 8;
        let bit = first % 8;
        let size = (bit + count).div_ceil(8);
        let bytes = match place {
            Place::Pieces(pieces) => return self.bits_of_pieces(pieces, first, count),
            Place::Missing(reason) => return Err(reason.clone()),
            Place::Pointer(..) => return Err(Unavailable::OptimisedOut),
            Place::Register(_) | Place::Value(..) => return Err(CORRUPT),
            _ if size > 8 => {
                let rest = self.bits_of(place, first + 32, count - 32)?;
                return Ok(self.joined(self.bits_of(place, first, 32)?, 32, rest, count - 32));
            }
            Place::Memory(start) => start.clone().plus(byte.cast_signed()).load(size as u8),
            Place::Bytes(all) => {
                let bytes = all.get(byte as usize..(byte + size) as usize);
                Term::Constant(self.integer(bytes.ok_or(Unavailable::OptimisedOut)?))
            }
        };
        let lowest = if self.is_big_endian() { 8 * size - bit - count } else { bit };
        Ok(bytes.bits(lowest as u8, count as u8, false))
    }

    fn bits_of_pieces(
        &self,
        pieces: &[Piece],
        mut first: u64,
        count: u64,
    ) -> Result<Term, Unavailable> {
        let mut whole = None;
        let mut taken = 0;
        for piece in pieces {
            if first >= piece.bits {
                first -= piece.bits;
                continue;
            }
            let wanted = (count - taken).min(piece.bits - first);
            let part = self.bits_of_piece(piece, first, wanted)?;
            let so_far = match whole {
                Some(earlier) => self.joined(earlier, taken, part, wanted),
                None => part,
            };
            first = 0;
            taken += wanted;
            if taken == count {
                return Ok(so_far);
            }
            whole = Some(so_far);
        }
        Err(Unavailable::OptimisedOut)
    }

    fn bits_of_piece(&self, piece: &Piece, first: u64, count: u64) -> Result<Term, Unavailable> {
        const OUT_OF_REACH: Unavailable =
            Unavailable::Unknown("it is in a register that cannot be read");
        let skipped = u64::from(u32::try_from(piece.skipped).map_err(|_| CORRUPT)?);
        let (term, width) = match &piece.place {
            Place::Register(it) => self.convention.contents(*it, piece.bits).ok_or(OUT_OF_REACH)?,
            Place::Value(term, width) => (term.clone(), *width),
            other => return self.bits_of(other, skipped + first, count),
        };
        let lowest = if self.is_big_endian() { piece.bits - first - count } else { first };
        match lowest.saturating_add(skipped + count) <= width {
            true => Ok(term.bits((lowest + skipped) as u8, count as u8, false)),
            false => Err(OUT_OF_REACH),
        }
    }

    fn joined(&self, earlier: Term, earlier_bits: u64, later: Term, later_bits: u64) -> Term {
        let (high, low, by) = match self.is_big_endian() {
            true => (earlier, later, later_bits),
            false => (later, earlier, earlier_bits),
        };
        high.with(Operator::ShiftLeft, Term::Constant(by)).with(Operator::Or, low)
    }

    /// Reads up to 8 bytes as a number, in the file's byte order.
    pub(super) fn integer(&self, bytes: &[u8]) -> u64 {
        let push = |number: u64, byte: &u8| number << 8 | u64::from(*byte);
        if self.is_big_endian() { bytes.iter().fold(0, push) } else { bytes.iter().rfold(0, push) }
    }
}
