//! Turns types into steps, and into the fields that a recording holds.

use super::metadata::{Integer, Member, Type, TypeKind};
use super::plan::{Count, Layout, Slot, Step, TagRange, VariantOption};
use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;
use tracewright_schema::{Extent, Field, FieldKind, Scalar};

/// The limit on the fields and labels of a whole trace. A few lines of aliases can describe
/// billions of fields.
pub const MAX_PARTS: usize = 4 << 20;

pub const EVENT_HEADER: &str = "stream.event.header";

type Compiled<T> = Result<T, String>;

/// The steps for one structure, and its fields, with those of nested structures among them.
#[derive(Default)]
pub struct Scope {
    pub steps: Vec<Step>,
    pub fields: Vec<(Field, Slot)>,
}

impl Scope {
    /// Returns the slot of the scalar field with this name.
    pub fn number(&self, name: &str) -> Option<Slot> {
        let found = self.fields.iter().find(|(f, _)| f.name == name && f.kind.is_scalar());
        found.map(|&(_, slot)| slot)
    }
}

/// Takes scopes in the order in which they are stored, since each may refer to earlier ones.
#[derive(Clone)]
pub struct Compiler<'a> {
    is_big_endian: bool,
    parts_left: &'a Cell<usize>,
    pub slots: usize,
    /// Integers and enums by their whole paths.
    integers: HashMap<String, (Slot, Rc<Type>)>,
    roots: Vec<&'static str>,
    path: Vec<String>,
    /// Whether the current value is inside one that is being turned into text.
    is_stringifying: bool,
}

impl<'a> Compiler<'a> {
    /// Any field of the event header called `id` lands here, so that an extended one wins.
    pub const EVENT_ID: Slot = 0;

    pub fn new(is_big_endian: bool, parts_left: &'a Cell<usize>) -> Self {
        Self {
            is_big_endian,
            parts_left,
            slots: 1,
            integers: HashMap::new(),
            roots: Vec::new(),
            path: Vec::new(),
            is_stringifying: false,
        }
    }

    /// Copies the compiler, so that several classes can each continue from the scopes so far.
    pub fn fork(&self) -> Compiled<Self> {
        self.spend(self.integers.len())?;
        Ok(self.clone())
    }

    pub fn scope(&mut self, root: &'static str, declared: &Option<Rc<Type>>) -> Compiled<Scope> {
        let mut scope = Scope::default();
        self.roots.push(root);
        self.path = vec![root.into()];
        if let Some(declared) = declared {
            if declared.parts > self.parts_left.get() {
                return Err(too_many_parts());
            }
            self.value(declared, "", &mut scope)?;
        }
        Ok(scope)
    }

    fn value(&mut self, declared: &Rc<Type>, name: &str, out: &mut Scope) -> Compiled<()> {
        // Long paths cost memory as many parts would.
        self.spend(1 + self.path.iter().map(String::len).sum::<usize>() / 64)?;
        let is_header = self.roots.last() == Some(&EVENT_HEADER);
        let own_name = name.rsplit('.').next().unwrap_or(name);
        let slot = if is_header && own_name == "id" { Compiler::EVENT_ID } else { self.slots };
        self.slots += 1;
        let mut field = Field {
            name: name.into(),
            kind: FieldKind::Text,
            labels: Vec::new(),
            extent: Extent::default(),
        };
        let step = match &declared.kind {
            TypeKind::Integer(integer)
                if is_header && (integer.is_clock || own_name == "timestamp") =>
            {
                Step::Time(Layout { extends_sign: false, ..self.layout(declared, integer) })
            }
            TypeKind::Integer(integer) | TypeKind::Float(integer) | TypeKind::Enum(integer, _) => {
                if let TypeKind::Enum(_, labels) = &declared.kind {
                    self.spend(labels.iter().map(|label| 1 + label.name.len() / 64).sum())?;
                    field.labels = labels.clone();
                }
                field.kind = FieldKind::Scalar(scalar(declared, integer));
                self.integers.insert(self.path.join("."), (slot, declared.clone()));
                Step::Number(self.layout(declared, integer), slot)
            }
            TypeKind::String => Step::String(slot),
            TypeKind::Struct(members) => return self.structure(declared, members, name, out),
            TypeKind::Variant { tag, options } if is_header || self.is_stringifying => {
                let step = self.variant(tag.as_deref().ok_or("a variant has no tag")?, options)?;
                out.steps.push(step);
                return Ok(());
            }
            TypeKind::Variant { .. } => self.stringify(declared, slot)?,
            TypeKind::Array(element, _) | TypeKind::Sequence(element, _) => {
                let count = self.count(&declared.kind)?;
                if let Some(step) = self.numbers(element, count, slot, &mut field) {
                    field.extent = match (count, out.fields.last()) {
                        (Count::Fixed(count), _) => Extent::Fixed(count),
                        (Count::In(at), Some(last)) if last.1 == at => Extent::PreviousField,
                        _ => Extent::Own,
                    };
                    step
                } else if self.is_stringifying {
                    let mut inner = Scope::default();
                    self.value(element, name, &mut inner)?;
                    out.steps.extend([
                        Step::Align(declared.alignment),
                        Step::Repeat(count, inner.steps),
                    ]);
                    return Ok(());
                } else {
                    self.stringify(declared, slot)?
                }
            }
        };
        out.steps.push(step);
        match self.is_stringifying {
            true => out.steps.push(Step::FormatField(Box::new(field), slot)),
            false => out.fields.push((field, slot)),
        }
        Ok(())
    }

    fn structure(
        &mut self,
        declared: &Type,
        members: &[Member],
        name: &str,
        out: &mut Scope,
    ) -> Compiled<()> {
        if declared.alignment > members.first().map_or(1, |first| first.declared.alignment) {
            out.steps.push(Step::Align(declared.alignment));
        }
        let is_stringifying = self.is_stringifying;
        let literal = |text: String| is_stringifying.then_some(Step::Literal(text));
        out.steps.extend(literal("{".into()));
        for (index, member) in members.iter().enumerate() {
            let comma = if index == 0 { "" } else { ", " };
            let shown = member.display_name();
            out.steps.extend(literal(format!("{comma}{shown}=")));
            let dot = if name.is_empty() { "" } else { "." };
            self.member(member, &format!("{name}{dot}{shown}"), out)?;
        }
        out.steps.extend(literal("}".into()));
        Ok(())
    }

    fn member(&mut self, member: &Member, name: &str, out: &mut Scope) -> Compiled<()> {
        self.path.push(member.name.clone());
        self.value(&member.declared, name, out)?;
        self.path.pop();
        Ok(())
    }

    fn variant(&mut self, tag: &str, options: &[Member]) -> Compiled<Step> {
        let (slot, declared) = self.find(tag)?;
        let TypeKind::Enum(_, labels) = &declared.kind else {
            return Err(format!("the tag `{tag}` is no enum"));
        };
        let mut choices = Vec::new();
        for option in options {
            self.spend(labels.len())?;
            let names = [&option.name, option.display_name()];
            let own = labels.iter().filter(|label| names.contains(&&*label.name));
            let tags = own.map(|label| TagRange {
                first: label.first,
                width: label.last.wrapping_sub(label.first),
            });
            let mut inner = Scope::default();
            self.member(option, option.display_name(), &mut inner)?;
            choices.push(VariantOption { tags: tags.collect(), steps: inner.steps });
        }
        Ok(Step::Variant(slot, choices))
    }

    /// The one step for an array of `element`, if that is a number.
    fn numbers(&self, element: &Type, count: Count, slot: Slot, field: &mut Field) -> Option<Step> {
        let (TypeKind::Integer(integer) | TypeKind::Float(integer) | TypeKind::Enum(integer, _)) =
            &element.kind
        else {
            return None;
        };
        let layout = self.layout(element, integer);
        let scalar = scalar(element, integer);
        if integer.is_character && (layout.size, layout.alignment) == (8, 8) {
            return Some(Step::Characters(count, slot));
        }
        field.kind = FieldKind::Array(scalar);
        let size = u64::from(layout.size);
        Some(match size == 8 * scalar.size() as u64 && (8..=size).contains(&layout.alignment) {
            true => Step::PackedArray(layout, count, slot),
            false => Step::UnpackedArray(layout, count, scalar, slot),
        })
    }

    /// Compiles a value that no kind of field can hold, so that it is decoded into text.
    fn stringify(&mut self, declared: &Rc<Type>, slot: Slot) -> Compiled<Step> {
        let mut inner = Scope::default();
        self.is_stringifying = true;
        self.value(declared, "", &mut inner)?;
        self.is_stringifying = false;
        Ok(Step::Stringify(inner.steps, slot))
    }

    fn count(&self, kind: &TypeKind) -> Compiled<Count> {
        match kind {
            TypeKind::Sequence(_, length) => Ok(Count::In(self.find(length)?.0)),
            &TypeKind::Array(_, count) => Ok(Count::Fixed(count)),
            _ => unreachable!("nothing else has a count"),
        }
    }

    /// Looks outwards from the current field, then in earlier scopes, then takes `path` as whole.
    fn find(&self, path: &str) -> Compiled<(Slot, Rc<Type>)> {
        let around = (1..self.path.len()).rev().map(|depth| self.path[..depth].join("."));
        let earlier = self.roots.iter().rev().map(|root| root.to_string());
        let places = around.chain(earlier).map(|place| format!("{place}.{path}"));
        let found = places.chain([path.into()]).find_map(|whole| self.integers.get(&whole));
        found.cloned().ok_or_else(|| format!("no earlier integer is called `{path}`"))
    }

    fn layout(&self, declared: &Type, integer: &Integer) -> Layout {
        Layout {
            alignment: declared.alignment,
            size: integer.size,
            is_big_endian: integer.is_big_endian.unwrap_or(self.is_big_endian),
            extends_sign: matches!(scalar(declared, integer), Scalar::Signed(_)),
        }
    }

    /// Counts `parts` against the trace's limit, and fails past it.
    pub fn spend(&self, parts: usize) -> Compiled<()> {
        let left = self.parts_left.get().checked_sub(parts);
        self.parts_left.set(left.unwrap_or(0));
        left.map(drop).ok_or_else(too_many_parts)
    }
}

fn too_many_parts() -> String {
    format!("the trace has over {MAX_PARTS} fields and labels")
}

fn scalar(declared: &Type, integer: &Integer) -> Scalar {
    let bits = integer.size.next_power_of_two().max(8);
    match declared.kind {
        TypeKind::Float(_) => Scalar::Float(bits),
        // Negative labels need the sign, whatever the base.
        TypeKind::Enum(..) if integer.is_signed => Scalar::Signed(bits),
        _ if integer.is_hex => Scalar::Hex(bits),
        _ if integer.is_signed => Scalar::Signed(bits),
        _ => Scalar::Unsigned(bits),
    }
}
