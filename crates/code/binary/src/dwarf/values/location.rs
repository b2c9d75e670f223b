//! Which of a variable's locations holds at the probe, and where the frame is there.

use super::Context;
use super::machine::Purpose;
use super::module::FrameRule;
use super::place::{CORRUPT, Place, Unavailable};
use crate::Term;
use crate::dwarf::Reader;
use crate::dwarf::file::{EntryId, UnitId};
use gimli::{AttributeValue, Operation, RawLocListEntry, Reader as _};
use tracewright_abi::Arch;

/// An address and a location view. GCC numbers with views the steps of the source that share one
/// address.
type AddressAndView = (u64, u64);

/// One entry of a location list: a DWARF expression, and the range in which it holds.
struct LocationRange<'data> {
    from: AddressAndView,
    to: AddressAndView,
    code: Reader<'data>,
}

const NO_FRAME: Unavailable = Unavailable::Unknown("there is no record of where the frame is");

impl<'data> Context<'_, 'data> {
    /// Where DWARF says that a variable is.
    pub(super) fn place_of(&self, id: EntryId) -> Place {
        self.try_place_of(id).unwrap_or_else(Place::Missing)
    }

    fn try_place_of(&self, id: EntryId) -> Result<Place, Unavailable> {
        let entry = self.types.entry(id).ok_or(CORRUPT)?;
        if let Some(location) = entry.attr_value(gimli::DW_AT_location) {
            if let Some(address) = self.fixed_address(id) {
                return Ok(Place::Memory(self.live_address(address)));
            }
            return self.evaluate(self.code_here(id, location)?, id.unit, Purpose::Variable, None);
        }
        if let Some((holder, value)) = self.types.inherited(id, gimli::DW_AT_const_value) {
            return self.constant(holder, value);
        }
        match self.types.inherited(id, gimli::DW_AT_location) {
            Some((holder, _)) if self.is_static(holder) => self.try_place_of(holder),
            _ => Err(Unavailable::OptimisedOut),
        }
    }

    fn constant(
        &self,
        holder: EntryId,
        value: AttributeValue<Reader<'data>>,
    ) -> Result<Place, Unavailable> {
        let bits = match value {
            AttributeValue::Block(bytes) => return Ok(Place::Bytes(bytes.slice().into())),
            AttributeValue::Sdata(signed) => Some(signed.cast_unsigned()),
            _ => value.udata_value(),
        };
        if let Some(bits) = bits {
            return Ok(Place::Value(Term::Constant(bits), 64));
        }
        let text = self.types.files.unit(holder.unit)?.attr_string(value);
        let text = text.map_err(|_| Unavailable::Unknown("it is wider than 64 bits"))?;
        Ok(Place::Bytes([text.slice(), &[0]].concat().into()))
    }

    /// The operations of a variable's location, or nothing unless it has one location throughout.
    pub(super) fn sole_location(&self, id: EntryId) -> Vec<Operation<Reader<'data>>> {
        let found = self.types.inherited(id, gimli::DW_AT_location);
        let found =
            found.and_then(|(id, it)| Some(self.operations(it.exprloc_value()?.0, id.unit)));
        found.unwrap_or_default()
    }

    fn operations(&self, mut code: Reader<'data>, unit: UnitId) -> Vec<Operation<Reader<'data>>> {
        let Ok(unit) = self.types.files.unit(unit) else { return Vec::new() };
        std::iter::from_fn(|| Operation::parse(&mut code, unit.encoding()).ok()).collect()
    }

    pub(super) fn is_static(&self, id: EntryId) -> bool {
        use Operation::{Address, AddressIndex, StackValue, TLS};
        let location = self.sole_location(id);
        matches!(location[..], [Address { .. } | AddressIndex { .. }, ..] | [.., TLS])
            && !location.contains(&StackValue)
    }

    pub(super) fn fixed_address(&self, id: EntryId) -> Option<u64> {
        let location = self.sole_location(id);
        let base = match *location.first()? {
            Operation::Address { address } => address,
            Operation::AddressIndex { index } => {
                self.types.files.unit(id.unit).ok()?.address(index).ok()?
            }
            _ => return None,
        };
        // On ARM and PowerPC, LLVM merges globals into one.
        let address = match location[1..] {
            [] => base,
            [Operation::PlusConstant { value }]
            | [Operation::UnsignedConstant { value }, Operation::Plus] => {
                base.checked_add(value)?
            }
            _ => return None,
        };
        let mut sections = self.binary.sections().iter().filter(|it| it.address != 0);
        sections.any(|it| it.addresses().contains(&address)).then_some(address)
    }

    fn code_here(
        &self,
        id: EntryId,
        location: AttributeValue<Reader<'data>>,
    ) -> Result<Reader<'data>, Unavailable> {
        if let Some(expression) = location.exprloc_value() {
            return Ok(expression.0);
        }
        let site = self.site.as_ref().ok_or(Unavailable::OptimisedOut)?;
        let all = self.location_ranges(id, location)?;
        let address = site.address;
        let is_parameter =
            self.types.entry(id).is_some_and(|it| it.tag() == gimli::DW_TAG_formal_parameter);
        // A parameter may change before the first instruction. What was passed is then in a range
        // that is empty, or that ends here.
        let as_passed = site.entry_view.filter(|_| is_parameter).and_then(|view| {
            let holds = |it: &&LocationRange| it.from <= (address, view) && (address, view) < it.to;
            let starts = |it: &&LocationRange| it.from.0 == address && it.from.1 >= view;
            all.iter().find(|it| holds(it) || starts(it))
        });
        let covering = || all.iter().find(|it| (it.from.0..it.to.0).contains(&address));
        if let Some(found) = as_passed.or_else(covering) {
            return Ok(found.code);
        }
        // Without optimisation, LLVM may start a list only once the frame is filled.
        let is_slot = |it: &LocationRange<'data>| match self.operations(it.code, id.unit)[..] {
            [.., Operation::StackValue] => false,
            [Operation::FrameOffset { .. }, ..] => true,
            [Operation::RegisterOffset { register, .. }, ..] => {
                !self.convention.carries_arguments(register.0)
            }
            _ => false,
        };
        let is_late = is_parameter && self.is_at_entry() && all.first().is_some_and(is_slot);
        Err(if is_late { Unavailable::BeforePrologue } else { Unavailable::OptimisedOut })
    }

    /// Reads a location list. Unlike `gimli`'s own iterator, this keeps empty ranges.
    fn location_ranges(
        &self,
        id: EntryId,
        location: AttributeValue<Reader<'data>>,
    ) -> Result<Vec<LocationRange<'data>>, Unavailable> {
        use RawLocListEntry::*;
        let unit = self.types.files.unit(id.unit)?;
        let mut list = unit.raw_locations(unit.attr_locations_offset(location)?.ok_or(CORRUPT)?)?;
        let mut base = unit.low_pc;
        let mut views = self.views(id);
        let mut all = Vec::new();
        let mut default = None;
        while let Some(entry) = list.next()? {
            let (from, to, code) = match entry {
                BaseAddress { addr } => {
                    base = addr;
                    continue;
                }
                BaseAddressx { addr } => {
                    base = unit.address(addr)?;
                    continue;
                }
                DefaultLocation { data } => {
                    default = Some(LocationRange { from: (0, 0), to: (u64::MAX, 0), code: data.0 });
                    continue;
                }
                AddressOrOffsetPair { begin, end, data } | OffsetPair { begin, end, data } => {
                    (base.saturating_add(begin), base.saturating_add(end), data)
                }
                StartxEndx { begin, end, data } => (unit.address(begin)?, unit.address(end)?, data),
                StartxLength { begin, length, data } => {
                    let begin = unit.address(begin)?;
                    (begin, begin.saturating_add(length), data)
                }
                StartEnd { begin, end, data } => (begin, end, data),
                StartLength { begin, length, data } => (begin, begin.saturating_add(length), data),
            };
            let mut view = || views.as_mut().and_then(|it| it.read_uleb128().ok()).unwrap_or(0);
            all.push(LocationRange { from: (from, view()), to: (to, view()), code: code.0 });
        }
        all.extend(default);
        Ok(all)
    }

    /// GCC's list of location views, which has a pair of numbers for each range.
    fn views(&self, id: EntryId) -> Option<Reader<'data>> {
        let offset = self.types.entry(id)?.attr_value(gimli::DW_AT_GNU_locviews)?.offset_value()?;
        let is_new = self.types.files.unit(id.unit).ok()?.encoding().version >= 5;
        let mut section = self.types.files.get(id.unit.file).location_lists?[usize::from(is_new)];
        section.skip(offset).ok().map(|()| section)
    }

    pub(super) fn frame_address(&self) -> Result<Term, Unavailable> {
        if self.is_at_entry() {
            return Ok(self.convention.frame_address());
        }
        let site = self.site.as_ref().ok_or(NO_FRAME)?;
        match self.frame_rule(site.address).ok_or(NO_FRAME)? {
            FrameRule::Offset(register, offset) => Ok(Term::Register(register).plus(offset)),
            FrameRule::Expression(code) => {
                match self.evaluate(code, site.function.unit, Purpose::FrameAddress, None)? {
                    Place::Memory(address) => Ok(address),
                    _ => Err(CORRUPT),
                }
            }
        }
    }

    pub(super) fn frame_slot(&self, offset: i64) -> Result<Term, Unavailable> {
        const RBP: u16 = 6;
        let site = self.site.as_ref().ok_or(NO_FRAME)?;
        let base = self.types.entry(site.function).ok_or(CORRUPT)?;
        let base = base.attr_value(gimli::DW_AT_frame_base).ok_or(NO_FRAME)?;
        if self.is_at_entry() && (offset < 0 || self.convention.has_save_area()) {
            return Err(Unavailable::BeforePrologue);
        }
        let code = self.code_here(site.function, base)?;
        match self.evaluate(code, site.function.unit, Purpose::FrameBase, None)? {
            // LLVM names the register as it is once the prologue has run.
            Place::Register(_) if self.is_at_entry() => Err(Unavailable::BeforePrologue),
            // clang names the frame pointer for all of the function, even where it is the caller's.
            Place::Register(RBP)
                if self.binary.arch() == Arch::X86_64
                    && matches!(self.frame_rule(site.address), Some(FrameRule::Offset(7, _))) =>
            {
                Err(Unavailable::Unknown("the function has no frame at this instruction"))
            }
            Place::Register(register) => Ok(Term::Register(register).plus(offset)),
            Place::Memory(base) | Place::Value(base, _) => Ok(base.plus(offset)),
            _ => Err(CORRUPT),
        }
    }
}
