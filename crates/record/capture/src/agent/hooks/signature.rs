//! How a record's values follow from a probe's snapshot.

use tracewright_binary::{Mark, Term, Type, ValuePlan};
use tracewright_fetch::{FetchRequest, Snapshot};
use tracewright_schema::{Extent, Field, FieldKind, Label, Scalar, Values};

#[derive(Clone)]
enum Source {
    Number(Term),
    /// With the most to keep of it.
    Text(Term, usize),
    Snapshot,
    Unknown,
}

#[derive(Clone)]
pub struct Column {
    pub field: Field,
    source: Source,
}

#[derive(Clone, Default)]
pub struct Signature {
    pub parameters: Vec<Column>,
    pub result: Option<Column>,
}

fn field(name: &str, kind: FieldKind) -> Field {
    Field { name: name.into(), kind, labels: Vec::new(), extent: Extent::Own }
}

impl Column {
    /// What has no value to show is bytes, and always null.
    pub fn new(name: &str, kind: &Type, term: Option<Term>, string_size: usize) -> Self {
        let (scalar, term) = match (kind, term) {
            (Type::Integer { size, is_signed: true, .. }, Some(term)) => {
                (Scalar::Signed(8 * size), term)
            }
            (Type::Integer { size, .. }, Some(term)) => (Scalar::Unsigned(8 * size), term),
            (Type::Bool, Some(term)) => (Scalar::Bool, term),
            (Type::Float { size }, Some(term)) => (Scalar::Float(8 * size), term),
            (Type::Pointer, Some(term)) => (Scalar::Pointer, term),
            (Type::Text, Some(term)) => {
                return Self {
                    field: field(name, FieldKind::Text),
                    source: Source::Text(term, string_size),
                };
            }
            _ => return Self { field: field(name, FieldKind::Bytes), source: Source::Unknown },
        };
        let mut field = field(name, FieldKind::Scalar(scalar));
        if let Type::Integer { labels, .. } = kind {
            field.labels.extend(labels.iter().map(|&(ref name, it)| Label {
                name: name.clone(),
                first: it,
                last: it,
            }));
        }
        Self { field, source: Source::Number(term) }
    }

    pub fn snapshot() -> Self {
        Self { field: field("snapshot", FieldKind::Bytes), source: Source::Snapshot }
    }

    pub fn want(&self, wants: &mut FetchRequest) {
        match &self.source {
            Source::Number(term) => wants.value(term.clone()),
            Source::Text(address, most) => wants.text(address.clone(), *most),
            Source::Snapshot | Source::Unknown => {}
        }
    }

    /// None if the snapshot lacks it.
    #[inline]
    pub fn read(&self, bytes: &[u8], data: &mut Vec<u8>) -> Option<u64> {
        let snapshot = Snapshot::of(bytes);
        let mut keep = |bytes: &[u8], is_cut| {
            data.extend_from_slice(bytes);
            Values::span(data.len() - bytes.len(), bytes.len(), is_cut)
        };
        Some(match &self.source {
            Source::Number(term) => term.evaluate(&snapshot).ok()?,
            Source::Text(address, most) => match address.evaluate(&snapshot).ok()? {
                0 => Values::NULL,
                address => match snapshot.text(address, *most) {
                    Ok(text) => keep(&text.bytes, text.is_cut),
                    Err(_) => keep(&[], true),
                },
            },
            Source::Snapshot => keep(bytes, false),
            Source::Unknown => Values::NULL,
        })
    }
}

impl Signature {
    /// `can_take` says which terms the engine reaches.
    pub fn of_mark(mark: &Mark, can_take: impl Fn(&Term) -> bool) -> Self {
        let column = |(argument, number): (&ValuePlan, u32)| match argument {
            ValuePlan::Number { bits, kind } => {
                Column::new(&format!("arg{number}"), kind, Some(bits.clone()).filter(&can_take), 0)
            }
            _ => Column::new(&format!("arg{number}"), &Type::Pointer, None, 0),
        };
        Self { parameters: mark.arguments.iter().zip(1..).map(column).collect(), result: None }
    }

    pub fn is_empty(&self) -> bool {
        self.parameters.is_empty() && self.result.is_none()
    }

    pub fn fields(&self) -> impl Iterator<Item = Field> {
        self.parameters.iter().map(|column| column.field.clone())
    }

    /// Says whether all could be read. The others are 0.
    #[inline]
    pub fn read(&self, snapshot: &[u8], words: &mut Vec<u64>, data: &mut Vec<u8>) -> bool {
        self.parameters.iter().fold(true, |is_whole, column| {
            let word = column.read(snapshot, data);
            words.push(word.unwrap_or(0));
            is_whole && word.is_some()
        })
    }
}
