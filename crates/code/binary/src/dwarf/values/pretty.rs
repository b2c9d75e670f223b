//! Works out how to read all that an object holds, for the `$` suffix.

use super::Context;
use super::place::{NOT_IN_MEMORY, Object, Place, Unavailable};
use super::rust::Sequence;
use super::type_ref::Shape;
use crate::dwarf::file::EntryId;
use crate::{Operator, Term, ValuePlan};

const MAX_ELEMENTS: u64 = 5;
/// The limit on members and elements in one value. Whatever comes after that is hidden.
const MAX_PARTS: usize = 256;
const MAX_DEPTH: u32 = 12;

struct Printer<'c, 'a, 'data> {
    context: &'c Context<'a, 'data>,
    is_deep: bool,
    parts: usize,
}

impl Context<'_, '_> {
    pub(super) fn pretty(&self, object: Object, is_deep: bool) -> ValuePlan {
        let mut object = self.past_reference(object);
        if let Shape::Pointer(target) = self.shape(object.kind)
            && let Shape::Structure(structure) = self.shape(target)
            && self.definition(structure).is_ok()
        {
            object = self.pointee(&object, target);
        }
        Printer { context: self, is_deep, parts: 0 }.show(&object, 0)
    }
}

impl Printer<'_, '_, '_> {
    fn show(&mut self, object: &Object, depth: u32) -> ValuePlan {
        self.parts += 1;
        if self.parts > MAX_PARTS || depth > MAX_DEPTH {
            return ValuePlan::Hidden;
        }
        self.try_show(object, depth).unwrap_or_else(ValuePlan::from)
    }

    fn try_show(&mut self, object: &Object, depth: u32) -> Result<ValuePlan, Unavailable> {
        let context = self.context;
        if let Place::Missing(reason) = &object.place {
            return Err(reason.clone());
        }
        let text = |address, length| Ok(ValuePlan::Text { address, length, ends_at_zero: true });
        match context.shape(object.kind) {
            Shape::Pointer(target) if context.is_char(target) => {
                text(context.address(&context.pointee(object, target))?, None)
            }
            Shape::Array { element, count } => match context.address(object) {
                Ok(address) if context.is_char(element) => {
                    text(address, count.filter(|&count| count > 0).map(Term::Constant))
                }
                Ok(_) | Err(NOT_IN_MEMORY | Unavailable::OptimisedOut) => {
                    let shown = count.unwrap_or(0).min(MAX_ELEMENTS);
                    let elements = self.elements(&object.part(0, element), shown, depth)?;
                    Ok(ValuePlan::Elements(elements, count != Some(shown)))
                }
                Err(reason) => Err(reason),
            },
            Shape::Structure(id) => match context.sequence(object) {
                Some(sequence) => self.sequence(sequence, depth),
                None if depth > 0 && !self.is_deep => Ok(ValuePlan::Hidden),
                None => self.structure(object, id, depth),
            },
            _ => context.number(object),
        }
    }

    fn elements(
        &mut self,
        first: &Object,
        count: u64,
        depth: u32,
    ) -> Result<Vec<ValuePlan>, Unavailable> {
        let element = |index| {
            let element = self.context.neighbour(first, &Term::Constant(index));
            let element =
                element.ok_or(Unavailable::Unknown("the size of an element is not known"))?;
            Ok(self.show(&element, depth + 1))
        };
        (0..count).map(element).collect()
    }

    fn sequence(&mut self, sequence: Sequence, depth: u32) -> Result<ValuePlan, Unavailable> {
        let length = sequence.length?;
        if sequence.is_text {
            let address = self.context.address(&sequence.first)?;
            return Ok(ValuePlan::Text { address, length: Some(length), ends_at_zero: false });
        }
        // Only the running program knows how many there are, so each number is a variant.
        let of_length = |count: u64| {
            let is_longer = count > MAX_ELEMENTS;
            let test = match is_longer {
                true => Term::Constant(1),
                false => length.clone().with(Operator::Equal, Term::Constant(count)),
            };
            let elements = self.elements(&sequence.first, count.min(MAX_ELEMENTS), depth)?;
            Ok((test, String::new(), ValuePlan::Elements(elements, is_longer)))
        };
        (0..=MAX_ELEMENTS + 1).map(of_length).collect::<Result<_, _>>().map(ValuePlan::Variants)
    }

    fn structure(
        &mut self,
        object: &Object,
        id: EntryId,
        depth: u32,
    ) -> Result<ValuePlan, Unavailable> {
        let Some(part) = self.context.variant_part(id) else {
            return self.fields(object, depth);
        };
        let variants = self.context.variants(object, part)?.into_iter().map(|variant| {
            let fields = self.fields(&variant.fields, depth).unwrap_or_else(ValuePlan::from);
            (variant.test, variant.name, fields)
        });
        Ok(ValuePlan::Variants(variants.collect()))
    }

    fn fields(&mut self, object: &Object, depth: u32) -> Result<ValuePlan, Unavailable> {
        let Shape::Structure(id) = self.context.shape(object.kind) else {
            return Ok(self.show(object, depth + 1));
        };
        let members = self.context.members(object, id);
        let members =
            members.map_err(|_| Unavailable::Unknown("its structure is only declared"))?;
        let shown = members.into_iter().map(|it| (it.name, self.show(&it.object, depth + 1)));
        Ok(ValuePlan::Members(shown.collect()))
    }
}
