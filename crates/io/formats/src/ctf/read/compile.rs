//! Turns types into steps, and into the fields that a recording holds.

use super::metadata::{
    Encoding, Integer, Length, Location, Meaning, Member, Role, Type, TypeKind, scope,
};
use super::plan::{Count, Layout, Slot, Step, TagRange, VariantOption};
use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;
use tracewright_schema::{Extent, Field, FieldKind, Scalar};

/// The limit on the fields and labels of a whole trace. A few lines of aliases can describe
/// billions of fields.
pub const MAX_PARTS: usize = 4 << 20;

type Compiled<T> = Result<T, String>;

/// The steps for one structure, and its fields, with those of nested structures among them.
#[derive(Default)]
pub struct Scope {
    pub steps: Vec<Step>,
    pub fields: Vec<(Field, Slot)>,
    pub roles: Vec<(Role, RoleField)>,
}

/// An integer that tells the reader something about a packet.
#[derive(Clone, Copy)]
pub struct RoleField {
    pub slot: Slot,
    /// Its highest value, after which it wraps to 0.
    pub mask: u64,
}

/// Where a value is, in one that no kind of field can hold.
#[derive(Clone, Copy, PartialEq)]
enum Stringifying {
    No,
    /// It is that whole value, or an option that stands for it.
    Whole,
    /// It is an element or a member.
    Part,
}

impl Scope {
    pub fn with_role(&self, wanted: Role) -> Option<RoleField> {
        self.roles.iter().find(|(role, _)| *role == wanted).map(|&(_, field)| field)
    }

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
    stringifying: Stringifying,
}

impl<'a> Compiler<'a> {
    /// Any id in the event header lands here, so that an extended one wins.
    pub const EVENT_ID: Slot = 0;

    pub fn new(is_big_endian: bool, parts_left: &'a Cell<usize>) -> Self {
        Self {
            is_big_endian,
            parts_left,
            slots: 1,
            integers: HashMap::new(),
            roots: Vec::new(),
            path: Vec::new(),
            stringifying: Stringifying::No,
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
        let is_header = self.roots.last() == Some(&scope::EVENT_HEADER);
        let is_stringifying = self.stringifying != Stringifying::No;
        let mut slot = self.slots;
        self.slots += 1;
        let mut field = Field {
            name: name.into(),
            kind: FieldKind::Text,
            labels: Vec::new(),
            extent: Extent::default(),
        };
        match &declared.kind {
            TypeKind::Integer(integer) | TypeKind::Float(integer) | TypeKind::Enum(integer, _) => {
                if let TypeKind::Enum(_, labels) = &declared.kind {
                    self.spend(labels.iter().map(|label| 1 + label.name.len() / 64).sum())?;
                    field.labels = labels.clone();
                }
                field.kind = FieldKind::Scalar(scalar(declared, integer));
                slot = self.number(declared, integer, name, slot, out)?;
            }
            TypeKind::String => out.steps.push(Step::String(slot)),
            TypeKind::WideString(encoding, length) => {
                let count = length.as_ref().map(|length| self.count(length)).transpose()?;
                out.steps.push(Step::WideString(*encoding, count, slot));
            }
            TypeKind::Struct(members) => return self.structure(declared, members, name, out),
            TypeKind::Absent => {
                let is_whole = self.stringifying == Stringifying::Whole;
                let step = if is_whole { Step::BecomeNull } else { Step::Literal("null".into()) };
                out.steps.extend(is_stringifying.then_some(step));
                return Ok(());
            }
            TypeKind::Variant { tag, options } if is_header || is_stringifying => {
                let step = self.variant(tag.as_ref().ok_or("a variant has no tag")?, options)?;
                out.steps.push(step);
                return Ok(());
            }
            TypeKind::Variant { .. } => out.steps.push(self.stringify(declared, slot)?),
            TypeKind::Array(element, length) => {
                let count = self.count(length)?;
                if let Some(step) = self.numbers(element, count, slot, &mut field) {
                    field.extent = match (count, out.fields.last()) {
                        (Count::Fixed(count), _) => Extent::Fixed(count),
                        (Count::In(at), Some(last)) if last.1 == at => Extent::PreviousField,
                        _ => Extent::Own,
                    };
                    let is_aligned_further = declared.alignment > element.alignment;
                    out.steps.extend(is_aligned_further.then_some(Step::Align(declared.alignment)));
                    out.steps.push(step);
                } else if is_stringifying {
                    let mut inner = Scope::default();
                    self.as_part(|compiler| compiler.value(element, name, &mut inner))?;
                    out.steps.extend([
                        Step::Align(declared.alignment),
                        Step::Repeat(count, inner.steps),
                    ]);
                    return Ok(());
                } else {
                    out.steps.push(self.stringify(declared, slot)?);
                }
            }
        }
        match self.stringifying {
            Stringifying::No => out.fields.push((field, slot)),
            Stringifying::Whole if field.kind == FieldKind::Text => {
                out.steps.push(Step::Become(slot))
            }
            _ => out.steps.push(Step::FormatField(Box::new(field), slot)),
        }
        Ok(())
    }

    /// Adds the steps for a number, and returns its slot. That is `free`, unless it needs another.
    fn number(
        &mut self,
        declared: &Rc<Type>,
        integer: &Integer,
        name: &str,
        free: Slot,
        out: &mut Scope,
    ) -> Compiled<Slot> {
        let root = self.roots.last().copied().unwrap_or_default();
        let roles = integer.roles.clone().unwrap_or_else(|| implied_roles(root, name, integer));
        let is_header = root == scope::EVENT_HEADER;
        let is_time = is_header && roles.contains(&Role::Timestamp);
        let is_id = is_header && roles.contains(&Role::EventClass);
        // A path of CTF 2 stands for its integer in each option of a variant, so those share a slot.
        let path = self.path.join(".");
        let unshared = if is_id { Self::EVENT_ID } else { free };
        let slot = self.integers.get(&path).map_or(unshared, |&(slot, _)| slot);
        let layout = self.layout(declared, integer);
        out.steps.push(match (integer.encoding, is_time) {
            (Encoding::Plain, true) => Step::Time(Layout { extends_sign: false, ..layout }),
            (Encoding::Plain, false) => Step::Number(layout, slot),
            (encoding, _) => Step::Encoded(encoding, layout, (!is_time).then_some(slot)),
        });
        if !is_time {
            self.integers.insert(path, (slot, declared.clone()));
        }
        if is_id && slot != Self::EVENT_ID {
            out.steps.push(Step::Copy(slot, Self::EVENT_ID));
        }
        if !is_header && !roles.is_empty() && self.stringifying != Stringifying::No {
            return Err("a packet is described from inside a variant or an array".into());
        }
        let mask = u64::MAX >> (64 - integer.size);
        out.roles.extend(roles.into_iter().map(|role| (role, RoleField { slot, mask })));
        Ok(slot)
    }

    /// Compiles what is inside a structure or an array.
    fn as_part(&mut self, compile: impl FnOnce(&mut Self) -> Compiled<()>) -> Compiled<()> {
        let outer = self.stringifying;
        if outer == Stringifying::Whole {
            self.stringifying = Stringifying::Part;
        }
        compile(self).map(|()| self.stringifying = outer)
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
        let is_stringifying = self.stringifying != Stringifying::No;
        let literal = |text: String| is_stringifying.then_some(Step::Literal(text));
        out.steps.extend(literal("{".into()));
        for (index, member) in members.iter().enumerate() {
            let comma = if index == 0 { "" } else { ", " };
            let shown = &member.shown;
            out.steps.extend(literal(format!("{comma}{shown}=")));
            let dot = if name.is_empty() { "" } else { "." };
            self.as_part(|compiler| compiler.member(member, &format!("{name}{dot}{shown}"), out))?;
        }
        out.steps.extend(literal("}".into()));
        Ok(())
    }

    fn member(&mut self, member: &Member, name: &str, out: &mut Scope) -> Compiled<()> {
        let depth = self.path.len();
        self.path.extend(member.name.clone());
        self.value(&member.declared, name, out)?;
        self.path.truncate(depth);
        Ok(())
    }

    fn variant(&mut self, tag: &Location, options: &[Member]) -> Compiled<Step> {
        let (slot, declared) = self.find(tag)?;
        let mut choices = Vec::new();
        for option in options {
            let ranges = match (&option.tags, &declared.kind) {
                (Some(ranges), _) => ranges.clone(),
                (None, TypeKind::Enum(_, labels)) => {
                    self.spend(labels.len())?;
                    let is_own =
                        |it: &String| *it == option.shown || Some(it) == option.name.as_ref();
                    let own = labels.iter().filter(|label| is_own(&label.name));
                    own.map(|label| (label.first, label.last)).collect()
                }
                (None, _) => return Err(format!("the tag `{}` is no enum", tag.path())),
            };
            self.spend(ranges.len())?;
            let range =
                |(first, last): (u64, u64)| TagRange { first, width: last.wrapping_sub(first) };
            let mut inner = Scope::default();
            self.member(option, &option.shown, &mut inner)?;
            let tags = ranges.into_iter().map(range).collect();
            choices.push(VariantOption { tags, steps: inner.steps });
        }
        Ok(Step::Variant(slot, choices))
    }

    /// The one step for an array of `element`, if that is a plain number.
    fn numbers(&self, element: &Type, count: Count, slot: Slot, field: &mut Field) -> Option<Step> {
        let (TypeKind::Integer(integer) | TypeKind::Float(integer) | TypeKind::Enum(integer, _)) =
            &element.kind
        else {
            return None;
        };
        (integer.encoding == Encoding::Plain).then_some(())?;
        let layout = self.layout(element, integer);
        let scalar = scalar(element, integer);
        field.kind = match integer.meaning {
            Meaning::Character if (layout.size, layout.alignment) == (8, 8) => {
                return Some(Step::Characters(count, slot));
            }
            Meaning::Byte => FieldKind::Bytes,
            _ => FieldKind::Array(scalar),
        };
        let size = u64::from(layout.size);
        Some(match size == 8 * scalar.size() as u64 && (8..=size).contains(&layout.alignment) {
            true => Step::PackedArray(layout, count, slot),
            false => Step::UnpackedArray(layout, count, scalar, slot),
        })
    }

    /// Compiles a value that no kind of field can hold, so that it is decoded into text.
    fn stringify(&mut self, declared: &Rc<Type>, slot: Slot) -> Compiled<Step> {
        let mut inner = Scope::default();
        self.stringifying = Stringifying::Whole;
        self.value(declared, "", &mut inner)?;
        self.stringifying = Stringifying::No;
        Ok(Step::Stringify(inner.steps, slot))
    }

    fn count(&self, length: &Length) -> Compiled<Count> {
        Ok(match length {
            Length::At(location) => Count::In(self.find(location)?.0),
            &Length::Fixed(count) => Count::Fixed(count),
        })
    }

    fn find(&self, location: &Location) -> Compiled<(Slot, Rc<Type>)> {
        let path = location.path();
        let around = (1..self.path.len()).rev().map(|depth| self.path[..depth].join("."));
        let earlier = self.roots.iter().rev().map(|root| root.to_string());
        let at = |place: String| self.integers.get(&format!("{place}.{path}"));
        let found = match *location {
            Location::Nearest(_) => around.chain(earlier).find_map(at).or(self.integers.get(path)),
            Location::Whole(_) => self.integers.get(path),
            Location::Relative { outwards, .. } => { around }.nth(outwards).and_then(at),
        };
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

/// CTF 1.8 gives roles by the names of fields. `name` is the field's path within its scope.
fn implied_roles(root: &str, name: &str, integer: &Integer) -> Vec<Role> {
    let own_name = name.rsplit('.').next().unwrap_or(name);
    Vec::from_iter(match (root, name) {
        (scope::PACKET_HEADER, "magic") => Some(Role::Magic),
        (scope::PACKET_HEADER, "stream_id") => Some(Role::StreamClass),
        (scope::PACKET_HEADER, "stream_instance_id") => Some(Role::StreamInstance),
        (scope::PACKET_CONTEXT, "packet_size") => Some(Role::PacketSize),
        (scope::PACKET_CONTEXT, "content_size") => Some(Role::ContentSize),
        (scope::PACKET_CONTEXT, "packet_seq_num") => Some(Role::SequenceNumber),
        (scope::PACKET_CONTEXT, "events_discarded") => Some(Role::Discarded),
        (scope::PACKET_CONTEXT, "timestamp_begin") => Some(Role::Timestamp),
        (scope::PACKET_CONTEXT, "timestamp_end") => Some(Role::EndTimestamp),
        (scope::EVENT_HEADER, _) if own_name == "id" => Some(Role::EventClass),
        (scope::EVENT_HEADER, _) if own_name == "timestamp" || integer.clock.is_some() => {
            Some(Role::Timestamp)
        }
        _ => None,
    })
}

fn too_many_parts() -> String {
    format!("the trace has over {MAX_PARTS} fields and labels")
}

fn scalar(declared: &Type, integer: &Integer) -> Scalar {
    let bits = integer.size.next_power_of_two().max(8);
    match declared.kind {
        TypeKind::Float(_) => Scalar::Float(bits),
        _ if integer.meaning == Meaning::Boolean => Scalar::Bool,
        // Negative labels need the sign, whatever the base.
        TypeKind::Enum(..) if integer.is_signed => Scalar::Signed(bits),
        _ if integer.is_hex => Scalar::Hex(bits),
        _ if integer.is_signed => Scalar::Signed(bits),
        _ => Scalar::Unsigned(bits),
    }
}
