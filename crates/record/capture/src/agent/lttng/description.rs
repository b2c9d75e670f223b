//! Reads the agent's description of an LTTng event.

use super::layout::{Layout, Number, Part};
use tracewright_channel::lttng::{flag, shape};
use tracewright_ingest::perf_event::{Fields, Short};
use tracewright_schema::{EventKind, EventType, Extent, Field, FieldKind, Label, Level, Scalar};

pub struct Described {
    pub event: EventType,
    /// As a filter sees it: with the fields that are not written, and without lengths.
    pub for_filter: EventType,
    pub layout: Layout,
}

enum Fault {
    Cut,
    UnknownType(u64),
}

impl From<Short> for Fault {
    fn from(Short: Short) -> Self {
        Self::Cut
    }
}

pub fn describe(module: &str, mut rest: Fields) -> Result<Described, String> {
    let name = rest.text().map_err(|Short| "an LTTng event's description is cut")?;
    read(module, &name, rest).map_err(|fault| match fault {
        Fault::Cut => format!("the description of `{name}` is cut"),
        Fault::UnknownType(number) => {
            format!("`{name}` has a field of LTTng's type {number}, which is not supported")
        }
    })
}

fn read(module: &str, name: &str, mut rest: Fields) -> Result<Described, Fault> {
    const NOT_WRITTEN: u64 = 1;
    const NOT_FILTERED: u64 = 2;
    let level = Level(rest.u64()?.min(14) as u8);
    let name = name.to_owned();
    let module = Some(module.to_owned());
    let kind = EventKind::Event;
    let mut event = EventType { name, kind, level, module, fields: Vec::new(), result: None };
    let mut for_filter = event.clone();
    let mut parts = Vec::new();
    while !rest.0.is_empty() {
        let name = rest.text()?;
        let flags = rest.u64()?;
        let (field, part) = field(name, &mut rest)?;
        if flags & NOT_FILTERED == 0 {
            // A probe gives its filter every float as a double.
            let kind = match field.kind {
                FieldKind::Scalar(Scalar::Float(_)) => FieldKind::Scalar(Scalar::Float(64)),
                kind => kind,
            };
            for_filter.fields.push(Field { kind, ..field.clone() });
        }
        if flags & NOT_WRITTEN == 0 {
            event.fields.push(field);
            parts.push(part);
        }
    }
    Ok(Described { event, for_filter, layout: Layout::new(parts) })
}

fn field(name: String, rest: &mut Fields) -> Result<(Field, Part), Fault> {
    let mut labels = Vec::new();
    let mut extent = Extent::Own;
    let (kind, part) = match rest.u64()? {
        shape::STRING => (FieldKind::Text, Part::String),
        of @ (shape::ARRAY | shape::SEQUENCE) => {
            let is_text = rest.u64()? != 0;
            let length =
                (of == shape::ARRAY).then(|| rest.u64()).transpose()?.map(|length| length as u32);
            extent = length.map_or(Extent::PreviousField, Extent::Fixed);
            let (scalar, of) = number(rest.u64()?, rest)?;
            (
                if is_text { FieldKind::Text } else { FieldKind::Array(scalar) },
                Part::Elements { of, length, is_text },
            )
        }
        mut of => {
            if of == shape::ENUM {
                labels = enumerators(rest)?;
                of = rest.u64()?;
            }
            let (scalar, number) = number(of, rest)?;
            (FieldKind::Scalar(scalar), Part::Number(number))
        }
    };
    Ok((Field { name, kind, labels, extent }, part))
}

fn enumerators(rest: &mut Fields) -> Result<Vec<Label>, Short> {
    let mut labels = Vec::<Label>::new();
    for _ in 0..rest.u64()? {
        let first = rest.u64()?;
        let last = rest.u64()?;
        let is_automatic = rest.u64()? != 0;
        let next = labels.last().map_or(0, |label| label.last.wrapping_add(1));
        let (first, last) = if is_automatic { (next, next) } else { (first, last) };
        labels.push(Label { name: rest.text()?, first, last });
    }
    Ok(labels)
}

fn number(of: u64, rest: &mut Fields) -> Result<(Scalar, Number), Fault> {
    if of != shape::NUMBER {
        return Err(Fault::UnknownType(rest.u64()?));
    }
    let bits = rest.u64()?;
    let alignment = rest.u64()?;
    let flags = rest.u64()?;
    let has = |flag: u64| flags & flag != 0;
    let scalar = match bits {
        32 | 64 if has(flag::FLOAT) => Scalar::Float(bits as u8),
        _ if has(flag::FLOAT) => return Err(Fault::UnknownType(2)),
        8 | 16 | 32 | 64 if has(flag::HEX) => Scalar::Hex(bits as u8),
        8 | 16 | 32 | 64 if has(flag::SIGNED) => Scalar::Signed(bits as u8),
        8 | 16 | 32 | 64 => Scalar::Unsigned(bits as u8),
        _ => return Err(Fault::UnknownType(0)),
    };
    let size = scalar.size();
    let alignment = (alignment as usize / 8).clamp(1, 8);
    let is_signed = matches!(scalar, Scalar::Signed(_));
    let is_swapped = has(flag::SWAPPED);
    Ok((scalar, Number { size, alignment, is_signed, is_swapped }))
}
