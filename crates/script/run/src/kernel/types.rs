//! Follows `->` and `[]` through the kernel's types.

use tracewright_abi::Arch;
use tracewright_binary::{Operator, Term};
use tracewright_pattern::nearest;
use tracewright_script::Step;
use tracewright_uprobe::kprobes::{Btf, Member, Shape, TypeId};

pub const NO_BTF: &str = "this kernel has no BTF";
pub const BTF_ADVICE: &str = "mount /sys, or use a kernel built with CONFIG_DEBUG_INFO_BTF";

/// Where a value is.
enum Location {
    /// The term is the value, in a whole word.
    Word(Term),
    /// The term is its address.
    Memory(Term),
    /// It is a bit field, in the structure at this address.
    Bits { record: Term, offset: u32, count: u8 },
}

/// A value of the kernel, with its type.
pub struct Typed<'a> {
    types: &'a Btf,
    type_id: TypeId,
    location: Location,
}

impl<'a> Typed<'a> {
    pub fn in_word(types: &'a Btf, type_id: TypeId, word: Term) -> Self {
        Self { types, type_id, location: Location::Word(word) }
    }

    /// What a cast gives. Its index is that of an array which starts there.
    pub fn at(types: &'a Btf, type_id: TypeId, address: Term) -> Self {
        Self { types, type_id, location: Location::Memory(address) }
    }

    /// The value as a script sees it. That of an array or a structure is its address.
    pub fn number(self) -> Result<Term, String> {
        let (size, is_signed) = match (self.types.shape(self.type_id), &self.location) {
            (Shape::Integer { size, is_signed }, _) => (size, is_signed),
            (Shape::Pointer(_), _) => (Arch::HOST.word_size(), false),
            (Shape::Array(_) | Shape::Record, Location::Memory(_)) => return self.address(),
            _ => return Err("it is no integer and no pointer".into()),
        };
        Ok(match self.location {
            Location::Word(word) => word.bits(0, 8 * size, is_signed),
            Location::Memory(address) => address.load(size).bits(0, 8 * size, is_signed),
            Location::Bits { record, offset, count } => {
                let first = (offset % 8) as u8;
                let bytes = first.saturating_add(count).div_ceil(8).min(8);
                record.plus((offset / 8).into()).load(bytes).bits(first, count, is_signed)
            }
        })
    }

    pub fn address(self) -> Result<Term, String> {
        match self.location {
            Location::Memory(address) => Ok(address),
            _ => Err("it has no address".into()),
        }
    }

    /// The type and the address of what it points to, or else its own.
    fn contents(self) -> Result<(TypeId, Term), String> {
        match self.types.shape(self.type_id) {
            Shape::Pointer(target) | Shape::Array(target) => Ok((target, self.number()?)),
            _ => Ok((self.type_id, self.address()?)),
        }
    }

    /// Takes one step. `input` gives the term of an array's index or of an address.
    pub fn follow(self, step: &Step, input: impl FnOnce() -> Term) -> Result<Self, String> {
        let types = self.types;
        let own_type = self.type_id;
        let (type_id, start) = self.contents()?;
        let name = match step {
            Step::Member(name) => name,
            &Step::At { is_own_type } => {
                return Ok(Self::at(types, if is_own_type { own_type } else { type_id }, input()));
            }
            Step::Index => {
                let size = types.size_of(type_id).ok_or("its elements have no size")?;
                let offset = input().with(Operator::Multiply, Term::Constant(size));
                return Ok(Self::at(types, type_id, start.with(Operator::Add, offset)));
            }
        };
        let members = types.members(type_id);
        let Some(&Member { type_id, bit_offset, bits, .. }) =
            members.iter().find(|it| it.name == name)
        else {
            let near = nearest(name, members.iter().map(|member| member.name));
            let offer = if near.is_empty() {
                String::new()
            } else {
                format!(", but `{}`", near.join("`, `"))
            };
            return Err(format!("it has no member `{name}`{offer}"));
        };
        let location = match bits {
            0 => Location::Memory(start.plus((bit_offset / 8).into())),
            count => Location::Bits { record: start, offset: bit_offset, count },
        };
        Ok(Self { types, type_id, location })
    }
}
