//! A handler's values, where they are a record's fields: at a tracepoint, and over a recording.

use crate::binding::{Binding, Origin};
use crate::console::PutValue;
use crate::points::{PointKind, ResolvedPoint};
use std::path::Path;
use tracewright_analysis::NameMatches;
use tracewright_binary::{Part, Point};
use tracewright_pattern::Glob;
use tracewright_pattern::without_remarks;
use tracewright_recording::{EventTypeId, Recording};
use tracewright_schema::{EventKind, EventType, Field, FieldKind, Scalar, Values};
use tracewright_script::{Probe, Root, Value};

/// A string has no address, so it is given one that `user_string` knows.
const SYNTHETIC_ADDRESS: u64 = 0xffff_5457_0000_0000;
const RESULT: usize = u16::MAX as usize;

#[derive(Clone, Copy)]
pub enum FieldOrigin {
    /// `place` is a field's index, or [`RESULT`].
    One {
        place: usize,
        is_pretty: bool,
    },
    All {
        is_pretty: bool,
    },
    ResultText,
}

/// Whether the point names the records of that type, whichever module they are from.
pub fn is_named(resolved: &ResolvedPoint, recording: &Recording, id: EventTypeId) -> bool {
    let event = recording.definitions.event_type(id);
    let (provider, bare) = event.name.split_once(':').unwrap_or_default();
    match &resolved.kind {
        PointKind::UserSpace(Point::Function { source, part }) => {
            let is_there =
                if *part == Part::Return { event.kind == EventKind::Call } else { event.is_call() };
            is_there
                && *part != Part::Inline
                && NameMatches::types(
                    recording,
                    &[source.to_string().as_str().into()],
                    EventType::is_call,
                )
                .has_type(id)
        }
        _ if event.is_call() => false,
        PointKind::UserSpace(Point::Tracepoint(glob)) => Glob::from(&**glob).matches(&event.name),
        PointKind::UserSpace(Point::Mark { provider: wanted, name }) => {
            Glob::from(wanted.as_deref().unwrap_or("*")).matches(provider)
                && Glob::from(&**name).matches(bare)
        }
        _ => false,
    }
}

pub fn bind(
    index: usize,
    probe: &Probe,
    resolved: &ResolvedPoint,
    event: &EventType,
    module: &Path,
) -> Binding {
    let is_return = resolved.is_return();
    let is_mark = matches!(resolved.kind, PointKind::UserSpace(Point::Mark { .. }));
    let (provider, bare) =
        event.name.split_once(':').filter(|_| !event.is_call()).unwrap_or_default();
    let place_of = |name: &str| {
        event.fields.iter().rposition(|it| it.name == name).filter(|&it| it > 0 || !event.is_call())
    };
    let origins = probe.needs.iter().map(|need| match &need.root {
        _ if !need.path.is_empty() || need.is_address => {
            Origin::missing("only fields are recorded")
        }
        Root::Variable(name) => match place_of(name) {
            Some(place) => Origin::Field(FieldOrigin::One { place, is_pretty: need.pretty > 0 }),
            None => Origin::missing(format!("`{}` has no `${name}` that was recorded", event.name)),
        },
        Root::Return | Root::RawReturn if is_return && event.result.is_some() => {
            Origin::Field(FieldOrigin::One { place: RESULT, is_pretty: need.pretty > 0 })
        }
        Root::ReturnText if is_return => Origin::Field(FieldOrigin::ResultText),
        Root::Parameters | Root::Variables => {
            Origin::Field(FieldOrigin::All { is_pretty: need.pretty > 0 })
        }
        Root::Name => Origin::Text(if is_mark { bare } else { &event.name }.into()),
        Root::Provider if !event.is_call() => Origin::Text(provider.into()),
        _ => Origin::missing(format!("`{}` has no such value that was recorded", event.name)),
    });
    let origins: Vec<_> = origins.collect();
    let is_from_entry = |origin: &Origin| {
        matches!(
            origin,
            Origin::Field(FieldOrigin::One { place: ..RESULT, .. } | FieldOrigin::All { .. })
        )
    };
    let needs_entry = probe
        .needs
        .iter()
        .zip(&origins)
        .any(|(need, origin)| !need.at_entry && is_from_entry(origin));
    let kind = if event.is_call() { "function" } else { "tracepoint" };
    let suffix = if is_return { ".return" } else { "" };
    Binding {
        probe: index,
        is_return,
        uses_entry: needs_entry || probe.uses.stack,
        point: format!("process(\"{}\").{kind}(\"{}\"){suffix}", module.display(), event.name),
        function: if event.is_call() { without_remarks(&event.name).into() } else { String::new() },
        origins,
        code: None,
    }
}

#[derive(Clone, Copy)]
pub struct Fields<'a> {
    pub event: &'a EventType,
    /// At a return, these are still the entry's.
    pub values: Values<'a>,
    pub result: Option<Values<'a>>,
    pub put_value: PutValue,
}

impl<'a> Fields<'a> {
    fn at(&self, place: usize) -> Option<(&'a Field, Values<'a>, u64)> {
        match place {
            RESULT => {
                Some((self.event.result.as_ref()?, self.result?, *self.result?.words.first()?))
            }
            _ => Some((self.event.fields.get(place)?, self.values, *self.values.words.get(place)?)),
        }
    }

    fn one(&self, place: usize, is_pretty: bool) -> Result<Value, String> {
        let (field, values, word) = self.at(place).ok_or("the value is not known")?;
        let bits = match field.kind {
            _ if is_pretty => {
                let mut text = Vec::new();
                (self.put_value)(&mut text, field, values, word);
                return Ok(Value::Text(String::from_utf8_lossy(&text).into_owned()));
            }
            FieldKind::Text => values.bytes(word).map_or(0, |_| SYNTHETIC_ADDRESS + place as u64),
            FieldKind::Scalar(Scalar::Float(32)) => {
                f64::from(f32::from_bits(word as u32)).to_bits()
            }
            FieldKind::Scalar(_) => word,
            _ => {
                return Err(format!(
                    "`${}` is no number; `${0}$` shows what is known of it",
                    field.name
                ));
            }
        };
        Ok(Value::Integer(bits.cast_signed()))
    }

    pub fn value(&self, origin: FieldOrigin) -> Result<Value, String> {
        let listed = |place, is_pretty| {
            let shown = match self.one(place, is_pretty) {
                Ok(Value::Integer(number)) => format!("{number:#x}"),
                Ok(Value::Text(text)) => text,
                Err(_) => "?".into(),
            };
            Some(format!("{}={shown}", self.at(place)?.0.name))
        };
        match origin {
            FieldOrigin::One { place, is_pretty } => self.one(place, is_pretty),
            FieldOrigin::All { is_pretty } => {
                let places = self.event.is_call().into()..self.event.fields.len();
                Ok(Value::Text(
                    places.filter_map(|it| listed(it, is_pretty)).collect::<Vec<_>>().join(" "),
                ))
            }
            FieldOrigin::ResultText => Ok(Value::Text(listed(RESULT, false).unwrap_or_default())),
        }
    }

    /// The nth, if no float or structure before it has shifted the count.
    pub fn argument(&self, number: u32) -> Option<u64> {
        let is_word = |it: &Field| {
            it.kind != FieldKind::Bytes && !matches!(it.kind, FieldKind::Scalar(Scalar::Float(_)))
        };
        self.event
            .own_fields()
            .get(..number as usize)
            .filter(|it| self.event.is_call() && it.iter().all(is_word))?;
        if let Ok(Value::Integer(bits)) = self.one(number as usize, false) {
            Some(bits.cast_unsigned())
        } else {
            None
        }
    }

    pub fn text(&self, address: u64) -> Option<&'a [u8]> {
        let (field, values, word) =
            self.at(address.checked_sub(SYNTHETIC_ADDRESS)?.try_into().ok()?)?;
        values.bytes(word).filter(|bytes| {
            field.kind == FieldKind::Text && !(bytes.is_empty() && Values::is_cut(field, word))
        })
    }
}
